package machine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
)

// accountLabel marks the account as one that uninstall may delete.
const accountLabel = "locksql console"

// Installation is what `locksql install` was asked for.
type Installation struct {
	// Users are the accounts that run agents.
	Users []string
	// TrustBinary allows copying programs that an agent could have changed.
	TrustBinary bool
}

// Plan lists what the machine lacks. It keeps an existing system.toml, and follows it.
func (i Installation) Plan() (plan Plan, err error) {
	config, err := system.Load()
	missing := errors.Is(err, system.ErrNotInstalled)
	if missing {
		config = system.Default()
	} else if err != nil {
		return plan, fmt.Errorf("%w; repair or remove %s", err, system.File)
	}
	if missing {
		// First, so that uninstall finds what an install that failed has made.
		plan.do("write "+system.File, func() error { return writePublic(system.File, []byte(config.Text()), 0o644) })
	}
	if err := i.planPrograms(&plan); err != nil {
		return plan, err
	}
	if err := i.planAccounts(&plan, config); err != nil {
		return plan, err
	}
	if err := system.Guarded(filepath.Dir(config.SocketDir), 0); err != nil {
		return plan, fmt.Errorf("the sockets have no safe place: %w; choose another socket_dir in %s", err, system.File)
	}
	if !onlyForSockets(config.SocketDir) {
		return plan, fmt.Errorf("%s holds other files, and the sockets need a folder of their own; "+
			"choose another socket_dir in %s", config.SocketDir, system.File)
	}
	planSocketDir(&plan, config)
	return plan, nil
}

// onlyForSockets reports whether install may take dir over, and uninstall delete it.
func onlyForSockets(dir string) bool {
	// What a console makes there starts with a project's ID, or is being written.
	ours := regexp.MustCompile(`^([0-9a-f]{8}|user)[-.]|^\.\w+\.tmp$`)
	entries, _ := os.ReadDir(dir) // it may be missing; root, which applies the plan, can read it
	return dir == system.Default().SocketDir || !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !ours.MatchString(entry.Name())
	})
}

func (i Installation) planPrograms(plan *Plan) error {
	self, err := isolation.Executable()
	if err != nil {
		return err
	}
	unsafe := system.Guarded(self, 0)
	if unsafe == nil {
		return nil
	}
	if err := system.Guarded(system.ProgramDir(), 0); err != nil {
		return fmt.Errorf("the programs have no safe place: %w; put them in a folder that only root can change, "+
			"and run locksql from there", err)
	}
	for _, file := range [][2]string{{"locksql", self}, {"lox", filepath.Join(filepath.Dir(self), "lox")}} {
		name, source := file[0], file[1]
		program, err := readProgram(source)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		target := filepath.Join(system.ProgramDir(), name)
		installed, _ := os.ReadFile(target)
		if bytes.Equal(installed, program) && system.Guarded(target, 0) == nil {
			continue
		}
		if !i.TrustBinary {
			return fmt.Errorf("an agent could have changed this program, as %w.\nIf you trust it, "+
				"add --trust-binary, which copies it to %s", unsafe, system.ProgramDir())
		}
		plan.do("copy "+source+" to "+target, func() error { return writePublic(target, program, 0o755) })
	}
	return nil
}

// readProgram follows no link, since every account can read the copy.
func readProgram(path string) ([]byte, error) {
	file, err := os.OpenFile(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, unix.ELOOP) {
		return nil, fmt.Errorf("%s %w", path, files.ErrLink)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func (i Installation) planAccounts(plan *Plan, config system.Config) error {
	if _, err := user.LookupGroup(config.ClientGroup); err != nil {
		plan.call(addGroup(config.ClientGroup)...)
	}
	accounts, unresolved := config.Resolve()
	isMember := func(account *user.User) bool {
		uid, _ := strconv.Atoi(account.Uid)
		return unresolved == nil && accounts.InGroup(uid)
	}
	if console, err := user.Lookup(config.ServiceUser); err != nil {
		home := filepath.Join(homes, config.ServiceUser)
		if err := system.Guarded(home, 0); err != nil {
			return fmt.Errorf("the console account's home would not be safe: %w", err)
		}
		plan.NewAccount = config.ServiceUser
		plan.call(addAccount(config.ServiceUser, home)...)
		planHome(plan, config, home)
	} else {
		if isMember(console) {
			plan.call(removeFromGroup(config.ServiceUser, config.ClientGroup)...)
		}
		_, err := os.Stat(console.HomeDir)
		stillRoots := console.Name == accountLabel && system.Guarded(console.HomeDir, 0) == nil
		if errors.Is(err, fs.ErrNotExist) || stillRoots && console.HomeDir == filepath.Join(homes, config.ServiceUser) {
			planHome(plan, config, console.HomeDir)
		}
	}
	for _, name := range i.Users {
		account, err := user.Lookup(name)
		switch {
		case err != nil:
			return fmt.Errorf("there is no local account %s; for one from a directory service, see allowed_uids in %s",
				name, system.File)
		case account.Uid == "0" || name == config.ServiceUser:
			return fmt.Errorf("%s cannot run agents: nothing would separate it from the console", name)
		case !isMember(account):
			plan.call(join(name, config.ClientGroup)...)
		}
	}
	return nil
}

// planHome also takes back a home that uninstall left.
func planHome(plan *Plan, config system.Config, home string) {
	if _, err := os.Stat(home); err == nil {
		plan.call("chown", "-R", config.ServiceUser, home)
	}
	plan.do("make "+home+", 0700 "+config.ServiceUser, func() error { return makeDir(home, 0o700, config, false) })
}

// makeDir gives a directory to the console account and, if shared, to the client group.
func makeDir(dir string, mode fs.FileMode, config system.Config, shared bool) error {
	accounts, err := config.Resolve()
	if err != nil {
		return err
	}
	gid := -1
	if shared {
		gid = accounts.ClientGID
	}
	defer unix.Umask(unix.Umask(0o022))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	opened, err := os.OpenFile(dir, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	return errors.Join(opened.Chown(accounts.ConsoleUID, gid), opened.Chmod(mode), opened.Close())
}

func planSocketDir(plan *Plan, config system.Config) {
	accounts, err := config.Resolve()
	if err == nil {
		_, err = accounts.CheckSocketDir(config.SocketDir)
	}
	if err != nil {
		plan.do(fmt.Sprintf("make %s, 2710 %s:%s", config.SocketDir, config.ServiceUser, config.ClientGroup),
			func() error { return makeDir(config.SocketDir, fs.ModeSetgid|0o710, config, true) })
	}
	line := fmt.Sprintf("d %s 2710 %s %s -\n", config.SocketDir, config.ServiceUser, config.ClientGroup)
	old, _ := os.ReadFile(bootFile)
	if bootFile != "" && string(old) != line {
		plan.do("write "+bootFile, func() error { return writePublic(bootFile, []byte(line), 0o644) })
	}
}

// writePublic writes a file that every account can read, whatever root's umask is.
func writePublic(path string, data []byte, mode fs.FileMode) error {
	defer unix.Umask(unix.Umask(0o022))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, mode, renameio.WithStaticPermissions(mode),
		renameio.WithTempDir(filepath.Dir(path)))
}
