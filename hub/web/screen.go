package web

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

const (
	// A screen is drawn again after refresh with no change, or after clockRefresh if it follows the log or a clock.
	refresh, clockRefresh = 20 * time.Second, 2 * time.Second
	// stateWait is how long a console that hangs can keep the other locks' tickets from the page.
	stateWait = 500 * time.Millisecond
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"tone": func(t ticket.Tone) string { return []string{"normal", "dim", "warning", "danger"}[t] },
		"style": func(s terminal.Style) string {
			return []string{"normal", "dim", "bold", "good", "warning", "danger", "accent", "danger"}[s]
		},
		"number":  number,
		"count":   count,
		"seconds": func(n int64) string { return policy.ShortDuration(roundUp(time.Duration(n) * time.Second)) },
		"add":     func(a, b int) int { return a + b },
		"list":    func(items ...string) []string { return items },
		"start": func(text string) string {
			return cut(strings.Join(strings.Fields(terminal.Head(text, 1000)), " "), 200)
		},
		"head":  func(text string) string { return cut(text, 2000) },
		"join":  strings.Join,
		"split": strings.Split,
		"base":  filepath.Base,
	}).ParseFS(embedded, "templates/*"))
})

// number takes a whole number of any type, since templates cannot convert.
func number(n any) string { return message.NewPrinter(language.English).Sprint(n) }

func count(n any, noun string) string {
	if number(n) == "1" {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

func cut(text string, size int) string {
	if len(text) > size {
		return terminal.Head(text, size) + "…"
	}
	return text
}

func roundUp(d time.Duration) time.Duration { return (d + time.Minute - 1).Truncate(time.Minute) }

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
	w.Header().Set("Lox-Version", p.await(s, r.Header.Get("Lox-Version")))
	saved, err := p.store.read()
	var drawn bytes.Buffer
	if err == nil {
		s.Token, s.LinkAlone = p.tokenOf(r, saved), p.linkSignsIn(saved)
		s.CanSignIn = len(saved.passkeysAt(p.origin.Hostname())) > 0
		name := "door"
		if s.Token.Purpose == signIn {
			name = "frame"
			s.gather()
		}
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
	_, _ = w.Write(escaped)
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
	return p.await(s, "none")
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
	ctx, cancel := context.WithTimeout(s.ctx, stateWait)
	defer cancel()
	var calls sync.WaitGroup
	for i, lock := range s.Locks {
		if lock.Call != nil {
			calls.Go(func() {
				reply, _ := lock.Call(ctx, view.Request{})
				s.Locks[i].State = reply.State
			})
		}
	}
	calls.Wait()
	s.Tickets = s.cards(s.Locks)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Questions, s.Notices = slices.Clone(s.questions), slices.Clone(s.notices)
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

// Question is the newest, which is the one that the human's last action has led to.
func (s *screen) Question() *question { return s.Questions[len(s.Questions)-1] }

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
