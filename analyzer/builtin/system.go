package builtin

import (
	"cmp"
	"embed"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// The files in system/ list all that a statement may read of a server's own state, one for each dialect:
//
//	[section class]                 a schema, extension:NAME, functions, show or engine; the class is optional
//	name, name word word:class      an entry, which indented lines continue. Words are patterns for its columns
//		= SQL                       a relation's filter on rows, or what the entry stands for
//	* word word                     words that every later entry of the section has
//
// An entry called name@engine replaces name on that engine.
//
//go:embed system
var systemFiles embed.FS

// The sections that are no schema.
const (
	Functions = "functions"
	Shows     = "show"
	// Engine holds lists and pieces of SQL.
	Engine = "engine"
)

// Class says what may be shown of a system relation, column or function.
type Class string

// The classes.
const (
	Plain Class = ""
	// Database is the plain name of a database, by which the rows of those that are not served are left out.
	Database Class = "database"
	// Counter counts what statements have read, and so may tell of hidden values.
	Counter Class = "counter"
	// Size is a Counter where a masked column decides which rows an index or a table holds, and else plain.
	Size Class = "size"
	// Definition is SQL or prose from the schema, shown without its personal literals.
	Definition Class = "definition"
	// Statement is SQL that someone has sent, shown without any literal or comment.
	Statement Class = "statement"
	// Options are an array of name=value, shown with the values of harmless names only.
	Options Class = "options"
	// Tree is a parsed expression, which is redacted but can be printed as a Definition.
	Tree Class = "tree"
	// Statistic counts a column's different values. It is masked as NULL, by which the engine too says "not known":
	// drivers read it as a number.
	Statistic Class = "statistic"
	// Secret is redacted, as is every column that is not listed and can hold text.
	Secret Class = "secret"
)

// Scrubbed reports whether the class is shown in part.
func (c Class) Scrubbed() bool { return c == Definition || c == Statement }

// Entry is one item of a system file.
type Entry struct {
	Class Class
	Words []string
	SQL   string
}

// Column gives the class of one of the entry's columns.
func (e *Entry) Column(name string, kind catalog.TypeKind) Class {
	name = strings.ReplaceAll(strings.ToLower(name), " ", "_")
	for _, word := range e.Words {
		pattern, class, _ := strings.Cut(word, ":")
		fits, _ := path.Match(pattern, name)
		if fits {
			return Class(class)
		}
	}
	if kind.HoldsNoText() {
		return Plain
	}
	return Secret
}

// Lists reports whether name is one of the entry's words, in which a final * stands for any ending with no dot.
func (e *Entry) Lists(name string) bool {
	return slices.ContainsFunc(e.Words, func(word string) bool {
		return matches(word, name) && strings.Count(word, ".") == strings.Count(name, ".")
	})
}

type entryKey struct{ section, name string }

var systems = [...]func() map[entryKey]*Entry{
	syntax.Postgres: sync.OnceValue(func() map[entryKey]*Entry { return readSystem("postgres") }),
	syntax.MySQL:    sync.OnceValue(func() map[entryKey]*Entry { return readSystem("mysql") }),
	syntax.SQLite:   sync.OnceValue(func() map[entryKey]*Entry { return readSystem("sqlite") }),
}

// System returns an entry of the engine's file, or nil.
func System(engine catalog.Engine, section, name string) *Entry {
	entries := systems[engine.Dialect()]()
	return cmp.Or(entries[entryKey{section, name + "@" + string(engine)}], entries[entryKey{section, name}])
}

// Fact returns an entry of the section Engine, which is empty if the engine has none.
func Fact(engine catalog.Engine, name string) *Entry {
	return cmp.Or(System(engine, Engine, name), &Entry{})
}

func readSystem(dialect string) map[entryKey]*Entry {
	file, _ := systemFiles.ReadFile("system/" + dialect + ".txt")
	entries := map[entryKey]*Entry{}
	var section, class string
	var shared []string
	for line := range strings.Lines(strings.NewReplacer("\n\t\t", " ", "\n\t", " ").Replace(string(file))) {
		head, sql, _ := strings.Cut(strings.TrimSpace(line), " = ")
		words := strings.Fields(head)
		switch {
		case head == "" || head[0] == '#':
		case head[0] == '[':
			section, class, _ = strings.Cut(strings.Trim(head, "[]"), " ")
			shared = nil
		case words[0] == "*":
			shared = words[1:]
		default:
			names := strings.Count(head, ",") + 1
			entry := &Entry{Class: Class(class), Words: append(words[names:], shared...), SQL: sql}
			for _, name := range words[:names] {
				entries[entryKey{section, strings.TrimSuffix(name, ",")}] = entry
			}
		}
	}
	return entries
}
