package gateway

import (
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/socket"
)

const (
	// maxConnections is how many one token may have open.
	maxConnections = 128
	// Past maxFailures in a failureWindow, an address waits failurePause for each refusal.
	maxFailures, failureWindow, failurePause = 10, time.Minute, 2 * time.Second
	// maxAddresses bounds the addresses whose failures are counted. Any more count as over their limit.
	maxAddresses = 4096
)

// Reasons that a login fails.
var (
	errBadToken  = errors.New("the token is wrong, expired or revoked: ask the user for another")
	errThrottled = fmt.Errorf("too many failed logins from this address; %w", errBadToken)
	errCrowded   = fmt.Errorf("this token has %d connections open, which is the limit", maxConnections)
)

// agent is a token in force. Its maps are guarded by Gateway.mu.
type agent struct {
	Token
	// conns are its clients' connections, and streams those to the consoles. Both are nil once it has ended.
	conns   map[*conn]bool
	streams map[*stream]bool
	mcp     mcpSessions
}

// refresh follows the file and the clock. If the file cannot be read, no token is in force.
func (g *Gateway) refresh() {
	g.refreshing.Lock()
	defer g.refreshing.Unlock()
	now, last := time.Now(), g.tokenFile
	g.tokenFile, _ = os.Stat(g.Tokens.path.String())
	same := last == nil && g.tokenFile == nil || last != nil && g.tokenFile != nil &&
		os.SameFile(last, g.tokenFile) && last.ModTime().Equal(g.tokenFile.ModTime()) && last.Size() == g.tokenFile.Size()
	if same && now.Before(g.nextRead) {
		return
	}
	tokens, err := g.Tokens.List()
	g.nextRead = now.Round(0).Add(time.Minute)
	if err != nil {
		g.Say(ticket.Danger, "no token works until this is mended: "+err.Error())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	ended := g.agents
	g.agents = map[Hash]*agent{}
	for _, token := range slices.DeleteFunc(tokens, func(t Token) bool { return !now.Before(t.Expires) }) {
		a := ended[token.Hash]
		if a != nil && reflect.DeepEqual(a.Token, token) {
			delete(ended, token.Hash)
		} else {
			a = &agent{Token: token, conns: map[*conn]bool{}, streams: map[*stream]bool{}}
		}
		g.agents[token.Hash] = a
		if token.Expires.Before(g.nextRead) {
			g.nextRead = token.Expires
		}
	}
	for _, a := range ended {
		g.end(a)
	}
}

// end hangs up on a token, and has each console drop what is the token's. The caller holds mu.
func (g *Gateway) end(a *agent) {
	for s := range a.streams {
		_ = s.Conn.Close()
	}
	for c := range a.conns {
		_ = c.Conn.Close()
	}
	a.conns, a.streams = nil, nil
	go g.Say(ticket.Warning, "the token "+a.Name+" has ended, with its connections, tickets and grants")
	for _, name := range a.Locks {
		go func() {
			if console, err := g.dial(name, socket.ForRevocation); err == nil {
				_, _ = socket.Vouch(console, ticket.Requester{Principal: a.principal()}), console.Close()
			}
		}()
	}
}

// login gives a connection to the token that find picks by its hash.
func (g *Gateway) login(c *conn, find func(inForce map[Hash]*agent) *agent) (*agent, error) {
	g.refresh()
	a, err := g.admit(c, find)
	if errors.Is(err, errBadToken) {
		g.failedLogins.Add(1)
		if g.overLimit(c) {
			time.Sleep(failurePause)
			return nil, errThrottled
		}
	}
	return a, err
}

func bySecret(secret string) func(map[Hash]*agent) *agent {
	return func(inForce map[Hash]*agent) *agent { return inForce[hashOf(secret)] }
}

func (g *Gateway) admit(c *conn, find func(map[Hash]*agent) *agent) (*agent, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := find(g.agents)
	switch {
	case a == nil:
		return nil, errBadToken
	case c.closed:
		return nil, net.ErrClosed
	case c.agent != a && len(a.conns) >= maxConnections:
		return nil, errCrowded
	}
	c.leave()
	c.agent, a.conns[c] = a, true
	return a, nil
}

// overLimit counts a failure. A good token is never held up, as a team may share its address with a stranger.
func (g *Gateway) overLimit(c *conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.windowStart) > failureWindow {
		g.failures, g.windowStart = map[string]int{}, time.Now()
	}
	if len(g.failures) >= maxAddresses {
		return true
	}
	g.failures[c.host()]++
	return g.failures[c.host()] > maxFailures
}

// dial opens a connection to a lock's console, which serves it once it is vouched for.
func (g *Gateway) dial(name string, purpose socket.Purpose) (net.Conn, error) {
	door := g.lock(name).Door
	if door != nil {
		console, err := door.Dial(purpose)
		if err == nil {
			return console, nil
		}
		if errors.Is(err, errors.ErrUnsupported) {
			return nil, api.Errorf(api.Usage, "the database of the lock %s speaks another protocol", name)
		}
	}
	return nil, api.Errorf(api.NoConsole, "the lock %s is not running on the gateway: tell the user", name)
}

// stream is a connection to a console that ends with its token.
type stream struct {
	net.Conn
	gateway *Gateway
	agent   *agent
}

func (s *stream) Close() error {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	delete(s.agent.streams, s)
	return s.Conn.Close()
}

// vouch makes a console's connection the token's, if the token may use that lock. Otherwise it closes it.
func (g *Gateway) vouch(console net.Conn, a *agent, lock, program, address string) (net.Conn, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := a.mayUse(lock)
	if a.streams == nil {
		err = errBadToken
	}
	if err == nil {
		err = socket.Vouch(console, ticket.Requester{
			Principal: a.principal(), Owner: a.Owner, Tier: a.Tier.String(), Program: program, Address: address,
		})
	}
	if err != nil {
		_ = console.Close()
		return nil, err
	}
	s := &stream{Conn: console, gateway: g, agent: a}
	a.streams[s] = true
	return s, nil
}

func (a *agent) mayUse(lock string) error {
	if !slices.Contains(a.Locks, lock) {
		return api.Errorf(api.Usage, "this token may not use the lock %.64q; its locks are [%s]",
			lock, strings.Join(a.Locks, ", "))
	}
	return nil
}

// connect is dial and vouch, for a client that has logged in.
func (g *Gateway) connect(a *agent, lock string, purpose socket.Purpose, program, address string) (net.Conn, error) {
	if err := a.mayUse(lock); err != nil {
		return nil, err
	}
	console, err := g.dial(lock, purpose)
	if err != nil {
		return nil, err
	}
	return g.vouch(console, a, lock, program, address)
}
