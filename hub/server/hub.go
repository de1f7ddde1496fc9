// Package server is the hub: it takes tickets from locks, keeps them in SQLite,
// and signs what the human decides.
//
// It has two sides. Consoles reach ServeLocks over TCP, with signed requests; nothing there can decide.
// The human's programs reach ServeDecisions on a socket of the hub's own account, or call Decide in this process.
// Every change of a ticket is synced to the store before anyone hears of it.
package server

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/files"
)

const (
	maxPending    = 50
	sweepInterval = time.Second
	pruneInterval = 24 * time.Hour
)

// Hub serves the locks of one data folder. It is safe for concurrent use.
type Hub struct {
	// Decided, if set before the hub serves, hears of each decision. It must not call the hub.
	Decided func(*protocol.Ticket, *protocol.Decision)
	// MaxPending, if set by then, replaces the usual limit on one lock's waiting tickets.
	MaxPending int

	data   Data
	claim  *os.File
	key    ed25519.PrivateKey
	keyID  string
	nonces nonces
	locks  atomic.Pointer[Locks]

	mu    sync.Mutex
	store *store
	// pending is in order of arrival.
	pending []*Waiting
	seq     int64
	auto    bool
	// version counts the changes of pending and auto, and changed is closed at the next one.
	version int64
	changed chan struct{}
}

// Waiting is a verified ticket that waits for its decision.
type Waiting struct {
	Ticket *protocol.Ticket
	record Record
	done   chan struct{}
}

// Done is closed once the ticket no longer waits.
func (w *Waiting) Done() <-chan struct{} { return w.done }

// Open takes a data folder for this process alone, and resumes the tickets that were pending.
func Open(data Data) (h *Hub, err error) {
	h = &Hub{data: data, changed: make(chan struct{}), version: time.Now().UnixMilli()}
	if err := data.Create(); err != nil {
		return nil, err
	}
	if h.claim, err = files.Claim(data.File("hub.lock").String(), ErrInUse); err != nil {
		return nil, err
	}
	if h.key, err = data.Key(); err == nil {
		h.keyID = protocol.KeyID(protocol.Public(h.key))
		h.store, err = openStore(data.database())
	}
	if err != nil {
		return nil, errors.Join(err, h.claim.Close())
	}
	if err := h.resume(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// ErrInUse says that another hub has the data folder.
var ErrInUse = errors.New("another lox is already running here")

func (h *Hub) resume() (err error) {
	if h.seq, err = h.store.lastSeq(); err != nil {
		return err
	}
	err = each(h.store.db, func(r *Record) error {
		t, err := protocol.ParseTicket(r.Ticket)
		if err != nil {
			return fmt.Errorf("the stored ticket %s: %w", r.ID, err)
		}
		h.pending = append(h.pending, &Waiting{Ticket: t, record: *r, done: make(chan struct{})})
		return nil
	}, "state = 'pending' ORDER BY id")
	if err != nil {
		return err
	}
	return errors.Join(h.store.prune(time.Now()), h.Sweep())
}

// Close gives up the data folder. Stop serving first.
func (h *Hub) Close() error { return errors.Join(h.store.db.Close(), h.claim.Close()) }

// Auto reports whether the hub's consoles are told to be in auto mode.
func (h *Hub) Auto() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.auto
}

// SetAuto tells every console its mode. Each console applies its own auto rules: the hub approves nothing by itself.
func (h *Hub) SetAuto(auto bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.auto = auto
	h.wake()
}

// Sweep reads the locks again, and ends the tickets that expired or lost their lock.
func (h *Hub) Sweep() error {
	// Under the lock, so that an older reading never replaces a newer one.
	h.mu.Lock()
	defer h.mu.Unlock()
	locks, err := h.data.Locks()
	if err != nil {
		locks = Locks{} // a file that cannot be read admits nobody
	}
	old := h.locks.Swap(&locks)
	if old != nil && !reflect.DeepEqual(*old, locks) {
		h.wake() // a console whose key was removed must leave auto mode
	}
	failures := []error{err}
	for _, w := range slices.Clone(h.pending) {
		if time.Now().After(w.Ticket.Deadline()) {
			failures = append(failures, h.end(w, Expired))
		} else if err == nil && protocol.KeyID(locks[w.record.Instance]) != w.Ticket.Source.KeyID {
			failures = append(failures, h.end(w, LockRemoved))
		}
	}
	return errors.Join(failures...)
}

// maintain sweeps and prunes until ctx ends, and reports each trouble once.
func (h *Hub) maintain(ctx context.Context, report func(error)) {
	sweep, prune := time.NewTicker(sweepInterval), time.NewTicker(pruneInterval)
	defer sweep.Stop()
	defer prune.Stop()
	for reported := ""; ; {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-sweep.C:
			err = h.Sweep()
		case now := <-prune.C:
			h.mu.Lock()
			err = h.store.prune(now)
			h.mu.Unlock()
		}
		if err != nil && err.Error() != reported {
			report(err)
		}
		reported = fmt.Sprint(err)
	}
}

