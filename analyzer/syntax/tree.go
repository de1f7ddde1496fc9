package syntax

// Statement is one parsed statement. Exactly one of Query, Write, Command and Show is set.
type Statement struct {
	Dialect Dialect
	// SQL is the text that every Span refers to.
	SQL string
	// Span leaves out a trailing semicolon.
	Span Span
	Tier Tier
	// Verb is the main keyword in upper case: SELECT (for every read), UPDATE, CREATE.
	Verb string
	// Explain marks EXPLAIN of Query. Analyze says that it runs the query, and Formatted that MySQL's plan is no table.
	Explain, Analyze, Formatted bool

	Query   *Query
	Write   *Write
	Command *Command
	Show    *Show

	literals []literal
}

// Ident is one name, without its quotes. On PostgreSQL it is as the server
// reads it: in lower case unless quoted, and cut to 63 bytes.
type Ident struct {
	Text   string
	Quoted bool
	Span   Span
}

// Path is a dotted name, outermost part first.
type Path []Ident

// Last is the part that names the object itself. The path must not be empty.
func (p Path) Last() Ident { return p[len(p)-1] }

// Query is anything that yields rows. Exactly one of Select, Values and Arms is
// set. TABLE t is read as SELECT * FROM t. Brackets leave no trace, but in Span
// and where MySQL orders or limits a result twice: that is a query of one arm.
type Query struct {
	Span   Span
	With   *With
	Select *Select
	Values [][]*Expr
	// Arms are joined from left to right by Op.
	Arms []*Query
	Op   SetOp
	// All marks UNION ALL and its like; OpSpan is the first operator's keyword.
	All    bool
	OpSpan Span
	// OrderBy holds the sort keys; directions are dropped.
	OrderBy []*Expr
	// OrderEnd is where ORDER BY ends, and Descending says that its last word is DESC.
	OrderEnd   int
	Descending bool
	// OrderedOutside says that MySQL's OrderBy follows a Select in brackets, whose tables some servers then hide.
	OrderedOutside bool
	// Limit and Offset stand for every LIMIT, OFFSET and FETCH form. LIMIT ALL is
	// a Null, and FETCH FIRST ROW ONLY the Number 1.
	Limit, Offset *Expr
	// WithTies says that more than Limit rows may come.
	WithTies bool
}

// SetOp is a set operation's keyword.
type SetOp string

// The set operations.
const (
	Union     SetOp = "UNION"
	Intersect SetOp = "INTERSECT"
	Except    SetOp = "EXCEPT"
)

// With is a WITH clause; Span starts at the keyword. SQLite lets a CTE name
// itself, or a later one, whether or not Recursive was written.
type With struct {
	Span      Span
	Recursive bool
	CTEs      []*CTE
}

// CTE is one named query or, in the outermost WITH on PostgreSQL, a Write with its Verb.
type CTE struct {
	Span    Span
	Name    Ident
	Columns []Ident
	Query   *Query
	Write   *Write
	Verb    string
	// Tracked lists the columns in SEARCH BY and CYCLE, which order and cut the
	// recursion, and Added the columns that those clauses append, derived from them.
	Tracked, Added []Ident
}

// Select is one SELECT block.
type Select struct {
	Span       Span
	Distinct   bool
	DistinctOn []*Expr
	Items      []Item
	// From holds the comma-separated items; it is empty for MySQL's FROM DUAL.
	From  []*Source
	Where *Expr
	// GroupBy may hold Grouping nodes; MySQL's WITH ROLLUP is one around all keys.
	GroupBy []*Expr
	Having  *Expr
	Windows []*Window
	// FromSpan and GroupBySpan cover each clause without its keywords, as
	// Where.Span and Having.Span do. They are zero when it is absent.
	FromSpan, GroupBySpan Span
}

// Item is one entry of a select list or of RETURNING.
type Item struct {
	Expr *Expr
	// Alias has no Text when there is none; an empty alias is refused.
	Alias Ident
}

// SourceKind says what a Source is.
type SourceKind uint8

// The kinds of source.
const (
	// FromTable is a relation or a CTE, called Name.
	FromTable SourceKind = iota + 1
	// FromQuery is a bracketed Query.
	FromQuery
	// FromFunction is Calls side by side: one, but for ROWS FROM.
	FromFunction
	// FromJoin is Left joined with Right.
	FromJoin
)

// JoinKind says which unmatched rows a join keeps.
type JoinKind uint8

// The kinds of join. A cross join is an inner join with no condition.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
)

// Source is one item of FROM. A comma inside brackets,
// and on SQLite every comma, is an inner join.
type Source struct {
	Kind SourceKind
	Span Span
	// Alias may be set on any kind, and Columns rename its first columns.
	Alias   Ident
	Columns []Ident
	// Lateral is as written; a function sees the items before it regardless.
	Lateral bool

	Name Path
	// Only leaves out the tables that inherit from this one.
	Only bool
	// Partitions lists MySQL's PARTITION (p0, p1), which picks rows by the partition key.
	Partitions []Ident
	// Sample is TABLESAMPLE as a Call of system or bernoulli, any seed last.
	Sample *Expr
	// History marks MariaDB's FOR SYSTEM_TIME, and Times holds the points in time that it names.
	History bool
	Times   []*Expr
	// Hinted says that the table has an index hint. HintAt is where MySQL takes one more, or zero if nowhere.
	Hinted bool
	HintAt int

	Query *Query

	// Calls are Call nodes. Where Defined is set, Columns is the whole result: a
	// column definition list, or JSON_TABLE's columns.
	Calls      []*Expr
	Defined    bool
	Ordinality bool
	// Types are those of the defined columns.
	Types []*Type

	Left, Right *Source
	Join        JoinKind
	Natural     bool
	On          *Expr
	Using       []Ident
	// UsingAlias is PostgreSQL's USING (a, b) AS alias.
	UsingAlias Ident
	// Enclosed marks a join in brackets that SQLite runs as a subquery: one that has an alias, or follows another item.
	Enclosed bool
}

