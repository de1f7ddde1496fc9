package system

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/locksql/locksql/internal/files"
)

// Guarded fails if an account other than root and owner could change the
// absolute path, create it, or move a folder or a link on the way to it.
func Guarded(path string, owner int) error {
	if !filepath.IsAbs(path) {
		return fmt.Errorf("%s is not an absolute path", path)
	}
	// In a sticky folder others can only add names, which matters at the end of the path alone.
	var atEnd error
	err := files.Walk(path, func(step string, info fs.FileInfo) error {
		stat := info.Sys().(*syscall.Stat_t)
		switch {
		case stat.Uid != 0 && int(stat.Uid) != owner:
			return fmt.Errorf("%s belongs to %s", step, Name(int(stat.Uid)))
		case info.Mode()&fs.ModeSymlink != 0:
		case !shared(stat, owner):
			atEnd = nil
		default:
			atEnd = fmt.Errorf("%s can be written by other accounts", step)
			if info.Mode()&fs.ModeSticky == 0 {
				return atEnd
			}
		}
		return nil
	})
	return cmp.Or(err, atEnd)
}

// shared trusts a group only when it is root's, or the owner's private one.
func shared(stat *syscall.Stat_t, owner int) bool {
	return stat.Mode&0o002 != 0 || stat.Mode&0o020 != 0 && stat.Gid != 0 && groupName(int(stat.Gid)) != Name(owner)
}
