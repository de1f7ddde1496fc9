package drive

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// Node returns the output of a script that requires an npm package from scripts/test-packages.json.
// `make tools` installs those; tests run side by side, and so install nothing.
func Node(t testing.TB, npmPackage, script string, args ...string) string {
	t.Helper()
	output, err := NodeCommand(t, npmPackage, script, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("node: %v\n%s", err, output)
	}
	return string(output)
}

// NodeCommand prepares such a script to run.
func NodeCommand(t testing.TB, npmPackage, script string, args ...string) *exec.Cmd {
	t.Helper()
	dir := filepath.Join(testkit.Get(os.UserCacheDir())(t), "locksql", "node")
	if _, err := os.Stat(filepath.Join(dir, "installed.json")); err != nil {
		servers.Missing(t, "the npm package "+npmPackage)
	}
	node := exec.CommandContext(t.Context(), "node", append([]string{"--eval", script}, args...)...)
	node.Dir = dir
	return node
}
