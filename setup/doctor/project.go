package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/setup/agents"
	"github.com/locksql/locksql/setup/machine"
)

func (e *exam) checkProject() {
	if e.asAgent() {
		e.checkSettings()
	}
	if !e.separated {
		return
	}
	closed := machine.Closed(e.accounts, e.Project)
	if len(closed) == 0 {
		e.pass("project access", e.accounts.ServiceUser+" can read the settings of "+e.Project.Root)
		return
	}
	var repair *Repair
	if !e.asConsole() {
		repair = &Repair{
			Text: "let " + e.accounts.ServiceUser + " read the settings of " + e.Project.Root,
			Run:  func(context.Context) error { return machine.OpenProject(e.accounts, e.Project) },
		}
	}
	e.add(Fail, "project access", e.accounts.ServiceUser+" cannot get into "+terminal.Some(closed, 1),
		"run `locksql doctor --fix` as the project's owner", repair)
}

func (e *exam) checkWiring() {
	const name = "agent wiring"
	installed, before := agents.Installed(), len(e.checks)
	for _, agent := range installed {
		if err := agent.Stale(e.Project); err != nil {
			e.add(Warn, name, agent.Title+": "+err.Error(),
				"correct that, or remove the entry and run `locksql doctor --fix`", nil)
		}
	}
	unwired := agents.Unwired(e.Project)
	if len(unwired) > 0 {
		e.add(Warn, name, agents.Titles(unwired)+": no entry "+agents.Scope(e.Project),
			"run `locksql doctor --fix`, or `locksql init AGENT`", &Repair{
				Text: "add locksql to " + agents.Titles(unwired) + " " + agents.Scope(e.Project),
				Run: func(context.Context) error {
					entry, failures := agents.NewEntry(e.Project)
					if failures != nil {
						return failures
					}
					for _, agent := range unwired {
						_, err := agent.Wire(entry)
						failures = errors.Join(failures, err)
					}
					return failures
				},
			})
	}
	switch {
	case len(installed) == 0:
		e.pass(name, "no known agent is installed")
	case len(e.checks) == before:
		e.pass(name, agents.Titles(installed))
	}
}

// checkSettings wants plain files that the caller alone can change.
func (e *exam) checkSettings() {
	const name = "project .locksql"
	folder := filepath.Join(e.Project.Root, ".locksql")
	var odd, foreign, loose []string
	modes := map[string]fs.FileMode{}
	err := machine.Walk(folder, func(path string, info fs.FileInfo) {
		want := info.Mode().Perm()&^0o022 | 0o400
		if info.IsDir() {
			want |= 0o100
		}
		stat, _ := info.Sys().(*syscall.Stat_t)
		switch {
		case !info.IsDir() && !info.Mode().IsRegular():
			odd = append(odd, path)
		case int(stat.Uid) != os.Geteuid():
			foreign = append(foreign, path)
		case want != info.Mode().Perm():
			loose, modes[path] = append(loose, path), want
		}
	})
	switch {
	case len(odd) > 0:
		e.add(Fail, name, "a link or a special file: "+terminal.Some(odd, 1), "put a plain file or folder there", nil)
	case len(foreign) > 0:
		e.add(Fail, name+" owner", "not yours: "+terminal.Some(foreign, 1),
			"run `sudo "+isolation.ShellLine("chown", "-R", system.Self(), folder)+"`", nil)
	case len(loose) > 0:
		e.add(Fail, name+" mode", "writable by others, or not readable by you: "+terminal.Some(loose, 1),
			"run `locksql doctor --fix`", &Repair{
				Text: "make " + folder + " writable by you only, and readable by you (chmod go-w,u+rX)",
				Run: func(context.Context) (err error) {
					for _, path := range loose {
						err = errors.Join(err, os.Chmod(path, modes[path]))
					}
					return err
				},
			})
	case err != nil:
		e.add(Fail, name, err.Error(), "keep only locksql's settings there, readable by you", nil)
	default:
		e.pass(name, folder)
	}
}
