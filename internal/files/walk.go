package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const maxLinks = 40

// Walk resolves an absolute path as the kernel would, and visits the root and each
// folder, link and file on the way. It stops, with no error, where the path no longer exists.
func Walk(path string, visit func(step string, info fs.FileInfo) error) error {
	reached, ahead := "/", strings.Split(path, "/")
	for links := 0; len(ahead) > 0; {
		step := filepath.Join(reached, ahead[0])
		ahead = ahead[1:]
		info, err := os.Lstat(step)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil {
			err = visit(step, info)
		}
		if err != nil {
			return err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			reached = step
			continue
		}
		destination, err := os.Readlink(step)
		links++
		if links > maxLinks {
			err = &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if err != nil {
			return err
		}
		if filepath.IsAbs(destination) {
			reached = "/"
		}
		ahead = slices.Concat(strings.Split(destination, "/"), ahead)
	}
	return nil
}
