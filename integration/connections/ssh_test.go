package connections

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire/dial"
)

// bastion is a real sshd on loopback.
type bastion struct {
	t         *testing.T
	dir, user string
	port      int
	stop      func()
}

const bastionPassword = "ssh-" + marker

func startBastion(t *testing.T) *bastion {
	b := &bastion{t: t, dir: t.TempDir(), user: run(t, "id", "-un"), port: testkit.Get(servers.FreePort())(t)}
	for name, kind := range map[string]string{"host": "ed25519", "host_ecdsa": "ecdsa", "id": "ed25519", "ca": "ed25519"} {
		b.keygen(name, kind)
	}
	testkit.NoError(t, os.WriteFile(b.file("config"), fmt.Appendf(nil, `ListenAddress %s
HostKey %s
HostKey %s
AuthorizedKeysFile %s
TrustedUserCAKeys %s
PidFile none
StrictModes no
UsePAM no
PermitRootLogin yes
`, loopback(b.port), b.file("host"), b.file("host_ecdsa"), b.file("id.pub"), b.file("ca.pub")), 0o600))
	b.start()
	return b
}

func (b *bastion) file(name string) string { return filepath.Join(b.dir, name) }

func (b *bastion) keygen(name, kind string) {
	_ = os.Remove(b.file(name))
	run(b.t, "ssh-keygen", "-q", "-t", kind, "-N", "", "-f", b.file(name))
}

// start runs sshd. As root it gets namespaces of its own, with a known password and
// a process tree that ends with it, and the machine stays as it was.
func (b *bastion) start() {
	t := b.t
	cmd := exec.Command(program(t, "sshd"), "-D", "-e", "-f", b.file("config"))
	if b.hasPassword() {
		hash := run(t, "openssl", "passwd", "-6", bastionPassword)
		testkit.NoError(t, os.WriteFile(b.file("shadow"), []byte("root:"+hash+":20000:0:99999:7:::\n"), 0o600))
		const prepare = `mount --bind "$0" /etc/shadow && mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@"`
		cmd = exec.Command(program(t, "unshare"), append([]string{"--mount", "--pid", "--kill-child", "sh", "-c", prepare, b.file("shadow")}, cmd.Args...)...)
	}
	b.stop = serve(t, "tcp", loopback(b.port), cmd)
}

func (b *bastion) hasPassword() bool { return os.Geteuid() == 0 && runtime.GOOS == "linux" }

func (b *bastion) table(auth string) string {
	table := fmt.Sprintf("[profiles.dev.ssh]\nhost = \"127.0.0.1\"\nport = %d\nuser = %q\nauth = %q\n", b.port, b.user, auth)
	if auth == "key" {
		table += fmt.Sprintf("key = %q\n", b.file("id"))
	}
	return table
}

func (b *bastion) fingerprint() string {
	return strings.Fields(run(b.t, "ssh-keygen", "-l", "-f", b.file("host.pub")))[1]
}

var firstUse = slices.Concat([]string{"Trust this key", "yes"}, password)

func TestReadsAndCancelsThroughABastion(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		f, b, db := newFixture(t), startBastion(t), server.Create(t)
		f.cancels(f.open(settings(db, "127.0.0.1", b.table("key")), firstUse...), db)
		wantText(t, f.screen(), b.fingerprint())
		wantText(t, f.audited(), `"hostkey-added"`)
		wantText(t, f.audited(), `"tunnel"`)
	}, servers.Networked...)
}

