// Package wire is the one interface to a database, and what its back ends
// share. Engine differences stay in the sub-packages.
package wire

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/secret"
)

// Conn is a connection to one database, used by one goroutine at a time. No
// transaction or lock outlives a call. When ctx ends, the statement is stopped
// on the server too. After ErrConnectionLost or ErrOutcomeUnknown it is only closed.
type Conn interface {
	Server() Server
	// Databases lists the user databases that the account can see.
	Databases(ctx context.Context) ([]string, error)
	// Catalog reads the whole schema.
	Catalog(ctx context.Context) (*catalog.Catalog, error)
	// Changed reports whether anything in known, from any connection, is out of date.
	Changed(ctx context.Context, known *catalog.Catalog) (bool, error)
	// Privileges lists what the account can do beyond reading.
	Privileges(ctx context.Context) ([]Privilege, error)
	// ReadOnlyAccountSQL returns statements that create an account fit for tier read.
	ReadOnlyAccountSQL() string
	// Explain plans a read or a write without running it.
	Explain(ctx context.Context, statement Statement) (*Node, error)
	// Definitions digests everything that the statement resolves to.
	Definitions(ctx context.Context, statement Statement) (Definitions, error)
	// Read runs a query read-only and streams its rows. The rows count only if
	// it returns nil: ErrStale may be found after they have passed.
	Read(ctx context.Context, statement Statement, rows RowSink) error
	// Write runs a write, DDL or admin statement, commits it, and returns the
	// rows it changed. A write past statement.RowBound, or whose sink fails with
	// anything but ErrEnough, is rolled back.
	Write(ctx context.Context, statement Statement, rows RowSink) (int64, error)
	Close() error
}

// PartChecker is a Conn whose Changed is costly.
type PartChecker interface {
	// PartChanged is Changed, but may miss a change inside a relation that is not in part.
	PartChanged(ctx context.Context, known *catalog.Catalog, part []*catalog.Relation) (bool, error)
}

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
	// Local says that the server is on a Unix socket or loopback, and Verified that
	// TLS checks its certificate. Only a local server, or a verified one over TLS,
	// may get the password in clear, weakly hashed, or under a key that it offers.
	Local, Verified bool
	User            string
	Password        secret.Value
	// Database is empty for a connection that only lists databases.
	Database string
	// AllDatabases puts every user database of a MySQL server in the catalog.
	AllDatabases bool
	// ReadOnly is set at tier read.
	ReadOnly bool
}

// Server describes the other end of a Conn.
type Server struct {
	// Engine is what the server says it is, whatever the profile said.
	Engine    catalog.Engine
	Version   string
	Encrypted bool
	// NoSecret says that the login succeeded with no password or certificate.
	NoSecret bool
}

// Statement is SQL, with what must still hold when it runs.
type Statement struct {
	SQL  string
	Tier syntax.Tier
	// Verb is the statement's main keyword in upper case, such as UPDATE or VACUUM.
	Verb string
	// Timeout is enforced by the server.
	Timeout time.Duration
	// Catalog is what the statement was analysed against. Explain, Read and Write
	// fail with ErrStale if one of Relations changed, if its name now resolves
	// elsewhere, or if one of Calls became shadowed. Nil skips the check.
	Catalog *catalog.Catalog
	// Relations holds every relation that the analysis relied on: those named,
	// and those behind them through views, partitions and inheritance.
	Relations []*catalog.Relation
	// Target is the relation that a write changes.
	Target *catalog.Relation
	// Calls lists the functions and operators used.
	Calls []string
	// Access limits how the engine may reach the rows.
	Access catalog.Access
	// Costed asks Explain for Node.Cost, which takes one more query on MySQL.
	Costed bool
	// Cascade marks DDL with CASCADE.
	Cascade bool
	// Hash, when set, is a Definitions.Hash that is rechecked inside the transaction.
	Hash string
	// RowBound is the most rows that a statement of tier write may change.
	RowBound int64
}

// Definitions is the state that a statement's meaning depends on.
type Definitions struct {
	// Hash covers definitions, never object ids.
	Hash string
	// Effects names the triggers, rules, volatile functions and cascades that a write reaches.
	// A trigger's or a rule's starts with that word.
	Effects []string
}

// Triggers returns the effects that run the schema's own code, which no analysis follows.
func (d Definitions) Triggers() (triggers []string) {
	for _, effect := range d.Effects {
		if strings.HasPrefix(effect, "trigger ") || strings.HasPrefix(effect, "rule ") {
			triggers = append(triggers, effect)
		}
	}
	return triggers
}

// Privilege is something the account can do, and the lowest tier that needs it.
type Privilege struct {
	Description string
	Tier        syntax.Tier
}
