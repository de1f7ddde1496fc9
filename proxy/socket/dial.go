package socket

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/locksql/locksql/internal/files"
)

// Reasons that a client cannot reach a console.
var (
	ErrNoConsole = errors.New("no console is running for this profile: " +
		"ask the user to start one with `lox run` or `locksql console`; `locksql doctor` checks the setup")
	ErrDenied = errors.New("access to the console was denied: " +
		"this account must be in the console's client group or among its allowed uids, " +
		"and must have logged in again since joining; `locksql doctor` checks the setup")
	ErrSandboxed = errors.New("a sandbox blocks Unix sockets for this process: use the locksql MCP tools, " +
		"or ask the user to allow the socket in the agent's sandbox settings")
)

// Find connects to the console of a profile, and says where it listens.
func Find(project files.Project, profile string) (net.Conn, Place, error) {
	failure := ErrNoConsole
	for _, place := range Places() {
		conn, err := place.Dial(place.Path(project, profile))
		if err == nil {
			return conn, place, nil
		}
		if !errors.Is(err, ErrNoConsole) {
			failure = err
			continue
		}
		prompt := place.question(project, profile)
		if prompt != "" {
			failure = startingError{prompt}
		}
	}
	return nil, Place{}, failure
}

// Dial connects to a socket that the place's account serves.
func (p Place) Dial(path string) (net.Conn, error) {
	if err := checkLength(path); err != nil {
		return nil, err
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
	switch {
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ECONNREFUSED):
		return nil, ErrNoConsole
	case errors.Is(err, syscall.EACCES):
		return nil, ErrDenied
	case errors.Is(err, syscall.EPERM):
		return nil, ErrSandboxed
	case err != nil:
		return nil, err
	}
	peer, err := peerOf(conn)
	if err == nil && peer.UID != p.ConsoleUID {
		err = fmt.Errorf("%s is served by uid %d, not by the console's account", path, peer.UID)
	}
	// No file mode stops root, but another account's console would hang up on it.
	if err == nil && os.Geteuid() == 0 && p.ConsoleUID != 0 {
		err = ErrDenied
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
