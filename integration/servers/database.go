package servers

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

// Database is a throwaway database, with an administrator's session on it.
type Database struct {
	*Server
	// Name is "main" on SQLite, where Path is the file.
	Name, Path string
	// Schema holds the unqualified tables: "public" on PostgreSQL, and Name elsewhere.
	Schema string
	// DB has a single connection, so that a transaction can span calls.
	DB *sql.DB
}

// UniqueName returns a name for a database or an account that no other test uses.
func UniqueName(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:10]) }

// Create makes a database, runs the scripts in it, and drops it when the test ends.
func (s *Server) Create(t testing.TB, scripts ...string) *Database {
	t.Helper()
	return s.CreateNamed(t, UniqueName("test"), scripts...)
}

// CreateNamed is Create with a chosen name.
func (s *Server) CreateNamed(t testing.TB, name string, scripts ...string) *Database {
	t.Helper()
	database := &Database{Server: s, Name: name, Schema: name}
	source := name
	if s.Engine == catalog.SQLite {
		source = filepath.Join(t.TempDir(), name+".db")
		database.Name, database.Schema, database.Path = "main", "main", source
	} else {
		quoted := s.Engine.Dialect().QuoteName(name)
		drop := "DROP DATABASE IF EXISTS " + quoted
		if s.Engine == catalog.Postgres {
			database.Schema, drop = "public", drop+" WITH (FORCE)"
		}
		s.Exec(t, "CREATE DATABASE "+quoted)
		t.Cleanup(func() {
			if err := s.run(drop); err != nil {
				t.Logf("dropping %s: %v", name, err)
			}
		})
	}
	var err error
	database.DB, err = s.open(source)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = database.DB.Close() })
	database.Exec(t, scripts...)
	return database
}

// Exec runs scripts as the administrator, in no database of a test's.
func (s *Server) Exec(t testing.TB, scripts ...string) {
	t.Helper()
	testkit.NoError(t, s.run(scripts...))
}

// Query returns the rows of a query run as the administrator, in no database of a test's.
func (s *Server) Query(t testing.TB, query string) [][]string {
	t.Helper()
	db, err := s.open("")
	testkit.NoError(t, err)
	defer func() { _ = db.Close() }()
	return (&Database{Server: s, DB: db}).Query(t, query)
}

// Exec runs scripts as the administrator. On PostgreSQL each is one
// transaction, so VACUUM needs its own; on MySQL they may use DELIMITER.
func (d *Database) Exec(t testing.TB, scripts ...string) {
	t.Helper()
	testkit.NoError(t, execute(d.DB, scripts))
}

// Query returns the rows of a query run as the administrator; a null reads "NULL".
func (d *Database) Query(t testing.TB, query string) [][]string {
	t.Helper()
	rows, err := d.TryQuery(query)
	testkit.NoError(t, err)
	return rows
}

// TryQuery is Query for a statement that may fail.
func (d *Database) TryQuery(query string) ([][]string, error) { return textRows(d.DB, query) }

// Value returns the only cell of a query's result.
func (d *Database) Value(t testing.TB, query string) string {
	t.Helper()
	rows := d.Query(t, query)
	if len(rows) != 1 || len(rows[0]) != 1 {
		t.Fatalf("%s: want one cell, got %q", query, rows)
	}
	return rows[0][0]
}

// Open starts another account's session on the database. The caller closes it.
func (d *Database) Open(user string) (*sql.DB, error) { return d.openAs(user, d.Name) }

// Analyze gathers the planner's statistics.
func (d *Database) Analyze(t testing.TB) {
	t.Helper()
	if d.Engine == catalog.Postgres || d.Engine == catalog.SQLite {
		d.Exec(t, "ANALYZE")
		return
	}
	for _, row := range d.Query(t, "SHOW FULL TABLES WHERE table_type = 'BASE TABLE'") {
		d.Query(t, "ANALYZE TABLE "+d.Engine.Dialect().QuoteName(row[0]))
	}
}

// Target is how an account reaches the database; Reader's is read-only.
func (d *Database) Target(user string) wire.Target {
	target := d.Server.Target(user)
	target.Database, target.Path = d.Name, d.Path
	return target
}

// Target is how an account reaches the server, with no database chosen.
func (s *Server) Target(user string) wire.Target {
	target := wire.Target{Engine: s.Engine, Trusted: true, ReadOnly: user == Reader}
	if s.Engine != catalog.SQLite {
		target.User, target.Password = user, secret.New([]byte(Password))
		target.Dial = func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", s.Address())
		}
	}
	return target
}
