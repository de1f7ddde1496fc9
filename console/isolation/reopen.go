package isolation

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
)

// wrongAccount says that the caller is not the console account.
type wrongAccount struct{ accounts system.Accounts }

func (w *wrongAccount) Error() string {
	return fmt.Sprintf("this runs as %s, not as %s", w.accounts.ServiceUser, system.Self())
}

// Enter is Check for a command that has a --project flag. Outside the console
// account it starts the command line again in that account and does not return;
// in an agent's account, whose terminals are not safe, its error gives the command.
func Enter(request Request, project files.Project) (Isolation, error) {
	isolation, err := Check(request)
	wrong, elsewhere := errors.AsType[*wrongAccount](err)
	if !elsewhere {
		return isolation, err
	}
	program, err := Program()
	if err != nil {
		return isolation, err
	}
	argv := append([]string{program}, withProject(os.Args[1:], project)...)
	if wrong.accounts.IsClient(os.Geteuid()) || CheckSession(wrong.accounts) != nil {
		return isolation,
			fmt.Errorf("%w: agents can read this account's terminals and type into them.\n%s, and run:\n\n  %s\n ",
				wrong, HowToLogIn(wrong.accounts.ServiceUser), ShellLine(argv...))
	}
	return isolation, reopen(wrong.accounts.ServiceUser, argv)
}

// withProject makes a command line independent of the working directory.
func withProject(args []string, project files.Project) []string {
	if project.Root == "" {
		return args
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--project=") })
	at := slices.Index(args, "--project")
	if at >= 0 {
		args = slices.Delete(args, at, min(at+2, len(args)))
	}
	return append(args, "--project", project.Root)
}

func reopen(account string, argv []string) error {
	for _, way := range [][]string{
		append([]string{"sudo", "-H", "-u", account, "--"}, argv...),
		append([]string{"machinectl", "shell", account + "@.host"}, argv...),
		{"su", "-l", account, "-c", "exec " + ShellLine(argv...)},
	} {
		if path, err := exec.LookPath(way[0]); err == nil {
			fmt.Fprintf(os.Stderr, "reopening as %s through %s\n", account, way[0])
			return syscall.Exec(path, way, os.Environ())
		}
	}
	return fmt.Errorf("there is no sudo, machinectl or su. %s, and run: %s", HowToLogIn(account), ShellLine(argv...))
}

// Executable is the running program, free of links.
func Executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(self)
}

// Beside finds another program in the folder of the running one.
func Beside(name string) (string, error) {
	self, err := Executable()
	program := filepath.Join(filepath.Dir(self), name)
	if err == nil {
		_, err = os.Stat(program)
	}
	return program, err
}

// Program is the running program or, if an agent could replace that, its installed copy.
func Program() (string, error) {
	self, err := Executable()
	if err != nil {
		return "", err
	}
	installed := filepath.Join(system.ProgramDir(), filepath.Base(self))
	for _, path := range []string{self, installed} {
		if _, err := os.Stat(path); err == nil && system.Guarded(path, 0) == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf(
		"the console must run a program that only root can change: run `sudo %s install --trust-binary` to copy it to %s",
		ShellLine(filepath.Join(filepath.Dir(self), "locksql")), installed)
}

// ShellLine writes a command so that a shell reads the same words back.
func ShellLine(argv ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,@=+"
	words := slices.Clone(argv)
	for i, word := range words {
		if word == "" || strings.Trim(word, plain) != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
