// Package servers gives tests real database servers on loopback: a shared set
// that the environment names, and private ones that a test may disturb.
package servers

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
)

// Every server has these accounts, all with Password. Reader may read every
// database, and Writer may also insert, update and delete.
const (
	Admin  = "admin"
	Reader = "reader"
	Writer = "writer"
	// Password holds the characters that break a carelessly built URL.
	Password = "a@b:c/d?e#f%2 g-Zq7"
)

const loopback = "127.0.0.1"

// Networked lists the engines that run as a server, and Engines all four.
var (
	Networked = []catalog.Engine{catalog.Postgres, catalog.MySQL, catalog.MariaDB}
	Engines   = []catalog.Engine{catalog.Postgres, catalog.MySQL, catalog.MariaDB, catalog.SQLite}
)

// Server is a running database server. For SQLite only Engine is set.
type Server struct {
	Engine catalog.Engine
	Host   string
	Port   int
}

// Address is host:port.
func (s *Server) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// Variable names the environment variable that holds the address of the engine's shared server.
func Variable(engine catalog.Engine) string { return "LOCKSQL_TEST_" + strings.ToUpper(string(engine)) }

// Get returns the shared server, which a test must neither stop nor reconfigure.
func Get(t testing.TB, engine catalog.Engine) *Server {
	t.Helper()
	if engine == catalog.SQLite {
		return &Server{Engine: engine}
	}
	address := os.Getenv(Variable(engine))
	if address == "" {
		Missing(t, "a "+string(engine)+" server")
	}
	server, err := At(engine, address)
	if err != nil {
		t.Fatalf("%s: %v", Variable(engine), err)
	}
	return server
}

// At describes the server at a host:port address.
func At(engine catalog.Engine, address string) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	number, err := strconv.Atoi(port)
	return &Server{Engine: engine, Host: host, Port: number}, err
}

// Each runs a subtest on the shared server of each engine, or of all four if none is given.
func Each(t *testing.T, test func(t *testing.T, server *Server), engines ...catalog.Engine) {
	t.Helper()
	if len(engines) == 0 {
		engines = Engines
	}
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) { test(t, Get(t, engine)) })
	}
}

// Missing skips a test that lacks something, or fails it when CI is set.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("needs %s, and CI is set", what)
	}
	t.Skipf("needs %s; `make test` provides it", what)
}

// Shared returns a path in the folder of public test data that sits beside the
// project. The data is optional, so its absence skips the test even under CI.
func Shared(t testing.TB, path ...string) string {
	t.Helper()
	dir, err := os.Getwd()
	testkit.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "shared", "corpus")); err == nil {
			return filepath.Join(dir, "shared", filepath.Join(path...))
		}
	}
	t.Skip("needs the public test data in ../shared")
	return ""
}

// ReadShared returns the text of a file under Shared.
func ReadShared(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(Shared(t, path...))
	testkit.NoError(t, err)
	return string(text)
}
