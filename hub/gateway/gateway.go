// Package gateway is `lox run --listen`: it lets agents on other machines reach the consoles, each with a token.
//
// It only authenticates and relays. A connection (conn.go) is a stranger until it shows a token (tokens.go,
// agents.go), over HTTP (http.go, mcp.go) or in a database's own login (postgres.go, mysql.go). The gateway then hands
// the lock's console a connection through its socket.Door, and vouches for the token on it. The console's front ends
// serve that as they serve a local client. Of a stranger's messages only a request to cancel is passed on, and
// nothing here decides.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/socket"
)

const (
	// tick is how often the tokens are looked at with no request, and the consoles during a drain.
	tick = 250 * time.Millisecond
	// drainTime is how long running statements have to finish.
	drainTime = 20 * time.Second
	maxHeader = 8 << 10
	idleTime  = 2 * time.Minute
)

// Options says where a gateway listens.
type Options struct {
	// Address serves HTTP and PostgreSQL's protocol.
	Address string
	// MySQL holds an address for each lock that serves that protocol, whose server speaks before it knows the client.
	MySQL map[string]string
	// TLS may be nil on loopback.
	TLS *tls.Config
}

// Lock is one console. Its Door and Call are nil unless it serves.
type Lock struct {
	Name, Profile string
	Door          *socket.Door
	Call          view.Caller
}

// Config is what a gateway serves.
type Config struct {
	Options
	Tokens Tokens
	Hub    *server.Hub
	Locks  func() []Lock
	Say    func(ticket.Tone, string)
}

// Gateway serves the agents that have a token.
type Gateway struct {
	Config
	// listeners has the one at Address under the empty name, and the others under their lock's.
	listeners map[string]net.Listener
	toHTTP    httpListener
	// life ends with the gateway.
	life     context.Context
	draining atomic.Bool
	// written counts the writes to clients, so that a drain can tell when they have ceased.
	written      atomic.Int64
	failedLogins atomic.Int64

	// refreshing guards tokenFile, which is the file as it was last read, and nextRead, by when a token may expire.
	refreshing sync.Mutex
	tokenFile  os.FileInfo
	nextRead   time.Time

	mu     sync.Mutex
	agents map[Hash]*agent
	// strangers are the connections that have not logged in, oldest first.
	strangers []*conn
	// failures counts the failed logins of each address since windowStart.
	failures    map[string]int
	windowStart time.Time
}

// Open takes the gateway's addresses, and reads its tokens. It serves nobody before Serve, and closes when life ends.
func Open(life context.Context, config Config) (*Gateway, error) {
	g := &Gateway{Config: config, life: life, listeners: map[string]net.Listener{}, agents: map[Hash]*agent{}}
	context.AfterFunc(life, g.stopListening)
	if _, err := g.Tokens.List(); err != nil {
		return nil, err
	}
	err := g.listen("", g.Address)
	for name, address := range g.MySQL {
		if g.lock(name).Name == "" {
			return nil, fmt.Errorf("--listen-mysql: no lock is called %q", name)
		}
		err = errors.Join(err, g.listen(name, address))
	}
	return g, err
}

func (g *Gateway) listen(name, text string) error {
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return err
	}
	if g.TLS == nil && !address.IP.IsLoopback() {
		return fmt.Errorf("other machines can reach %s, and tokens must not travel in clear: "+
			"give --tls-cert and --tls-key", text)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.listeners[name] = listener
	}
	return err
}

func (g *Gateway) stopListening() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, listener := range g.listeners {
		_ = listener.Close()
	}
}

// URL is where the gateway listens.
func (g *Gateway) URL() string {
	if g.TLS == nil {
		return "http://" + g.listeners[""].Addr().String()
	}
	return "https://" + g.listeners[""].Addr().String()
}

// Serve answers clients until the gateway's life ends.
func (g *Gateway) Serve() {
	g.toHTTP = httpListener{Listener: g.listeners[""], life: g.life, conns: make(chan net.Conn)}
	web := &http.Server{
		Handler: g.routes(), MaxHeaderBytes: maxHeader, ReadHeaderTimeout: loginTime, IdleTimeout: idleTime,
		ConnContext: withConn, ErrorLog: log.New(io.Discard, "", 0),
	}
	defer web.Close()
	go func() { _ = web.Serve(g.toHTTP) }()
	for name, listener := range g.listeners {
		go g.accept(listener, name)
	}
	for g.pause() {
		g.refresh()
	}
}

// pause waits for a tick, and reports whether the gateway still lives.
func (g *Gateway) pause() bool {
	select {
	case <-g.life.Done():
		return false
	case <-time.After(tick):
		return true
	}
}

func (g *Gateway) accept(listener net.Listener, mysqlLock string) {
	for {
		raw, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			g.pause() // out of descriptors: others will close
		case mysqlLock != "":
			go g.serveMySQL(g.newConn(raw), mysqlLock)
		default:
			go g.route(g.newConn(raw))
		}
	}
}

// route tells the protocols apart by their first byte, which for PostgreSQL is the top of a short length.
func (g *Gateway) route(c *conn) {
	first := make([]byte, 1)
	if _, err := c.Read(first); err != nil {
		_ = c.Close()
		return
	}
	c.unread = first
	switch {
	case first[0] == 0:
		g.servePostgres(c)
	case g.TLS != nil:
		g.toHTTP.add(tls.Server(c, g.TLS))
	default:
		g.toHTTP.add(c)
	}
}

// Drain takes no more requests, and returns once those that use a database have their answers, or after drainTime.
func (g *Gateway) Drain() {
	g.draining.Store(true)
	g.stopListening()
	ctx, cancel := context.WithTimeout(g.life, drainTime)
	defer cancel()
	// One quiet tick is too short, since an answer can be held back for a quantum after its run.
	for quiet := 0; quiet < 2 && ctx.Err() == nil; {
		written, wasInUse := g.written.Load(), g.inUse(ctx)
		g.pause()
		quiet++
		if wasInUse || g.inUse(ctx) || written != g.written.Load() {
			quiet = 0
		}
	}
}

func (g *Gateway) inUse(ctx context.Context) bool {
	for _, lock := range g.Locks() {
		if lock.state(ctx).InUse > 0 {
			return true
		}
	}
	return false
}

// state is empty for a console that does not serve, or does not answer.
func (l Lock) state(ctx context.Context) view.State {
	if l.Call != nil {
		reply, _ := l.Call(ctx, view.Request{})
		if reply.State != nil {
			return *reply.State
		}
	}
	return view.State{}
}

func (g *Gateway) lock(name string) Lock {
	for _, lock := range g.Locks() {
		if lock.Name == name {
			return lock
		}
	}
	return Lock{}
}
