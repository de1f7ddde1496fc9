package agents

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/locksql/locksql/internal/files"
)

// site is the folder that holds an agent's files: a project's root, or the home.
type site struct {
	fileNames
	root   string
	isHome bool
}

func (a Agent) siteFor(project files.Project) (site, error) {
	if project.Root != "" {
		return site{fileNames: a.inProject, root: project.Root}, nil
	}
	home, err := os.UserHomeDir()
	if err == nil {
		home, err = filepath.EvalSymlinks(home)
	}
	return site{fileNames: a.inHome, root: home, isHome: true}, err
}

// label names a file to the user.
func (s site) label(name string) string {
	if s.isHome {
		return "~/" + name
	}
	return name
}

// mode is that of a new file. In the home, clients go on to keep their logins in it.
func (s site) mode() fs.FileMode {
	if s.isHome {
		return 0o600
	}
	return 0o644
}

// locate follows a link that stays in the site, as AGENTS.md often is.
func (s site) locate(name string) files.Path {
	if target, err := filepath.EvalSymlinks(filepath.Join(s.root, name)); err == nil {
		if inside, err := filepath.Rel(s.root, target); err == nil && filepath.IsLocal(inside) {
			name = inside
		}
	}
	return files.Path{Base: s.root, Name: name}
}

// edit returns a file's new text, or nil to leave it.
type edit func(old []byte, present bool) ([]byte, error)

func (s site) apply(name string, change edit) (Outcome, error) {
	path := s.locate(name)
	text, present, err := path.ReadIfPresent()
	if err != nil {
		return Kept, err
	}
	if text, err = files.Text(text); err == nil {
		text, err = change(text, present)
	}
	switch {
	case err != nil:
		return Kept, fmt.Errorf("%s is left as it is: %w", path, err)
	case text == nil:
		return Kept, nil
	case present:
		return Updated, path.Write(text, s.mode())
	}
	return Created, path.Write(text, s.mode())
}
