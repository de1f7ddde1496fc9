package files

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Content is what a file should hold. Mode is for a new file; an existing one keeps its own.
type Content struct {
	Path Path
	Data []byte
	Mode fs.FileMode
}

// Write replaces the file in one step, durably, creating its folders. It
// refuses to replace a link. An existing file keeps its mode.
func (p Path) Write(data []byte, mode fs.FileMode) error {
	next, err := stage(Content{p, data, mode})
	if err != nil {
		return err
	}
	defer next.discard()
	return next.commit()
}

// errEdited ends an update of a file that something else keeps writing.
var errEdited = errors.New("keeps changing while locksql adds to it; try again")

// Update rewrites the file from its present content (nil when it is missing), under
// a lock that other locksql processes respect. An editor does not, so
// an edit that is saved meanwhile makes change run again. A file that change
// leaves as it was is not written.
func (p Path) Update(mode fs.FileMode, change func(old []byte) ([]byte, error)) error {
	dir, err := p.openDir(true)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := Lock(int(dir.Fd())); err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}
	for range 3 {
		if err = p.tryUpdate(mode, change); !errors.Is(err, errEdited) {
			break
		}
	}
	return err
}

func (p Path) tryUpdate(mode fs.FileMode, change func(old []byte) ([]byte, error)) error {
	old, present, err := p.ReadIfPresent()
	if err != nil {
		return err
	}
	data, err := change(old)
	if err != nil || present && bytes.Equal(data, old) {
		return err
	}
	next, err := stage(Content{p, data, mode})
	if err != nil {
		return err
	}
	defer next.discard()
	switch now, _, err := p.ReadIfPresent(); {
	case err != nil:
		return err
	case !bytes.Equal(now, old):
		return fmt.Errorf("%s %w", p, errEdited)
	}
	return next.commit()
}

// WriteAll writes every file or none, and keeps each file that it replaces as
// NAME.bak. When last is not nil it runs once the files are in place, and its
// failure undoes them too.
func WriteAll(contents []Content, last func() error) error {
	var backups, replacements []*staged
	defer func() {
		for _, file := range slices.Concat(backups, replacements) {
			file.discard()
		}
	}()
	previous := make([][]byte, len(contents))
	for i, content := range contents {
		next, err := stage(content)
		if err != nil {
			return err
		}
		replacements = append(replacements, next)
		if !next.replaces {
			continue
		}
		if previous[i], err = content.Path.Read(); err != nil {
			return err
		}
		backup, err := stage(Content{content.Path.WithSuffix(".bak"), previous[i], next.mode})
		if err != nil {
			return err
		}
		backups = append(backups, backup)
	}
	err := commitAll(slices.Concat(backups, replacements))
	if err == nil && last != nil {
		err = last()
	}
	if err == nil {
		return nil
	}
	for i, file := range replacements {
		switch {
		case file.committed && file.replaces:
			err = errors.Join(err, contents[i].Path.Write(previous[i], file.mode))
		case file.committed:
			err = errors.Join(err, unix.Unlinkat(int(file.dir.Fd()), file.name, 0))
		}
	}
	return err
}

func commitAll(files []*staged) error {
	for _, file := range files {
		if err := file.commit(); err != nil {
			return err
		}
	}
	return nil
}

// staged is a complete file beside its target, waiting to be renamed over it.
type staged struct {
	dir                 *os.File
	name, temporary     string
	mode                fs.FileMode
	replaces, committed bool
}

func stage(content Content) (*staged, error) {
	if len(content.Data) > MaxSize && !content.Path.Streamed {
		return nil, fmt.Errorf("the new %s %w", content.Path, ErrTooLarge)
	}
	dir, err := content.Path.openDir(true)
	if err != nil {
		return nil, err
	}
	s := &staged{
		dir: dir, name: filepath.Base(content.Path.Name), temporary: "." + rand.Text() + ".tmp", mode: content.Mode,
	}
	if err := s.fill(content.Data); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

func (s *staged) fill(data []byte) error {
	switch mode, err := regularMode(s.dir, s.name); {
	case err == nil:
		s.mode, s.replaces = mode, true
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	file, err := openIn(s.dir, s.temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Chmod(s.mode), file.Sync(), file.Close())
	}
	return s.failure(err)
}

func (s *staged) commit() error {
	fd := int(s.dir.Fd())
	if err := unix.Renameat(fd, s.temporary, fd, s.name); err != nil {
		return s.failure(err)
	}
	s.committed = true
	return s.failure(s.dir.Sync())
}

// failure words err in terms of the target: the temporary name means nothing to the user.
func (s *staged) failure(err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &fs.PathError{Op: "write", Path: filepath.Join(s.dir.Name(), s.name), Err: err}
}

func (s *staged) discard() {
	if !s.committed {
		_ = unix.Unlinkat(int(s.dir.Fd()), s.temporary, 0)
	}
	_ = s.dir.Close()
}
