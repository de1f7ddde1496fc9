package connections

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

// script is a human who expects certain questions, in order.
type script struct {
	t *testing.T

	mu sync.Mutex
	// steps alternates part of a prompt and its answer.
	steps   []string
	shown   []string
	tickets []*ticket.Ticket
	deny    bool
	// rule, when set, decides in the human's place.
	rule string
	// away, when set, holds every decision back until it is closed.
	away chan struct{}
}

func (s *script) expect(steps ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = append(s.steps, steps...)
}

func (s *script) Say(_ ticket.Tone, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown = append(s.shown, text)
}

func (s *script) screen() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.shown, "\n")
}

func (s *script) Ask(_ context.Context, prompt string) (string, error) {
	s.Say(ticket.Normal, prompt)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.steps) == 0 || !strings.Contains(prompt, s.steps[0]) {
		s.t.Errorf("unexpected question %q after:\n%s", prompt, strings.Join(s.shown, "\n"))
		return "", ticket.ErrNoAnswer
	}
	answer := s.steps[1]
	s.steps = s.steps[2:]
	return answer, nil
}

func (s *script) AskSecret(ctx context.Context, prompt string) (secret.Value, error) {
	answer, err := s.Ask(ctx, prompt)
	return secret.New([]byte(answer)), err
}

func (s *script) Decide(_ context.Context, asked *ticket.Ticket) (ticket.Decision, error) {
	s.Say(ticket.Normal, fmt.Sprintf("%+v %+v", *asked, asked.Connect))
	if s.away != nil {
		<-s.away
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tickets = append(s.tickets, asked)
	return ticket.Decision{Approved: !s.deny, Reason: "not now", AutoRule: s.rule}, nil
}

func (*script) Spend(*ticket.Ticket) error     { return nil }
func (*script) ShowTable(*ticket.Table)        {}
func (*script) ShowRun(*ticket.Ticket, string) {}

// marker is in every secret of these tests, right or wrong, and must turn up nowhere.
const marker = "g-Zq7"

const wrongSecret = "wrong-" + marker

var password = []string{"Password for", servers.Password}

// loginTo answers an account's first login over loopback, where MySQL's method needs an agreement.
func loginTo(db *servers.Database) []string {
	if db.Engine == catalog.MySQL {
		return agreeing("y")
	}
	return password
}

// fixture is one console account: its home, its project, its audit log and its human.
type fixture struct {
	*script
	home      string
	project   files.Project
	log       *audit.Log
	logins    atomic.Int64
	separated bool
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	servers.Get(t, catalog.Postgres) // these tests run only where servers are set up
	f := &fixture{script: &script{t: t}, home: t.TempDir()}
	t.Setenv("XDG_CACHE_HOME", testkit.Get(os.UserCacheDir())(t)) // the servers' programs stay where they are
	t.Setenv("HOME", f.home)
	t.Setenv("XDG_CONFIG_HOME", f.home)
	t.Setenv("XDG_STATE_HOME", f.home)
	f.project, f.log = testkit.Get(files.ProjectAt(t.TempDir()))(t), testkit.Get(audit.OpenDefault())(t)
	t.Cleanup(func() {
		f.log.Close()
		if len(f.steps) > 0 {
			t.Errorf("never asked %q; the screen was:\n%s", f.steps[0], f.screen())
		}
		f.searchForSecrets(t)
	})
	return f
}

func (f *fixture) searchForSecrets(t *testing.T) {
	if strings.Contains(f.screen(), marker) {
		t.Errorf("a secret is on the screen, in a ticket or in an error:\n%s", f.screen())
	}
	for _, root := range []string{f.home, f.project.Root} {
		_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, _ error) error {
			if entry.Type().IsRegular() && bytes.Contains(testkit.Get(os.ReadFile(name))(t), []byte(marker)) {
				t.Errorf("a secret is in %s", name)
			}
			return nil
		})
	}
}

func (f *fixture) profile(settings string) *policy.Profile {
	t := f.t
	t.Helper()
	testkit.NoError(t, testkit.Get(f.project.Config())(t).Write([]byte("[profiles.dev]\n"+settings), 0o644))
	return testkit.Get(testkit.Get(policy.Load(f.project))(t).Profile("dev"))(t)
}

