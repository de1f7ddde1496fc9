package proxy

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/proxy/report"
)

// grantSubject is an agent's request for a grant, as the subject of a ticket.
type grantSubject struct {
	gate   *Gate
	caller ticket.Requester
	policy *policy.Policy
	scope  *approval.Scope
	// request and duration are what was asked, before the limits cut it.
	request  api.GrantRequest
	duration time.Duration
}

// Grant asks for a grant, or activates one by its ticket. It answers api.Activated or api.Pending.
func (g *Gate) Grant(ctx context.Context, call Call, request api.GrantRequest) (api.Result, error) {
	ctx = call.start(ctx)
	t, err := g.grantTicket(ctx, call.Caller, request)
	if err != nil {
		return nil, g.report.Refused(call.Caller, api.Statement{DB: request.DB, Intent: request.Intent}, err)
	}
	subject, isGrant := t.Subject.(*grantSubject)
	if !isGrant {
		return nil, api.Errorf(api.Usage, "this ticket asks for a statement: resume it with run")
	}
	state, err := g.tickets.Await(ctx, t, approval.Wait{For: call.waitLeft(), Unannounced: request.Ticket == ""})
	if state == approval.Waiting {
		return g.pending(t, "The human has not decided yet. Call grant with this ticket to wait again."), nil
	}
	if err == nil {
		err = g.tickets.Spend(t)
	}
	if err != nil {
		return nil, err
	}
	active, err := g.activate(t, t.Authority().Decision, subject.scope)
	if err != nil {
		g.tickets.RecordUnused(t, err.Error())
		return nil, err
	}
	return api.Activated{Status: "active", Grant: active}, nil
}

func (g *Gate) activate(t *approval.Ticket, decision ticket.Decision, scope *approval.Scope) (api.Grant, error) {
	if err := scope.Check(g.config.Policy.InForce()); err != nil {
		return api.Grant{}, err
	}
	return g.Grants.Activate(t, decision, scope)
}

// grantTicket finds the ticket that a request names, or opens one for its tables.
func (g *Gate) grantTicket(ctx context.Context, caller ticket.Requester, request api.GrantRequest) (*approval.Ticket, error) {
	profile := g.Profile()
	switch {
	case profile.Limits.GrantMaxDuration == 0:
		return nil, refusal.New(refusal.GrantsOff, "grants are off in this profile")
	case profile.Auto.Read == policy.RuleDeny:
		return nil, refusal.New(refusal.AutoDeny, "the profile refuses reads (auto.read = deny)")
	case (request.Ticket == "") == (len(request.Tables) == 0) || len(request.Tables) > approval.MaxTables:
		return nil, api.Errorf(api.Usage, "give either 1 to %d tables or a ticket", approval.MaxTables)
	case request.Ticket != "":
		return g.tickets.Find(canonicalID(request.Ticket), caller)
	}
	if err := g.checkReview(); err != nil {
		return nil, err
	}
	duration, err := time.ParseDuration(cmp.Or(strings.TrimSpace(request.Duration), "0"))
	if err != nil {
		return nil, api.Errorf(api.Usage, "the duration must read like 30m or 2h")
	}
	snapshot, err := g.Schemas.Current(ctx, request.DB)
	if err != nil {
		return nil, err
	}
	relations := make([]*catalog.Relation, len(request.Tables))
	for i, table := range request.Tables {
		if relations[i], err = snapshot.Analyzer.Resolve(table); err != nil {
			return nil, err
		}
	}
	t := &approval.Ticket{Caller: caller, Subject: &grantSubject{
		gate: g, caller: caller, policy: snapshot.Policy, request: request, duration: duration,
		scope: approval.NewScope(snapshot.Policy, snapshot.DB, relations, duration, request.Budget),
	}}
	return t, g.tickets.Open(t)
}

func (s *grantSubject) Record(event audit.Event) *audit.Record {
	record := s.gate.report.Record(event, s.caller, s.scope.DB)
	record.Class, record.Scope = "GRANT", strings.Join(s.scope.Tables, ", ")
	return record
}

func (s *grantSubject) Check() error { return s.scope.Check(s.gate.config.Policy.InForce()) }

func (s *grantSubject) Decide(ctx context.Context, t *approval.Ticket) (ticket.Decision, error) {
	scope, profile, asked := s.scope, &s.policy.Profile, s.request.Budget
	canonical, err := json.Marshal(scope.Canonical())
	if err != nil {
		return ticket.Decision{}, err
	}
	duration := "duration: " + policy.ShortDuration(scope.Duration)
	if s.duration > scope.Duration {
		duration += fmt.Sprintf(" (asked %s)", policy.ShortDuration(s.duration))
	}
	budget := fmt.Sprintf("budget: %s, %s, %s", granted(scope.Budget.Statements, asked.Statements, "statements"),
		granted(scope.Budget.Rows, asked.Rows, "rows"), granted(scope.Budget.Bytes, asked.Bytes, "bytes"))
	return t.Ask(ctx, &ticket.Ticket{
		Kind: ticket.KindGrant, Created: time.Now(), Profile: profile.Name, Production: profile.Production,
		NeverAuto: true, Requester: s.caller, Header: "grant on " + cmp.Or(s.gate.config.Instance, profile.Name),
		Intent:   s.gate.report.Scrub(report.OneLine(s.request.Intent, report.MaxIntent)),
		PlanHash: plan.Digest(canonical), PolicyFingerprint: s.policy.Fingerprint,
		Facts: []ticket.Line{
			{Role: ticket.Headline, Text: "the agent may then read with no question, within these bounds"},
			{Text: "tables of " + scope.DB + ": " + strings.Join(scope.Tables, ", ")}, {Text: duration}, {Text: budget},
			{Role: ticket.Detail, Text: "covers masked reads that no hidden value steers; anything else still asks"},
		},
	})
}

func granted(amount, asked int64, unit string) string {
	if asked > amount {
		return fmt.Sprintf("%d %s (asked %d)", amount, unit, asked)
	}
	return fmt.Sprintf("%d %s", amount, unit)
}
