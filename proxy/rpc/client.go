package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/version"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/socket"
)

// maxIdle is how many connections a client keeps for each profile.
const maxIdle = 4

// helloTimeout ends the wait for a console that listens and does not answer.
const helloTimeout = 20 * time.Second

var errNoHello = errors.New("the console does not answer: it is suspended or has too many clients; tell the user")

// Client reaches the consoles of one project. It is safe for concurrent use, and
// a call that waits delays no other.
type Client struct {
	// Locate gives the project and its profiles. It is asked at each new
	// connection, so that a long-lived client follows the config.
	Locate func() (project files.Project, profiles []string, err error)
	// Dial, if set, reaches a console in place of the project's sockets.
	Dial func(ctx context.Context, profile string) (io.ReadWriteCloser, error)
	// Part receives the file that export sends.
	Part func(Part) error

	overNetwork bool

	mu     sync.Mutex
	idle   map[string][]*conn
	closed bool
}

// Call sends one request to a profile's console, and hands the answer to use,
// which must not keep it. An empty profile means the only one, or the one that knows the plan or ticket.
func Call[P any](ctx context.Context, c *Client, profile string, method Method, params P, use func(Answer) error) error {
	encoded, err := json.Marshal(params)
	if err != nil {
		return err
	}
	if named, ok := any(params).(resumer); ok && named.resumes() && profile == "" {
		if _, profiles, err := c.Locate(); err == nil && len(profiles) > 1 {
			return callOwner(ctx, profiles, func(ctx context.Context, profile string) error {
				return c.call(ctx, profile, method, encoded, use)
			})
		}
	}
	return c.call(ctx, profile, method, encoded, use)
}

func (c *Client) call(ctx context.Context, profile string, method Method, encoded []byte, use func(Answer) error) (err error) {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		link, fresh := c.takeIdle(profile), false
		// Unlike a local socket, a network takes a request for a peer that has gone, and leaves its fate unknown.
		if link != nil && c.overNetwork && greet(ctx, link) != nil {
			continue
		}
		if link == nil {
			if link, err = c.connect(ctx, profile); err != nil {
				return err
			}
			fresh = true
		}
		answer, err := link.call(ctx, method, encoded, c.Part)
		_, answered := errors.AsType[*api.Error](err)
		if err == nil {
			answered, err = true, use(answer)
		}
		if answered && ctx.Err() == nil {
			c.keep(profile, link)
			return err
		}
		link.close()
		if fresh || !errors.Is(err, errUnsent) {
			return err
		}
	}
}

// Find returns the path, less its extension, of a running console's sockets.
func (c *Client) Find(profile string) (stem string, err error) {
	project, profile, err := c.choose(profile)
	if err != nil {
		return "", err
	}
	stream, place, err := socket.Find(project, profile)
	if err != nil {
		return "", withKind(err)
	}
	return place.Stem(project, profile), stream.Close()
}

func (c *Client) choose(asked string) (project files.Project, profile string, err error) {
	project, profiles, err := c.Locate()
	switch {
	case api.ForAgent(err):
		return project, "", err
	case err != nil:
		return project, "", api.Errorf(api.Usage, "%v", err)
	case len(profiles) == 0:
		return project, "", api.Errorf(api.Usage,
			"no profile is configured here: ask the user to run `locksql profile add`, or name the project with --project")
	case asked == "" && len(profiles) == 1:
		return project, profiles[0], nil
	case !slices.Contains(profiles, asked):
		return project, "", api.Errorf(api.Usage, "name one of these profiles: %s", strings.Join(profiles, ", "))
	}
	return project, asked, nil
}

func (c *Client) connect(ctx context.Context, asked string) (*conn, error) {
	project, profile, err := c.choose(asked)
	if err != nil {
		return nil, err
	}
	var stream io.ReadWriteCloser
	if c.Dial != nil {
		stream, err = c.Dial(ctx, profile)
	} else {
		stream, _, err = socket.Find(project, profile)
	}
	if err != nil {
		return nil, withKind(err)
	}
	link := newConn(stream)
	return link, greet(ctx, link)
}

// greet closes a connection whose console does not answer in this protocol.
func greet(ctx context.Context, link *conn) error {
	hello, _ := json.Marshal(HelloParams{ProtocolMajor: ProtocolMajor, Client: "locksql " + version.Current}) // plain data
	limited, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	_, err := link.call(limited, MethodHello, hello, nil)
	if err != nil {
		link.close()
	}
	switch {
	case err != nil && ctx.Err() == nil && limited.Err() != nil:
		return errNoHello
	case errors.Is(err, errUnsent):
		return socket.ErrDenied // a console hangs up at once on an account that it does not admit
	}
	return err
}

func (c *Client) takeIdle(profile string) *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle[profile]
	if len(idle) == 0 {
		return nil
	}
	c.idle[profile] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (c *Client) keep(profile string, link *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle[profile]) == maxIdle {
		link.close()
		return
	}
	if c.idle == nil {
		c.idle = map[string][]*conn{}
	}
	c.idle[profile] = append(c.idle[profile], link)
}

// Close hangs up each connection once no call uses it.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, idle := range c.idle {
		for _, link := range idle {
			link.close()
		}
	}
	c.idle, c.closed = nil, true
}
