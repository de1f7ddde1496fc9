package machine

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
)

// Removal is what `locksql uninstall` was asked for.
type Removal struct {
	// Project, if there is one, is closed to the console account.
	Project files.Project
	// Purge deletes the console account's home, with its audit log.
	Purge bool
}

// Plan undoes an installation. An account that install did not create stays.
func (r Removal) Plan() (plan Plan, err error) {
	config, err := system.Load()
	if errors.Is(err, system.ErrNotInstalled) {
		return plan, nil
	} else if err != nil {
		return plan, err
	}
	accounts, _ := config.Resolve()
	// Before the account goes: macOS finds its entries by name, and a second run could not learn its uid.
	if r.Project.Root != "" && accounts.ConsoleUID != 0 {
		plan.do("take back the access to "+r.Project.Root, func() error { return closeProject(accounts, r.Project) })
	}
	if console, err := user.Lookup(config.ServiceUser); err == nil && console.Name == accountLabel {
		// Before its files go, because it fails while a console runs.
		plan.call(removeAccount(config.ServiceUser)...)
		switch {
		case !ownedBy(console.HomeDir, accounts.ConsoleUID):
		case r.Purge:
			plan.call("rm", "-rf", console.HomeDir)
		default:
			plan.call("chown", "-R", "0:0", console.HomeDir) // the next account may get the same uid
		}
	}
	if accounts.ConsoleUID != 0 && ownedBy(config.SocketDir, accounts.ConsoleUID) && onlyForSockets(config.SocketDir) {
		plan.call("rm", "-rf", config.SocketDir)
	}
	if _, err := user.LookupGroup(config.ClientGroup); err == nil && config.ClientGroup == system.Default().ClientGroup {
		plan.call(removeGroup(config.ClientGroup)...)
	}
	if _, err := os.Lstat(bootFile); err == nil {
		plan.call("rm", bootFile)
	}
	plan.do("remove "+system.File, func() error {
		err := os.Remove(system.File)
		_ = os.Remove(filepath.Dir(system.File)) // stays if it holds anything else
		return err
	})
	return plan, nil
}

func ownedBy(path string, uid int) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && int(stat.Uid) == uid
}
