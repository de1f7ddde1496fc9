// Package workspace reads and writes .lockfamily/locks.toml, which only names the
// profile of each lock. The agent can write it, so nothing else is taken from it.
package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/files"
)

const (
	version  = 1
	maxLocks = 32
)

var errNoLock = errors.New("this project has no lock: `lox add locksql NAME --profile PROFILE` declares one")

// Locks holds the profile of each instance.
type Locks map[string]string

// Names lists the instances in order.
func (l Locks) Names() []string { return slices.Sorted(maps.Keys(l)) }

// Profile returns the profile of an instance.
func (l Locks) Profile(instance string) (string, error) {
	profile, found := l[instance]
	switch {
	case found:
		return profile, nil
	case len(l) == 0:
		return "", errNoLock
	}
	return "", fmt.Errorf("no lock is called %q: the project has %s", instance, strings.Join(l.Names(), ", "))
}

// File is where a project declares its locks.
func File(project files.Project) (files.Path, error) {
	if project.Root == "" {
		return files.Path{}, errors.New("locks belong to a project, and there is none here: " +
			"run `locksql profile add` in its folder, or name it with --project")
	}
	return files.Path{Base: project.Root, Name: ".lockfamily/locks.toml"}, nil
}

// Read returns a project's locks.
func Read(project files.Project) (Locks, error) {
	path, err := File(project)
	if err != nil {
		return nil, err
	}
	text, _, err := path.ReadIfPresent()
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

// Require is Read, and fails where there is no lock.
func Require(project files.Project) (Locks, error) {
	locks, err := Read(project)
	if err == nil && len(locks) == 0 {
		return nil, errNoLock
	}
	return locks, err
}

// Change rewrites a project's locks.
func Change(project files.Project, change func(Locks) error) error {
	path, err := File(project)
	if err != nil {
		return err
	}
	return path.Update(0o644, func(old []byte) ([]byte, error) {
		locks, err := parse(path, old)
		if err == nil {
			err = change(locks)
		}
		if err != nil {
			return nil, err
		}
		text := bytes.NewBufferString(
			"# The consoles that `lox run` starts. `lox add` and `lox remove` rewrite this file.\n")
		fmt.Fprintf(text, "version = %d\n", version)
		for _, name := range locks.Names() {
			fmt.Fprintf(text, "\n[locks.%s]\nprofile = %q\n", name, locks[name])
		}
		return text.Bytes(), locks.check()
	})
}

func parse(path files.Path, text []byte) (Locks, error) {
	document, err := files.ParseTOML(path.String(), text)
	if err != nil {
		return nil, err
	}
	top, err := document.Document("version", version, "locks")
	if err != nil {
		return nil, err
	}
	entries, err := top["locks"].Entries()
	if err != nil {
		return nil, err
	}
	locks := Locks{}
	for _, entry := range entries {
		fields, err := entry.Fields("profile")
		if err != nil {
			return nil, err
		}
		profile, err := fields["profile"].Text()
		if err != nil {
			return nil, err
		}
		locks[entry.Key()] = strings.TrimSpace(profile)
		if locks[entry.Key()] == "" {
			return nil, entry.Errorf("a lock needs a profile")
		}
	}
	if err := locks.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return locks, nil
}

func (l Locks) check() error {
	if len(l) > maxLocks {
		return fmt.Errorf("a project has at most %d locks", maxLocks)
	}
	serving := map[string]string{}
	for _, name := range l.Names() {
		if err := protocol.CheckInstance(name); err != nil {
			return err
		}
		other, taken := serving[l[name]]
		if taken {
			return fmt.Errorf("the locks %s and %s would serve the same profile, and a profile has one console",
				other, name)
		}
		serving[l[name]] = name
	}
	return nil
}
