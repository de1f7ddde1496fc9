package web

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/terminal"
)

const (
	// A screen is drawn again after refresh with no change, or after clockRefresh if it follows the log or a clock.
	refresh, clockRefresh = 20 * time.Second, 2 * time.Second
	// stateWait is how long a console that hangs can keep the other locks' tickets from the page.
	stateWait = 500 * time.Millisecond
	// signedOut is the one version of the screen that asks for a sign-in.
	signedOut = "none"
)

// screen is what the templates draw from.
type screen struct {
	*Page
	ctx   context.Context
	Name  string
	Query url.Values
	Token token
	// CanSignIn says that a passkey is enrolled for this address, and LinkAlone that none is needed.
	CanSignIn, LinkAlone bool

	Locks     []Lock
	Tickets   []card
	Questions []*question
	// Notices come with the newest first.
	Notices []notice
}

// serveScreen draws a screen: at once, or when it has changed from the version that the browser has.
func (p *Page) serveScreen(w http.ResponseWriter, r *http.Request) {
	s := &screen{Page: p, ctx: r.Context(), Name: r.PathValue("name"), Query: r.URL.Query()}
	seen, version, name := r.Header.Get("Lox-Version"), signedOut, "door"
	err := s.identify(r)
	if s.Token.Purpose == signIn {
		version, err = p.await(s, seen), s.identify(r) // the sign-in may have ended meanwhile
	} else if seen == signedOut {
		time.Sleep(clockRefresh) // so that a stranger cannot tell when anything happens
	}
	if s.Token.Purpose == signIn {
		name = "frame"
		s.gather()
	}
	var drawn bytes.Buffer
	if err == nil {
		err = templates().ExecuteTemplate(&drawn, name, s)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// As on the terminal, whatever could hide or reorder text is made visible.
	escaped := make([]byte, 0, drawn.Len())
	for line := range bytes.Lines(drawn.Bytes()) {
		for field := range bytes.SplitSeq(bytes.TrimRight(line, "\r\n"), []byte("\t")) {
			escaped = append(terminal.AppendEscape(escaped, field), '\t')
		}
		escaped[len(escaped)-1] = '\n'
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Lox-Version", version)
	_, _ = w.Write(escaped)
}

func (s *screen) identify(r *http.Request) error {
	saved, err := s.store.read()
	if err == nil {
		s.Token, s.LinkAlone = s.tokenOf(r, saved), s.linkSignsIn(saved)
		s.CanSignIn = len(saved.passkeysAt(s.origin.Hostname())) > 0
	}
	return err
}

// await returns the version of what the screens show, once it is not the one that the browser has seen.
func (p *Page) await(s *screen, seen string) string {
	wait := refresh
	if s.Name == "activity" || s.Name == "locks" {
		wait = clockRefresh
	}
	_, queued, queueChanged := p.Hub.Queue()
	p.mu.Lock()
	version, changed := strconv.FormatInt(queued+p.version, 10), p.changed
	p.mu.Unlock()
	if version != seen {
		return version
	}
	select {
	case <-changed:
	case <-queueChanged:
	case <-time.After(wait):
	case <-s.ctx.Done():
	}
	return p.await(s, "")
}

func (s *screen) gather() {
	if s.Consoles == nil {
		pinned, _ := s.Data.Locks() // The hub reports a file that cannot be read.
		for _, name := range slices.Sorted(maps.Keys(pinned)) {
			s.Locks = append(s.Locks, Lock{Name: name, Profile: name, Phase: "remote"})
		}
	} else {
		s.Locks = s.Consoles.Locks()
	}
	inReach := s.Token.Locks.has
	s.Locks = slices.DeleteFunc(s.Locks, func(l Lock) bool { return !inReach(l.Name) })
	ctx, cancel := context.WithTimeout(s.ctx, stateWait)
	defer cancel()
	var calls sync.WaitGroup
	for i, lock := range s.Locks {
		if lock.Call != nil {
			calls.Go(func() {
				reply, _ := lock.Call(ctx, view.Request{WithChanges: s.Name == "activity"})
				s.Locks[i].State = reply.State
			})
		}
	}
	calls.Wait()
	s.Tickets = slices.DeleteFunc(s.cards(s.Locks), func(c card) bool { return !inReach(c.Signed.Source.Instance) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Questions = slices.DeleteFunc(slices.Clone(s.questions), func(q *question) bool { return !inReach(q.Lock) })
	s.Notices = slices.DeleteFunc(slices.Clone(s.notices), func(n notice) bool { return !inReach(n.Lock) })
	slices.Reverse(s.Notices)
}

// With returns the address of this screen with some of its parameters replaced, from its first page.
func (s *screen) With(pairs ...any) string {
	query := maps.Clone(s.Query)
	query.Del("skip")
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0].(string), fmt.Sprint(pair[1]))
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return "/" + s.Name + "?" + query.Encode()
}

// Skip is how many items come before this page of a list.
func (s *screen) Skip() int { return filterOf(s.Query).Skip }

// Ticket is the one that was chosen, or else the oldest.
func (s *screen) Ticket() card {
	return s.Tickets[max(slices.IndexFunc(s.Tickets, func(c card) bool { return c.ID == s.Query.Get("ticket") }), 0)]
}

// Lock is the one that was chosen, or else the first.
func (s *screen) Lock() Lock {
	return s.Locks[max(slices.IndexFunc(s.Locks, func(l Lock) bool { return l.Name == s.Query.Get("lock") }), 0)]
}

// Columns is nil unless the chosen lock's console has connected. Proposals are shown first, while there are any.
func (s *screen) Columns() *view.Columns {
	lock := s.Lock()
	if lock.State == nil {
		return nil
	}
	reply, _ := lock.Call(s.ctx, view.Request{Filter: filterOf(s.Query)})
	if !s.Query.Has("tab") && reply.Columns != nil && reply.Columns.Tabs[view.Proposed] > 0 {
		s.Query.Set("tab", view.Proposed)
		return s.Columns()
	}
	s.Query.Set("tab", cmp.Or(s.Query.Get("tab"), view.All))
	return reply.Columns
}

func filterOf(values url.Values) *view.Filter {
	skip, _ := strconv.Atoi(values.Get("skip"))
	return &view.Filter{
		Search: values.Get("search"), Tab: cmp.Or(values.Get("tab"), view.All), Group: values.Get("group"),
		Keys: values["key"], Skip: max(skip, 0),
	}
}
