package proxy

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/wire"
)

// maxReloads is how often one call follows a schema that changes under it.
const maxReloads = 3

// Call is one request that may run a statement or wait for a decision.
type Call struct {
	Caller ticket.Requester
	// Wait is how long to wait for a decision before answering api.Pending.
	Wait time.Duration
	// Output receives the rows, which count only when the answer is an api.Summary.
	Output mask.Output
	// Whole asks for all of a result or an error, as drivers and export need. Settings are a driver's own.
	Whole    bool
	Settings plan.Settings
	// ReadScript, when set, reads a script that may set up its session.
	ReadScript plan.ScriptReader
	// Enter, when set, learns a query's tier before its analysis. It may refuse it, or put it in a transaction.
	Enter func(context.Context, *Call, syntax.Tier) error
	// Waiting, when set, is told of each ticket that the call waits for. Such a
	// client cannot resume a ticket, so one that is undecided after Wait is withdrawn.
	Waiting func(ticketID string)

	// Tx, when set, is the transaction that the statement runs in.
	Tx *plan.Tx
	// FromHuman marks a call that the console makes for its own human.
	FromHuman bool

	// until is when Wait ends.
	until time.Time
}

// start makes one Wait cover all that the call needs of the human: a reconnection, and then the decision.
func (c *Call) start(ctx context.Context) context.Context {
	c.until = time.Now().Add(c.Wait)
	if c.Settings.SearchPath != "" {
		ctx = wire.WithSearchPath(ctx, c.Settings.SearchPath)
	}
	return session.WithWait(session.WithCaller(ctx, c.Caller.Principal), c.until)
}

func (c *Call) waitLeft() time.Duration { return max(time.Until(c.until), 0) }

// progress is how far along the path a statement has come.
type progress struct {
	request plan.Request
	// plan is nil until the statement is estimated, and ticket until one is opened for it.
	plan   *plan.Estimated
	ticket *approval.Ticket
	// planID is set when the client made the plan by an earlier call, and resumed when it did the ticket.
	planID  string
	resumed bool
	// replaces is the ticket that the statement had before it was planned again, if that one lapsed.
	replaces *approval.Ticket
	// rolledBack is the ticket of a write's last run, if that passed its bound.
	rolledBack string
	// unbounded says that auto mode has left a write to the human.
	unbounded bool
}

// Query tidies, plans and runs a statement. It answers api.Summary or api.Pending.
func (g *Gate) Query(ctx context.Context, call Call, statement api.Statement) (api.Result, error) {
	ctx = call.start(ctx)
	request, tidied, err := g.planner.Tidy(ctx, plan.Request{
		Caller: call.Caller, Statement: statement, Whole: call.Whole, Settings: call.Settings, Tx: call.Tx,
	}, g.Profile())
	switch {
	case err != nil:
		return nil, g.refuse(request, err)
	case tidied.Browse != nil:
		return g.Browser.Show(ctx, call.Caller, statement.DB, tidied.Browse, call.Output)
	case call.Enter != nil:
		if err := call.Enter(ctx, &call, tidied.Tier); err != nil {
			return nil, err
		}
		ctx, request.Tx, request.Settings = call.start(ctx), call.Tx, call.Settings
	}
	return g.follow(ctx, call, progress{request: request}, g.decideAndRun)
}

// Plan checks and weighs a statement exactly as it is written, and keeps it for one Run. It answers api.Plan.
func (g *Gate) Plan(ctx context.Context, call Call, statement api.Statement) (api.Result, error) {
	ctx = session.WithCaller(ctx, call.Caller.Principal)
	return g.follow(ctx, call, progress{request: plan.Request{Caller: call.Caller, Statement: statement}}, g.keep)
}

// Run runs a plan or resumes a ticket. It answers api.Summary or api.Pending.
func (g *Gate) Run(ctx context.Context, call Call, id string) (api.Result, error) {
	ctx = call.start(ctx)
	id = canonicalID(id)
	kept, err := g.Plans.Take(id, call.Caller)
	if err != nil {
		return nil, err
	}
	if kept != nil {
		g.config.Changed()
		if err := g.checkPlan(kept); err != nil {
			return nil, g.refuse(kept.Request, err)
		}
		return g.follow(ctx, call, progress{request: kept.Request, plan: kept, planID: id}, g.decideAndRun)
	}
	t, err := g.tickets.Find(id, call.Caller)
	if err != nil {
		return nil, err
	}
	subject, isStatement := t.Subject.(*statementSubject)
	if !isStatement {
		return nil, api.Errorf(api.Usage, "this ticket asks for a grant: resume it with grant")
	}
	if subject.plan.Whole != call.Whole {
		return nil, api.Errorf(api.Usage, "export resumes the tickets of export, and run those of query")
	}
	at := progress{request: subject.plan.Request, plan: subject.plan, ticket: t, resumed: true}
	return g.follow(ctx, call, at, g.decideAndRun)
}