func TestHostKeys(t *testing.T) {
	f, b := newFixture(t), startBastion(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	profile := settings(db, "127.0.0.1", b.table("key"))
	production := settings(db, "127.0.0.1", "production = true", b.table("key"))

	f.fails("not trusted", profile, "Trust this key", "y")
	f.fails("not trusted", production, "last 8 characters", "yes")
	first := b.fingerprint()
	f.open(production, slices.Concat([]string{"last 8 characters", first[len(first)-8:]}, password)...)
	f.open(profile, password...)

	b.stop()
	b.keygen("host", "ed25519")
	b.start()
	_, err := f.try(profile)
	wantError(t, err, first)
	wantError(t, err, b.fingerprint())

	// A host known by another type of key has not changed.
	ecdsa := strings.Fields(string(testkit.Get(os.ReadFile(b.file("host_ecdsa.pub")))(t)))
	known := fmt.Sprintf("[127.0.0.1]:%d %s %s\r\n", b.port, ecdsa[0], ecdsa[1])
	testkit.NoError(t, os.WriteFile(filepath.Join(f.home, ".ssh", "known_hosts"), []byte(known), 0o600))
	f.open(profile, password...)

	// An authority for every host is no host's own key.
	authority := fmt.Sprintf("@cert-authority [*]:%d %s %s\n", b.port, ecdsa[0], ecdsa[1])
	testkit.NoError(t, os.WriteFile(filepath.Join(f.home, ".ssh", "known_hosts"), []byte(authority), 0o600))
	f.open(profile, slices.Concat([]string{"Trust this key", "yes"}, password)...)
	f.open(profile, password...)

	f.separated = true
	testkit.NoError(t, os.Chmod(filepath.Join(f.home, ".ssh", "known_hosts"), 0o666))
	f.fails("known_hosts can be written by other accounts", profile)
}

func TestBastionLogins(t *testing.T) {
	db := servers.Get(t, catalog.Postgres).Create(t)
	t.Run("encrypted key", func(t *testing.T) {
		f, b := newFixture(t), startBastion(t)
		run(t, "ssh-keygen", "-q", "-p", "-a", "1", "-P", "", "-N", bastionPassword, "-f", b.file("id"))
		profile := settings(db, "127.0.0.1", b.table("key"))
		f.open(profile, slices.Concat([]string{"Passphrase for", wrongSecret, "Passphrase for", bastionPassword}, firstUse)...)
		testkit.NoError(t, os.Chmod(b.file("id"), 0o640))
		f.fails("chmod 600", profile)
	})
	t.Run("encrypted PKCS#8 key", func(t *testing.T) {
		f, b := newFixture(t), startBastion(t)
		b.keygen("id", "ecdsa")
		run(t, "ssh-keygen", "-q", "-p", "-m", "PKCS8", "-P", "", "-N", bastionPassword, "-f", b.file("id"))
		wantText(t, string(testkit.Get(os.ReadFile(b.file("id")))(t)), "ENCRYPTED PRIVATE KEY")
		profile, opens := settings(db, "127.0.0.1", b.table("key")), []string{"Passphrase for", bastionPassword}
		f.open(profile, slices.Concat([]string{"Passphrase for", wrongSecret}, opens, firstUse)...)
		run(t, "openssl", "pkcs8", "-topk8", "-v1", "PBE-SHA1-3DES", "-in", b.file("id"), "-out", b.file("old"),
			"-passin", "pass:"+bastionPassword, "-passout", "pass:"+bastionPassword)
		testkit.NoError(t, os.Rename(b.file("old"), b.file("id")))
		f.fails("ssh-keygen -p", profile, opens...)
	})
	t.Run("certificate", func(t *testing.T) {
		f, b := newFixture(t), startBastion(t)
		b.keygen("id", "rsa")
		certify := func(validity string) {
			run(t, "ssh-keygen", "-q", "-s", b.file("ca"), "-I", "test", "-n", b.user, "-V", validity, b.file("id.pub"))
		}
		public := testkit.Get(os.ReadFile(b.file("id.pub")))(t)
		profile := settings(db, "127.0.0.1", b.table("key"))
		certify("-2h:-1h")
		f.open(profile, firstUse...) // the bare key is still authorized
		testkit.NoError(t, os.Truncate(b.file("id.pub"), 0))
		f.fails("has expired", profile)

		testkit.NoError(t, os.WriteFile(b.file("id.pub"), public, 0o600))
		certify("-1h:+1h")
		testkit.NoError(t, os.Truncate(b.file("id.pub"), 0))
		f.open(profile, password...)
		t.Setenv("SSH_AUTH_SOCK", b.file("agent"))
		serve(t, "unix", b.file("agent"), exec.Command(program(t, "ssh-agent"), "-D", "-a", b.file("agent")))
		run(t, "ssh-add", b.file("id"))
		f.open(settings(db, "127.0.0.1", b.table("agent")), password...)

		b.keygen("id", "ed25519")
		testkit.NoError(t, os.Truncate(b.file("id.pub"), 0))
		f.fails("the certificate of another key", profile)
	})
	t.Run("unknown key", func(t *testing.T) {
		f, b := newFixture(t), startBastion(t)
		testkit.NoError(t, os.Truncate(b.file("id.pub"), 0))
		f.fails("authorized_keys", settings(db, "127.0.0.1", b.table("key")), "Trust this key", "yes")
	})
	t.Run("agent", func(t *testing.T) {
		f, b := newFixture(t), startBastion(t)
		profile := settings(db, "127.0.0.1", b.table("agent"))
		t.Setenv("SSH_AUTH_SOCK", "")
		f.fails("SSH_AUTH_SOCK", profile)
		t.Setenv("SSH_AUTH_SOCK", b.file("agent"))
		serve(t, "unix", b.file("agent"), exec.Command(program(t, "ssh-agent"), "-D", "-a", b.file("agent")))
		run(t, "ssh-add", b.file("id"))
		f.open(profile, firstUse...)
	})
	t.Run("password", func(t *testing.T) {
		f, b := newFixture(t), startBastion(t)
		if !b.hasPassword() {
			servers.Missing(t, "root on Linux")
		}
		f.open(settings(db, "127.0.0.1", b.table("password")),
			slices.Concat([]string{"Trust this key", "yes", "SSH password for", wrongSecret, "SSH password for", bastionPassword}, password)...)
	})
	t.Run("no bastion, no database", func(t *testing.T) {
		f, b := newFixture(t), startBastion(t)
		closed := *db
		closed.Server = &servers.Server{Engine: db.Engine, Port: testkit.Get(servers.FreePort())(t)}
		f.fails("the bastion cannot reach", settings(&closed, "127.0.0.1", b.table("key")), firstUse...)
		b.stop()
		f.fails("cannot reach the bastion", settings(db, "127.0.0.1", b.table("key")))
	})
}

func TestADroppedTunnelIsOpenedAgain(t *testing.T) {
	f, b := newFixture(t), startBastion(t)
	if !b.hasPassword() {
		servers.Missing(t, "root on Linux")
	}
	s := f.open(settings(servers.Get(t, catalog.Postgres).Create(t), "127.0.0.1", b.table("key")), firstUse...)
	b.stop()
	testkit.Eventually(t, "the bastion is gone", func() bool {
		conn, err := net.Dial("tcp", loopback(b.port))
		return err != nil || conn.Close() != nil
	})
	b.start()
	f.expect(password...)
	f.reads(s)
	if f.logins.Load() != 2 {
		t.Errorf("the account was inspected %d times", f.logins.Load())
	}
}

func TestACallerWhoLeavesDoesNotCloseTheTunnel(t *testing.T) {
	newFixture(t)
	b := startBastion(t)
	tunnel := testkit.Get(dial.Bastion{
		Host: "127.0.0.1", Port: b.port, User: b.user, KeyFile: b.file("id"),
		Trust: func(context.Context, dial.HostKey) error { return nil },
	}.Open(t.Context()))(t)
	defer tunnel.Close()
	gone, leave := context.WithCancel(t.Context())
	leave()
	if _, err := tunnel.To(loopback(b.port))(gone); err == nil || !tunnel.Alive() {
		t.Errorf("%v; the tunnel is alive: %t", err, tunnel.Alive())
	}
}
