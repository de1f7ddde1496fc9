package endtoend

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/locksql/locksql/integration/drive"
)

func TestAnImportAsksOnATerminal(t *testing.T) {
	project := drive.NewProject(t, "engine = 'postgres'\nhost = 'localhost'\n")
	exported := project.Run("config", "export", "--project", "--output", "team.json")
	if exported.Code != 0 {
		t.Fatal(exported.Stderr)
	}
	for _, c := range []struct {
		keys    string
		written bool
	}{{"\r", false}, {"no\r", false}, {"\x04", false}, {"\x03", false}, {" Y \r", true}} {
		importing := drive.Start(t, project.Command("locksql", "config", "import", "team.json"), 80)
		importing.Expect(`Import these changes\? \[y/N\]`)
		importing.Press(c.keys)
		code := importing.Wait()
		_, err := os.Stat(filepath.Join(project.Home, "config/locksql/config.toml"))
		if (code == 0) != c.written || (err == nil) != c.written {
			t.Errorf("%q: exit code %d, and the file: %v", c.keys, code, err)
		}
	}
}
