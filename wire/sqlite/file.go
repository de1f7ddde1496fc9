package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// file is the database on disk. Only SQLite may open it: closing any other
// descriptor would drop the locks of every connection in this process.
type file struct {
	path string
	// wouldLockOut says that WAL side files made by this account would be closed to the file's owner.
	wouldLockOut bool
	// seen is the file as last looked at, and touched says that it was written since the schema was read.
	seen    fs.FileInfo
	touched bool
}

func inspect(path string) (file, error) {
	path, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file{}, errors.New("it does not exist; check the profile's path")
	} else if err != nil {
		return file{}, err
	}
	info, fileErr := os.Stat(path)
	folder, folderErr := os.Stat(filepath.Dir(path))
	err = errors.Join(fileErr, folderErr)
	switch {
	case err != nil:
		return file{}, err
	case !info.Mode().IsRegular():
		return file{}, errors.New("it is not a regular file")
	case unix.Access(path, unix.R_OK) != nil:
		return file{}, errors.New("this account may not read it")
	}
	// Side files get the database's mode, and under root its owner too.
	owner, self := info.Sys().(*syscall.Stat_t), os.Geteuid()
	keepsGroup := folder.Mode()&fs.ModeSetgid != 0 && folder.Sys().(*syscall.Stat_t).Gid == owner.Gid
	shared := info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && keepsGroup
	return file{path: path, seen: info, wouldLockOut: self != 0 && self != int(owner.Uid) && !shared}, nil
}

// checkFile runs before each call.
func (c *conn) checkFile() error {
	// Tools replace a database by renaming or deleting it, and the old one would go on answering.
	if lib.Xsqlite3_file_control(c.tls, c.db, 0, lib.SQLITE_FCNTL_HAS_MOVED, c.scratch) == lib.SQLITE_OK &&
		*at[int32](c.scratch) != 0 {
		return fmt.Errorf("%w: the file was moved or replaced", wire.ErrConnectionLost)
	}
	// SQLite trusts its caches while the counters in the header stand, and a file copied over this
	// one may have the same.
	if now, err := os.Stat(c.file.path); err == nil && (!now.ModTime().Equal(c.file.seen.ModTime()) ||
		now.Size() != c.file.seen.Size()) {
		c.file.seen, c.file.touched, c.sizes = now, true, sizes{}
		lib.Xsqlite3_db_release_memory(c.tls, c.db)
	}
	if !c.file.wouldLockOut || !c.usesWAL() {
		return nil
	}
	for _, side := range c.file.sideFiles() {
		if _, err := os.Lstat(side); err != nil {
			return failure(denied, "it is in WAL mode, belongs to another account and is not open now, "+
				"so reading it would create "+side+
				", which its owner could not write; keep the owner's program running, "+
				"or give a group of both accounts write access to the file and its folder (chmod g+ws)")
		}
	}
	return nil
}

// usesWAL reads the header through SQLite's own descriptor, taking no lock and creating nothing.
func (c *conn) usesWAL() bool {
	const readVersionOffset, wal = 19, 2
	if lib.Xsqlite3_file_control(c.tls, c.db, 0, lib.SQLITE_FCNTL_FILE_POINTER, c.scratch) != lib.SQLITE_OK {
		return false
	}
	opened := *at[uintptr](c.scratch)
	methods := at[lib.Tsqlite3_io_methods](at[lib.Tsqlite3_file](opened).FpMethods)
	read := *(*func(*libc.TLS, uintptr, uintptr, int32, int64) int32)(unsafe.Pointer(&methods.FxRead))
	return read(c.tls, opened, c.scratch, 1, readVersionOffset) == lib.SQLITE_OK && *at[byte](c.scratch) == wal
}

func (f file) sideFiles() []string { return []string{f.path + "-wal", f.path + "-shm"} }

// explain adds the right that is missing to a failure to open or write a file.
func (f file) explain(err error) error {
	server, ok := errors.AsType[*wire.ServerError](err)
	if !ok || server.State != fileError {
		return err
	}
	for _, side := range f.sideFiles() {
		if errors.Is(unix.Access(side, unix.R_OK), fs.ErrPermission) {
			return failure(denied, server.Message+": this account needs read access to "+side)
		}
	}
	folder := filepath.Dir(f.path)
	if unix.Access(folder, unix.W_OK) != nil {
		return failure(denied, server.Message+": this account needs write access to "+folder+
			", where SQLite keeps its journal and WAL files")
	}
	return err
}

func (c *conn) Privileges(context.Context) ([]wire.Privilege, error) {
	if unix.Access(c.file.path, unix.W_OK) != nil {
		return nil, nil
	}
	return []wire.Privilege{{Description: "write access to the database file", Tier: syntax.TierWrite}}, nil
}

func (c *conn) ReadOnlyAccountSQL() string {
	return "-- SQLite has no accounts: take write access to the file away from the console's account."
}
