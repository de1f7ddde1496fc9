package gateway

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"time"
)

const (
	// A stranger has loginTime to log in. Past maxStrangers the oldest is dropped, so that stalling locks nobody out.
	loginTime    = 10 * time.Second
	maxStrangers = 512
	// maxLogin bounds a message of a database's login.
	maxLogin = 4 << 10
	// writeTime drops a client that does not read its answer.
	writeTime = 30 * time.Second
)

// conn is a client's connection, below TLS.
type conn struct {
	net.Conn
	gateway *Gateway
	unread  []byte
	// loginTimer closes it, and keep stops the gateway's end from doing so.
	loginTimer *time.Timer
	keep       func() bool
	// agent is whose token it last showed. It is guarded by Gateway.mu, as is closed.
	agent  *agent
	closed bool
}

func (g *Gateway) newConn(raw net.Conn) *conn {
	c, hangUp := &conn{Conn: raw, gateway: g}, func() { _ = raw.Close() }
	c.loginTimer, c.keep = time.AfterFunc(loginTime, hangUp), context.AfterFunc(g.life, hangUp)
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.strangers) == maxStrangers {
		_ = g.strangers[0].Conn.Close()
		g.strangers[0].leave()
	}
	g.strangers = append(g.strangers, c)
	return c
}

// leave takes the connection off the list that it is on. The caller holds Gateway.mu.
func (c *conn) leave() {
	if c.agent != nil {
		delete(c.agent.conns, c)
		return
	}
	c.loginTimer.Stop()
	c.gateway.strangers = slices.DeleteFunc(c.gateway.strangers, func(other *conn) bool { return other == c })
}

func (c *conn) Close() error {
	c.gateway.mu.Lock()
	defer c.gateway.mu.Unlock()
	c.leave()
	c.keep()
	c.closed = true
	return c.Conn.Close()
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	return c.Conn.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	c.gateway.written.Add(1)
	_ = c.SetWriteDeadline(time.Now().Add(writeTime))
	return c.Conn.Write(p)
}

// CloseWrite lets net/http get a refusal through to a client that is still sending.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *conn) host() string {
	host, _, _ := net.SplitHostPort(c.RemoteAddr().String())
	return host
}

// relay joins a client that has logged in to its console, until either leaves.
func (c *conn) relay(fromClient io.Reader, toClient io.Writer, console net.Conn) {
	defer console.Close()
	go func() {
		_, _ = io.Copy(toClient, console)
		_ = c.Close()
	}()
	for buffer := make([]byte, 8<<10); ; {
		n, err := fromClient.Read(buffer)
		// A token that was revoked a moment ago has its console's end closed here, before its words are passed on.
		c.gateway.refresh()
		if n > 0 && !c.gateway.draining.Load() {
			_, err = console.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

type connKey struct{}

func withConn(ctx context.Context, stream net.Conn) context.Context {
	secured, isTLS := stream.(*tls.Conn)
	if isTLS {
		stream = secured.NetConn()
	}
	return context.WithValue(ctx, connKey{}, stream)
}

// httpListener gives net/http the connections that are meant for it.
type httpListener struct {
	net.Listener
	life  context.Context
	conns chan net.Conn
}

func (l httpListener) add(stream net.Conn) {
	select {
	case l.conns <- stream:
	case <-l.life.Done():
	}
}

func (l httpListener) Accept() (net.Conn, error) {
	select {
	case stream := <-l.conns:
		return stream, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}
