package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/internal/files"
)

// MaxConnections is how many clients one socket serves at once; more wait to be accepted.
const MaxConnections = 256

// SendBuffer lets a large answer leave in a few writes, where the default takes a wake-up for each part.
const SendBuffer = 1 << 20

const acceptBackoff = 50 * time.Millisecond

// ErrInUse says that another console serves the profile.
var ErrInUse = errors.New("another console already serves this profile and project")

// Access says who may connect.
type Access struct {
	// Mode is the socket file's permissions.
	Mode fs.FileMode
	// Admit decides from the kernel's credentials.
	Admit func(Peer) bool
}

// SameUser admits the console's own account and nobody else.
func SameUser() Access {
	uid := os.Geteuid()
	return Access{Mode: 0o600, Admit: func(peer Peer) bool { return peer.UID == uid }}
}

// Listener is a socket that only admitted peers get through.
type Listener struct {
	listener *net.UnixListener
	lock     *os.File
	admit    func(Peer) bool
}

// Listen claims path, replacing a socket that a dead console left behind.
func Listen(path string, access Access) (*Listener, error) {
	if err := checkLength(path); err != nil {
		return nil, err
	}
	if err := ensureOwnDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	lock, err := files.Claim(path+".lock", ErrInUse)
	if err != nil {
		return nil, err
	}
	listener, err := bind(path, access.Mode)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Listener{listener: listener, lock: lock, admit: access.Admit}, nil
}

// ensureOwnDir refuses a directory in which another account could swap the socket.
func ensureOwnDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("creating the socket directory: %w", err)
	}
	var info unix.Stat_t
	if err := unix.Lstat(dir, &info); err != nil {
		return fmt.Errorf("checking the socket directory %s: %w", dir, err)
	}
	if info.Mode&unix.S_IFMT != unix.S_IFDIR || int(info.Uid) != os.Geteuid() || info.Mode&0o022 != 0 {
		return fmt.Errorf("the socket directory %s must be a real directory that only this account can write", dir)
	}
	return nil
}

func bind(path string, mode fs.FileMode) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Serve calls handle for each admitted client, and closes the connection when
// handle returns or ctx ends. It returns once ctx has ended, or the listener is
// closed, and every handler is done.
func (l *Listener) Serve(ctx context.Context, handle func(ctx context.Context, conn net.Conn, peer Peer)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = l.listener.Close() })

	slots := make(chan struct{}, MaxConnections)
	for {
		conn, err := l.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptBackoff) // out of descriptors: others will close
			continue
		}
		slots <- struct{}{}
		handlers.Go(func() {
			defer func() { _ = conn.Close(); <-slots }()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			if peer, err := peerOf(conn); err == nil && l.admit(peer) {
				_ = conn.SetWriteBuffer(SendBuffer) // the system may grant less, which is only slower
				handle(ctx, conn, peer)
			}
		})
	}
}

// Close removes the socket and gives up the claim on it.
func (l *Listener) Close() error {
	_ = l.listener.Close() // Serve may have closed it already
	return l.lock.Close()
}

// Admitted returns the listener for a server that accepts by itself, in place of Serve.
func (l *Listener) Admitted() net.Listener { return admitted{l.listener, l.admit} }

type admitted struct {
	*net.UnixListener
	admit func(Peer) bool
}

func (a admitted) Accept() (net.Conn, error) {
	for {
		conn, err := a.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if peer, err := peerOf(conn); err == nil && a.admit(peer) {
			return conn, nil
		}
		_ = conn.Close()
	}
}
