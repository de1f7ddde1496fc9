package servers

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
)

const (
	startWait = 2 * time.Minute
	stopWait  = 30 * time.Second
)

// Options shape a private server.
type Options struct {
	// TLS makes the server offer TLS; without it the server offers none.
	TLS bool
	// Settings are the server's own, as name=value.
	Settings []string
	// Files are written to the server's folder before it first starts, such as "data/pg_hba.conf".
	Files map[string]string
}

// Process is a server that runs as a child of this program.
type Process struct {
	*Server
	// Dir holds data/, the socket and the log. With TLS it also holds ca.crt, and
	// signed by it server.crt (for localhost and 127.0.0.1) and client.crt (for Reader), each with its .key.
	Dir string

	recipe     recipe
	settings   []string
	credential *syscall.Credential
	command    *exec.Cmd
	exited     chan struct{}
}

// Start runs a private server until the test ends. It takes seconds, so prefer Get.
func Start(t testing.TB, engine catalog.Engine, options Options) *Process {
	t.Helper()
	Get(t, engine)
	if _, err := Program(engine, recipeFor(engine).daemon); err != nil {
		Missing(t, "the programs of "+string(engine))
	}
	process, err := Launch(engine, options)
	testkit.NoError(t, err)
	t.Cleanup(process.Close)
	return process
}

// Launch is Start outside a test; the caller calls Close.
func Launch(engine catalog.Engine, options Options) (*Process, error) {
	p, err := newProcess(engine)
	if err != nil {
		return nil, err
	}
	if err = p.initialize(options); err == nil {
		if err = p.serve(); err == nil {
			err = p.CreateAccounts()
		}
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("starting %s: %w", engine, err)
	}
	return p, nil
}

func newProcess(engine catalog.Engine) (*Process, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	// Not the user's temporary folder, which can be too long for a socket's path.
	dir, err := os.MkdirTemp("/tmp", "locksql-"+string(engine))
	if err != nil {
		return nil, err
	}
	return &Process{Server: &Server{Engine: engine, Host: loopback, Port: port}, Dir: dir, recipe: recipeFor(engine)}, nil
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return 0, err
	}
	return int(listener.Addr().(*net.TCPAddr).AddrPort().Port()), listener.Close()
}

// Socket is the path of the server's Unix socket.
func (p *Process) Socket() string {
	if p.Engine == catalog.Postgres {
		return filepath.Join(p.Dir, ".s.PGSQL."+strconv.Itoa(p.Port))
	}
	return filepath.Join(p.Dir, "sock")
}

// Stop shuts the server down, keeping its data and its port for Restart.
func (p *Process) Stop() { p.end(p.recipe.stop) }

// Crash is Stop with no goodbye to any client, and a recovery at the next start.
func (p *Process) Crash() { p.end(p.recipe.crash) }

func (p *Process) end(signal syscall.Signal) {
	if p.command == nil {
		return
	}
	_ = p.command.Process.Signal(signal)
	select {
	case <-p.exited:
	case <-time.After(stopWait):
		_ = p.command.Process.Kill()
		<-p.exited
	}
	p.command = nil
}

// Restart stops the server if it runs, and starts it again.
func (p *Process) Restart(t testing.TB) {
	t.Helper()
	p.Stop()
	testkit.NoError(t, p.serve())
}

// Close stops the server and deletes its data.
func (p *Process) Close() {
	p.Stop()
	_ = os.RemoveAll(p.Dir)
}

func (p *Process) initialize(options Options) error {
	if err := p.dropRoot(); err != nil {
		return err
	}
	files := maps.Clone(p.recipe.files)
	p.settings = slices.Concat(p.recipe.noTLS, options.Settings)
	if options.TLS {
		p.settings = slices.Concat(p.recipe.tls, options.Settings)
		if err := addCertificates(files); err != nil {
			return err
		}
	}
	if err := p.write(files); err != nil {
		return err
	}
	argv := p.recipe.initialize(p)
	command, err := p.program(argv[0], argv[1:])
	if err != nil {
		return err
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", argv[0], err, output)
	}
	return p.write(options.Files)
}

func (p *Process) dropRoot() error {
	if p.recipe.owner == "" || os.Geteuid() != 0 {
		return nil
	}
	owner, err := user.Lookup(p.recipe.owner)
	if err != nil {
		return err
	}
	p.credential = new(syscall.Credential)
	if _, err := fmt.Sscan(owner.Uid+" "+owner.Gid, &p.credential.Uid, &p.credential.Gid); err != nil {
		return err
	}
	return p.handOver(p.Dir)
}

func (p *Process) handOver(path string) error {
	if p.credential == nil {
		return nil
	}
	return os.Chown(path, int(p.credential.Uid), int(p.credential.Gid))
}

func (p *Process) write(files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(p.Dir, name)
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), p.handOver(path)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Process) program(name string, args []string) (*exec.Cmd, error) {
	path, err := Program(p.Engine, name)
	if err != nil {
		return nil, err
	}
	return p.commandAt(path, args), nil
}

func (p *Process) commandAt(path string, args []string) *exec.Cmd {
	command := exec.Command(path, args...)
	command.Dir, command.SysProcAttr = p.Dir, &syscall.SysProcAttr{Credential: p.credential}
	return command
}

func (p *Process) serve() error {
	args := p.recipe.serve(p)
	for _, setting := range p.settings {
		args = append(args, "--"+setting)
	}
	command, err := p.program(p.recipe.daemon, args)
	if err != nil {
		return err
	}
	return p.supervise(command)
}

// supervise starts a server, and waits until it answers.
func (p *Process) supervise(command *exec.Cmd) error {
	log, err := os.Create(filepath.Join(p.Dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.command, p.exited = command, exited
	go func() { _ = command.Wait(); close(exited) }()
	if err := p.Await(exited); err != nil {
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w\n%s", err, text)
	}
	return nil
}

// Await waits until Admin can log in, or gives up when exited closes.
func (s *Server) Await(exited <-chan struct{}) error {
	deadline := time.After(startWait)
	for {
		err := s.run("SELECT 1")
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return errors.New("the server exited")
		case <-deadline:
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}
