package audit

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// start is where a file's part of the chain begins.
type start struct {
	path, time string
	seq        uint64
}

// startOf reads a file's first record. Its seq is zero if it has none.
func startOf(path string) (found start) {
	_ = scan(path, func(line rawLine) error {
		first, ok := parseFrame(line.text)
		if ok {
			found = start{path, string(first.stamp), first.seq}
		}
		if found.seq > 0 || line.number > maxFindings {
			return errors.New("enough")
		}
		return nil
	})
	return found
}

// Files lists a log's files, oldest first: the rotated ones that its chain goes back to, and then the log itself.
// A rotated file lies beside the log, and its name starts with the log's.
func Files(log string) []string {
	log = filepath.Clean(log)
	paths, needed := []string{log}, startOf(log).seq
	saved, _ := readCheckpoint(log)
	if needed == 0 && saved.seq > 0 {
		needed = math.MaxUint64 // nothing was written since the rotation
	}
	var rotated []start
	entries, _ := os.ReadDir(filepath.Dir(log)) // Verify says what is wrong with the folder
	for _, entry := range entries {
		name := entry.Name()
		if needed > 1 && entry.Type().IsRegular() &&
			strings.HasPrefix(name, filepath.Base(log)) && name != filepath.Base(log) {
			rotated = append(rotated, startOf(filepath.Join(filepath.Dir(log), name)))
		}
	}
	// The newest come first, so that an older chain which was moved away is never reached.
	slices.SortFunc(rotated, func(a, b start) int {
		return cmp.Or(strings.Compare(b.time, a.time), cmp.Compare(b.seq, a.seq))
	})
	for _, file := range rotated {
		if 0 < file.seq && file.seq < needed {
			paths, needed = slices.Insert(paths, 0, file.path), file.seq
		}
	}
	return paths
}

// withoutUnwritten leaves out the last of a log's files if no console has made it since the rotation.
func withoutUnwritten(paths []string) []string {
	last := len(paths) - 1
	if _, err := os.Lstat(paths[last]); last > 0 &&
		errors.Is(err, os.ErrNotExist) && strings.HasPrefix(paths[0], paths[last]) {
		return paths[:last]
	}
	return paths
}

// SelectAll is Select over each of a log's Files in turn.
func SelectAll(paths []string, filter Filter, visit func(line []byte) error) error {
	for _, path := range withoutUnwritten(paths) {
		if _, err := Select(path, filter, visit); err != nil {
			return err
		}
	}
	return nil
}

// RotateOver renames the log if it has passed a size. Every writer then goes on in a new file.
func (l *Log) RotateOver(size int64) error {
	info, _ := os.Stat(l.Path()) // there is none between a rotation and the next record
	if info == nil || info.Size() <= size {
		return nil
	}
	return os.Rename(l.Path(), l.Path()+time.Now().UTC().Format(".20060102T150405.000Z"))
}
