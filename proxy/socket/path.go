// Package socket is where a console and its clients meet: the paths of its Unix
// sockets, and the kernel's word on who is at the other end.
package socket

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/locksql/locksql/internal/files"
)

// maxPath is the longest socket path that both Linux and macOS accept.
const maxPath = 103

// Place is a directory of sockets, and the account whose consoles listen there.
type Place struct {
	Dir        string
	ConsoleUID int
}

// OwnPlace is where a console of the calling account listens. It depends on no
// variable but LOCKSQL_RUNTIME_DIR, because agent clients strip the environment.
func OwnPlace() Place {
	uid := os.Geteuid()
	if dir := os.Getenv("LOCKSQL_RUNTIME_DIR"); filepath.IsAbs(dir) {
		return Place{Dir: filepath.Join(dir, "locksql"), ConsoleUID: uid}
	}
	return Place{Dir: fmt.Sprintf("/tmp/locksql-%d", uid), ConsoleUID: uid}
}

// Places lists where a client looks for a console, in order.
func Places() []Place { return []Place{OwnPlace()} }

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
	return profiles
}

func checkLength(path string) error {
	if len(path) > maxPath {
		return fmt.Errorf("the socket path %s is longer than %d bytes: shorten the profile name or LOCKSQL_RUNTIME_DIR", path, maxPath)
	}
	return nil
}
