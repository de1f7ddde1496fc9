package socket

import (
	"fmt"
	"net"
	"os/user"
	"strconv"

	"github.com/locksql/locksql/internal/ticket"
)

// Peer is the process at the other end of a socket, as the kernel reports it.
type Peer struct{ UID, PID int }

func peerOf(conn *net.UnixConn) (Peer, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return Peer{}, err
	}
	var peer Peer
	var lookupErr error
	if err := raw.Control(func(fd uintptr) { peer, lookupErr = credentials(int(fd)) }); err != nil {
		return Peer{}, err
	}
	if lookupErr != nil {
		return Peer{}, fmt.Errorf("reading the peer's credentials: %w", lookupErr)
	}
	return peer, nil
}

// Requester is the peer as tickets and the audit log name it.
func (p Peer) Requester() ticket.Requester {
	requester := ticket.Requester{
		Principal: ticket.Principal{Kind: ticket.Account, ID: p.UID}, PID: p.PID, Program: p.program(),
	}
	if account, err := user.LookupId(strconv.Itoa(p.UID)); err == nil {
		requester.Name = account.Username
	}
	return requester
}
