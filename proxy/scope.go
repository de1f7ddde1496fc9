package proxy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

const (
	maxGrantTables = 64
	// promptGrant is how long a grant given at a read's prompt lasts.
	promptGrant = 30 * time.Minute
)

// scope is what a grant covers. Its fields are in the order of canonical JSON, which a decision signs.
type scope struct {
	Budget struct {
		Bytes      int64 `json:"bytes"`
		Rows       int64 `json:"rows"`
		Statements int64 `json:"statements"`
	} `json:"budget"`
	Database string   `json:"database"`
	Duration string   `json:"duration"`
	Tables   []string `json:"tables"`

	names    []catalog.Name
	duration time.Duration
	policy   *policy.Policy
}

// newScope clamps what was asked to the profile's limits; zero asks for the limit.
func newScope(l *lens, relations []*catalog.Relation, duration time.Duration, asked api.Budget) *scope {
	limits := l.limits()
	s := &scope{Database: l.db, policy: l.policy, duration: clamp(duration, limits.GrantMaxDuration)}
	s.Duration = s.duration.String()
	s.Budget.Statements = clamp(asked.Statements, limits.GrantMaxStatements)
	s.Budget.Rows, s.Budget.Bytes = clamp(asked.Rows, limits.GrantMaxRows), clamp(asked.Bytes, limits.GrantMaxBytes)
	for _, relation := range relations {
		s.names, s.Tables = append(s.names, relation.Name), append(s.Tables, relation.String())
	}
	s.Tables = slices.Compact(slices.Sorted(slices.Values(s.Tables)))
	return s
}

func clamp[T ~int64](asked, limit T) T {
	if asked <= 0 {
		return limit
	}
	return min(asked, limit)
}

func (s *scope) budget() api.Budget {
	return api.Budget{Statements: s.Budget.Statements, Rows: s.Budget.Rows, Bytes: s.Budget.Bytes}
}

// grantable reports whether any grant could cover the statement.
func (p *plan) grantable() bool {
	a := p.analysis
	return a.Tier == syntax.TierRead && !p.probe() && !p.unmask && !a.NeedsHuman && len(a.Named) > 0 &&
		p.caller.Session != "" && len(p.warnings()) == 0
}

// promptScope is the grant that the human may give along with a read's approval, if any.
func promptScope(p *plan) *scope {
	if !p.grantable() || p.lens.limits().GrantMaxDuration == 0 || len(p.analysis.Named) > maxGrantTables {
		return nil
	}
	return newScope(p.lens, p.analysis.Named, promptGrant, api.Budget{})
}

// Grant asks for a grant, or activates one by its ticket. It answers api.Activated or api.Pending.
func (g *Gate) Grant(ctx context.Context, call Call, params rpc.GrantParams) (api.Result, error) {
	open, err := g.grantTicket(ctx, call.Caller, params)
	if err != nil {
		return nil, g.refused(call.Caller, rpc.PlanParams{DB: params.DB, Intent: params.Intent}, err)
	}
	pending, err := g.await(ctx, call, open, params.Ticket == "")
	if err != nil {
		return nil, err
	}
	if pending {
		return g.pending(api.StatusPending, open), nil
	}
	active, err := g.activate(open, open.scope)
	return api.Activated{Status: "active", Grant: active}, err
}

func (g *Gate) grantTicket(ctx context.Context, caller ticket.Requester, params rpc.GrantParams) (*openTicket, error) {
	profile := g.Profile()
	switch {
	case caller.Session == "":
		return nil, refusal.New(refusal.GrantNeedsAgent, "a grant needs an agent token, or every process of the account would share it")
	case profile.Limits.GrantMaxDuration == 0:
		return nil, refusal.New(refusal.GrantsOff, "grants are off in this profile")
	case profile.Auto.Read == policy.RuleDeny:
		return nil, refusal.New(refusal.AutoDeny, "the profile refuses reads (auto.read = deny)")
	case (params.Ticket == "") == (len(params.Tables) == 0) || len(params.Tables) > maxGrantTables:
		return nil, api.Errorf(api.Usage, "give either 1 to %d tables or a ticket", maxGrantTables)
	case params.Ticket != "":
		return g.book.findGrant(params.Ticket, caller)
	}
	if err := g.checkReview(); err != nil {
		return nil, err
	}
	duration, err := time.ParseDuration(cmp.Or(strings.TrimSpace(params.Duration), "0"))
	if err != nil {
		return nil, api.Errorf(api.Usage, "the duration must read like 30m or 2h")
	}
	l, err := g.freshLens(ctx, params.DB)
	if err != nil {
		return nil, err
	}
	relations := make([]*catalog.Relation, len(params.Tables))
	for i, table := range params.Tables {
		if relations[i], err = l.analyzer.Resolve(table); err != nil {
			return nil, err
		}
	}
	open := &openTicket{caller: caller, scope: newScope(l, relations, duration, params.Budget), neverAuto: true}
	return open, g.start(open, func(ctx context.Context) (err error) {
		if open.asked, err = g.describeScope(open, l, duration, params); err == nil {
			open.decision, err = g.config.Approver.Decide(ctx, open.asked)
		}
		return err
	})
}

func (g *Gate) describeScope(open *openTicket, l *lens, askedDuration time.Duration, params rpc.GrantParams) (*ticket.Ticket, error) {
	s, profile := open.scope, l.profile()
	canonical, err := rpc.Marshal(s)
	duration := "duration: " + policy.ShortDuration(s.duration)
	if askedDuration > s.duration {
		duration += fmt.Sprintf(" (asked %s)", policy.ShortDuration(askedDuration))
	}
	budget := "budget: " + strings.Join([]string{
		clamped(s.Budget.Statements, params.Statements, "statements"), clamped(s.Budget.Rows, params.Rows, "rows"), clamped(s.Budget.Bytes, params.Bytes, "bytes"),
	}, ", ")
	return &ticket.Ticket{
		ID: open.id, Kind: ticket.KindGrant, Created: open.created, Profile: profile.Name, Production: profile.Production,
		NeverAuto: true, Requester: open.caller, Header: "grant on " + cmp.Or(g.config.Instance, profile.Name),
		Intent: g.scrubText(oneLine(params.Intent, maxIntent)), PlanHash: digest(canonical), PolicyFingerprint: l.policy.Fingerprint,
		Facts: []ticket.Line{
			{Text: "tables of " + s.Database + ": " + strings.Join(s.Tables, ", ")}, {Text: duration}, {Text: budget},
			{Tone: ticket.Dim, Text: "covers masked reads that no hidden value steers; anything else still asks"},
		},
	}, err
}

func clamped(granted, asked int64, unit string) string {
	if asked > granted {
		return fmt.Sprintf("%d %s (asked %d)", granted, unit, asked)
	}
	return fmt.Sprintf("%d %s", granted, unit)
}
