package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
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

// Listener is a socket that only admitted peers get through. It listens again if its files are removed.
type Listener struct {
	path    string
	access  Access
	current atomic.Pointer[net.UnixListener]

	mu   sync.Mutex
	lock *os.File
	// dir, lockFile and socketFile are the files as this listener found or made them.
	dir, lockFile, socketFile fs.FileInfo
	link                      string
	report                    func(error)
	closed                    bool
}

// Listen claims path, replacing a socket that a dead console left behind.
func Listen(path string, access Access) (*Listener, error) {
	if err := checkLength(path); err != nil {
		return nil, err
	}
	l := &Listener{path: path, access: access}
	if err := l.makeFiles(); err != nil {
		_ = l.lock.Close() // it may not have got that far
		return nil, err
	}
	go l.watch()
	return l, nil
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

// Accept returns the next admitted client, for a server that accepts by itself in place of Serve.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.acceptAny()
		if err != nil {
			return nil, err
		}
		if peer, err := peerOf(conn); err == nil && l.access.Admit(peer) {
			return conn, nil
		}
		_ = conn.Close()
	}
}

// acceptAny moves on to the new socket after a repair.
func (l *Listener) acceptAny() (*net.UnixConn, error) {
	for {
		listener := l.current.Load()
		conn, err := listener.AcceptUnix()
		if err == nil || listener == l.current.Load() {
			return conn, err
		}
	}
}

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return l.current.Load().Addr() }

// Serve calls handle for each admitted client, and closes the connection when
// handle returns or ctx ends. It returns once ctx has ended, or the listener is
// closed, and every handler is done.
func (l *Listener) Serve(ctx context.Context, handle func(ctx context.Context, conn net.Conn, peer Peer)) {
	defer l.stop()
	defer context.AfterFunc(ctx, l.stop)()
	Serve(ctx, l.acceptAny, func(ctx context.Context, conn *net.UnixConn) {
		if peer, err := peerOf(conn); err == nil && l.access.Admit(peer) {
			_ = conn.SetWriteBuffer(SendBuffer) // the system may grant less, which is only slower
			handle(ctx, conn, peer)
		}
	})
}

// Serve handles connections of any kind, MaxConnections at a time, until accept says that its listener is closed.
func Serve[C net.Conn](ctx context.Context, accept func() (C, error), handle func(context.Context, C)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	slots := make(chan struct{}, MaxConnections)
	for {
		conn, err := accept()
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
			handle(ctx, conn)
		})
	}
}

// stop removes the socket, but keeps the claim on it.
func (l *Listener) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && isAt(l.path, l.socketFile) {
		_ = os.Remove(l.path)
	}
	l.closed = true
	_ = l.current.Load().Close()
}

// Close removes the socket and gives up the claim on it.
func (l *Listener) Close() error {
	l.stop()
	return l.lock.Close()
}
