// Package wire is the one interface to a database, and what its back ends share.
// Engine differences stay in the sub-packages.
//
// A Runner takes a Statement: SQL, with the relations that its analysis relied on. Every engine
// locks those relations, checks that their definitions are unchanged, and only then lets a row
// reach the RowSink or a change be kept. On a Conn each call is a transaction of its own, and
// Begin gives a Tx whose calls share one. Plans come back as a tree of Nodes, alike for all engines.
package wire

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/secret"
)

// Runner runs statements: a Conn, on which each call is a transaction of its own, or a Tx.
// When ctx ends, the statement is stopped on the server too.
type Runner interface {
	// Catalog reads the whole schema.
	Catalog(ctx context.Context) (*catalog.Catalog, error)
	// Explain plans a read or a write without running it.
	Explain(ctx context.Context, statement Statement) (*Node, error)
	// Definitions digests everything that the statement resolves to.
	Definitions(ctx context.Context, statement Statement) (Definitions, error)
	// Describe gives a statement's columns to the sink, without planning or running it.
	// Its $n parameters have the declared PostgreSQL types, zero where the client left
	// one open; the answer fills in those that the engine can work out.
	Describe(ctx context.Context, statement Statement, declared []uint32, columns RowSink) ([]uint32, error)
	// Read runs a query read-only and streams its rows. It finds ErrStale before anything reaches
	// the sink. Any other error can follow some rows, which are then not the whole result.
	Read(ctx context.Context, statement Statement, rows RowSink) error
	// Exec runs a write, DDL or admin statement, which a Conn also commits. A write past statement.RowBound,
	// or whose sink fails with anything but ErrEnough, is never kept. Rows count only if it returns nil.
	Exec(ctx context.Context, statement Statement, rows RowSink) (WriteResult, error)
}

// Conn is a connection to one database, used by one goroutine at a time. No transaction or lock
// outlives a call, but for Begin. After ErrConnectionLost or ErrOutcomeUnknown it is only closed.
type Conn interface {
	Runner
	// Begin starts a transaction that spans calls.
	Begin(ctx context.Context, options TxOptions) (*Tx, error)
	// Ping fails with ErrConnectionLost unless the server answers within PingTimeout.
	// It reports whether the server has made the session read-only, as a standby does.
	Ping(ctx context.Context) (readOnly bool, err error)
	Server() Server
	// Databases lists the user databases that the account can see.
	Databases(ctx context.Context) ([]string, error)
	// Changed reports whether anything in known, from any connection, is out of date.
	Changed(ctx context.Context, known *catalog.Catalog) (bool, error)
	// Privileges lists what the account can do beyond reading.
	Privileges(ctx context.Context) ([]Privilege, error)
	// ReadOnlyAccountSQL returns statements that create an account fit for tier read.
	ReadOnlyAccountSQL() string
	Close() error
}

// PingTimeout is how long Ping waits for an answer.
const PingTimeout = 5 * time.Second

// WriteResult is what the server says of a write that it accepted.
type WriteResult struct {
	// Affected is the engine's own count, in which a row counts even if it already held the new values.
	// MySQL counts twice a row that REPLACE or an upsert overwrote, while Matched counts it once in a longer list.
	Affected, Matched int64
	// Changed leaves out the rows that an UPDATE on MySQL or MariaDB found with the new values
	// already. It therefore tells about the old values, hidden ones included.
	Changed int64
	// InsertID is MySQL's: the first key that AUTO_INCREMENT generated or was given, or zero.
	InsertID uint64
	// GeneratedID leaves out a key that the statement itself gave, as LAST_INSERT_ID() does.
	GeneratedID uint64
	// Warnings is how many warnings MySQL raised.
	Warnings int
}

// RowsAffected is the result of an engine that gives one count.
func RowsAffected(rows int64) WriteResult {
	return WriteResult{Affected: rows, Matched: rows, Changed: rows}
}

// Refresher is a Conn whose Changed and Catalog are costly.
type Refresher interface {
	// Refresh returns known if the list of relations, and those in part, are unchanged. Otherwise it returns
	// a catalog in which they are up to date. Any other relation may still be as known has it.
	Refresh(ctx context.Context, known *catalog.Catalog, part []*catalog.Relation) (*catalog.Catalog, error)
}

// StaleAmong is an ErrStale that says where to look.
type StaleAmong []*catalog.Relation

func (StaleAmong) Error() string { return ErrStale.Error() }
func (StaleAmong) Unwrap() error { return ErrStale }

