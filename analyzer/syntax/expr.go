package syntax

import "iter"

// Kind says what an Expr is, and so which of its fields are set.
type Kind uint8

// The kinds of expression.
const (
	// Column is the name in Path: a column, or on PostgreSQL perhaps a whole row
	// or a function of one.
	Column Kind = iota + 1
	// Star is * or Path.*. COUNT(*) is a Call with no Args instead.
	Star
	// String has its decoded value in Name.
	String
	// Number has its text in Name. A sign is an Operator around it.
	Number
	// Bits is a hexadecimal or bit string, with its text in Name.
	Bits
	// Boolean has "true" or "false" in Name. SQLite reads either as a column
	// where one of that name is in scope.
	Boolean
	// Null is NULL.
	Null
	// Default is DEFAULT as a value in a write.
	Default
	// Word is a keyword among a call's Args, in lower case in Name: the year of
	// EXTRACT(year FROM d), the leading of TRIM.
	Word
	// Setting is MySQL's @@name, as written in Name.
	Setting
	// And and Or join two or more Args; a chain is one node.
	And
	Or
	// Not negates Args[0].
	Not
	// Operator applies Name to Args, the left operand first. Name is a sign, with
	// != spelt <>, == spelt = and OPERATOR(pg_catalog.+) spelt +; or upper-case
	// words: [NOT] LIKE, ILIKE, SIMILAR TO, REGEXP, GLOB or MATCH, any escape
	// third; [NOT] BETWEEN; IS [NOT] NULL, TRUE, FALSE, UNKNOWN, JSON, NORMALIZED or
	// DISTINCT FROM; AT TIME ZONE, AT LOCAL, OVERLAPS, DIV, XOR, MEMBER OF,
	// SOUNDS LIKE, BINARY.
	Operator
	// In tests Args[0] against the other Args, or against Query. Name is IN or NOT IN.
	In
	// Any and All apply the operator Name to Args[0] and each member of the array
	// Args[1], or each row of Query.
	Any
	All
	// Call applies the function Name, in lower case unless quoted on PostgreSQL,
	// to Args. Path is the name as written, schema included. Forms with keywords
	// (EXTRACT, SUBSTRING, TRIM, POSITION, CURRENT_DATE, CURRENT_USER, MySQL's
	// MATCH and VALUES) are calls too, with their operands in the order of the
	// plain call: substring(s, from, for), trim(s, characters, side).
	Call
	// Cast converts Args[0] to Type. DATE '2020-01-01' and INTERVAL n DAY are casts.
	Cast
	// Collate gives Args[0] the collation Name.
	Collate
	// Case has Args WHEN, THEN, WHEN, THEN ... and always a last one for ELSE,
	// a Null when none was written. SimpleCase has its operand before those.
	Case
	SimpleCase
	// Row is (a, b) or ROW(a, b).
	Row
	// Array is ARRAY[Args] or ARRAY(Query).
	Array
	// Subscript picks from Args[0] by the other Args. Name is : for a slice.
	Subscript
	// Field is (Args[0]).Name, where Name may be *, or a function's name.
	Field
	// Subquery and Exists hold a Query.
	Subquery
	Exists
	// Grouping is ROLLUP, CUBE or GROUPING SETS, as Name says, over Args. The
	// empty set is a Row with no Args.
	Grouping
)

// Expr is one node of an expression. All that it reads is in Path, Operands and
// Query, or in a window that Over names.
type Expr struct {
	Kind Kind
	// Span includes any brackets around the expression.
	Span  Span
	Name  string
	Path  Path
	Args  []*Expr
	Query *Query
	Type  *Type
	// Clauses is nil for all but a Call that has some.
	Clauses *Clauses
}

// Clauses are what an aggregate or window call has beside its arguments.
type Clauses struct {
	Distinct bool
	// NamedArgs says that some Args were given by name or as VARIADIC, so that
	// their positions mean nothing.
	NamedArgs bool
	// OrderBy is inside the brackets or, if WithinGroup, after them.
	OrderBy     []*Expr
	WithinGroup bool
	Filter      *Expr
	Over        *Window
}

// Window is an OVER clause, or an entry of WINDOW called Name.
type Window struct {
	Name Ident
	// Base is the named window that this one uses or extends.
	Base                 Ident
	PartitionBy, OrderBy []*Expr
	// Frame holds the offsets of the frame's bounds.
	Frame []*Expr
}

// Type is the target of a cast.
type Type struct {
	Span Span
	// Name is in lower case unless quoted, with single spaces and no modifiers:
	// "double precision", "timestamp with time zone", "unsigned", "interval".
	Name   string
	Schema string
	// Modifiers are the numbers in brackets, as in char(10).
	Modifiers []int64
	Array     bool
}

// Operands yields every expression directly under e, outside its Query.
func (e *Expr) Operands() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) {
		lists := [6][]*Expr{e.Args}
		c := e.Clauses
		if c != nil {
			lists[1] = c.OrderBy
			if c.Filter != nil {
				lists[2] = []*Expr{c.Filter}
			}
			if c.Over != nil {
				lists[3], lists[4], lists[5] = c.Over.PartitionBy, c.Over.OrderBy, c.Over.Frame
			}
		}
		for _, list := range lists {
			for _, operand := range list {
				if !yield(operand) {
					return
				}
			}
		}
	}
}
