// Package client is the approver that has a hub decide: it signs tickets, and
// acts only on decisions that the pinned hub key signed for them.
package client

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/ticket"
)

const (
	pollWait = 30 * time.Second
	// replyTimeout is how long the hub has to answer, beyond a poll's wait.
	replyTimeout           = 10 * time.Second
	firstPause, lastPause  = 250 * time.Millisecond, 15 * time.Second
	maxNotices, closeGrace = 1024, 2 * time.Second
)

// Config says which hub decides, and for whom.
type Config struct {
	// URL comes from ParseURL. Roots, when set, replaces the system's certificate authorities.
	URL    string
	Roots  *x509.CertPool
	HubKey ed25519.PublicKey
	// Instance and Key are the lock's.
	Instance  string
	Key       ed25519.PrivateKey
	Workspace string
	// Waiting is told of each ticket that waits for a human, and of a statement's
	// protocol.Exact. Neither it nor Say may block.
	Waiting func(t *ticket.Ticket, exact []byte)
	Say     func(tone ticket.Tone, text string)
}

// Approver is the ticket.Approver of a hub.
type Approver struct {
	config    Config
	keyID     string
	transport *http.Transport
	stop      context.CancelFunc
	workers   sync.WaitGroup
	// auto is the hub's mode as last sent on modes. Only poll uses it.
	auto, modeKnown bool
	modes           chan bool
	// notices are the paths of calls whose answer nothing waits for, and unsent counts them.
	notices chan string
	unsent  sync.WaitGroup
	now     func() time.Time

	mu sync.Mutex
	// open holds the tickets that wait for a decision or for their use.
	open map[string]*request
	// trouble is what the human was last told is wrong with the hub.
	trouble string
}

// Start begins to listen to a hub, which may be down.
func Start(config Config) *Approver {
	a := &Approver{
		config: config, keyID: protocol.KeyID(protocol.Public(config.Key)), now: time.Now,
		modes: make(chan bool, 1), notices: make(chan string, maxNotices), open: map[string]*request{},
		transport: &http.Transport{
			DialContext:        (&net.Dialer{Timeout: replyTimeout}).DialContext,
			TLSClientConfig:    &tls.Config{RootCAs: config.Roots, MinVersion: tls.VersionTLS12},
			DisableCompression: true, MaxIdleConnsPerHost: 8, IdleConnTimeout: protocol.MaxWait,
		},
	}
	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	a.workers.Go(func() { a.poll(ctx) })
	a.workers.Go(func() { a.deliver(ctx) })
	return a
}

// Close gives the hub a moment to hear of the last tickets, and stops. Decide and Spend must have returned.
func (a *Approver) Close() {
	defer time.AfterFunc(closeGrace, a.stop).Stop()
	a.unsent.Wait()
	a.stop()
	close(a.notices)
	a.workers.Wait()
	a.transport.CloseIdleConnections()
}

func (a *Approver) newRequest(ctx context.Context, method, target string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.config.URL+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	protocol.SignRequest(request, body, a.config.Instance, a.config.Key, time.Now())
	return request, nil
}

// call follows no redirect, and uses no proxy.
func (a *Approver) call(ctx context.Context, method, target string, body []byte, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	request, err := a.newRequest(ctx, method, target, body)
	if err == nil {
		_, err = protocol.Exchange(a.transport, request, reply)
	}
	return err
}

// post sends the same bytes until the hub takes or refuses them, or ctx ends.
func (a *Approver) post(ctx context.Context, target string, body []byte) error {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := a.call(ctx, http.MethodPost, target, body, nil)
		refusal, answered := errors.AsType[*protocol.Error](err)
		if err == nil || answered && refusal.Status < http.StatusInternalServerError {
			return err
		}
		if ctx.Err() == nil {
			a.report(err)
		}
		if !sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// report tells the human when the hub starts to fail, fails in another way or, given nil, works again.
func (a *Approver) report(err error) {
	trouble := ""
	if _, down := errors.AsType[*net.OpError](err); down {
		trouble = "it cannot be reached at " + a.config.URL
	} else if err != nil {
		trouble = err.Error()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case trouble == a.trouble:
	case err == nil:
		a.config.Say(ticket.Normal, "the hub answers again")
	default:
		a.config.Say(ticket.Warning, "tickets stay pending until the hub works: "+trouble)
	}
	a.trouble = trouble
}

// notify queues a call, and drops it if the queue is full. At worst, the hub lists a ticket that can no longer run.
func (a *Approver) notify(id, verb string) {
	a.unsent.Add(1)
	select {
	case a.notices <- "/v1/tickets/" + id + "/" + verb:
	default:
		a.unsent.Done()
	}
}

func (a *Approver) deliver(ctx context.Context) {
	for path := range a.notices {
		_ = a.post(ctx, path, nil) // a refusal means that the ticket has ended there already
		a.unsent.Done()
	}
}

func (a *Approver) greet(ctx context.Context) error {
	var hello protocol.Hello
	err := a.call(ctx, http.MethodGet, "/v1/hello", nil, &hello)
	pinned := protocol.KeyID(a.config.HubKey)
	switch {
	case err != nil:
		return err
	case hello.API != 1 || !slices.Contains(hello.TicketVersions, 2):
		return errors.New("it does not take version 2 tickets: upgrade it")
	case hello.HubKeyID != "" && hello.HubKeyID != pinned:
		return fmt.Errorf("its key is not %s, which --hub-key-file pins", pinned)
	}
	return nil
}
