package proxy

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/wire"
)

// maxLoggedSQL is how much of a refused statement the audit log keeps.
const maxLoggedSQL = 16 << 10

const redactedLiteral = "'" + pii.Redacted + "'"

// scrub masks the literals that are compared with masked columns or that hit a detector.
func scrub(l *lens, sql string, sensitive []syntax.Span) (scrubbed string, hits pii.Detectors) {
	var spare [64]byte
	return syntax.MaskLiterals(l.dialect(), sql, func(span syntax.Span, value string) (string, bool) {
		_, found := l.detectors.Append(spare[:0], []byte(value), catalog.KindText, false, 0)
		hits |= found
		return redactedLiteral, found.Any() || slices.ContainsFunc(sensitive, func(s syntax.Span) bool { return s.Start < span.End && span.Start < s.End })
	}), hits
}

// maskAllLiterals leaves a statement's shape and names, and none of its values.
func maskAllLiterals(dialect syntax.Dialect, sql string) string {
	return syntax.MaskLiterals(dialect, sql, func(span syntax.Span, _ string) (string, bool) {
		if first := sql[span.Start]; first == '.' || '0' <= first && first <= '9' {
			return "0", true
		}
		return "'***'", true
	})
}

// scrubText passes free text through the detectors before it is stored.
func (g *Gate) scrubText(text string) string {
	if text == "" {
		return ""
	}
	scrubbed, _ := detectors(g.Profile()).Append(nil, []byte(text), catalog.KindText, false, 0)
	return string(scrubbed)
}

func (g *Gate) record(event audit.Event, caller ticket.Requester, db string) *audit.Record {
	profile := g.Profile()
	return &audit.Record{
		Event: event, Profile: profile.Name, Engine: profile.Engine, Host: profile.Address(), DB: db, DBUser: g.config.Session.User(),
		Peer: &audit.Peer{UID: caller.ID, PID: caller.PID, User: caller.Name},
	}
}

func (g *Gate) planRecord(event audit.Event, p *plan) *audit.Record {
	record := g.record(event, p.caller, p.lens.db)
	record.Class, record.SQL, record.Intent, record.Unmasked = class(p.analysis.Tier), p.loggedSQL, g.scrubText(p.intent), p.unmask
	record.AutoRule, record.Warnings = p.ruleText(), p.warnings()
	if p.weight != nil {
		record.Verdict = string(p.weight.Verdict)
	}
	return record
}

func (g *Gate) ticketRecord(event audit.Event, open *openTicket) *audit.Record {
	var record *audit.Record
	if open.plan != nil {
		record = g.planRecord(event, open.plan)
	} else {
		record = g.record(event, open.caller, open.scope.Database)
		record.Class, record.Scope = "GRANT", strings.Join(open.scope.Tables, ", ")
	}
	record.Ticket = open.id
	if open.decision != (ticket.Decision{}) {
		record.Sign(open.decision)
	}
	return record
}

// recordApproval comes before the run: no record, no run.
func (g *Gate) recordApproval(p *plan, by authority) error {
	record := g.planRecord(audit.Approved, p)
	record.Ticket, record.Decision = by.ticket, "approved"
	record.Sign(by.decision)
	switch {
	case by.grant != nil:
		record.Decision, record.Grant = "grant", by.grant.id
	case by.ticket == "":
		record.Event, record.Decision = audit.Auto, "auto"
	}
	return g.write(record, by.human() || p.analysis.Tier != syntax.TierRead)
}

func (g *Gate) recordRun(p *plan, by authority, rows int64, summary api.Summary, took time.Duration, err error) error {
	record := g.planRecord(audit.Run, p)
	record.Ticket, record.DurationMS = by.ticket, took.Milliseconds()
	if by.grant != nil {
		record.Grant, record.HubSig = by.grant.id, by.decision.Signature
	}
	if err != nil {
		record.Error = loggedError(err)
	} else {
		record.Rows, record.Truncated = rows, summary.Truncated
		if summary.Affected != nil {
			record.Affected = *summary.Affected
		}
	}
	return g.write(record, p.analysis.Tier != syntax.TierRead)
}

// stopped records why an approved statement did not start, tells the human, and returns
// err. That can tell of the data, so with no record the agent does not get it.
func (g *Gate) stopped(p *plan, by authority, err error) error {
	record := g.planRecord(audit.Refused, p)
	record.Ticket, record.Error = by.ticket, api.AsError(err).Message
	record.Sign(by.decision)
	if refused, ok := errors.AsType[*refusal.Refusal](err); ok {
		record.Code = refused.Code
	}
	g.config.Human.Say(ticket.Dim, err.Error())
	return cmp.Or(g.write(record, false), err)
}

// recordUnused keeps an approval that took no effect. Other endings are on record already.
func (g *Gate) recordUnused(open *openTicket, why string) {
	if open != nil && open.err == nil {
		record := g.ticketRecord(audit.Abandoned, open)
		record.Reason = why
		g.note(record)
	}
}

// loggedError is a failure in words fit to be stored. It leaves out what the server
// or a command said: no scrubbing can be trusted to find every value or secret in that.
func loggedError(err error) string {
	if errors.Is(err, wire.ErrConnectionLost) {
		return wire.ErrConnectionLost.Error()
	}
	if server, ok := errors.AsType[*wire.ServerError](err); ok && server.Category() != "" {
		return server.Error() + ": " + server.Category()
	}
	return err.Error()
}

// refused records a refusal, tells the human, and returns err. With no analysis
// to say which literals are personal, all are masked.
func (g *Gate) refused(caller ticket.Requester, params rpc.PlanParams, err error) error {
	refused, ok := errors.AsType[*refusal.Refusal](err)
	if !ok {
		return err
	}
	record := g.record(audit.Refused, caller, oneLine(params.DB, maxIntent))
	dialect, sql := g.Profile().Engine.Dialect(), params.SQL[:min(len(params.SQL), maxLoggedSQL)]
	// A value in the wrong quotes reads as a name, so the detectors see the rest too.
	record.SQL = g.scrubText(maskAllLiterals(dialect, sql))
	if refused.Code == refusal.Forbidden {
		record.SQL = maskQuotedNames(dialect, record.SQL) // one may be a password, which no detector knows
	}
	record.Intent, record.Unmasked = g.scrubText(oneLine(params.Intent, maxIntent)), params.Unmask
	record.Code, record.Error = refused.Code, g.scrubText(refused.Message)
	if place := refused.Span; place != nil {
		record.Span = &refusal.Place{Line: place.Line, Col: place.Col, Token: g.scrubText(place.Token)}
	}
	g.note(record)
	g.config.Human.Say(ticket.Dim, refused.Error())
	return err
}

// write appends a record that something waits for.
func (g *Gate) write(record *audit.Record, synced bool) error {
	store := g.config.Audit.Append
	if synced {
		store = g.config.Audit.AppendSynced
	}
	err := store(*record)
	if err == nil {
		return nil
	}
	g.config.Human.Say(ticket.Danger, "the audit log cannot be written: "+err.Error())
	return api.Errorf(api.Failed, "the console cannot write its audit log, and does nothing without it: tell the user")
}

// note appends a record of something that has no effect to hold back.
func (g *Gate) note(record *audit.Record) { _ = g.write(record, false) }

func maskQuotedNames(dialect syntax.Dialect, sql string) string {
	var spans []syntax.Span
	for token := range syntax.Tokens(dialect, sql) {
		if token.Kind == syntax.TokenQuotedName {
			spans = append(spans, token.Span)
		}
	}
	return syntax.Replace(sql, spans, func(int) string { return dialect.QuoteName("?") })
}
