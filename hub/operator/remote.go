package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/proxy/socket"
)

const (
	queueWait    = 30 * time.Second
	replyTimeout = 10 * time.Second
)

// errNoHub says that nothing of this account's answers.
var errNoHub = errors.New(
	"no hub of this account is running here: start `lox run` or `lox hub`, and use the account that runs it")

// SocketPath is the deciding socket of a project's `lox run` or, with the zero project, of `lox hub`.
func SocketPath(place socket.Place, project files.Project) string {
	return filepath.Join(place.Dir, project.ID()+".hub")
}

// Remote is the deciding side of a hub in another process.
type Remote struct {
	// Path is its socket.
	Path      string
	transport *http.Transport
}

// Dial reaches the hub at path.
func Dial(path string) (*Remote, error) {
	dial := func(context.Context, string, string) (net.Conn, error) { return DialOwn(path) }
	conn, err := DialOwn(path)
	if err != nil {
		return nil, err
	}
	return &Remote{Path: path, transport: &http.Transport{DialContext: dial}}, conn.Close()
}

// DialOwn connects to a socket that this same account serves.
func DialOwn(path string) (net.Conn, error) {
	conn, err := socket.Place{ConsoleUID: os.Geteuid()}.Dial(path)
	switch {
	case errors.Is(err, socket.ErrNoConsole):
		return nil, errNoHub
	case errors.Is(err, socket.ErrDenied):
		return nil, errors.New("access denied: only the account that runs the hub can decide")
	}
	return conn, err
}

// Find reaches the hub of the first of projects that has one.
func Find(projects ...files.Project) (*Remote, error) {
	failure := errNoHub
	for _, project := range projects {
		for _, place := range socket.Places() {
			remote, err := Dial(SocketPath(place, project))
			if err == nil {
				return remote, nil
			}
			if !errors.Is(err, errNoHub) {
				failure = err
			}
		}
	}
	return nil, failure
}

func (r *Remote) call(ctx context.Context, method, target string, body []byte, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, queueWait+replyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://hub"+target, bytes.NewReader(body))
	if err == nil {
		_, err = protocol.Exchange(r.transport, request, reply)
	}
	return err
}

func ticketPath(instance, id, verb string) string {
	return "/v1/tickets/" + url.PathEscape(instance) + "/" + url.PathEscape(id) + "/" + verb
}

// Queue lists the pending tickets, and waits a while for a change if since is their version.
func (r *Remote) Queue(ctx context.Context, since int64) (queue server.Queue, err error) {
	err = r.call(ctx, http.MethodGet, fmt.Sprintf("/v1/queue?since=%d&wait=%.0f", since, queueWait.Seconds()), nil, &queue)
	return queue, err
}

// Decide passes on the human's verdict.
func (r *Remote) Decide(ctx context.Context, instance, id string, verdict server.Verdict) error {
	body, err := json.Marshal(verdict)
	if err != nil {
		return err
	}
	return r.call(ctx, http.MethodPost, ticketPath(instance, id, "decide"), body, nil)
}

// Withdraw takes a ticket back; its agent reads a denial.
func (r *Remote) Withdraw(ctx context.Context, instance, id string) error {
	return r.call(ctx, http.MethodPost, ticketPath(instance, id, "withdraw"), nil, nil)
}

// exact returns nil where the hub's process does not have the ticket's protocol.Exact.
func (r *Remote) exact(ctx context.Context, instance, id string) (exact []byte) {
	_ = r.call(ctx, http.MethodGet, ticketPath(instance, id, "exact"), nil, &exact)
	return exact
}
