package dial

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"github.com/locksql/locksql/internal/command"
)

// Relay reaches the server through a command whose input and output carry the stream.
type Relay struct {
	Command command.Command

	last atomic.Pointer[command.Process]
}

// Dial starts the command, which ends with the connection.
func (r *Relay) Dial(context.Context) (net.Conn, error) {
	near, far, err := command.SocketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = far.Close() }()
	process, err := r.Command.Start(far)
	if err != nil {
		return nil, errors.Join(err, near.Close())
	}
	r.last.Store(process)
	return &relayed{Conn: near, process: process}, nil
}

// Stderr is what the latest command complained of.
func (r *Relay) Stderr() string {
	process := r.last.Load()
	if process != nil {
		return process.Stderr()
	}
	return ""
}

type relayed struct {
	net.Conn
	process *command.Process
}

func (c *relayed) Close() error {
	defer c.process.Stop()
	return c.Conn.Close()
}

// RemoteAddr hides the socket pair: the server is reached over TCP, and MySQL's login depends on that.
func (*relayed) RemoteAddr() net.Addr { return &net.TCPAddr{} }
