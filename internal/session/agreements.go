package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

// Any account can listen on a loopback port while the database is down, and ask for the password.
// So a server there gets it by a weak method only once the human has agreed to that method and that server.

const agreementsFormat = 1

// agreement is one weak login that the human allowed.
type agreement struct {
	// Route is the server's address, with the bastion or the command that leads to it.
	Route string `json:"route"`
	wire.WeakLogin
}

// agreements is a profile's file of them, in the console account's state.
type agreements struct {
	Version int         `json:"version"`
	Agreed  []agreement `json:"agreed"`

	path  files.Path
	route string
	mu    sync.Mutex
}

func loadAgreements(project files.Project, profile *policy.Profile) (*agreements, error) {
	route := append([]string{profile.Address()}, profile.ProxyCommand...)
	if profile.UsesSSH() {
		route = append(route, bastionAccount(profile))
	}
	path, err := files.StateFile("logins", project.StateID()+"-"+profile.Name+".json")
	if err != nil {
		return nil, err
	}
	a := &agreements{Version: agreementsFormat, path: path, route: strings.Join(route, " ")}
	data, present, err := path.ReadIfPresent()
	if present {
		err = files.DecodeState(data, agreementsFormat, a)
	}
	if err != nil {
		return nil, fmt.Errorf("the login methods in %s cannot be read (%w); remove it to be asked again", path, err)
	}
	return a, nil
}

func (a *agreements) has(login wire.WeakLogin) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.Agreed, agreement{a.route, login})
}

// earlier returns what the human last agreed to on this route, if anything.
func (a *agreements) earlier() (login wire.WeakLogin, found bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, old := range a.Agreed {
		if old.Route == a.route {
			login, found = old.WeakLogin, true
		}
	}
	return login, found
}

// add puts an agreement in force, in place of one for the same method, and then stores it.
func (a *agreements) add(login wire.WeakLogin) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	replaced := func(old agreement) bool { return old.Route == a.route && old.Method == login.Method }
	a.Agreed = append(slices.DeleteFunc(a.Agreed, replaced), agreement{a.route, login})
	data, err := json.MarshalIndent(a, "", " ")
	if err != nil {
		return err
	}
	return a.path.Write(append(data, '\n'), 0o600)
}

var errNotAgreed = errors.New(`the password was not sent: use the server's Unix socket as host, ` +
	`or tls = "verify-full", or an account with a challenge login such as scram-sha-256`)

func describeLogin(login wire.WeakLogin) string {
	if login.Peer == "" {
		return fmt.Sprintf("%s, to whatever listens there", login.Method)
	}
	return fmt.Sprintf("%s, to the server with %s", login.Method, login.Peer)
}

// askToAgree asks whether a server on loopback may have the password by a weak method. The verb says when it wants it.
func (s *Session) askToAgree(ctx context.Context, l *login, asked wire.WeakLogin, verb string) error {
	profile, human := s.config.Profile(), s.config.Human
	human.Say(ticket.Warning, fmt.Sprintf("%s %s for the password in a form that it can read. "+
		"Any account can listen on a free port, so agree only if you know that your database is running there.",
		profile.Address(), verb))
	earlier, found := l.agreements.earlier()
	if found {
		human.Say(ticket.Danger, "THIS HAS CHANGED. You agreed to send it "+describeLogin(earlier))
	}
	change := "loosens   login: the password is sent " + describeLogin(asked)
	human.Say(ticket.Danger, change)
	answer, err := s.ask(ctx, "Apply these changes? [y/N]")
	agreed := ticket.IsYes(answer)
	if agreed && profile.Production {
		answer, err = s.ask(ctx, "Type the profile name:")
		agreed = answer == profile.Name
	}
	if err != nil {
		return err
	}
	record := audit.Record{Event: audit.Login, Decision: "method-agreed", DecidedBy: "human", Changes: []string{change}}
	if !agreed {
		record.Decision = "method-refused"
		return errors.Join(errNotAgreed, s.record(record))
	}
	if err := s.record(record); err != nil {
		return err
	}
	if err := l.agreements.add(asked); err != nil {
		human.Say(ticket.Warning, fmt.Sprintf("the answer was not saved, so it will be asked for again: %v", err))
	}
	return nil
}

// connectFirst opens a login's first connection, with the human's agreement where the server needs it.
func (s *Session) connectFirst(ctx context.Context, l *login, wanted purpose) (wire.Conn, error) {
	conn, _, err := l.take(ctx, wanted, 1)
	mayAskLater := err == nil && s.identity.Load() == nil && conn.Server().MayAsk != nil
	if l.agreements == nil {
		if mayAskLater {
			s.config.Human.Say(ticket.Warning, "this login will fail after the server's next restart, "+
				"when it must prove who it is to get the password: "+wire.VerifyAdvice)
		}
		return conn, err
	}
	asked, weak := errors.AsType[wire.WeakLogin](err)
	if weak {
		if err := s.askToAgree(ctx, l, asked, "asks"); err != nil {
			return nil, err
		}
		conn, _, err = l.take(ctx, wanted, 1)
		return conn, err
	}
	// The human is at the console now, and may not be when the server restarts. This login needs no yes.
	if mayAskLater {
		_ = s.askToAgree(ctx, l, *conn.Server().MayAsk, "will ask, after its next restart,")
	}
	return conn, err
}
