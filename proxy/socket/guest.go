package socket

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/locksql/locksql/internal/command"
	"github.com/locksql/locksql/internal/ticket"
)

// Door is a socket pair between lox and one of its consoles, over which lox hands in a connection for each client
// that it vouches for. It has no name in the file system, so no other process can reach it.
type Door struct{ *net.UnixConn }

// Purpose says what a connection through a Door is for.
type Purpose byte

// The purposes: one of three protocols, or only the news that a token has ended.
const (
	ForRPC Purpose = iota + 1
	ForPostgres
	ForMySQL
	ForRevocation
)

const welcomeTimeout = 10 * time.Second

// Dial returns a new connection to the console, which waits for Vouch before it reads anything else.
// It fails with errors.ErrUnsupported for a purpose that the console does not serve.
func (d Door) Dial(purpose Purpose) (net.Conn, error) {
	conn, theirs, err := command.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	deadline, welcome := time.Now().Add(welcomeTimeout), make([]byte, 1)
	_, _ = d.SetWriteDeadline(deadline), conn.SetReadDeadline(deadline)
	if _, _, err = d.WriteMsgUnix([]byte{byte(purpose)}, syscall.UnixRights(int(theirs.Fd())), nil); err == nil {
		// macOS can lose a socket that its sender closes while it is on its way.
		_, err = conn.Read(welcome)
	}
	if err == nil && welcome[0] != byte(purpose) {
		err = errors.ErrUnsupported
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, conn.SetReadDeadline(time.Time{})
}

// Vouch tells the console whose connection this is.
func Vouch(conn io.Writer, who ticket.Requester) error { return json.NewEncoder(conn).Encode(who) }

// Guest is the console's end of a connection that came through a Door.
type Guest struct {
	net.Conn
	Purpose Purpose
	// Who waits for lox's word.
	Who func() (ticket.Requester, error)

	in *bufio.Reader
}

// Accept returns the next guest, or nil if it came for another purpose than these.
// It fails with net.ErrClosed once either end has closed the door.
func (d Door) Accept(served ...Purpose) (*Guest, error) {
	purpose, control := make([]byte, 1), make([]byte, syscall.CmsgSpace(4))
	n, size, _, _, err := d.ReadMsgUnix(purpose, control)
	if err != nil || n == 0 {
		return nil, net.ErrClosed
	}
	var descriptors []int
	messages, _ := syscall.ParseSocketControlMessage(control[:size])
	if len(messages) == 1 {
		descriptors, _ = syscall.ParseUnixRights(&messages[0])
	}
	if len(descriptors) != 1 {
		return nil, errors.New("a client could not be served: the console has too many open files")
	}
	file := os.NewFile(uintptr(descriptors[0]), "guest")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(served, Purpose(purpose[0])) {
		_, _ = conn.Write([]byte{0})
		return nil, conn.Close()
	}
	g := &Guest{Conn: conn, Purpose: Purpose(purpose[0]), in: bufio.NewReader(conn)}
	g.Who = sync.OnceValues(func() (who ticket.Requester, err error) {
		line, err := g.in.ReadSlice('\n')
		if err == nil {
			err = json.Unmarshal(line, &who)
		}
		return who, err
	})
	_, _ = conn.Write(purpose) // if lox has given up, the first read fails
	return g, nil
}

// Read gives what follows lox's word.
func (g *Guest) Read(p []byte) (int, error) {
	if _, err := g.Who(); err != nil {
		return 0, err
	}
	return g.in.Read(p)
}
