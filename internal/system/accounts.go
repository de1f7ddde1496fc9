package system

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Accounts is a set-up with its names resolved.
type Accounts struct {
	Config
	ConsoleUID, ClientGID int
}

// ServiceUID is the uid of the console account.
func (c Config) ServiceUID() (int, error) {
	account, err := user.Lookup(c.ServiceUser)
	if err != nil {
		return 0, fmt.Errorf("the console account %s does not exist", c.ServiceUser)
	}
	return strconv.Atoi(account.Uid)
}

// Resolve looks up the console account and the client group.
func (c Config) Resolve() (accounts Accounts, err error) {
	accounts.Config = c
	if accounts.ConsoleUID, err = c.ServiceUID(); err != nil {
		return accounts, err
	}
	if accounts.ConsoleUID == 0 {
		return accounts, fmt.Errorf("the console account %s is root", c.ServiceUser)
	}
	group, err := user.LookupGroup(c.ClientGroup)
	if err != nil {
		return accounts, fmt.Errorf("the client group %s does not exist", c.ClientGroup)
	}
	accounts.ClientGID, err = strconv.Atoi(group.Gid)
	return accounts, err
}

// LoadAccounts is Load, then Resolve.
func LoadAccounts() (Accounts, error) {
	config, err := Load()
	if err != nil {
		return Accounts{}, err
	}
	return config.Resolve()
}

// HasGroup reports whether this process has a group's rights, which on Linux an account gets at its next login.
func HasGroup(gid int) bool {
	if runtime.GOOS == "darwin" {
		// getgroups stops at 16 there, and the kernel asks the account database about the others.
		return os.Getegid() == gid || IsMember(os.Geteuid(), gid)
	}
	groups, _ := os.Getgroups()
	return os.Getegid() == gid || slices.Contains(groups, gid)
}

// IsMember reports whether the account database lists an account in a group.
func IsMember(uid, gid int) bool {
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return false
	}
	groups, _ := account.GroupIds()
	return slices.Contains(groups, strconv.Itoa(gid))
}

// IsClient reports whether uid is an agent's. It reads the account database
// each time, so that leaving the group takes effect at the next connection.
func (a Accounts) IsClient(uid int) bool {
	return slices.Contains(a.AllowedUIDs, uid) || a.InGroup(uid)
}

// InGroup reports whether the account database lists uid in the client group. Root never counts.
func (a Accounts) InGroup(uid int) bool { return uid != 0 && IsMember(uid, a.ClientGID) }

// CheckSocketDir describes dir, and fails unless only the console account can
// change it and only the client group can enter it.
func (a Accounts) CheckSocketDir(dir string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil {
		return "", &fs.PathError{Op: "socket directory", Path: dir, Err: err}
	}
	mode := uint32(stat.Mode) &^ unix.S_IFMT //nolint:unconvert // narrower on macOS
	found := fmt.Sprintf("%s %04o %s:%s", dir, mode, Name(int(stat.Uid)), groupName(int(stat.Gid)))
	// A new socket takes its directory's group always on macOS, and under setgid on Linux.
	inherits := mode&unix.S_ISGID != 0 || runtime.GOOS == "darwin"
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR || int(stat.Uid) != a.ConsoleUID ||
		int(stat.Gid) != a.ClientGID || mode&0o737 != 0o710 || !inherits {
		return found, fmt.Errorf("the socket directory is %s, and must be a directory 2710 %s:%s",
			found, a.ServiceUser, a.ClientGroup)
	}
	return found, nil
}

// Name is an account's name, or its uid where it has none.
func Name(uid int) string {
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return account.Username
	}
	return "uid " + strconv.Itoa(uid)
}

func groupName(gid int) string {
	if group, err := user.LookupGroupId(strconv.Itoa(gid)); err == nil {
		return group.Name
	}
	return strconv.Itoa(gid)
}

// Self is the name of the calling account.
func Self() string { return Name(os.Geteuid()) }
