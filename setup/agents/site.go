package agents

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/locksql/locksql/internal/files"
)

// site is the folder that holds an agent's files: a project's root, or the home.
type site struct {
	fileNames
	root string
	// shownAs is how the user knows the root of the account's files, and is empty for a project.
	shownAs string
}

func (a Agent) siteFor(project files.Project) (site, error) {
	if project.Root != "" {
		return site{fileNames: a.inProject, root: project.Root}, nil
	}
	if a.inHome.servers == "" {
		return site{}, fmt.Errorf("%s is wired for one project at a time", a.Title)
	}
	s := site{fileNames: a.inHome, shownAs: "~"}
	root, err := os.UserHomeDir()
	moved := os.Getenv(a.homeVariable)
	if moved != "" {
		s.servers, s.guide = strings.TrimPrefix(s.servers, a.homeFolder), strings.TrimPrefix(s.guide, a.homeFolder)
		root, err = filepath.Abs(moved)
		s.shownAs = root
	}
	s.root = root
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		s.root = resolved
	}
	return s, err
}

// label names a file to the user.
func (s site) label(name string) string { return filepath.Join(s.shownAs, name) }

// mode is that of a new file. In the home, clients go on to keep their logins in it.
func (s site) mode() fs.FileMode {
	if s.shownAs != "" {
		return 0o600
	}
	return 0o644
}

// locate follows links that stay in the site, as AGENTS.md and ~/.claude often are. The file may be yet to make.
func (s site) locate(name string) files.Path {
	for known, rest := name, ""; known != "."; known, rest = filepath.Dir(known),
		filepath.Join(filepath.Base(known), rest) {
		target, err := filepath.EvalSymlinks(filepath.Join(s.root, known))
		if err != nil {
			continue
		}
		if inside, err := filepath.Rel(s.root, target); err == nil && filepath.IsLocal(inside) {
			name = filepath.Join(inside, rest)
		}
		break
	}
	return files.Path{Base: s.root, Name: name}
}

// edit returns a file's new text, or nil to leave it.
type edit func(old []byte, present bool) ([]byte, error)

func (s site) apply(name string, change edit) (Outcome, error) {
	path := s.locate(name)
	next := func(old []byte) ([]byte, error) {
		text, err := files.Text(old)
		if err == nil {
			text, err = change(text, old != nil)
		}
		if err != nil {
			return nil, fmt.Errorf("%s is left as it is: %w", path, err)
		}
		return text, nil
	}
	old, present, err := path.ReadIfPresent()
	if err != nil {
		return Kept, err
	}
	preview, err := next(old)
	if preview == nil {
		return Kept, err
	}
	outcome := Created
	if present {
		outcome = Updated
	}
	// A running client rewrites its own file, and what it saves meanwhile must stay.
	return outcome, path.Update(s.mode(), func(old []byte) ([]byte, error) {
		text, err := next(old)
		if text == nil {
			return old, err
		}
		return text, nil
	})
}
