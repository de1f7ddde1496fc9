// Package drive uses locksql as its users do, for tests: the built programs, a
// project with private state, a console on a pty, and the CLI and MCP clients.
//
// A test package that uses it needs
//
//	func TestMain(m *testing.M) { drive.Main(m) }
package drive

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/locksql/locksql/internal/testkit"
)

// built is the folder that Main removes.
var built string

// Main runs the tests, and removes the programs that they built.
func Main(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(built)
}

var build = sync.OnceValues(func() (dir string, err error) {
	dir = os.Getenv("LOCKSQL_BIN")
	if dir != "" {
		return dir, nil
	}
	if built, err = os.MkdirTemp("", "locksql-bin"); err != nil {
		return "", err
	}
	command := exec.Command("go", "build", "-ldflags=-s -w", "-o", built+"/", "github.com/locksql/locksql/cmd/...")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return built, nil
})

// Binary returns the path of a program, built once. LOCKSQL_BIN names a folder of ready ones.
func Binary(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(testkit.Get(build())(t), name)
}
