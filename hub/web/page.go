// Package web is the hub's page: a second face on the tickets and questions that the terminal shows.
//
// The browser loads one fixed document and a little script. The script asks for a screen (screen.go), which is
// drawn from templates once something has changed, and sends the human's actions (actions.go). A screen needs a
// sign-in, and an action that decides or loosens anything needs a passkey's signature over its very bytes
// (access.go). tickets.go, questions.go and activity.go gather what the screens show; store.go keeps the passkeys.
package web

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-webauthn/webauthn/webauthn"
	"golang.org/x/sync/errgroup"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/ticket"
)

//go:embed assets templates
var embedded embed.FS

// Config is what a page shows, and to whom.
type Config struct {
	Options
	Project files.Project
	// SameUser lets a link alone sign in, until a passkey is enrolled.
	SameUser bool
	Hub      *server.Hub
	Data     server.Data
	Audit    *audit.Log
	// Consoles is nil for a hub alone, whose consoles keep their questions and their exact statements.
	Consoles Consoles
	// Say tells whoever watches lox's output.
	Say func(ticket.Tone, string)
}

// Consoles is how the page reaches the consoles that lox has started.
type Consoles interface {
	Locks() []Lock
	// Offered returns a ticket's protocol.Exact, once its console has sent it.
	Offered(id string) (exact []byte, offered bool)
	OwnsToken(person, lock string) bool
	// Command takes a command as lox's terminal does.
	Command(words []string)
	SetAuto(auto bool) error
}

// Lock is one console. Call is nil while it does not run, and State until it has connected.
type Lock struct {
	Name, Profile, Phase, Progress string
	Call                           view.Caller
	State                          *view.State
}

// Page serves the page. A nil Page ignores Show and Changed.
type Page struct {
	Config
	store     Store
	origin    *url.URL
	listeners []net.Listener
	verifier  *webauthn.WebAuthn
	// secret goes into each challenge, so that none can be foreseen, or outlast this process.
	secret string
	index  *audit.Index

	mu        sync.Mutex
	questions []*question
	notices   []notice
	chain     chain
	// spent holds the nonce of each signature that has been used, until it lapses.
	spent map[string]time.Time
	// version counts the changes of what the screens show, and changed is closed at the next one.
	version int64
	changed chan struct{}
}

// Open takes the page's address. Call it before the hub serves.
func Open(config Config) (p *Page, err error) {
	p = &Page{
		Config: config, store: StoreOf(config.Data), secret: rand.Text(), index: audit.NewIndex(config.Audit.Path()),
		spent: map[string]time.Time{}, changed: make(chan struct{}),
	}
	if err = p.listen(); err == nil {
		p.verifier, err = webauthn.New(&webauthn.Config{RPID: p.origin.Hostname(), RPOrigins: []string{p.origin.String()}})
	}
	if err != nil {
		return nil, errors.Join(err, p.stopListening())
	}
	p.Hub.Decided = p.noteDecision
	return p, nil
}

// Serve answers browsers until ctx ends.
func (p *Page) Serve(ctx context.Context) error {
	go p.index.Prepare()
	assets, _ := fs.Sub(embedded, "assets") // The name is valid.
	routes := http.NewServeMux()
	routes.Handle("GET /assets/", http.StripPrefix("/assets/", http.FileServerFS(assets)))
	routes.HandleFunc("GET /screen/{name}", p.serveScreen)
	routes.HandleFunc("POST /act/{verb}", p.serveAction)
	routes.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "page.html") })
	servers, ctx := errgroup.WithContext(ctx)
	for _, listener := range p.listeners {
		servers.Go(func() error { return server.Serve(ctx, listener, p.guard(routes)) })
	}
	return servers.Wait()
}

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

// guard turns away another host name, as after DNS rebinding, and whatever another site sends.
func (p *Page) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		origin := r.Header.Get("Origin")
		switch {
		case !strings.EqualFold(r.Host, p.origin.Host):
			http.Error(w, "This page is served only at "+p.origin.String(), http.StatusMisdirectedRequest)
		case origin != p.origin.String() && (origin != "" || r.Method == http.MethodPost):
			http.Error(w, "Another site cannot use this page.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Changed has the open screens drawn again.
func (p *Page) Changed() {
	if p != nil {
		p.change(func() {})
	}
}

func (p *Page) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.version++
	close(p.changed)
	p.changed = make(chan struct{})
}
