package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/proxy/socket"
	"github.com/locksql/locksql/setup/machine"
)

// checkTimeout bounds each check that waits for another process.
const checkTimeout = 5 * time.Second

func (e *exam) checkMachine(ctx context.Context) {
	e.pass("operating system", runtime.GOOS)
	display := isolation.CurrentDisplay()
	if display == isolation.X11 {
		e.add(Warn, "graphical session", "X11, on which no production console starts", isolation.X11Risk, nil)
	} else {
		e.pass("graphical session", string(display))
	}
	config, err := system.Load()
	switch {
	case errors.Is(err, system.ErrNotInstalled):
		e.add(Fail, "separation", "there is no console account, so a console starts only with --same-user",
			"run `locksql setup`", nil)
		e.checkKernel("terminal injection", "dev.tty.legacy_tiocsti",
			"1", "0", "a program can type into the terminal that it runs on")
		e.checkKernel("ptrace", "kernel.yama.ptrace_scope", "0", "1", "a program can trace others of its account")
	case err != nil:
		e.add(Fail, "system setup", err.Error(),
			"as root, correct "+system.File+"; only root may be able to change it", nil)
	default:
		e.pass("separation", "consoles run as "+config.ServiceUser)
		e.pass("system setup", system.File)
		e.checkAccounts(ctx, config)
	}
	e.checkBinary()
}

func (e *exam) checkKernel(name, key, bad, good, risk string) {
	value, err := os.ReadFile("/proc/sys/" + strings.ReplaceAll(key, ".", "/"))
	found := strings.TrimSpace(string(value))
	if found == bad {
		e.add(Warn, name, key+" = "+bad+": "+risk, "run `sudo sysctl "+key+"="+good+"`", nil)
	} else if err == nil {
		e.pass(name, key+" = "+found)
	}
}

func (e *exam) checkAccounts(ctx context.Context, config system.Config) {
	accounts, err := config.Resolve()
	e.accounts, e.separated = accounts, err == nil
	repair := e.reinstall()
	fix := repair.Text
	switch {
	case err != nil:
		e.add(Fail, "console account", err.Error(), fix, repair)
		return
	case accounts.InGroup(accounts.ConsoleUID):
		e.add(Fail, "console account", config.ServiceUser+" is in "+config.ClientGroup, fix, repair)
	case accounts.IsClient(accounts.ConsoleUID):
		e.add(Fail, "console account", config.ServiceUser+" is among the allowed uids", "take it out of "+system.File, nil)
	default:
		e.pass("console account", fmt.Sprintf("%s (uid %d)", config.ServiceUser, accounts.ConsoleUID))
	}
	switch {
	case !e.asAgent():
	case !accounts.IsClient(os.Geteuid()):
		e.add(Fail, "client access", system.Self()+" is not in "+config.ClientGroup,
			"if it runs agents, "+fix+", then log in again", repair)
	case !system.HasGroup(accounts.ClientGID):
		e.add(Fail, "client access", "this session does not have the group "+config.ClientGroup+" yet",
			"log out and in again, then restart your agents", nil)
	default:
		e.pass("client access", system.Self()+" may connect")
	}
	if e.asAgent() {
		e.checkEscalation(ctx)
	}
	e.checkSession()
	if found, err := accounts.CheckSocketDir(socket.SharedPlace(config, accounts.ConsoleUID).Dir); err != nil {
		e.add(Fail, "socket directory", err.Error(), fix, repair)
	} else {
		e.pass("socket directory", found)
	}
}

// reinstall mends accounts and the socket directory, with a program that no agent could have changed.
func (e *exam) reinstall() *Repair {
	args := []string{"install"}
	if e.asAgent() {
		args = append(args, "--user", system.Self())
	}
	return &Repair{Text: "run `sudo locksql " + isolation.ShellLine(args...) + "`", Run: func(ctx context.Context) error {
		program, err := isolation.Program()
		if err != nil {
			return err
		}
		if os.Geteuid() != 0 {
			return machine.Sudo(ctx, append([]string{program}, args...)...)
		}
		plan, err := machine.Installation{}.Plan()
		if err != nil {
			return err
		}
		return plan.Apply(ctx, func(machine.Step) {})
	}}
}

func (e *exam) checkEscalation(ctx context.Context) {
	const name = "privilege escalation"
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if exec.CommandContext(ctx, "sudo", "-n", "-k", "true").Run() == nil {
		e.add(Fail, name, "sudo asks this account for no password, so an agent can become "+e.accounts.ServiceUser,
			"remove NOPASSWD with visudo, or run agents in an account without sudo", nil)
		return
	}
	for _, powerful := range []string{"docker", "lxd", "incus-admin", "disk"} {
		group, err := user.LookupGroup(powerful)
		if err != nil {
			continue
		}
		gid, _ := strconv.Atoi(group.Gid)
		if system.HasGroup(gid) {
			e.add(Fail, name, "the group "+powerful+" is as good as root",
				"run agents in an account outside that group", nil)
			return
		}
	}
	e.pass(name, "no sudo without a password")
}

func (e *exam) checkSession() {
	const name = "separate session"
	account := e.accounts.ServiceUser
	if e.asConsole() {
		if err := isolation.CheckSession(e.accounts); err != nil {
			detail, fix, _ := strings.Cut(err.Error(), "\n")
			e.add(Fail, name, detail, fix, nil)
		} else {
			e.pass(name, "no agent's account opened this session")
		}
		return
	}
	// logind keeps a file for each account that is logged in.
	const loggedIn = "/run/systemd/users"
	if _, err := os.Stat(loggedIn); err != nil {
		return
	}
	if _, err := os.Stat(fmt.Sprintf("%s/%d", loggedIn, e.accounts.ConsoleUID)); err != nil {
		e.add(Warn, name, account+" is not logged in", isolation.HowToLogIn(account), nil)
	} else {
		e.pass(name, account+" is logged in")
	}
}

func (e *exam) checkBinary() {
	self, err := isolation.Executable()
	if err == nil {
		err = system.Guarded(self, 0)
	}
	if err == nil {
		e.pass("binary", self+" can be changed by root alone")
		return
	}
	status := Warn
	fix := "run `sudo " + isolation.ShellLine(self) +
		" install --trust-binary`, then use the copy in " + system.ProgramDir()
	if e.separated {
		status = Fail
	}
	installed, missing := isolation.Program()
	if missing == nil {
		fix = "use " + installed + ", and remove this copy"
	}
	e.add(status, "binary", "an agent could replace this program: "+err.Error(), fix, nil)
}
