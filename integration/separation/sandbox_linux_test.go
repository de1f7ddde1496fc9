package separation

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/terminal/termtest"
)

func TestMain(m *testing.M) { drive.Main(m) }

// outerNamespace tells a test that it is the copy in the sandbox, and what it must differ from.
const outerNamespace = "LOCKSQL_TEST_OUTER_NAMESPACE"

// mounts sends every write to memory. The programs land in alice's home, as after `go install`.
const mounts = `
mount -t tmpfs -o mode=0755 tmpfs /run
for dir in etc usr var; do
	mkdir -p /run/layers/$dir /run/layers/$dir.work
	mount -t overlay -o lowerdir=/$dir,upperdir=/run/layers/$dir,workdir=/run/layers/$dir.work overlay /$dir
done
mkdir /run/programs
cp "$LOCKSQL_BIN/locksql" "$LOCKSQL_BIN/lox" /run/programs
for dir in /home /usr/local/bin; do mount -t tmpfs -o mode=0755 tmpfs $dir; done
mount -t tmpfs tmpfs /tmp
rm -rf /etc/locksql /etc/tmpfiles.d/locksql.conf
sed -i -E '/^(alice|carol|locksql|locksql-clients):/d' /etc/passwd /etc/shadow /etc/group /etc/gshadow
for name in alice carol; do useradd --create-home --user-group $name; chmod 0700 /home/$name; done
install -d -o alice /home/alice/bin /home/alice/.claude
install -d -o alice -m 0700 "/home/alice/my shop"
install -o alice /run/programs/* /home/alice/bin
`

const (
	project    = "/home/alice/my shop"
	downloaded = "/home/alice/bin/locksql"
	database   = "/home/locksql/shop.db"
)

// sandbox is a machine with the accounts alice, who runs agents, and carol.
type sandbox struct{ *testing.T }

// inSandbox runs test in a copy of this process that has a mount namespace of its own.
func inSandbox(t *testing.T, test func(sandbox)) {
	namespace, err := os.Readlink("/proc/self/ns/mnt")
	s := sandbox{t}
	s.check(err)
	if outer := os.Getenv(outerNamespace); outer != "" {
		if outer == namespace {
			t.Fatal("not in a namespace of its own")
		}
		setUp := exec.Command("sh", "-ec", mounts)
		setUp.Dir, setUp.Env = "/", []string{path, "LOCKSQL_BIN=" + os.Getenv("LOCKSQL_BIN")}
		s.run(setUp).want(0)
		t.Setenv("TMPDIR", "/tmp")
		test(s)
		return
	}
	// Its own pids too: another sandbox uses the same uids, and nothing may outlive the test.
	unshare := []string{"--mount", "--propagation=private", "--pid", "--mount-proc", "--kill-child"}
	if exec.Command("unshare", append(unshare, "true")...).Run() != nil {
		servers.Missing(t, "root, and the right to make a mount namespace")
	}
	t.Parallel()
	inner := exec.CommandContext(t.Context(), "unshare", append(unshare, os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")...)
	inner.Env = append(os.Environ(), outerNamespace+"="+namespace, "LOCKSQL_BIN="+filepath.Dir(drive.Binary(t, "locksql")))
	if output, err := inner.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS")) {
		t.Fatalf("%v\n%s", err, output)
	}
}

func (s sandbox) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s sandbox) number(text string) uint32 {
	s.Helper()
	n, err := strconv.ParseUint(text, 10, 32)
	s.check(err)
	return uint32(n)
}

func (s sandbox) account(name string) *user.User {
	s.Helper()
	account, err := user.Lookup(name)
	s.check(err)
	return account
}

const path = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// as prepares a command as a fresh login of an account would run it.
func (s sandbox) as(name string, argv ...string) *exec.Cmd {
	s.Helper()
	account := s.account(name)
	credential := &syscall.Credential{Uid: s.number(account.Uid), Gid: s.number(account.Gid)}
	groups, err := account.GroupIds()
	s.check(err)
	for _, gid := range groups {
		credential.Groups = append(credential.Groups, s.number(gid))
	}
	command := exec.Command("/usr/bin/env", argv...)
	command.Dir, command.Env = "/", []string{path, "TERM=dumb", "HOME=" + account.HomeDir}
	switch name {
	case "alice":
		command.Dir = project
	case "root":
		command.Env[2] = "HOME=/run"
	}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	return command
}

type result struct {
	sandbox
	line, text string
	code       int
}

func (s sandbox) run(command *exec.Cmd) result {
	s.Helper()
	output, err := command.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		s.check(err)
	}
	return result{s, strings.Join(command.Args, " "), string(output), command.ProcessState.ExitCode()}
}

func (s sandbox) do(name string, argv ...string) result {
	s.Helper()
	return s.run(s.as(name, argv...))
}

func (s sandbox) shell(name, script string) result {
	s.Helper()
	return s.do(name, "sh", "-ec", script)
}

// anyFailure stands for every exit code but 0.
const anyFailure = -2

func (r result) want(code int, parts ...string) result {
	r.Helper()
	if r.code != code && (code != anyFailure || r.code == 0) {
		r.Fatalf("%s: exit code %d, want %d\n%s", r.line, r.code, code, r.text)
	}
	for _, part := range parts {
		if !strings.Contains(r.text, part) {
			r.Fatalf("%s: no %q in\n%s", r.line, part, r.text)
		}
	}
	return r
}

// login starts a command on a terminal that belongs to owner, as login leaves it.
func (s sandbox) login(owner string, command *exec.Cmd) *drive.Console {
	s.Helper()
	terminal := termtest.New(s.T, 200, 24)
	s.check(errors.Join(terminal.TTY.Chown(int(s.number(s.account(owner).Uid)), 0), terminal.TTY.Chmod(0o600)))
	return drive.StartOn(s.T, command, terminal)
}

func (s sandbox) refused(console *drive.Console, pattern string) {
	s.Helper()
	console.Expect(pattern)
	if code := console.Wait(); code != 3 {
		s.Fatalf("exit code %d, want 3\n%s", code, console.Text())
	}
}

// separate installs locksql, and gives alice's project a database that only the console account can open.
func (s sandbox) separate() {
	s.Helper()
	s.do("root", downloaded, "install", "--user", "alice", "--trust-binary").want(0)
	db := servers.Get(s.T, "sqlite").Create(s.T, `CREATE TABLE customers (id integer PRIMARY KEY, email text);
		INSERT INTO customers VALUES (1, 'ada@example.com')`)
	s.do("root", "install", "-o", "locksql", "-m", "0400", db.Path, database).want(0)
	s.shell("alice", "umask 077; locksql profile add --non-interactive --engine sqlite --path "+database).want(0)
	s.do("alice", "locksql", "doctor").want(1, "✗ project access")
	s.do("alice", "locksql", "doctor", "--fix", "--yes").want(0, "repaired: let locksql read", "repaired: add locksql to Claude Code")
}

func (s sandbox) console(flags ...string) *drive.Console {
	s.Helper()
	return s.login("locksql", s.as("locksql", append([]string{"locksql", "console", "--project", project}, flags...)...))
}
