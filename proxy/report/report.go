// Package report decides who learns what of an event. The audit log gets it with
// personal values masked, the human gets it in full, and the agent gets our own words.
package report

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

// maxLoggedSQL is how much of a refused statement the audit log keeps.
const maxLoggedSQL = 16 << 10

// Log is the audit log.
type Log interface {
	Append(audit.Record) error
	AppendSynced(audit.Record) error
}

// Reporter writes to the audit log and to the human's screen.
type Reporter struct {
	ticket.Human
	Log     Log
	Project string
	// Profile returns the profile in force, and User the database account.
	Profile func() *policy.Profile
	User    func() string
}

// Record starts the audit record of a client's request.
func (r *Reporter) Record(event audit.Event, caller ticket.Requester, db string) *audit.Record {
	profile, peer := r.Profile(), &audit.Peer{UID: caller.ID, PID: caller.PID, User: caller.Name, Agent: caller.Agent}
	if caller.Kind == ticket.Token {
		peer.UID, peer.User, peer.Owner, peer.Address = -1, "token:"+caller.Name, caller.Owner, caller.Address
	}
	return &audit.Record{
		Event: event, Project: r.Project, Profile: profile.Name, Engine: profile.Engine,
		Host: profile.Address(), DB: db, DBUser: r.User(),
		Peer: peer,
	}
}

// Write appends a record. If it fails, what the record announces must not happen.
func (r *Reporter) Write(record *audit.Record) error { return r.checked(r.Log.Append(*record)) }

// WriteSynced is Write for a record that must be on disk first.
func (r *Reporter) WriteSynced(record *audit.Record) error {
	return r.checked(r.Log.AppendSynced(*record))
}

// Note appends a record of something that happens whether or not it can be recorded.
func (r *Reporter) Note(record *audit.Record) { _ = r.Write(record) }

func (r *Reporter) checked(err error) error {
	if err == nil {
		return nil
	}
	r.Say(ticket.Danger, "the audit log cannot be written: "+err.Error())
	return api.Errorf(api.Failed, "the console cannot write its audit log, and does nothing without it: tell the user")
}

// Refused records a refusal and shows it to the human. It returns err, and ignores any other kind of error.
// There is no analysis to say which literals are personal, so all of them are masked.
func (r *Reporter) Refused(caller ticket.Requester, statement api.Statement, err error) error {
	if err == nil {
		return nil
	}
	refused := api.AsError(err).Refusal
	if refused == nil {
		return err
	}
	dialect, sql := r.Profile().Engine.Dialect(), statement.SQL[:min(len(statement.SQL), maxLoggedSQL)]
	record := r.Record(audit.Refused, caller, OneLine(statement.DB, MaxIntent))
	// A value in the wrong quotes reads as a name, so the detectors see the rest too.
	record.SQL = r.Scrub(MaskAllLiterals(dialect, sql))
	if refused.Code == refusal.Forbidden {
		record.SQL = maskQuotedNames(dialect, record.SQL) // one may be a password, which no detector knows
	}
	record.Intent, record.Unmasked = r.Scrub(OneLine(statement.Intent, MaxIntent)), statement.Unmask
	record.Code, record.Error = refused.Code, r.Scrub(refused.Message)
	if refused.Span != nil {
		record.Span = &refusal.Place{Line: refused.Span.Line, Col: refused.Span.Col, Token: r.Scrub(refused.Span.Token)}
	}
	r.Note(record)
	r.Say(ticket.Dim, refused.Error())
	return err
}

// Crashed shows a panic to the human, and returns what the client is told.
func (r *Reporter) Crashed(cause any) error {
	r.Say(ticket.Danger, fmt.Sprintf("internal error, please report it: %v", cause))
	for line := range strings.Lines(string(debug.Stack())) {
		r.Say(ticket.Dim, strings.TrimSpace(line))
	}
	return refusal.New(refusal.Policy, "the console failed on this request; the details are on its screen")
}
