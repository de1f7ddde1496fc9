package machine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
)

// rights is one digit of a file mode.
type rights uint16

const (
	search rights = 1
	read   rights = 4
)

// maxEntries bounds the walk of a project's settings.
const maxEntries = 4096

type need struct {
	path   string
	rights rights
}

// Walk visits a folder of settings and what it holds, following no link.
func Walk(folder string, visit func(path string, info fs.FileInfo)) error {
	entries := 0
	return filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		entries++
		if entries > maxEntries {
			return fmt.Errorf("%s holds more than %d entries", folder, maxEntries)
		}
		if info != nil {
			visit(path, info)
			return nil
		}
		return err
	})
}

// needs is all that a console reads of a project, outermost first. It never writes there.
func needs(project files.Project) []need {
	all := []need{{project.Root, read | search}}
	for dir := project.Root; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		all = slices.Insert(all, 0, need{dir, search})
	}
	for _, folder := range []string{".locksql", ".lockfamily"} {
		_ = Walk(filepath.Join(project.Root, folder), func(path string, info fs.FileInfo) { // either may be missing
			if info.IsDir() {
				all = append(all, need{path, read | search})
			} else if info.Mode().IsRegular() {
				all = append(all, need{path, read})
			}
		})
	}
	return all
}

// has is what an account may do with one file.
func has(uid int, path string) rights {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return 0
	}
	mode := rights(stat.Mode)
	if int(stat.Uid) == uid {
		return mode >> 6 & 7
	}
	listed, found := listedRights(path, uid)
	if found {
		return listed
	}
	if system.IsMember(uid, int(stat.Gid)) {
		return mode >> 3 & 7
	}
	return mode & 7
}

func lacking(accounts system.Accounts, project files.Project) []need {
	return slices.DeleteFunc(needs(project), func(n need) bool {
		return has(accounts.ConsoleUID, n.path)&n.rights == n.rights
	})
}

// Closed lists what keeps the console account from a project's settings.
func Closed(accounts system.Accounts, project files.Project) (paths []string) {
	for _, n := range lacking(accounts, project) {
		paths = append(paths, n.path)
	}
	return paths
}

// OpenProject lets the console account, and no other, read a project's settings.
func OpenProject(accounts system.Accounts, project files.Project) error {
	for _, n := range lacking(accounts, project) {
		if err := setRights(n.path, accounts, n.rights|has(accounts.ConsoleUID, n.path)); err != nil {
			return fmt.Errorf("%s cannot be opened to %s: %w; use chmod, or move the project",
				n.path, accounts.ServiceUser, err)
		}
	}
	return nil
}

func closeProject(accounts system.Accounts, project files.Project) (err error) {
	for _, n := range needs(project) {
		_, found := listedRights(n.path, accounts.ConsoleUID)
		if found {
			err = errors.Join(err, setRights(n.path, accounts, 0))
		}
	}
	return err
}

// Exposed reports whether an agent's account can read a SQLite file, or its log, without locksql.
func Exposed(accounts system.Accounts, database string) bool {
	return database != "" && slices.ContainsFunc([]string{database, database + "-wal"}, func(path string) bool {
		var stat unix.Stat_t
		switch {
		case unix.Stat(path, &stat) != nil:
			return false
		case accounts.IsClient(int(stat.Uid)):
			return true
		case accounts.IsClient(os.Geteuid()):
			return unix.Access(path, unix.R_OK) == nil
		}
		return openToClients(accounts, path, read)
	})
}

// openToClients judges by modes alone, for a caller that is not a client.
func openToClients(accounts system.Accounts, path string, want rights) bool {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return false
	}
	mode := rights(stat.Mode)
	open := mode&want != 0 || int(stat.Gid) == accounts.ClientGID && mode>>3&want != 0 || accounts.IsClient(int(stat.Uid))
	return open && (path == filepath.Dir(path) || openToClients(accounts, filepath.Dir(path), search))
}

// HowToHide says how to give a SQLite file to the console account, without losing it or another.
func HowToHide(accounts system.Accounts, database string) string {
	home := filepath.Join(homes, accounts.ServiceUser)
	if account, err := user.Lookup(accounts.ServiceUser); err == nil {
		home = filepath.Clean(account.HomeDir)
	}
	if strings.HasPrefix(database, home+"/") {
		return fmt.Sprintf("Run `sudo %s` and `sudo %s`",
			isolation.ShellLine("chown", "-R", accounts.ServiceUser, home), isolation.ShellLine("chmod", "0700", home))
	}
	// Projects often give their databases the same name.
	sum := sha256.Sum256([]byte(database))
	target := filepath.Join(home, fmt.Sprintf("%x-%s", sum[:4], filepath.Base(database)))
	return fmt.Sprintf("Once no program uses it and no -wal file is left beside it, run `sudo %s`, "+
		"put that path in the profile, and delete the original",
		isolation.ShellLine("install", "-o", accounts.ServiceUser, "-m", "0600", database, target))
}
