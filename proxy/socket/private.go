package socket

import "net"

// Dial connects to a socket that the place's account serves.
func (p Place) Dial(path string) (net.Conn, error) { return dial(path, p.ConsoleUID) }

// Admitted returns the listener for a server that accepts by itself, in place of Serve.
func (l *Listener) Admitted() net.Listener { return admitted{l.listener, l.admit} }

type admitted struct {
	*net.UnixListener
	admit func(Peer) bool
}

func (a admitted) Accept() (net.Conn, error) {
	for {
		conn, err := a.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if peer, err := peerOf(conn); err == nil && a.admit(peer) {
			return conn, nil
		}
		_ = conn.Close()
	}
}
