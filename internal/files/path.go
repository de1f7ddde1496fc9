package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// MaxSize bounds every file that is read whole.
const MaxSize = 16 << 20

// Reasons to refuse a file.
var (
	ErrLink       = errors.New("is a symbolic link, which locksql does not follow; put the real file or folder there")
	ErrNotRegular = errors.New("is not a regular file")
	ErrTooLarge   = fmt.Errorf("is larger than %d MiB", MaxSize>>20)
)

// Path names a file below a directory. Links in Base are followed; those in Name are not.
type Path struct {
	Base, Name string
	// Trusted marks a file of this account's own. It may be read through links, as
	// dotfile managers need, and the folders made for it are private.
	Trusted bool
	// Streamed marks a file that is never given to Read, so that Write lets it pass MaxSize.
	Streamed bool
}

func (p Path) String() string { return filepath.Join(p.Base, p.Name) }

// WithSuffix names a file beside p.
func (p Path) WithSuffix(suffix string) Path {
	p.Name += suffix
	return p
}

// Read returns the content of a regular file of at most MaxSize bytes. The error
// for a missing file matches fs.ErrNotExist.
func (p Path) Read() ([]byte, error) {
	file, err := p.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s %w", p, ErrNotRegular)
	}
	return readSized(p.String(), file, info.Size())
}

// ReadIfPresent is Read, with no content and no error for a missing file.
func (p Path) ReadIfPresent() (data []byte, present bool, err error) {
	data, err = p.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return data, err == nil, err
}

// ReadAll reads at most MaxSize bytes from the source called name.
func ReadAll(name string, source io.Reader) ([]byte, error) { return readSized(name, source, 0) }

func readSized(name string, source io.Reader, expected int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(expected, MaxSize)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(source, MaxSize+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxSize {
		return nil, fmt.Errorf("%s %w", name, ErrTooLarge)
	}
	return data.Bytes(), nil
}

// readFlags keep a named pipe or a terminal from stalling the open.
const readFlags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY

func (p Path) open() (*os.File, error) {
	if p.Trusted {
		return os.OpenFile(p.String(), readFlags, 0)
	}
	dir, err := p.openDir(false)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return openIn(dir, filepath.Base(p.Name), readFlags, 0)
}

// openDir opens the file's folder one step at a time, so that no link is
// followed even if one is swapped in meanwhile.
func (p Path) openDir(create bool) (*os.File, error) {
	if !filepath.IsLocal(p.Name) {
		return nil, fmt.Errorf("%q is not a name below %s", p.Name, p.Base)
	}
	base, below, mode := p.Base, filepath.Dir(p.Name), fs.FileMode(0o755)
	if p.Trusted {
		base, below, mode = filepath.Dir(p.String()), ".", 0o700
	}
	if create {
		if err := os.MkdirAll(base, mode); err != nil {
			return nil, err
		}
	}
	dir, err := os.OpenFile(base, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil || below == "." {
		return dir, err
	}
	for name := range strings.SplitSeq(below, string(filepath.Separator)) {
		next, err := enter(dir, name, create, mode)
		_ = dir.Close()
		if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

func enter(dir *os.File, name string, create bool, mode fs.FileMode) (*os.File, error) {
	if create {
		if err := unix.Mkdirat(int(dir.Fd()), name, uint32(mode)); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, &fs.PathError{Op: "mkdir", Path: filepath.Join(dir.Name(), name), Err: err}
		}
	}
	return openIn(dir, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
}

func openIn(dir *os.File, name string, flags int, mode fs.FileMode) (*os.File, error) {
	path := filepath.Join(dir.Name(), name)
	fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, uint32(mode))
	if err == nil {
		return os.NewFile(uintptr(fd), path), nil
	}
	if _, kindErr := regularMode(dir, name); errors.Is(kindErr, ErrLink) {
		return nil, kindErr
	}
	return nil, &fs.PathError{Op: "open", Path: path, Err: err}
}

// regularMode returns the permissions of a regular file in dir.
func regularMode(dir *os.File, name string) (fs.FileMode, error) {
	path := filepath.Join(dir.Name(), name)
	var stat unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return fs.FileMode(stat.Mode).Perm(), nil
	case unix.S_IFLNK:
		return 0, fmt.Errorf("%s %w", path, ErrLink)
	}
	return 0, fmt.Errorf("%s %w", path, ErrNotRegular)
}