// Write is an INSERT, REPLACE, UPDATE, DELETE or MERGE.
type Write struct {
	With *With
	// Target is a FromTable source. It is nil for MySQL's UPDATE a JOIN b and
	// DELETE a FROM a JOIN b, where From holds every table, and Deleted or the
	// columns of Set say which are written.
	Target  *Source
	Deleted []Path
	// Replace marks REPLACE and OR REPLACE, which delete the rows in their way,
	// and Ignore marks IGNORE and OR IGNORE.
	Replace, Ignore bool

	// Columns and Rows are an INSERT's. Rows is nil for DEFAULT VALUES, and MySQL's
	// INSERT ... SET is read as one row of Values.
	Columns []Ident
	Rows    *Query
	// RowAlias and RowColumns are MySQL's VALUES (...) AS new (a, b).
	RowAlias   Ident
	RowColumns []Ident
	Upserts    []*Upsert

	Set []Assignment
	// From is UPDATE's FROM, or the USING of DELETE and MERGE. Where is also MERGE's ON.
	From      []*Source
	FromSpan  Span
	Where     *Expr
	OrderBy   []*Expr
	Limit     *Expr
	Returning []Item
	// OldAlias and NewAlias are the names that RETURNING WITH gives a row as it was and as it becomes.
	OldAlias, NewAlias Ident
	// TailSpan covers ORDER BY and LIMIT, keywords included.
	TailSpan Span
	Branches []*Branch
}

// Branch is one WHEN of a MERGE.
type Branch struct {
	When      Pairing
	Condition *Expr
	// Verb is INSERT, UPDATE, DELETE, or DO for DO NOTHING.
	Verb string
	// Action holds its Set, or its Columns and Rows.
	Action Write
}

// Pairing says which sides of a MERGE have a row.
type Pairing uint8

// The pairings.
const (
	Matched Pairing = iota
	OnlyInSource
	OnlyInTarget
)

// Assignment sets Columns to Value: a Row or a Subquery when there are several.
type Assignment struct {
	// Columns are qualified on MySQL only.
	Columns []Path
	// Subscripts are those of SET a[i] = v, which keeps the rest of the old value.
	Subscripts []*Expr
	Value      *Expr
}

// Upsert is ON CONFLICT or ON DUPLICATE KEY UPDATE. Set is empty for DO NOTHING.
type Upsert struct {
	Span       Span
	Keys       []*Expr
	KeysWhere  *Expr
	Constraint Ident
	Set        []Assignment
	Where      *Expr
}

// Command is a DDL or admin statement, as far as it bears on hidden values.
type Command struct {
	// Object is the kind of thing acted on, in upper case: TABLE, VIEW,
	// MATERIALIZED VIEW, INDEX, FUNCTION. It is empty where the verb has none.
	Object string
	// Relations are the tables or views created, altered, dropped or emptied; for
	// CREATE INDEX, the table indexed.
	Relations []Path
	// Only says, for each table that is altered or emptied, that the tables below it are left alone.
	Only []bool
	// Objects are the other things that are dropped, such as types, functions, schemas or a
	// table's constraints, or the index that is created. Object says which.
	Objects []Path
	// Columns are those that a new table or view names.
	Columns []Ident
	// Query is what fills a new table or defines a view.
	Query *Query
	// Changes are what the statement does to Relations[0], or, in RENAME TABLE, to
	// the relation of the same index.
	Changes []Change
	// Routine marks code that is stored or run unread: a function, procedure,
	// trigger, rule, event or policy, and CALL.
	Routine bool
	Cascade bool
}

// ChangeKind says what a Change does.
type ChangeKind uint8

// The kinds of change.
const (
	// AddColumn defines Column.
	AddColumn ChangeKind = iota + 1
	// DropColumn removes Column.
	DropColumn
	// RenameColumn calls Column NewName.
	RenameColumn
	// RetypeColumn gives Column a new type or definition.
	RetypeColumn
	// ComputeColumn fills Column from Exprs: a generated column, or USING.
	ComputeColumn
	// DefaultColumn makes Exprs the default of Column.
	DefaultColumn
	// Constrain tests or arranges rows by Exprs: a check, a key, an index with its
	// predicate, a partition key or bound, NOT NULL added to a column.
	Constrain
	// Reference makes Exprs, which are columns, a foreign key to OtherColumns of
	// Other, or to its primary key.
	Reference
	// RenameRelation moves the relation to Other, which may be unqualified.
	RenameRelation
	// Link lets the relation and Other share or swap rows: INHERITS, INHERIT,
	// PARTITION OF, ATTACH or EXCHANGE PARTITION.
	Link
	// Unlink ends that: NO INHERIT, DETACH PARTITION.
	Unlink
	// CopyShape takes Other's columns, without its rows: LIKE.
	CopyShape
)

// Change is one effect of DDL on a relation. Its Exprs see that relation's columns.
type Change struct {
	Kind            ChangeKind
	Span            Span
	Column, NewName Ident
	Exprs           []*Expr
	Other           Path
	OtherColumns    []Ident
}
