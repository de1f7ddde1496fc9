package proxy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

const (
	maxIntent = 200
	// maxReloads is how often one request follows a schema that changes under it.
	maxReloads = 2
)

// plan is a statement that the analyzer accepted, and all that is learnt of it before it runs.
type plan struct {
	// id is set once the plan is kept for a later run.
	id       string
	caller   ticket.Requester
	lens     *lens
	sql      string
	intent   string
	unmask   bool
	analysis *analyzer.Analysis
	// tidied marks a statement from query, and addedLimit one whose LIMIT is ours.
	tidied, addedLimit bool
	// loggedSQL is sql less its personal literals.
	loggedSQL string
	// clearValues names the detectors that its literals hit.
	clearValues pii.Detectors
	// weight is nil until the engine has planned the statement.
	weight      *weight.Weight
	definitions wire.Definitions
	// rowBound is the most rows that a write may change; exceeded is what it changed when it was rolled back.
	rowBound, exceeded int64
	vetting
}

// probe reports whether hidden values can steer the statement. The engine may
// then say nothing of it to the agent before the decision.
func (p *plan) probe() bool {
	a := p.analysis
	return !a.Inert() || len(a.Counts) > 0 || len(a.Placeholders) > 0
}

// weighable reports whether the engine can plan the statement.
func (p *plan) weighable() bool { return p.analysis.Tier <= syntax.TierWrite && !p.analysis.Explain }

// statement is sql, which is the plan's own or a read derived from it, as the engine gets it.
func (p *plan) statement(sql string) wire.Statement {
	a := p.analysis
	statement := wire.Statement{
		SQL: p.bind(sql), Tier: syntax.TierRead, Verb: "SELECT", Timeout: p.lens.limits().StatementTimeout,
		Catalog: p.lens.catalog, Relations: a.Relations, Calls: a.Calls, Costed: p.lens.limits().ExplainCostRefuse > 0,
	}
	if sql == p.sql {
		statement.Tier, statement.Verb, statement.Cascade = a.Tier, a.Verb, a.Cascade
		statement.Hash, statement.RowBound = p.definitions.Hash, p.rowBound
		if a.Write != nil {
			statement.Target = a.Write.Target
		}
	}
	return statement
}

// Plan checks and weighs a statement exactly as it is written, and keeps it for one Run.
func (g *Gate) Plan(ctx context.Context, caller ticket.Requester, params rpc.PlanParams) (api.Plan, error) {
	p, err := g.prepare(ctx, caller, params)
	if err == nil {
		p, err = g.pin(ctx, p)
	}
	if err != nil {
		return api.Plan{}, g.refused(caller, params, err)
	}
	answer := api.Plan{
		PlanID: g.book.keep(p), Profile: p.lens.profile().Name, Host: p.lens.profile().Address(), DB: p.lens.db, SQL: p.sql,
		Class: class(p.analysis.Tier), Verdict: string(weight.OK), Summary: "not weighed", Unmask: p.unmask, PlanHash: p.hash(),
	}
	switch {
	case p.weight != nil:
		answer.Verdict, answer.Summary, answer.Reasons = string(p.weight.Verdict), p.weight.Summary, p.weight.Reasons
	case p.probe():
		answer.Summary = "hidden values can steer this statement, so only the human sees its estimates"
	}
	g.config.Changed()
	return answer, nil
}

// prepare analyses and weighs a statement against the schema as it is now.
func (g *Gate) prepare(ctx context.Context, caller ticket.Requester, params rpc.PlanParams) (*plan, error) {
	if err := g.checkReview(); err != nil {
		return nil, err
	}
	if err := g.checkUnmask(params.Unmask); err != nil {
		return nil, err
	}
	l, err := g.lens(ctx, params.DB)
	if err != nil {
		return nil, err
	}
	for reloads := 0; ; reloads++ {
		p, err := g.analyze(ctx, l, caller, params)
		if err == nil {
			if err = g.weighInert(ctx, p); !errors.Is(err, wire.ErrStale) {
				return p, err
			}
			if reloads == maxReloads {
				return nil, errStale()
			}
			if l, err = g.reload(ctx, l.db, l.catalog); err != nil {
				return nil, err
			}
			continue
		}
		if reloads > 0 || !dependsOnSchema(err) || concernsMask(err) && !g.lenses.recheckDue() {
			return nil, err
		}
		fresh, freshErr := g.lensFor(ctx, l.db, params.SQL)
		if freshErr != nil || fresh.catalog == l.catalog {
			return nil, err
		}
		l = fresh
	}
}

// dependsOnSchema reports whether a migration could have lifted a refusal.
func dependsOnSchema(err error) bool {
	refused, ok := errors.AsType[*refusal.Refusal](err)
	return ok && !slices.Contains([]refusal.Code{
		refusal.UnsupportedSyntax, refusal.MultiStatement, refusal.ForbiddenToken, refusal.Forbidden,
		refusal.NoLimit, refusal.LimitTooHigh, refusal.Tier, refusal.AutoDeny,
	}, refused.Code)
}

