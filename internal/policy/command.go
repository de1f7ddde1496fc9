package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/locksql/locksql/internal/files"
)

// separators may stand between a path and the rest of an argument.
const separators = " =:,;'\"|&<>()!@"

// unchecked matches what a program would expand later, out of our sight.
var unchecked = sync.OnceValue(func() *regexp.Regexp {
	start, end := `(^|^-\w+|[`+separators+`])`, `($|[/`+separators+`])`
	return regexp.MustCompile("`" + `|\$[\w{(]|%[A-Za-z]|` + start + `~[\w+-]|(/|` + start + `)\.\.` + end)
})

var secretFlag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^--?(?i:([\w-]+-)?(pass|password|passwd|passphrase|pwd|token|api-?key)` +
		`|[\w-]+-secret)(=|$)|^-p.*\D`)
})

// readCommand makes the checks that need no file system.
func readCommand(node files.Node) ([]string, error) {
	if node.IsText() {
		return nil, node.Errorf(`want a list of arguments, as ["ssh", "host", "nc", "db", "5432"]; no shell splits them`)
	}
	takesPassword := false
	argv, err := readList(node, func(item files.Node) (string, error) {
		argument, err := item.Text()
		if err != nil {
			return "", err
		}
		if err := checkArgument(argument, &takesPassword); err != nil {
			return "", item.Errorf("%w", err)
		}
		return argument, nil
	})
	if err != nil || argv == nil {
		return nil, err
	}
	program := argv[0]
	if program == "" || program[0] == '-' || strings.Contains(program, "/") && !filepath.IsAbs(program) {
		return nil, node.Errorf("the program must be an absolute path, or a bare name that is found in PATH")
	}
	return argv, nil
}

// checkArgument sets takesPassword once the command names a program whose -p is a password, not a port.
func checkArgument(argument string, takesPassword *bool) error {
	if err := checkText(argument); err != nil {
		return err
	}
	if unchecked().MatchString(argument) {
		return errors.New("it holds .., ~user, a %-token, a $ variable or a backtick, " +
			"which would be expanded where it cannot be checked; spell it out")
	}
	for word := range strings.FieldsSeq(argument) {
		if secretFlag().MatchString(word) || *takesPassword && strings.HasPrefix(word, "-p") && len(word) > len("-p") {
			return files.ErrSecret
		}
		switch filepath.Base(word) {
		case "sshpass":
			return errors.New("sshpass takes a password; log in with a key or an agent")
		case "mysql", "mariadb", "mysqladmin":
			*takesPassword = true
		}
	}
	return nil
}

// maxCandidates bounds the file system work that one command causes.
const maxCandidates = 2048

// CheckCommand refuses a profile's command if it names anything
// in the project, which the agent could rewrite after the approval. Links and
// PATH change, so call it again before each run.
func CheckCommand(argv []string, project files.Project) error {
	if len(argv) == 0 || project.Root == "" {
		return nil
	}
	root, err := os.Stat(project.Root)
	if err != nil {
		return err
	}
	if program, err := exec.LookPath(argv[0]); err == nil && passesThrough(program, root) {
		return fmt.Errorf("the program is %w", errInProject)
	}
	budget := maxCandidates
	for i, argument := range argv {
		for path := range pathsIn(argument) {
			budget--
			if budget < 0 {
				return errors.New("the arguments hold too many possible paths to check")
			}
			if path, err = files.ExpandHome(path); err != nil {
				return err
			}
			if passesThrough(path, root) {
				return fmt.Errorf("argument %d names a path %w", i+1, errInProject)
			}
		}
	}
	return nil
}

// CommandFiles lists a command's program, and the regular files that its arguments name.
func CommandFiles(argv []string) (paths []string) {
	if program, err := exec.LookPath(argv[0]); err == nil {
		paths = append(paths, program)
	}
	for _, argument := range argv[1:] {
		for path := range pathsIn(argument) {
			path, _ = files.ExpandHome(path)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

var errInProject = errors.New("inside the project, where the agent could change it after your approval; move it out")

// pathsIn yields every stretch of an argument that could be read as an absolute path.
func pathsIn(argument string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		inPath := false
		for start := range len(argument) {
			if strings.IndexByte(separators, argument[start]) >= 0 {
				inPath = false
			}
			if inPath || argument[start] != '/' && !strings.HasPrefix(argument[start:], "~/") {
				continue
			}
			inPath = true
			// A separator may also be part of a file name.
			for end := start + 1; end <= len(argument); end++ {
				if (end == len(argument) || strings.IndexByte(separators, argument[end]) >= 0) &&
					!yield(argument[start:end]) {
					return
				}
			}
		}
	}
}

// passesThrough reports whether any step of an absolute path is the folder root.
// Comparing files rather than names covers letter case on macOS.
func passesThrough(path string, root fs.FileInfo) bool {
	return errors.Is(files.Walk(path, func(_ string, info fs.FileInfo) error {
		if os.SameFile(info, root) {
			return errInProject
		}
		return nil
	}), errInProject)
}

// checkKeyFiles keeps a separated console from trusting a certificate or a key that the agent can replace.
func (p *Profile) checkKeyFiles(project files.Project) error {
	if project.Root == "" {
		return nil
	}
	root, err := os.Stat(project.Root)
	if err != nil {
		return err
	}
	for _, k := range keys() {
		if k.sharing != localFile || k.isZero(p) {
			continue
		}
		path, err := files.ExpandHome(fmt.Sprint(k.encoded(p)))
		if err != nil {
			return err
		}
		if !filepath.IsAbs(path) {
			return fmt.Errorf("profile %s: %s: a separated console needs an absolute path, "+
				"or one that starts with ~/", p.Name, k.name)
		}
		if passesThrough(path, root) {
			return fmt.Errorf("profile %s: %s is %w", p.Name, k.name, errInProject)
		}
	}
	return nil
}
