package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/audit"
)

const (
	// facade is the protocol's name for the page, as the place of a decision.
	facade = "web"
	// bodyWait is how long a browser has to send an action.
	bodyWait = 15 * time.Second
)

// action is a form that the human has sent.
type action struct {
	*http.Request
	body  []byte
	form  url.Values
	token token
	// issued is the secret of a new sign-in.
	issued string
}

func (a *action) approver() protocol.Approver {
	if a.token.Passkey == "" {
		return protocol.Approver{ID: "web:link", Display: "the page's link"}
	}
	return protocol.Approver{ID: "passkey:" + a.token.Passkey, Display: a.token.Passkey}
}

// commands are those of the terminal that the page has. True marks one that needs no signature,
// because it only takes something from the agent, or leads to a question whose answer needs one.
var commands = map[string]bool{
	":review": true, ":unmask": true, ":revoke": true, ":cancel": true,
	":scan": false, ":undo": false, ":start": false, ":stop": false,
}

func (p *Page) serveAction(w http.ResponseWriter, r *http.Request) {
	a := &action{Request: r}
	err := p.act(w, a)
	ask, asks := errors.AsType[*ceremony](err)
	switch {
	case asks:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_ = json.NewEncoder(w).Encode(ask)
	case errors.Is(err, errSignedOut):
		http.Error(w, err.Error(), http.StatusUnauthorized)
	case err != nil:
		http.Error(w, strings.TrimPrefix(err.Error(), "the hub answers conflict: "), http.StatusForbidden)
	default:
		_, _ = io.WriteString(w, a.issued)
	}
}

func (p *Page) act(w http.ResponseWriter, a *action) error {
	saved, err := p.store.read()
	if err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyWait))
	if a.body, err = io.ReadAll(http.MaxBytesReader(w, a.Body, protocol.MaxBody)); err != nil {
		return err
	}
	defer clear(a.body) // it may hold a password
	if a.form, err = url.ParseQuery(string(a.body)); err != nil {
		return err
	}
	a.token = p.tokenOf(a.Request, saved)
	var do func(*action) error
	var unsigned bool
	inReach := a.token.Locks.has(a.form.Get("lock"))
	switch a.PathValue("verb") {
	case "enrol":
		return p.enrol(a)
	case "sign-in":
		return p.signIn(a)
	case "sign-out":
		do, unsigned, inReach = p.signOut, true, true
	case "decide":
		do = p.decide
	case "answer":
		do = p.answer
	case "mode":
		do, unsigned = p.setMode, a.form.Get("mode") != "auto"
		inReach = len(a.token.Locks) == 0 // the mode is that of every lock
	case "command":
		do, unsigned = p.command, commands[a.form.Get("command")]
	case "columns":
		do, unsigned = p.classify, true // the console asks before it loosens
	case "verify":
		do, unsigned, inReach = func(*action) error { p.checkChain(0); return nil }, true, true
	default:
		return errors.New("there is no such action")
	}
	if a.token.Purpose != signIn {
		return errSignedOut
	}
	if !inReach {
		return errors.New("your passkey is only for " + strings.Join(a.token.Locks, ", "))
	}
	if !unsigned && !p.linkSignsIn(saved) {
		if _, err := p.signer(a); err != nil {
			return err
		}
	}
	return do(a)
}

// record puts an approver's name to what they do beside deciding tickets. If it fails, that must not happen.
func (p *Page) record(a *action, profile, what string) error {
	return p.Audit.AppendSynced(audit.Record{
		Event: audit.Notice, Project: p.Project.Root, Profile: profile, Reason: what,
		Approver: a.approver().ID, Facade: facade,
	})
}

func (p *Page) setMode(a *action) error {
	auto := a.form.Get("mode") == "auto"
	err := p.record(a, "", "set the mode to "+map[bool]string{true: "auto", false: "manual"}[auto])
	switch {
	case err != nil && auto:
	case p.Consoles == nil:
		p.Hub.SetAuto(auto)
	default:
		err = cmp.Or(p.Consoles.SetAuto(auto), err)
	}
	return err
}

func (p *Page) lock(name string) (Lock, error) {
	if p.Consoles != nil {
		locks := p.Consoles.Locks()
		i := slices.IndexFunc(locks, func(l Lock) bool { return l.Name == name })
		if i >= 0 {
			return locks[i], nil
		}
	}
	return Lock{}, errors.New("lox runs no such lock")
}

func (p *Page) command(a *action) error {
	command := a.form.Get("command")
	lock, err := p.lock(a.form.Get("lock"))
	if _, known := commands[command]; !known || err != nil {
		return cmp.Or(err, errors.New("the page has no such command"))
	}
	words := []string{command, lock.Name}
	if command != ":start" { // which would take an id for the name of another lock
		words = append(words, strings.Fields(a.form.Get("id"))...)
	}
	if err = p.record(a, lock.Profile, "gave the command "+strings.Join(words, " ")); err == nil {
		p.Consoles.Command(words)
	}
	return err
}

func (p *Page) classify(a *action) error {
	verb := view.Verb(a.form.Get("verb"))
	lock, err := p.lock(a.form.Get("lock"))
	switch {
	case err != nil:
		return err
	case lock.Call == nil:
		return errors.New("that console is not running")
	case !slices.Contains([]view.Verb{view.Accept, view.Mask, view.Plain, view.Allow, view.Clear}, verb):
		return errors.New("that cannot be done to a column")
	case a.form.Has("every"):
		a.form.Del("key")
	case !a.form.Has("key"):
		return errors.New("choose some columns first")
	}
	if err = p.record(a, lock.Profile, "changed columns: "+string(verb)); err == nil {
		_, err = lock.Call(a.Context(), view.Request{Filter: filterOf(a.form), Verb: verb})
	}
	return err
}