// concernsMask reports whether a refusal is for the use of a masked column, which few migrations change.
func concernsMask(err error) bool {
	refused, ok := errors.AsType[*refusal.Refusal](err)
	return ok && strings.HasPrefix(string(refused.Code), "E_MASKED_")
}

func (g *Gate) analyze(ctx context.Context, l *lens, caller ticket.Requester, params rpc.PlanParams) (*plan, error) {
	done, err := g.QueueToParse(ctx, params.SQL)
	if err != nil {
		return nil, err
	}
	defer done()
	analysis, err := l.analyzer.Analyze(params.SQL, params.Unmask)
	if err != nil {
		return nil, err
	}
	p := &plan{caller: caller, lens: l, sql: params.SQL, intent: oneLine(params.Intent, maxIntent), unmask: params.Unmask, analysis: analysis}
	if analysis.Explain && p.probe() {
		return nil, refusal.New(refusal.MaskedFilter, "the plan of this statement would tell about hidden values").
			WithHint("run the statement itself, or EXPLAIN one that only plain columns steer")
	}
	if analysis.Write != nil && analysis.Write.Target != nil && analysis.Write.Target.NoRollback {
		return nil, refusal.New(refusal.StatementKind, "%s cannot roll a write back, so its row bound could not be kept", analysis.Write.Target).
			WithHint("write to a transactional table, or ask the user to run this")
	}
	if err := p.checkRule(); err != nil {
		return nil, err
	}
	p.loggedSQL, p.clearValues = scrub(l, p.sql, analysis.Sensitive)
	return p, nil
}

func (p *plan) checkRule() error {
	if rule, _ := p.rule(); rule == policy.RuleDeny {
		return refusal.New(refusal.AutoDeny, "the profile refuses this kind of statement (%s)", p.ruleText())
	}
	return nil
}

// weighInert has the engine plan a statement that hidden values cannot steer.
func (g *Gate) weighInert(ctx context.Context, p *plan) error {
	if p.probe() {
		return g.checkPlaceholders(p)
	}
	if p.analysis.Write != nil {
		// A trigger may read anything, and which ones fire is known to the engine alone.
		if err := g.define(ctx, p); err != nil {
			return g.planningFailure(p, err)
		}
		if p.analysis.Steering = p.definitions.Triggers(); p.probe() {
			return p.checkRule()
		}
	}
	return g.weigh(ctx, p)
}

// pin notes the definitions that a plan relies on, for a run that may come much
// later. A plan from an outdated schema is made again.
func (g *Gate) pin(ctx context.Context, p *plan) (*plan, error) {
	if p.definitions.Hash != "" {
		return p, nil
	}
	// What cannot be weighed may depend on more of the schema than the relations that it names.
	if !p.weighable() {
		l, err := g.lensFor(ctx, p.lens.db, p.sql)
		if err == nil && l.catalog != p.lens.catalog {
			p, err = g.prepareAgain(ctx, p)
		}
		if err != nil {
			return nil, err
		}
	}
	err := g.define(ctx, p)
	if errors.Is(err, wire.ErrStale) {
		if _, err = g.reload(ctx, p.lens.db, p.lens.catalog); err == nil {
			p, err = g.prepareAgain(ctx, p)
		}
		if err != nil || p.definitions.Hash != "" {
			return p, err
		}
		err = g.define(ctx, p)
	}
	// SQLite compiles DDL here, and so finds its mistakes.
	if state, category := p.category(err); category != "" && p.analysis.Tier > syntax.TierWrite && strings.HasPrefix(state, "42") {
		return nil, g.planningFailure(p, err)
	}
	if err != nil {
		return nil, g.operationFailure("checking the definitions", err)
	}
	return p, nil
}

func (g *Gate) define(ctx context.Context, p *plan) error {
	return g.config.Session.Read(ctx, p.lens.db, func(conn wire.Conn) (err error) {
		p.definitions, err = conn.Definitions(ctx, p.statement(p.sql))
		return err
	})
}

func (g *Gate) prepareAgain(ctx context.Context, old *plan) (*plan, error) {
	p, err := g.prepare(ctx, old.caller, old.params())
	if err == nil {
		p.tidied, p.addedLimit, p.exceeded = old.tidied, old.addedLimit, old.exceeded
		p.raiseBound(p.exceeded)
	}
	return p, err
}

func (p *plan) params() rpc.PlanParams {
	return rpc.PlanParams{DB: p.lens.db, SQL: p.sql, Unmask: p.unmask, Intent: p.intent}
}

// hash binds a decision to this statement, this policy and these definitions.
func (p *plan) hash() string {
	profile := p.lens.profile()
	return digest(fmt.Appendf(nil, "%q %q %q %q %q %t %q %q",
		profile.Name, profile.Engine, profile.Address(), p.lens.db, p.sql, p.unmask, p.lens.policy.Fingerprint, p.definitions.Hash))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

func class(tier syntax.Tier) string { return strings.ToUpper(tier.String()) }

// oneLine fits an agent's free text into a line of at most limit bytes.
func oneLine(text string, limit int) string {
	if text == "" {
		return ""
	}
	return terminal.Head(strings.Join(strings.Fields(terminal.Head(text, 4*limit)), " "), limit)
}