func (f *fixture) try(settings string, steps ...string) (*session.Session, error) {
	f.t.Helper()
	profile := f.profile(settings)
	f.expect(steps...)
	opened, err := session.Open(f.t.Context(), session.Config{
		Profile: func() *policy.Profile { return profile }, Project: f.project, Human: f, Approver: f, Audit: f.log, Separated: f.separated,
		Auto:    func() bool { return false },
		Inspect: func(context.Context, wire.Conn) error { f.logins.Add(1); return nil },
	})
	if err != nil {
		f.Say(ticket.Danger, err.Error())
		return nil, err
	}
	f.t.Cleanup(opened.Close)
	return opened, nil
}

// open expects a session that can read.
func (f *fixture) open(settings string, steps ...string) *session.Session {
	f.t.Helper()
	opened := testkit.Get(f.try(settings, steps...))(f.t)
	f.reads(opened)
	return opened
}

// fails expects an error that says what to do.
func (f *fixture) fails(want, settings string, steps ...string) {
	f.t.Helper()
	_, err := f.try(settings, steps...)
	wantError(f.t, err, want)
}

func (f *fixture) reads(s *session.Session) {
	f.t.Helper()
	if got := testkit.Get(f.value(f.t.Context(), s, "SELECT 6 * 7"))(f.t); got != "42" {
		f.t.Fatalf("read %q", got)
	}
}

func (f *fixture) value(ctx context.Context, s *session.Session, sql string) (string, error) {
	var last lastCell
	err := s.Read(ctx, s.Databases()[0], func(conn wire.Conn) error {
		return conn.Read(ctx, wire.Statement{SQL: sql, Verb: "SELECT", Timeout: time.Minute}, &last)
	})
	if err != nil {
		f.Say(ticket.Danger, err.Error())
	}
	return string(last), err
}

func (f *fixture) audited() string {
	return string(testkit.Get(os.ReadFile(testkit.Get(audit.DefaultPath())(f.t)))(f.t))
}

type lastCell string

func (*lastCell) Columns([]wire.Column) error { return nil }

func (c *lastCell) Row(cells []wire.Cell) error {
	*c = lastCell(cells[len(cells)-1].Data)
	return nil
}

// settings is a profile for the database, at a host of the test's choice.
func settings(db *servers.Database, host string, more ...string) string {
	return fmt.Sprintf("engine = %q\nhost = %q\nport = %d\ndatabase = %q\nuser = %q\n%s\n",
		db.Engine, host, db.Port, db.Name, servers.Reader, strings.Join(more, "\n"))
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", want)
	}
	wantText(t, err.Error(), want)
}

func wantText(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("no %q in:\n%s", want, text)
	}
}

func program(t *testing.T, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if found, err := exec.LookPath(candidate); err == nil {
			return found
		}
	}
	servers.Missing(t, name)
	return ""
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := exec.Command(program(t, name), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
	return strings.TrimSpace(string(output))
}

// serve runs a server until stop or the end of the test, and waits until it listens.
func serve(t *testing.T, network, address string, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	output := testkit.Get(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	testkit.NoError(t, cmd.Start())
	kill := sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(func() {
		if kill(); t.Failed() {
			t.Logf("%s printed:\n%.3000s", cmd.Path, testkit.Get(os.ReadFile(output.Name()))(t))
		}
	})
	listens := func() bool {
		conn, err := net.Dial(network, address)
		return err == nil && conn.Close() == nil
	}
	testkit.Eventually(t, address+" listens", listens)
	return func() {
		kill()
		// A server under unshare dies a moment after it.
		testkit.Eventually(t, address+" is closed", func() bool { return !listens() })
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// cancels shows that a statement whose caller gives up leaves the server.
func (f *fixture) cancels(s *session.Session, db *servers.Database) {
	t := f.t
	t.Helper()
	slow, running := "SELECT pg_sleep(50)", "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
	if db.Engine != catalog.Postgres {
		slow, running = "SELECT sleep(50)", "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep' AND db = database()"
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	started := time.Now()
	go func() {
		_, err := f.value(ctx, s, slow)
		ended <- err
	}()
	testkit.Eventually(t, "the statement runs", func() bool { return db.Value(t, running) == "1" })
	cancel()
	if err := <-ended; err == nil {
		t.Error("a cancelled read succeeded")
	}
	testkit.Eventually(t, "the statement is gone", func() bool { return db.Value(t, running) == "0" })
	if time.Since(started) >= 50*time.Second {
		t.Error("the statement ran to its end")
	}
	f.reads(s)
}
