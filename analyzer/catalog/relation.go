package catalog

import "strings"

// RelationKind says where a relation's rows come from.
type RelationKind string

// The kinds of relation.
const (
	Table            RelationKind = "table"
	View             RelationKind = "view"
	MaterializedView RelationKind = "materialized view"
	// Foreign covers foreign, federated and virtual tables: their rows come from
	// somewhere that lineage cannot follow.
	Foreign RelationKind = "foreign table"
)

// Relation is a table or a view.
type Relation struct {
	Name
	Kind    RelationKind
	Comment string
	// Columns are in the order of SELECT *.
	Columns     []Column
	Indexes     []Index
	ForeignKeys []ForeignKey
	Checks      []Check
	Triggers    []Trigger
	// HidesTriggers says that the account would not be shown a trigger, so that Triggers may lack some.
	HidesTriggers bool
	// Definition is a view's query as the engine prints it, with no CREATE
	// prefix; empty when the account cannot read it.
	Definition string
	// Parents are the relations that this one inherits from or is a partition of.
	Parents     []Name
	IsPartition bool
	// PartitionKey lists the expressions that a partitioned table is split by.
	PartitionKey []string
	// Bounds is what a partition is given of its key; on MySQL, what all of a table's are.
	Bounds string
	// Extension names the extension that a view belongs to.
	Extension string
	// RowPolicies lists the expressions of the row policies in force.
	RowPolicies []string
	// FilteredBy lists the tables whose row security keeps rows of this relation from
	// the account, even with no policy: the relation itself, or tables behind a view.
	FilteredBy []Name
	// EstimatedRows is -1 when the engine has no statistics.
	EstimatedRows int64
	// NoRollback marks a table whose storage cannot undo a write.
	NoRollback bool
	// Fingerprint is the engine's own digest of this definition, to notice change.
	Fingerprint string
}

// Column describes one column of a relation.
type Column struct {
	Name string
	// Type is the declared type as the engine prints it.
	Type string
	// Kind is what the column can really hold: KindUnknown throughout a SQLite
	// table that is not STRICT, its rowid key excepted.
	Kind     TypeKind
	Nullable bool
	Default  string
	// Charset is that of a MySQL column whose bytes may not survive a trip through Unicode.
	Charset string
	// Generated is a generated column's expression.
	Generated string
	// GeneratedKey marks a single-column primary key that the database numbers itself.
	GeneratedKey bool
	// MarksChange says that the engine sets it when an update really changes the row.
	MarksChange bool
	// Invisible columns are left out of SELECT *.
	Invisible bool
	Comment   string
	// Labels are the values of an enum whose Type does not spell them out.
	Labels []string
}

// Index describes an index. A key part that is an expression appears as its text.
type Index struct {
	Name            string
	Columns         []string
	Unique, Primary bool
	// Predicate picks the rows of a partial index.
	Predicate string
	// Excludes marks an index that is not Unique, yet refuses a row because of
	// another: a partial unique index, or an exclusion constraint.
	Excludes bool
	// Clustered says that the table's own rows are stored in this index's order.
	Clustered bool
	// HoldsMore says that the index stores other columns beside its key, as INCLUDE asks.
	HoldsMore bool
	// Disabled marks an index that the planner does not use and a hint cannot name.
	Disabled bool
	// Replaces marks SQLite's ON CONFLICT REPLACE: a write deletes the rows in its way.
	Replaces bool
	// Comparisons says how each part of a unique key is compared. It is nil on PostgreSQL.
	Comparisons []Comparison
}

// Comparison says when two values of a key part are the same.
type Comparison struct {
	Collation string
	// Prefix is how many characters count, or zero for all.
	Prefix int
}

// Check is a condition that a written row must meet: a CHECK constraint, or a row policy's.
type Check struct {
	Expression string
	// Unproven says that stored rows may break it, so that any update can fail.
	Unproven bool
}

// ForeignKey describes a reference to another table.
type ForeignKey struct {
	Columns            []string
	Target             Name
	TargetColumns      []string
	OnDelete, OnUpdate KeyAction
	// Inherited marks a partition's copy of its parent's key.
	Inherited bool
}

// KeyAction is what happens to a row when the row that it refers to is deleted, or changes its key.
type KeyAction uint8

// The actions of a foreign key.
const (
	// Restrict covers NO ACTION too: the write fails.
	Restrict KeyAction = iota
	Cascade
	// Clear is SET NULL on all of the key's columns. Reset is SET DEFAULT, or SET NULL on some.
	Clear
	Reset
	// HiddenAction is one that the account is not shown.
	HiddenAction
)

// KeyActionNamed reads an action as SQL spells it.
func KeyActionNamed(name string) KeyAction {
	switch name {
	case "RESTRICT", "NO ACTION":
		return Restrict
	case "CASCADE":
		return Cascade
	case "SET NULL":
		return Clear
	case "SET DEFAULT":
		return Reset
	}
	return HiddenAction
}

// Event is something that happens to rows, or a set of such things.
type Event uint8

// The events, in the order of PostgreSQL's bits for them. No trigger fires on Drop or Alter.
const (
	Insert Event = 1 << iota
	Delete
	Update
	Truncate
	Drop
	Alter
)

// String is a single event as a verb.
func (e Event) String() string {
	return map[Event]string{
		Insert: "insert", Update: "update", Delete: "delete", Truncate: "delete every row of", Drop: "drop", Alter: "alter",
	}[e]
}

// EventsNamed reads a list of events as SQL spells them, such as "INSERT,UPDATE".
func EventsNamed(list string) (events Event) {
	for i, name := range [...]string{"INSERT", "DELETE", "UPDATE", "TRUNCATE"} {
		if strings.Contains(list, name) {
			events |= 1 << i
		}
	}
	return events
}

// Trigger is the schema's own code that a write sets off: a trigger, or a PostgreSQL rule.
type Trigger struct {
	Name   string
	Events Event
	// Columns are those of UPDATE OF.
	Columns []string
	IsRule  bool
	// Instead says that it runs in place of the write.
	Instead bool
	// Fingerprint digests its code on MySQL, where the relation's own leaves triggers out.
	Fingerprint string
}

// TypeKind groups types by what their values can hold.
type TypeKind uint8

// The kinds of type. Arrays, ranges and composites are KindUnknown; a domain has its base type's kind.
const (
	KindUnknown TypeKind = iota
	KindText
	KindJSON
	KindBinary
	KindInteger
	KindDecimal
	KindFloat
	KindBoolean
	KindTemporal
	KindUUID
	KindEnum
)

// ColumnName names one of the relation's columns.
func (r *Relation) ColumnName(column string) ColumnName {
	return ColumnName{Schema: r.Schema, Table: r.Table, Column: column}
}

// PrimaryKey lists the columns of the primary key, or none. The caller must not change them.
func (r *Relation) PrimaryKey() []string {
	for _, index := range r.Indexes {
		if index.Primary {
			return index.Columns
		}
	}
	return nil
}
