// Package inprocess assembles a gate inside a test, on a real database and a real
// socket, so that the test itself can be the human and the audit log.
package inprocess

import (
	"context"
	"database/sql"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mysqlfront"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/pgfront"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/rpcfront"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/proxy/socket"
	"github.com/locksql/locksql/proxy/undo"
	"github.com/locksql/locksql/wire"
)

const profile = "dev"

// Home gives the gates of a test and of its subtests their own state and sockets. Call it before Start.
func Home(t testing.TB) {
	home, err := os.MkdirTemp("/tmp", "gate") // short, for the socket's path
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "LOCKSQL_RUNTIME_DIR"} {
		t.Setenv(name, home)
	}
}

// Console is all that a gate asks of the console around it.
type Console interface {
	ticket.Human
	ticket.Approver
	report.Log
}

// agreeing is a human who lets the test servers, which are on loopback, have the password by any method.
type agreeing struct{ ticket.Human }

func (a agreeing) Ask(ctx context.Context, prompt string) (string, error) {
	switch prompt {
	case "Apply these changes? [y/N]":
		return "y", nil
	case "Type the profile name:":
		return profile, nil
	}
	return a.Human.Ask(ctx, prompt)
}

// Options describe a gate.
type Options struct {
	DB   *servers.Database
	User string
	// Settings are the profile's keys beyond those that reach DB, and Rules its rule set, as TOML.
	Settings, Rules string
	Console         Console
	// Unseen names the columns that no scan has looked at.
	Unseen string
	// Changes, when set, keeps the rows for undo.
	Changes *undo.Store
}

// fixedScan has passed every column but one, and takes those named id or *_id for numbers, as a scan of SQLite would.
type fixedScan struct{ unseen string }

func (s fixedScan) Findings(string, *catalog.Catalog) func(catalog.ColumnName) catalog.Finding {
	return func(name catalog.ColumnName) catalog.Finding {
		switch {
		case name.Column == s.unseen:
			return catalog.Finding{}
		case name.Column == "id" || strings.HasSuffix(name.Column, "_id"):
			return catalog.Finding{State: catalog.Harmless}
		}
		return catalog.Finding{State: catalog.Scanned}
	}
}

func (fixedScan) Scan(context.Context, schema.Need)   {}
func (fixedScan) Demote(string, []catalog.ColumnName) {}

// Gate serves until its test ends.
type Gate struct {
	*proxy.Gate
	Keeper  *policy.Keeper
	Session *session.Session
	Project files.Project
	Client  *rpc.Client

	options Options
	// life ends at Stop, and with it the front ends.
	life    context.Context
	end     context.CancelFunc
	serving sync.WaitGroup
}

// Start approves the policy, logs in and listens.
func Start(t testing.TB, options Options) *Gate {
	t.Helper()
	project, err := files.ProjectAt(t.TempDir())
	testkit.NoError(t, err)
	g, console := &Gate{Project: project, options: options}, options.Console
	g.Configure(t, options.Settings)
	rules, err := project.RuleSet(profile)
	testkit.NoError(t, err)
	testkit.NoError(t, rules.Write([]byte(options.Rules), 0o644))
	g.Keeper, err = policy.Open(policy.Options{Project: project, Audit: console.Append})
	testkit.NoError(t, err)
	testkit.NoError(t, g.Keeper.Approve(g.Keeper.Pending(), profile))

	logins, err := audit.OpenDefault()
	testkit.NoError(t, err)
	g.Session, err = session.Open(t.Context(), session.Config{
		Profile: func() *policy.Profile { return &g.Keeper.InForce().Profile }, Project: project,
		Human: agreeing{console}, Approver: console, Audit: logins,
		Auto: func() bool { return false }, Inspect: func(context.Context, wire.Conn) error { return nil },
	})
	testkit.NoError(t, err)
	g.Gate = proxy.New(proxy.Config{
		Policy: g.Keeper, Session: g.Session, Audit: console, Human: console, Approver: console,
		Scanner: fixedScan{options.Unseen}, Changes: options.Changes,
		Describe: func(*api.Status) {}, Changed: func() {}, End: func(reason string) { console.Say(ticket.Normal, "end: "+reason) },
	})
	g.life, g.end = context.WithCancel(t.Context())
	t.Cleanup(func() {
		g.Stop()
		g.Session.Close()
		testkit.NoError(t, logins.Close())
	})
	listener, err := socket.Listen(socket.OwnPlace().Path(project, profile), socket.SameUser())
	testkit.NoError(t, err)
	g.serve(t, listener, func() { rpcfront.Serve(g.life, listener, g.Gate) })
	g.Client = &rpc.Client{Locate: func() (files.Project, []string, error) { return project, []string{profile}, nil }}
	return g
}

// Stop ends the session, once every statement whose client has left is on record.
func (g *Gate) Stop() {
	g.end()
	g.serving.Wait()
	g.Close("test")
}

func (g *Gate) serve(t testing.TB, listener *socket.Listener, front func()) {
	g.serving.Go(func() {
		front()
		if err := listener.Close(); err != nil {
			t.Error(err)
		}
	})
}

func (g *Gate) nativeServer() *native.Server {
	if g.Profile().Engine.Dialect() == syntax.MySQL {
		return &native.Server{Gate: g.Gate, Speak: mysqlfront.Speak}
	}
	return &native.Server{Gate: g.Gate, Speak: pgfront.Speak}
}

// Port starts the engine's native front end on a loopback port.
func (g *Gate) Port(t testing.TB) api.Port {
	t.Helper()
	return testkit.Get(g.nativeServer().OpenPort(g.life, ticket.Principal{Kind: ticket.Account, ID: os.Geteuid()}, g.serving.Go))(t)
}

// Native starts the engine's native front end, and returns a driver's connections to it.
func (g *Gate) Native(t testing.TB) *sql.DB {
	t.Helper()
	place := socket.OwnPlace().Stem(g.Project, profile)
	listen, driver, source := pgfront.Listen, "pgx", pgfront.URL(place, g.Session.Databases())
	if g.Profile().Engine.Dialect() == syntax.MySQL {
		place = mysqlfront.SocketPath(place)
		listen, driver, source = socket.Listen, "mysql", "agent@unix("+place+")/"
	}
	listener, err := listen(place, socket.SameUser())
	testkit.NoError(t, err)
	g.serve(t, listener, func() { g.nativeServer().Serve(g.life, listener) })
	db, err := sql.Open(driver, source)
	testkit.NoError(t, err)
	db.SetMaxIdleConns(0) // the front end is gone by the time that the test cleans up
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Configure rewrites the profile with other settings.
func (g *Gate) Configure(t testing.TB, settings string) {
	t.Helper()
	config, err := g.Project.Config()
	testkit.NoError(t, err)
	testkit.NoError(t, config.Write([]byte("[profiles."+profile+"]\n"+drive.Profile(g.options.DB, g.options.User, settings)+"\n"), 0o644))
}
