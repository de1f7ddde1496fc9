// Package socket is where a console and its clients meet: the paths of its Unix
// sockets, and the kernel's word on who is at the other end.
package socket

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
)

// maxPath is the longest socket path that both Linux and macOS accept.
const maxPath = 103

// Place is a directory of sockets, and the account whose consoles listen there.
type Place struct {
	Dir        string
	ConsoleUID int
}

// OwnPlace is where a console listens that serves its own account.
func OwnPlace() Place {
	uid := os.Geteuid()
	return placeAt(fmt.Sprintf("/tmp/locksql-%d", uid), uid)
}

// SharedPlace is where the consoles of the console account listen.
func SharedPlace(config system.Config, consoleUID int) Place {
	return placeAt(config.SocketDir, consoleUID)
}

// placeAt depends on no variable but LOCKSQL_RUNTIME_DIR, because agent clients strip the environment.
func placeAt(dir string, uid int) Place {
	moved := os.Getenv("LOCKSQL_RUNTIME_DIR")
	if filepath.IsAbs(moved) {
		dir = filepath.Join(moved, "locksql")
	}
	return Place{Dir: dir, ConsoleUID: uid}
}

// Places lists where a client looks for a console, in order. A broken set-up
// adds no place, as no console starts under it.
func Places() []Place {
	if config, err := system.Load(); err == nil {
		if uid, err := config.ServiceUID(); err == nil {
			return []Place{SharedPlace(config, uid), OwnPlace()}
		}
	}
	return []Place{OwnPlace()}
}

// Stem is the path, less its extension, of the sockets of one profile.
func (p Place) Stem(project files.Project, profile string) string {
	return filepath.Join(p.Dir, project.ID()+"-"+profile)
}

// Path is the JSON-RPC socket of one profile.
func (p Place) Path(project files.Project, profile string) string {
	return p.Stem(project, profile) + ".sock"
}

// Profiles lists the profiles of a project that have a socket, as far as this account can see.
func Profiles(project files.Project) (profiles []string) {
	for _, place := range Places() {
		paths, _ := filepath.Glob(place.Path(project, "*"))
		for _, found := range paths {
			profiles = append(profiles, strings.TrimSuffix(strings.TrimPrefix(found, place.Stem(project, "")), ".sock"))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(profiles)))
}

func checkLength(path string) error {
	if len(path) > maxPath {
		return fmt.Errorf("the socket path %s is longer than %d bytes: shorten the profile name or LOCKSQL_RUNTIME_DIR",
			path, maxPath)
	}
	return nil
}
