package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

var errDenied = &UnavailableError{"the profile refuses to connect (auto.connect = deny)"}

// minLoginLife lets the requests that waited for a login use it, however short its lease.
const minLoginLife = time.Second

// loggedIn returns the current login with the caller added as a user, and logs in first if there is none.
func (s *Session) loggedIn(ctx context.Context) (*login, error) {
	for justLoggedIn := false; ; justLoggedIn = true {
		current, running := s.currentOrAttempt(justLoggedIn)
		if current != nil {
			return current, nil
		}
		if err := running.await(ctx); err != nil {
			return nil, err
		}
	}
}

// currentOrAttempt uses the login that a request has just waited for, however short its lease.
func (s *Session) currentOrAttempt(justLoggedIn bool) (*login, *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.current
	if current != nil {
		if justLoggedIn || current.expires.IsZero() || time.Now().Before(current.expires) {
			current.addUser()
			return current, nil
		}
		s.current = nil
		s.disconnect(current, "credentials_ttl")
	}
	if s.attempt == nil {
		s.attempt = newAttempt()
		go s.reconnect(s.attempt, s.idle)
	}
	return nil, s.attempt
}

// adopt makes a login the current one, until its credentials expire. The caller holds mu.
func (s *Session) adopt(l *login) {
	s.current, s.idle = l, false
	s.touch()
	if !l.expires.IsZero() {
		time.AfterFunc(max(time.Until(l.expires), minLoginLife), func() { s.discard(l, "credentials_ttl") })
	}
}

// discard gives up a login that may open no more connections.
func (s *Session) discard(dead *login, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == dead {
		s.current = nil
		s.disconnect(dead, reason)
	}
}

func (s *Session) reconnect(running *attempt, needsTicket bool) {
	defer close(running.done)
	current, err := s.logInAgain(s.life, needsTicket)
	_, worded := errors.AsType[*UnavailableError](err)
	if err != nil && !worded {
		err = fmt.Errorf("%w: %s", wire.ErrConnectionLost, wire.ForHuman(err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempt, running.err = nil, err
	if err == nil {
		s.adopt(current)
	}
}

func (s *Session) logInAgain(ctx context.Context, needsTicket bool) (*login, error) {
	profile := s.config.Profile()
	switch {
	case ctx.Err() != nil:
		return nil, &UnavailableError{"the console's session has ended"}
	case profile.Auto.Connect == policy.RuleDeny:
		return nil, errDenied
	}
	ask := s.askSecret
	if s.config.Hub {
		ask = s.askThroughHub
		// The ticket that carries the password is the approval too.
		needsTicket = needsTicket && (profile.Engine == catalog.SQLite || profile.Credentials != policy.CredentialsAsk)
	}
	if s.config.Auto() && profile.Auto.Connect == policy.RuleAuto {
		needsTicket = false
	}
	if needsTicket {
		if _, err := s.connectTicket(ctx, ""); err != nil {
			return nil, err
		}
	}
	return s.logIn(ctx, ask)
}

func (s *Session) askThroughHub(ctx context.Context, prompt string) (secret.Value, error) {
	decision, err := s.connectTicket(ctx, prompt)
	switch {
	case decision.Secret == nil:
		return secret.Value{}, cmp.Or(err, errors.New("the approval came without the secret that it was asked for"))
	case err != nil:
		decision.Secret.Wipe()
	}
	return *decision.Secret, err
}

// connectTicket asks for permission to connect and, given a prompt, for a secret with it.
func (s *Session) connectTicket(ctx context.Context, secretPrompt string) (ticket.Decision, error) {
	profile := s.config.Profile()
	asked := &ticket.Ticket{
		ID: ticket.NewID(), Kind: ticket.KindConnect, Created: time.Now(), Profile: profile.Name,
		Production: profile.Production,
		NeverAuto:  profile.Auto.Connect != policy.RuleAuto || secretPrompt != "",
		Rule:       profile.Auto.Describe(policy.ActionConnect),
		Header:     "connect to " + profile.Address(),
		Facts: []ticket.Line{
			{Role: ticket.Headline, Text: "the connection was closed, and a request needs it again"},
		},
		Connect: &ticket.Connect{
			Endpoint: profile.Address(), Credential: string(profile.Credentials), SecretPrompt: secretPrompt,
		},
	}
	if profile.Engine == catalog.SQLite {
		asked.Connect.Endpoint, asked.Connect.Credential = "sqlite/"+filepath.Base(profile.Path), "none"
	}
	record := audit.Record{Event: audit.Pending, Class: "CONNECT", Ticket: asked.ID, AutoRule: asked.Rule}
	if err := s.record(record); err != nil {
		return ticket.Decision{}, err
	}
	s.noteQuestion()
	decision, err := s.config.Approver.Decide(ctx, asked)
	if err == nil && decision.Approved {
		err = s.config.Approver.Spend(asked)
	}
	if err != nil {
		record.Event, record.Error = audit.Timeout, err.Error()
		return decision, cmp.Or(s.record(record),
			error(&UnavailableError{"the human did not let the console reconnect in time: tell the user"}))
	}
	record.Sign(decision)
	if err := decision.Check(asked.NeverAuto); err != nil {
		record.Event, record.Error = audit.Refused, err.Error()
		return decision, cmp.Or(s.record(record), error(&UnavailableError{err.Error()}))
	}
	if !decision.Approved {
		record.Event, record.Reason = audit.Denied, decision.Reason
		return decision, cmp.Or(s.record(record),
			error(&UnavailableError{strings.TrimSpace("the human refused to reconnect. " + decision.Reason)}))
	}
	record.Event = audit.Approved
	return decision, s.record(record)
}
