package connections

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// openFolder is outside the project, and any account can write it.
func openFolder(t *testing.T) string {
	dir := t.TempDir()
	testkit.NoError(t, os.Chmod(dir, 0o777))
	return dir
}

func TestASeparatedConsoleTrustsNothingThatAnotherAccountCanChange(t *testing.T) {
	f := newFixture(t)
	f.separated = true
	db := servers.Get(t, catalog.Postgres).Create(t)
	const body = "echo '" + servers.Password + "'"
	safe, open := writeScript(t, t.TempDir(), body), writeScript(t, openFolder(t), body)
	passwordFrom := func(argv string) string {
		return settings(db, "127.0.0.1", `credentials = "command"`, "password_command = ["+argv+"]")
	}
	f.open(passwordFrom(fmt.Sprintf("%q", safe)))
	f.open(passwordFrom(fmt.Sprintf(`"sh", %q, %q`, safe, filepath.Dir(open))))

	const want = "can be written by other accounts"
	f.fails(want, passwordFrom(fmt.Sprintf("%q", open)))
	f.fails(want, passwordFrom(fmt.Sprintf(`"sh", %q`, open)))
	f.fails(want, settings(db, "127.0.0.1", `tls = "verify-ca"`, fmt.Sprintf("tls_ca = %q", open)))

	// The way to a safe file must be safe too.
	middle, first := filepath.Join(openFolder(t), "link"), filepath.Join(t.TempDir(), "link")
	testkit.NoError(t, os.Symlink(safe, middle))
	testkit.NoError(t, os.Symlink(middle, first))
	f.fails(want, passwordFrom(fmt.Sprintf("%q", first)))
}

func TestASeparatedConsoleFollowsNoAgentsLinkToASQLiteFile(t *testing.T) {
	f := newFixture(t)
	f.separated = true
	sqlite := servers.Get(t, catalog.SQLite)
	dir := testkit.Get(filepath.EvalSymlinks(openFolder(t)))(t)
	path, private := filepath.Join(dir, "dev.db"), sqlite.Create(t, "CREATE TABLE secrets (id integer)")
	testkit.NoError(t, os.Rename(sqlite.Create(t, "CREATE TABLE notes (id integer)").Path, path))
	s := f.open(fmt.Sprintf("engine = 'sqlite'\npath = %q", path))

	testkit.NoError(t, os.Remove(path))
	testkit.NoError(t, os.Symlink(private.Path, path))
	_, err := f.value(t.Context(), s, "SELECT count(*) FROM secrets")
	wantError(t, err, "symbolic link")
}