// end removes a ticket from the queue with no decision.
func (h *Hub) end(w *Waiting, state State) error {
	record := w.record
	record.State = state
	return h.dequeue(w, &record)
}

func (h *Hub) dequeue(w *Waiting, record *Record) error {
	if err := h.save(record); err != nil {
		return err
	}
	h.pending = slices.DeleteFunc(h.pending, func(other *Waiting) bool { return other == w })
	close(w.done)
	h.wake()
	return nil
}

func (h *Hub) save(record *Record) error {
	record.Updated = time.Now()
	if err := h.store.save(record); err != nil {
		return refuse(http.StatusServiceUnavailable, "audit_down", "the hub cannot write its store: %v", err)
	}
	return nil
}

func (h *Hub) wake() {
	h.version++
	close(h.changed)
	h.changed = make(chan struct{})
}

// find returns an instance's ticket, and its place in the queue if it has one.
func (h *Hub) find(instance, id string) (*Record, *Waiting, error) {
	record, err := h.store.find(id)
	switch {
	case err != nil:
		return nil, nil, err
	case record == nil:
		return nil, nil, refuse(http.StatusNotFound, "not_found", "there is no such ticket")
	case record.Instance != instance:
		return nil, nil, refuse(http.StatusForbidden, "forbidden", "the ticket belongs to another lock")
	}
	i := slices.IndexFunc(h.pending, func(w *Waiting) bool { return w.record.ID == id })
	if i >= 0 {
		return record, h.pending[i], nil
	}
	return record, nil, nil
}

func (h *Hub) findPending(instance, id string) (*Waiting, error) {
	record, w, err := h.find(instance, id)
	switch {
	case err != nil:
		return nil, err
	case record.State == Expired, w != nil && time.Now().After(w.Ticket.Deadline()):
		return nil, refuse(http.StatusGone, "expired", "the ticket has expired")
	case w == nil:
		return nil, refuse(http.StatusConflict, "conflict", "the ticket is already %s", record.State)
	}
	return w, nil
}

// Queue returns the pending tickets, a number for this state of the queue, and a channel that is closed when it changes.
func (h *Hub) Queue() (pending []*Waiting, version int64, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.pending), h.version, h.changed
}

// Pending returns one ticket of the queue.
func (h *Hub) Pending(instance, id string) (*Waiting, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.findPending(instance, id)
}

// Forget withdraws the tickets of a console that has ended: their plans ended with it.
func (h *Hub) Forget(instance string) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, w := range slices.Clone(h.pending) {
		if w.record.Instance == instance {
			err = errors.Join(err, h.end(w, Withdrawn))
		}
	}
	return err
}

func refuse(status int, code, format string, args ...any) error {
	return &protocol.Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}
