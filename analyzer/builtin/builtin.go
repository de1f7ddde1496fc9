// Package builtin lists, for each engine, the functions, operators and types
// that a statement may use, and the names that it may never use.
package builtin

import (
	"iter"
	"maps"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Kind says where a function may stand.
type Kind uint8

// The kinds of function.
const (
	Scalar Kind = iota
	Aggregate
	// Window functions need OVER.
	Window
	// KeyGenerator functions are for writes only.
	KeyGenerator
	// Session functions tell of the connection's settings or its last statement. They read
	// no table, so a view or a policy may call them; a statement may not.
	Session
)

// Growth says how the size of a result follows from the arguments.
type Growth uint8

// The kinds of growth.
const (
	// Fixed results are numbers, dates, booleans and digests.
	Fixed Growth = iota
	// Widest results are no longer than the longest argument.
	Widest
	// Cut results are no longer than the first argument, or than a final length argument.
	Cut
	// Joined results hold every argument once.
	Joined
	// Separated results repeat the first argument between the others.
	Separated
	// Encoded results are a small multiple of their arguments.
	Encoded
	// Dated results are a date, written out by a format: the second argument, or strftime's first.
	Dated
	// Nested results are JSON, which escapes text and embeds other JSON as it is.
	Nested
	// Replaced results hold the third argument for each match of the second.
	Replaced
	// Rewritten results are Replaced by a pattern, which may match everywhere.
	Rewritten
	// Interleaved results hold the second argument between the elements of the first.
	Interleaved
	// Padded results have the length given second.
	Padded
	// Repeated results hold the first argument as often as the second says.
	Repeated
	// Filled results have the length given first.
	Filled
	// Formatted results follow a printf-like first argument.
	Formatted
	// Collected results hold one value from each row of a group.
	Collected
	// Series results are a row for each step between two bounds.
	Series
)

// Function describes a built-in that depends on its arguments alone, the clock
// and random numbers apart.
type Function struct {
	Kind   Kind
	Growth Growth
	// NeverFails holds whatever the values.
	NeverFails bool
	// Since is the first catalog.Catalog.Version that has it, and Until, if set, the first
	// that has it no more. On another MySQL or MariaDB the name would call a stored function.
	Since, Until int
	// Arity, if set, is the only number of arguments for which the name is built in.
	Arity int
	// Columns names the columns that it gives in FROM, with a space between
	// them; it is empty for one column named after the call.
	Columns string
	// ReadsServer marks a function of the system file, which gives it Class.
	ReadsServer bool
	Class       Class
}

// group gives one description to several names.
type group struct {
	Function
	names string
}

func index(lists ...[]group) map[string]Function {
	functions := make(map[string]Function, 512)
	for _, list := range lists {
		for _, g := range list {
			for name := range strings.FieldsSeq(g.names) {
				functions[name] = g.Function
			}
		}
	}
	return functions
}

var tables = map[catalog.Engine]func() map[string]Function{
	catalog.Postgres: sync.OnceValue(func() map[string]Function { return index(standard, postgres) }),
	catalog.MySQL:    sync.OnceValue(func() map[string]Function { return index(standard, mysqlFamily, mysql) }),
	catalog.MariaDB:  sync.OnceValue(func() map[string]Function { return index(standard, mysqlFamily, mariadb) }),
	catalog.SQLite:   sync.OnceValue(func() map[string]Function { return index(standard, sqlite) }),
}

// Lookup finds a lower-case name among the built-ins of one version of an engine.
func Lookup(engine catalog.Engine, version int, name string) (Function, bool) {
	function, found := tables[engine]()[name]
	if !found {
		entry := System(engine, Functions, name)
		if entry != nil {
			return Function{ReadsServer: true, Class: entry.Class, Columns: strings.Join(entry.Words, " ")}, true
		}
	}
	return function, found && function.Since <= version && (function.Until == 0 || version < function.Until)
}

// Names lists the built-ins of every version of an engine.
func Names(engine catalog.Engine) iter.Seq[string] { return maps.Keys(tables[engine]()) }

// Known reports whether any engine has a built-in of this lower-case name.
func Known(name string) bool {
	for _, table := range tables {
		_, found := table()[name]
		if found {
			return true
		}
	}
	return false
}

// listed reports whether name is one of the words. It suits short lists and rare questions.
func listed(words, name string) bool {
	for word := range strings.FieldsSeq(words) {
		if matches(word, name) {
			return true
		}
	}
	return false
}

func matches(word, name string) bool {
	prefix, open := strings.CutSuffix(word, "*")
	return word == name || open && prefix != "" && strings.HasPrefix(name, prefix)
}

var standard = []group{
	{Function{}, `abs acos asin atan atan2 ceil ceiling cos degrees exp floor ln log log10 mod pi pow power radians round
		sign sin sqrt tan length octet_length current_date current_time current_timestamp date`},
	{Function{Growth: Widest, NeverFails: true}, `coalesce lower upper trim ltrim rtrim`},
	{Function{Growth: Widest}, `nullif`},
	{Function{Growth: Cut}, `substr substring`},
	{Function{Growth: Joined, NeverFails: true}, `concat`},
	{Function{Growth: Separated, NeverFails: true}, `concat_ws`},
	{Function{Growth: Replaced}, `replace`},
	{Function{Kind: Aggregate}, `count sum avg`},
	{Function{Kind: Aggregate, Growth: Widest}, `min max`},
	{Function{Kind: Window}, `row_number rank dense_rank percent_rank cume_dist ntile`},
	{Function{Kind: Window, Growth: Widest}, `lag lead first_value last_value nth_value`},
}
