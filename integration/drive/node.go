package drive

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/locksql/locksql/integration/servers"
)

// Node returns the output of a script that may require one npm package, given as
// name@version. The package is installed once, in the user's cache.
func Node(t testing.TB, npmPackage, script string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("npm"); err != nil {
		servers.Missing(t, "Node.js and npm")
	}
	run := func(command *exec.Cmd) string {
		t.Helper()
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command.Path, err, output)
		}
		return string(output)
	}
	dir := filepath.Join(must(os.UserCacheDir())(t), "locksql", "npm", npmPackage)
	if _, err := os.Stat(filepath.Join(dir, "package-lock.json")); err != nil {
		run(exec.CommandContext(t.Context(), "npm", "install", "--ignore-scripts", "--prefix", dir, npmPackage))
	}
	node := exec.CommandContext(t.Context(), "node", append([]string{"--eval", script}, args...)...)
	node.Dir = dir
	return run(node)
}
