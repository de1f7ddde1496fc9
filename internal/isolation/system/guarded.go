package system

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Guarded fails if an account other than root and owner could change the
// absolute path, create it, or move a folder or a link on the way to it.
func Guarded(path string, owner int) error {
	path = filepath.Clean(path)
	for at, leaf := path, true; ; at = filepath.Dir(at) {
		var stat unix.Stat_t
		switch err := unix.Lstat(at, &stat); {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return &fs.PathError{Op: "stat", Path: at, Err: err}
		case stat.Uid != 0 && int(stat.Uid) != owner:
			return fmt.Errorf("%s belongs to %s", at, Name(int(stat.Uid)))
		case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
			target, err := filepath.EvalSymlinks(at)
			if err == nil {
				err = Guarded(filepath.Join(target, path[len(at):]), owner)
			}
			if err != nil {
				return err
			}
		case shared(stat, owner) && (leaf || stat.Mode&unix.S_ISVTX == 0):
			return fmt.Errorf("%s can be written by other accounts", at)
		}
		if leaf = false; at == filepath.Dir(at) {
			return nil
		}
	}
}

// shared trusts a group only when it is root's, or the owner's private one.
func shared(stat unix.Stat_t, owner int) bool {
	return stat.Mode&0o002 != 0 || stat.Mode&0o020 != 0 && stat.Gid != 0 && groupName(int(stat.Gid)) != Name(owner)
}
