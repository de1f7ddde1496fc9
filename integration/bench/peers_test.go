package bench

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// peerFile finds what scripts/install-bench-peers installed.
func peerFile(t *testing.T, pattern string) string {
	cache, err := os.UserCacheDir()
	testkit.NoError(t, err)
	found, _ := filepath.Glob(filepath.Join(cache, "locksql-peers", pattern))
	if len(found) == 0 {
		t.Fatalf("no %s among the peers: `make bench` installs them", pattern)
	}
	return found[0]
}

func readerURL(db *servers.Database) string {
	if db.Path != "" {
		return "sqlite://" + db.Path
	}
	password := strings.ReplaceAll(url.QueryEscape(servers.Password), "+", "%20")
	return fmt.Sprintf("%s://%s:%s@%s/%s?sslmode=disable", db.Engine, servers.Reader, password, db.Address(), db.Name)
}

// serveDBHub starts DBHub in read-only mode, the only guard that a peer has.
func serveDBHub(t *testing.T, db *servers.Database) *server {
	command := exec.Command(peerFile(t, "node/bin/node"), peerFile(t, "node_modules/@bytebase/dbhub/dist/index.js"),
		"--transport", "stdio", "--config", "dbhub.toml")
	command.Dir = t.TempDir()
	config := fmt.Appendf(nil, "[[sources]]\nid = 'db'\ndsn = %q\n[[tools]]\nname = 'execute_sql'\nsource = 'db'\nreadonly = true\n", readerURL(db))
	testkit.NoError(t, os.WriteFile(filepath.Join(command.Dir, "dbhub.toml"), config, 0o600))
	return serve(t, command, "execute_sql")
}

func serveToolbox(t *testing.T, db *servers.Database) *server {
	command := exec.Command(peerFile(t, "node_modules/@toolbox-sdk/server-*/bin/toolbox"),
		"--stdio", "--disable-version-check", "--disable-reload", "--prebuilt", family(db.Engine))
	command.Dir, command.Env = t.TempDir(), append(os.Environ(), "SQLITE_DATABASE="+db.Path)
	for key, value := range map[string]string{
		"HOST": db.Host, "PORT": strconv.Itoa(db.Port), "DATABASE": db.Name, "USER": servers.Reader, "PASSWORD": servers.Password,
	} {
		if db.Path == "" {
			command.Env = append(command.Env, strings.ToUpper(family(db.Engine))+"_"+key+"="+value)
		}
	}
	return serve(t, command, "execute_sql")
}
