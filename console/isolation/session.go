package isolation

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/internal/system"
)

// Display is the kind of graphical session around a terminal.
type Display string

// The displays.
const (
	NoDisplay Display = "none"
	X11       Display = "x11"
	Wayland   Display = "wayland"
	Quartz    Display = "quartz"
)

// X11Risk says what is wrong with X11.
const X11Risk = "any program on an X11 display can read the keys typed in its other windows and send them keys; " +
	"use Wayland, a text console, or ssh without -X"

// CurrentDisplay is the display of the calling process.
func CurrentDisplay() Display {
	session := os.Getenv("XDG_SESSION_TYPE")
	switch {
	case runtime.GOOS == "darwin":
		return Quartz
	case session == "wayland" || os.Getenv("WAYLAND_DISPLAY") != "":
		return Wayland
	case session == "x11" || os.Getenv("DISPLAY") != "":
		return X11
	}
	return NoDisplay
}

const maxAncestors = 256

// CheckSession fails in a session that an agent's account opened. Changing
// accounts there is not enough: the agent still reaches the terminal around it.
func CheckSession(accounts system.Accounts) error {
	involved := loginUID()
	for _, file := range []*os.File{os.Stdin, os.Stdout} {
		var stat unix.Stat_t
		if unix.Fstat(int(file.Fd()), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR {
			involved = append(involved, int(stat.Uid))
		}
	}
	for pid, steps := os.Getppid(), 0; pid > 0 && steps < maxAncestors; steps++ {
		uid, parent, err := processOwner(pid)
		if err != nil {
			break
		}
		involved, pid = append(involved, uid), parent
	}
	for _, uid := range involved {
		if accounts.IsClient(uid) {
			return fmt.Errorf("this session was opened by %s, whose agents could read it and type into it.\n%s",
				system.Name(uid), HowToLogIn(accounts.ServiceUser))
		}
	}
	return nil
}

// HowToLogIn lists the ways to a session of the console account.
func HowToLogIn(account string) string {
	if runtime.GOOS == "darwin" {
		return "Log in as " + account + " with fast user switching"
	}
	return "Log in as " + account + " (switch user, or a text console with Ctrl-Alt-F3)"
}