// Target is everything needed to open a Conn.
type Target struct {
	Engine catalog.Engine
	// Path is the SQLite file; the other engines use Dial.
	Path string
	// NoLinks refuses a Path that leads through a symbolic link.
	NoLinks bool
	// Dial opens a stream to the server, for the connection and for each cancellation.
	Dial func(ctx context.Context) (net.Conn, error)
	// TLS is nil for no TLS. Without RequireTLS, a server that offers none is used in clear.
	TLS        *tls.Config
	RequireTLS bool
	// Trusted says that the server is on a Unix socket, and Verified that TLS checks its certificate.
	// Any other server gets the password by a weak LoginMethod only if Agreed, which may be nil, allows it.
	Trusted, Verified bool
	Agreed            func(WeakLogin) bool
	User              string
	Password          secret.Value
	// Database is empty for a connection that only lists databases.
	Database string
	// AllDatabases puts every user database of a MySQL server in the catalog.
	AllDatabases bool
	// ReadOnly is set at tier read.
	ReadOnly bool
	// LockTimeout is how long a write, DDL or a statement in a Tx that may write waits for a lock before it fails
	// with StateLocked. Outside a Tx, Exec then tries again a few times. Zero leaves the wait to other limits.
	LockTimeout time.Duration
}

// Server describes the other end of a Conn.
type Server struct {
	// Engine is what the server says it is, whatever the profile said.
	Engine    catalog.Engine
	Version   string
	Encrypted bool
	// NoSecret says that the login succeeded with no password or certificate.
	NoSecret bool
	// MayAsk is what a later login may meet although this one did not, as when MySQL has restarted, or nil.
	MayAsk *WeakLogin
	// TransactionalDDL says that a Tx can hold DDL.
	TransactionalDDL bool
	// Settings holds, under the engine's own names, the values that statements run with and that a native
	// client is told or asks for at login, such as TimeZone or sql_mode. SQLite has none. It is never changed.
	Settings map[string]string
}

// Statement is SQL, with what must still hold when it runs.
type Statement struct {
	SQL  string
	Tier syntax.Tier
	// Verb is the statement's main keyword in upper case, such as UPDATE or VACUUM.
	Verb string
	// Timeout is enforced by the server.
	Timeout time.Duration
	// Brief is a shorter limit on the run of a read outside a Tx, and Template is then that of SQL.
	// Such a read may fail in ways that it otherwise would not.
	Brief    time.Duration
	Template *syntax.Template
	// Settings are a native client's.
	Settings []Setting
	// Catalog is what the statement was analysed against. Explain, Read and Exec
	// fail with ErrStale if one of Relations changed, if its name now resolves
	// elsewhere, or if one of Calls became shadowed. Nil skips the check.
	Catalog *catalog.Catalog
	// Relations holds every relation that the analysis relied on: those named,
	// and those behind them through views, partitions and inheritance.
	Relations []*catalog.Relation
	// Target is the relation that a write changes.
	Target *catalog.Relation
	// Empty, when set, is a table that DDL first locks against writes. Unless it surely has no rows, that is ErrStale.
	Empty *catalog.Relation
	// Calls lists the functions and operators used.
	Calls []string
	// Access limits how the engine may reach the rows.
	Access catalog.Access
	// Costed asks Explain for Node.Cost, which takes one more query on MySQL.
	Costed bool
	// Cascade marks DDL with CASCADE, and a write that deletes rows or sets keys, which foreign keys may act on.
	Cascade bool
	// Hash, when set, is a Definitions.Hash that is rechecked inside the transaction.
	Hash string
	// RowBound is the most rows that a statement of tier write may change.
	RowBound int64
	// Own marks a query of ours, whose failure must not fail a client's Tx.
	Own bool
}

// MaxTemplates is how many reads a connection keeps prepared.
const MaxTemplates = 32

// NoBound is a RowBound that no write reaches.
const NoBound = 1 << 53

// Definitions is the state that a statement's meaning depends on.
type Definitions struct {
	// Hash covers definitions, never object ids.
	Hash string
	// Effects names, for the human, what a change may run that the catalog does not
	// hold: volatile functions, event triggers, and on SQLite what triggers change.
	Effects []string
	// Dropped describes what PostgreSQL's CASCADE takes along, tables first.
	Dropped []string
}

// Privilege is something the account can do, and the lowest tier that needs it.
type Privilege struct {
	Description string
	Tier        syntax.Tier
}
