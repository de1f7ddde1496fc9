package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/locksql/locksql/internal/files"
)

// repairInterval is how often a listener looks for its files, which cleaners of /tmp remove.
const repairInterval = time.Second

// OnTrouble has report called when the socket is gone and cannot be made again. It must not block.
func (l *Listener) OnTrouble(report func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.report = report
}

// Link also makes the socket reachable as name, in a folder of its own beside the socket.
func (l *Listener) Link(name string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.link = name
	return l.makeLink()
}

func (l *Listener) makeLink() error {
	dir := filepath.Dir(l.link)
	return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700),
		os.Symlink(filepath.Join("..", filepath.Base(l.path)), l.link),
		os.Chmod(dir, 0o711)) // the socket's own mode and the peer check decide who gets through
}

// watch repairs the listener's files until it is closed, and reports each failure once.
func (l *Listener) watch() {
	for lastFailed := false; ; {
		time.Sleep(repairInterval)
		l.mu.Lock()
		if l.closed {
			l.mu.Unlock()
			return
		}
		err, report := l.makeFiles(), l.report
		l.mu.Unlock()
		if err != nil && !lastFailed && report != nil {
			report(fmt.Errorf("%s was removed, and no new client can connect until it can be made again: %w", l.path, err))
		}
		lastFailed = err != nil
	}
}

// makeFiles makes whichever is missing of the folder, the lock file, the socket and its link.
func (l *Listener) makeFiles() (err error) {
	if !isAt(l.path+".lock", l.lockFile) {
		if err := l.claim(); err != nil {
			return err
		}
	}
	if !isAt(l.path, l.socketFile) {
		err = l.bind()
	}
	if err == nil && l.link != "" {
		if _, err := os.Lstat(l.link); err != nil {
			return l.makeLink()
		}
	}
	return err
}

// isAt reports whether path still names a file that this listener made.
func isAt(path string, file fs.FileInfo) bool {
	found, err := os.Lstat(path)
	return err == nil && os.SameFile(found, file)
}

func (l *Listener) claim() (err error) {
	dir := filepath.Dir(l.path)
	if l.dir != nil && os.Mkdir(dir, 0o700) == nil {
		// A separated console's clients get in through the group and the mode that the folder had.
		err = errors.Join(os.Lchown(dir, -1, int(l.dir.Sys().(*syscall.Stat_t).Gid)), os.Chmod(dir, l.dir.Mode()))
		if err != nil {
			return errors.Join(err, os.Remove(dir))
		}
	}
	if err := ensureOwnDir(dir); err != nil {
		return err
	}
	lock, err := files.Claim(l.path+".lock", ErrInUse)
	if err != nil {
		return err
	}
	_ = l.lock.Close() // there is none at first
	l.lock = lock
	if l.dir, err = os.Lstat(dir); err == nil {
		l.lockFile, err = lock.Stat()
	}
	return err
}

func (l *Listener) bind() error {
	if err := os.Remove(l.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, err := net.ListenUnix("unix", &net.UnixAddr{Name: l.path, Net: "unix"})
	if err != nil {
		return err
	}
	file, err := os.Lstat(l.path)
	if err = errors.Join(err, os.Chmod(l.path, l.access.Mode)); err != nil {
		return errors.Join(err, next.Close())
	}
	next.SetUnlinkOnClose(false) // by then the path may be another socket's
	l.socketFile = file
	old := l.current.Swap(next)
	if old != nil {
		_ = old.Close()
	}
	return nil
}
