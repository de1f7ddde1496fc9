// Package files says where locksql's files live, and reads and writes them so
// that whoever controls the workspace cannot redirect, stall or exhaust the reader.
//
// A Project names the files (places.go). A Path reads one without following links (path.go), and replaces it in one
// step (write.go). ParseTOML and ParseJSON give a tree of Node, whose errors name the line and never quote a value.
package files

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	projectDir = ".locksql"
	configName = "config.toml"
)

// Project is a directory tree with its own profiles. The zero value stands for
// "outside any project", where the user's own files serve.
type Project struct {
	// Root is absolute and free of links, so that console and clients agree on it.
	Root string
}

// ProjectAt returns the project rooted at dir, whether or not it is configured yet.
// An empty dir is the working directory.
func ProjectAt(dir string) (Project, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return Project{}, fmt.Errorf("project directory: %w", err)
	}
	return Project{Root: root}, nil
}

// FindProject returns the nearest project at or above dir, or the zero Project.
func FindProject(dir string) (Project, error) {
	start, err := ProjectAt(dir)
	if err != nil {
		return Project{}, err
	}
	return start.nearest(filepath.Join(projectDir, configName)), nil
}

// ChooseProject returns where a project's files should be written: the nearest
// project, else the git root, else dir itself.
func ChooseProject(dir string) (Project, error) {
	start, err := ProjectAt(dir)
	if err != nil {
		return Project{}, err
	}
	for _, marker := range []string{filepath.Join(projectDir, configName), ".git"} {
		found := start.nearest(marker)
		if found.Root != "" {
			return found, nil
		}
	}
	return start, nil
}

func (p Project) nearest(marker string) Project {
	for dir := p.Root; ; dir = filepath.Dir(dir) {
		// A .locksql that is closed to this account must be reported, not passed over.
		if _, err := os.Lstat(filepath.Join(dir, marker)); err == nil || os.IsPermission(err) {
			return Project{Root: dir}
		}
		if dir == filepath.Dir(dir) {
			return Project{}
		}
	}
}

// ID is the short name of the project in socket names.
func (p Project) ID() string { return p.digest(4) }

// StateID names the project in the state directory. Unlike ID, it is too long
// for another root to be chosen to collide with it.
func (p Project) StateID() string { return p.digest(16) }

func (p Project) digest(size int) string {
	if p.Root == "" {
		return "user"
	}
	sum := sha256.Sum256([]byte(p.Root))
	return hex.EncodeToString(sum[:size])
}

// File is a file of the project's .locksql folder, or of the user's config
// folder outside a project.
func (p Project) File(name string) (Path, error) {
	if p.Root != "" {
		return Path{Base: p.Root, Name: filepath.Join(projectDir, name)}, nil
	}
	dir, err := ConfigDir()
	return Path{Base: dir, Name: name, Trusted: true}, err
}

// Config is the file that holds the profiles.
func (p Project) Config() (Path, error) { return p.File(configName) }

// RuleSet is the file that holds a set of PII rules.
func (p Project) RuleSet(set string) (Path, error) { return p.File(RuleSetName(set)) }

// RuleSetName is the place of a rule set below a folder of settings.
func RuleSetName(set string) string { return filepath.Join("pii", set+".toml") }

// ConfigDir is locksql's folder in the user's config directory.
func ConfigDir() (string, error) { return userDir("XDG_CONFIG_HOME", ".config") }

// StateDir is locksql's folder in the user's state directory.
func StateDir() (string, error) { return userDir("XDG_STATE_HOME", ".local/state") }

// StateFile is a file below StateDir.
func StateFile(name ...string) (Path, error) {
	dir, err := StateDir()
	return Path{Base: dir, Name: filepath.Join(name...), Trusted: true}, err
}

func userDir(variable, usual string) (string, error) {
	// The XDG specification says to ignore a relative value.
	dir := os.Getenv(variable)
	if filepath.IsAbs(dir) {
		return filepath.Join(dir, "locksql"), nil
	}
	if runtime.GOOS == "darwin" {
		usual = "Library/Application Support"
	}
	return ExpandHome("~/" + usual + "/locksql")
}

// ExpandHome replaces a leading "~/" with this account's home.
func ExpandHome(path string) (string, error) {
	rest, found := strings.CutPrefix(path, "~/")
	if !found {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, rest), nil
}
