// Package catalog is an engine-neutral picture of one database's schema. An
// engine fills it in bulk; once built it never changes and is shared freely.
package catalog

import "github.com/locksql/locksql/analyzer/syntax"

// Engine is a kind of database server, as a profile names it.
type Engine string

// The engines.
const (
	Postgres Engine = "postgres"
	MySQL    Engine = "mysql"
	MariaDB  Engine = "mariadb"
	SQLite   Engine = "sqlite"
)

var dialects = map[Engine]syntax.Dialect{
	Postgres: syntax.Postgres, MySQL: syntax.MySQL, MariaDB: syntax.MySQL, SQLite: syntax.SQLite,
}

// Dialect is the SQL that the engine speaks, or zero for an unknown engine.
func (e Engine) Dialect() syntax.Dialect { return dialects[e] }

// Catalog describes what statements on one connection can name.
type Catalog struct {
	Engine Engine
	// Version is major*10000 + minor*100 + patch; PostgreSQL's is server_version_num.
	Version  int
	Database string
	// SearchPath lists where an unqualified table is looked for, in order. A
	// "schema" is a database on MySQL and "main" on SQLite.
	SearchPath []string
	// OtherDatabases exist on a MySQL server but are not served.
	OtherDatabases []string
	// FoldsTableNames says that table and schema names ignore letter case:
	// always on SQLite, and on MySQL under lower_case_table_names.
	FoldsTableNames bool
	// Relations holds every user relation, sorted by schema and name.
	Relations []*Relation
	// Outside holds the tables of OtherDatabases whose foreign keys a write here can
	// set off. No statement may name them, and only their names and keys are known.
	Outside []*Relation
	// HidesKeys says that tables which the account cannot see may have foreign keys to these.
	HidesKeys bool
	// Overloads holds, by name, the functions and operators that user code defines
	// on PostgreSQL, outside pg_catalog and extensions.
	Overloads map[string][]Overload
	// Extensions gives the schema of each function and operator that an extension declares immutable, in C, and
	// of each base type that one brings, whose name is prefixed with ::.
	Extensions map[string]string
	// Types maps a user-defined type's name to its kind, for casts.
	Types map[string]TypeKind
	// Fingerprint is the engine's own note of the state that it read, to notice change.
	Fingerprint string
}

// Overload is a user's function or operator, which may have a built-in's name.
type Overload struct {
	MinArgs, MaxArgs int
	// OnPath says that a name with no schema can find it, and Stored that a view, a policy or another definition uses it.
	OnPath, Stored bool
	// TakesOwnTypes says that each parameter is an enum or a composite to which nothing is cast by
	// itself, and that a built-in takes as many. Literals alone then never pick it.
	TakesOwnTypes bool
	// Apart says that no built-in of its name takes the function's parameters, even converted.
	Apart bool
	// Version changes whenever it is redefined.
	Version int64
}

// Name identifies a relation, in the catalog's own spelling.
type Name struct{ Schema, Table string }

func (n Name) String() string { return n.Schema + "." + n.Table }

// ColumnName identifies a column, in the catalog's own spelling.
type ColumnName struct{ Schema, Table, Column string }

func (n ColumnName) String() string { return n.Schema + "." + n.Table + "." + n.Column }
