package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/internal/files"
)

const (
	maxFailures = 3
	// checkpointEvery bounds how often a synced append also pays for a checkpoint.
	checkpointEvery = 10 * time.Second
)

// errBroken is matched by the error of the third failed append in a row, and of those after it.
var errBroken = errors.New("three writes in a row have failed")

// Log appends to an audit file. It is safe for concurrent use, and several
// processes may hold a Log on one file.
type Log struct {
	path      string
	failures  atomic.Int32
	broken    chan struct{}
	breakOnce sync.Once

	mutex sync.Mutex
	file  *os.File
	fd    int
	// opened identifies the file, to notice that the path now names another.
	opened unix.Stat_t
	// size is the length of the file when it ended with last, or -1 when unknown.
	size         int64
	last         link
	checkpointed time.Time
	encoder      encoder
}

// DefaultPath is the log of this account.
func DefaultPath() (string, error) {
	path, err := files.StateFile("audit.log")
	return path.String(), err
}

// Path is the file that the log is appended to.
func (l *Log) Path() string { return l.path }

// OpenDefault opens the log at DefaultPath.
func OpenDefault() (*Log, error) {
	path, err := DefaultPath()
	if err != nil {
		return nil, err
	}
	return Open(path)
}

// Open opens the log at path, and creates it if need be.
func Open(path string) (*Log, error) {
	l := &Log{path: path, broken: make(chan struct{})}
	last, err := readCheckpoint(path)
	if err == nil {
		l.last = last
		err = l.open()
	}
	if err != nil {
		return nil, fmt.Errorf("audit log: %w", err)
	}
	return l, nil
}

func (l *Log) open() error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(l.path, os.O_RDWR|os.O_APPEND|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	var opened unix.Stat_t
	fd := int(file.Fd())
	err = unix.Fstat(fd, &opened)
	switch {
	case err != nil:
	case opened.Mode&unix.S_IFMT != unix.S_IFREG:
		err = fmt.Errorf("%s %w", l.path, files.ErrNotRegular)
	case opened.Mode&0o077 != 0:
		err = file.Chmod(0o600)
	}
	if err == nil && opened.Size == 0 {
		err = syncDir(filepath.Dir(l.path))
	}
	if err != nil {
		_ = file.Close()
		return err
	}
	if l.file != nil {
		_ = l.file.Close()
	}
	l.file, l.fd, l.opened, l.size = file, fd, opened, -1
	return nil
}

// syncDir makes a new file's name as durable as the records synced into it.
func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Append hands the record to the kernel, so that it outlives this process.
// What the record announces must not happen unless Append returns nil.
func (l *Log) Append(record Record) error {
	_, _, err := l.write(&record)
	return l.outcome(err)
}

// AppendSynced is Append, and waits until the record is on the disk.
func (l *Log) AppendSynced(record Record) error {
	file, written, err := l.write(&record)
	if err == nil {
		// Outside the locks, so that other appends do not wait for the disk.
		err = file.Sync()
	}
	if err == nil && l.checkpointIsDue() {
		// The record is safe; a checkpoint that lags only weakens a later verification.
		_ = writeCheckpoint(l.path, written)
	}
	return l.outcome(err)
}

// Broken is closed once three appends in a row have failed. The session must then end.
func (l *Log) Broken() <-chan struct{} { return l.broken }

// Close syncs the log and notes where it ends.
func (l *Log) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.file == nil {
		return nil
	}
	err := l.file.Sync()
	if err == nil && l.size > 0 {
		err = writeCheckpoint(l.path, l.last)
	}
	err = errors.Join(err, l.file.Close())
	l.file = nil
	return err
}

func (l *Log) outcome(err error) error {
	if err == nil {
		l.failures.Store(0)
		return nil
	}
	if l.failures.Add(1) < maxFailures {
		return fmt.Errorf("audit log: %w", err)
	}
	l.breakOnce.Do(func() { close(l.broken) })
	return fmt.Errorf("audit log: %w: %w", errBroken, err)
}

func (l *Log) checkpointIsDue() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if time.Since(l.checkpointed) < checkpointEvery {
		return false
	}
	l.checkpointed = time.Now()
	return true
}

// write costs four system calls: lock, stat, write and unlock.
func (l *Log) write(record *Record) (*os.File, link, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.file == nil {
		return nil, link{}, fs.ErrClosed
	}
	size, err := l.lock()
	if err != nil {
		return nil, link{}, err
	}
	defer l.unlock()

	l.encoder.reset()
	last, now := l.last, time.Now()
	if size != l.size {
		if last, err = l.catchUp(size, now); err != nil {
			return nil, link{}, err
		}
	}
	if last, err = l.encoder.add(record, last, now); err != nil {
		return nil, link{}, err
	}
	written, err := l.file.Write(l.encoder.buffer.Bytes())
	if err != nil {
		l.size = -1
		return nil, link{}, err
	}
	l.last, l.size = last, size+int64(written)
	return l.file, last, nil
}

// lock excludes other processes and returns the size of the file. When the log
// was moved or deleted, it goes on in the file that the path now names.
func (l *Log) lock() (int64, error) {
	for range 2 {
		if err := files.Lock(l.fd); err != nil {
			return 0, fmt.Errorf("%s: %w", l.path, err)
		}
		var named unix.Stat_t
		if unix.Lstat(l.path, &named) == nil && named.Ino == l.opened.Ino && named.Dev == l.opened.Dev {
			return named.Size, nil
		}
		l.noteEnd()
		l.unlock()
		if err := l.open(); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("%s keeps being replaced", l.path)
}

// noteEnd learns what other processes last wrote to a file that is being left,
// so that the chain goes on from there.
func (l *Log) noteEnd() {
	info, err := l.file.Stat()
	if err != nil {
		return
	}
	if end, err := readTail(l.file, info.Size()); err == nil && end.last.seq > l.last.seq {
		l.last = end.last
	}
}

func (l *Log) unlock() { _ = unix.Flock(l.fd, unix.LOCK_UN) }