func canonicalID(id string) string { return strings.ToUpper(strings.TrimSpace(id)) }

// ending is the rest of the path, for a statement that has its plan.
type ending func(ctx context.Context, call Call, at *progress) (api.Result, error)

// follow takes a statement from where it stands to its answer. It is the one place that plans again.
func (g *Gate) follow(ctx context.Context, call Call, at progress, finish ending) (api.Result, error) {
	for reloads := 0; ; {
		var result api.Result
		err := g.estimate(ctx, &at)
		if err == nil {
			result, err = finish(ctx, call, &at)
		}
		again, passedBound := plan.Again(at.request, err)
		switch {
		case schema.IsStale(err) && at.ticket == nil && at.planID == "" && reloads < maxReloads:
			// Nobody has seen this plan, so a migration only means making another.
			at.plan = nil
			reloads++
		case errors.Is(err, plan.ErrWeigh):
			at.plan, at.request.MustWeigh = nil, true
		case errors.Is(err, ticket.ErrRenew):
			at = progress{request: at.request, replaces: at.ticket}
		case passedBound:
			next := progress{request: again}
			if at.ticket != nil {
				next.rolledBack = at.ticket.ID
			}
			at = next
		default:
			if at.replaces != nil && at.ticket == nil {
				g.tickets.RecordRenewal(at.replaces, nil, err)
			}
			if schema.IsStale(err) {
				err = g.report.Refused(at.request.Caller, at.request.Statement, err)
			}
			return result, err
		}
	}
}

// estimate gives a statement its plan, unless it has one.
func (g *Gate) estimate(ctx context.Context, at *progress) error {
	if at.plan != nil {
		return nil
	}
	if err := g.checkRequest(at.request); err != nil {
		return g.refuse(at.request, err)
	}
	at.request.Unattended = at.request.Tidied && g.Switches().Auto && g.Profile().Auto.Read == policy.RuleAuto
	analysed, err := g.planner.Analyse(ctx, at.request)
	if err == nil {
		err = checkTier(analysed)
	}
	if err == nil {
		at.plan, err = g.planner.Estimate(ctx, analysed)
	}
	return g.refuse(at.request, err)
}

// refuse records a refusal and returns it. A stale plan is not one until follow gives up on it.
func (g *Gate) refuse(request plan.Request, err error) error {
	if err == nil || schema.IsStale(err) {
		return err
	}
	return g.report.Refused(request.Caller, request.Statement, err)
}

// keep is the ending of Plan.
func (g *Gate) keep(ctx context.Context, _ Call, at *progress) (api.Result, error) {
	pinned, err := g.planner.Pin(ctx, at.plan)
	if err != nil {
		return nil, g.refuse(at.request, err)
	}
	defer g.config.Changed()
	return pinned.Answer(g.Plans.Keep(pinned)), nil
}

// decideAndRun is the ending of Query and Run.
func (g *Gate) decideAndRun(ctx context.Context, call Call, at *progress) (api.Result, error) {
	if at.ticket == nil {
		by, standing, err := g.standingAuthority(ctx, at)
		if err != nil {
			return nil, err
		}
		if standing {
			result, err := g.runUnasked(ctx, call, at.plan, by)
			at.unbounded = errors.Is(err, errUnbounded)
			if !at.unbounded && !errors.Is(err, errHeavy) {
				return result, err
			}
		}
		if err := g.openTicket(ctx, at); err != nil {
			return nil, err
		}
		if at.request.Rollbacks > 0 && at.replaces == nil && call.Waiting == nil {
			return g.pendingAfterRollback(at), nil
		}
	}
	decided, err := g.awaitStatement(ctx, call, at)
	switch {
	case err != nil:
		return nil, err
	case decided == nil:
		return g.pendingStatement(at), nil
	}
	defer waitForQuantum(ctx, at.plan, time.Now())
	return g.run(ctx, call, *decided)
}
