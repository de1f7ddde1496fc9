package connections

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func writeScript(t *testing.T, dir, body string) string {
	name := filepath.Join(dir, "script")
	testkit.NoError(t, os.WriteFile(name, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return name
}

func TestReadsAndCancelsThroughACommand(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		f, db := newFixture(t), server.Create(t)
		f.cancels(f.open(settings(db, "127.0.0.1", relayTo(t, server)), password...), db)
	}, servers.Networked...)
}

// MySQL asks for the password itself only until an account has logged in once.
func TestAFirstLoginThroughACommand(t *testing.T) {
	server := servers.Get(t, catalog.MySQL)
	f, db, user := newFixture(t), server.Create(t), servers.UniqueName("first")
	server.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT ON %s.* TO %[1]s", user, servers.Password, db.Name))
	t.Cleanup(func() { server.Exec(t, "DROP USER "+user) })
	profile := settings(db, "127.0.0.1", relayTo(t, server), `tls = "disable"`)
	f.reads(f.open(strings.Replace(profile, strconv.Quote(servers.Reader), strconv.Quote(user), 1), agreeing("y")...))
	wantText(t, f.screen(), "to the server with RSA key SHA256:")
}

func TestACommandIsConfined(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	for _, name := range []string{"PGPASSWORD", "MYSQL_PWD", "VAULT_TOKEN"} {
		t.Setenv(name, wrongSecret)
	}
	// What it writes to the home directory is searched for secrets with the rest.
	script := writeScript(t, t.TempDir(), `{ echo "$$ $PWD [$(ls -A)] $(ls -ld . | cut -c1-10) $*"; env; } > "$HOME/seen"
exec `+program(t, "socat")+" - TCP:"+db.Address())
	s := f.open(settings(db, "127.0.0.1", fmt.Sprintf(`proxy_command = [%q, "a b; c *"]`, script)), password...)

	seen := string(testkit.Get(os.ReadFile(filepath.Join(f.home, "seen")))(t))
	wantText(t, seen, "[] drwx------ a b; c *\n")
	pid, dir := testkit.Get(strconv.Atoi(strings.Fields(seen)[0]))(t), strings.Fields(seen)[1]
	if testkit.Get(unix.Getsid(pid))(t) != pid {
		t.Error("the command shares the console's session, and so its terminal")
	}
	s.Close()
	if _, err := os.Stat(dir); err == nil || syscall.Kill(pid, 0) == nil {
		t.Error("the command or its directory outlived the connection")
	}
}

func TestCommandFailures(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	through := func(name string) string { return settings(db, "127.0.0.1", fmt.Sprintf("proxy_command = [%q]", name)) }

	noisy := writeScript(t, t.TempDir(), `printf 'Error:\033[2J\nNo such container\n%02000d' 0 >&2; exit 1`)
	_, err := f.try(through(noisy), password...)
	wantError(t, err, "proxy_command stderr: Error: [2J No such container")
	if len(err.Error()) > 1000 {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
	f.fails("cannot be started", through("no-such-program"), password...)

	link := filepath.Join(t.TempDir(), "link")
	testkit.NoError(t, os.Symlink(program(t, "socat"), link))
	s := f.open(settings(db, "127.0.0.1", fmt.Sprintf(`proxy_command = [%q, "-", "TCP:%s"]`, link, db.Address())), password...)
	testkit.NoError(t, errors.Join(os.Remove(link), os.Symlink(writeScript(t, f.project.Root, "exit 1"), link)))
	s.Suspend("idle")
	f.expect(password...)
	_, err = f.value(t.Context(), s, "SELECT 1")
	wantError(t, err, "inside the project")
}

func TestPasswordCommand(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	printing := func(body string) string {
		return settings(db, "127.0.0.1", `credentials = "command"`, fmt.Sprintf("password_command = [%q]", writeScript(t, t.TempDir(), body)))
	}
	f.open(printing(`printf '%s\r\n' '` + servers.Password + `'`))
	f.fails("cannot connect", printing("echo "+wrongSecret))
	f.fails("one line", printing("echo note; echo "+wrongSecret))
	f.fails("token has expired", printing("echo "+wrongSecret+"; echo token has expired >&2; exit 3"))
	f.fails("+ echo <secret>", printing("set -x; echo "+wrongSecret+"; exit 3"))
	f.fails("more than 1 MiB", printing("head -c 3000000 /dev/zero"))
}
