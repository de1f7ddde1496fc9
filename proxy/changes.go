package proxy

import (
	"context"
	"slices"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/wire"
)

// Changes is the gate's door for what spans several statements: scripts, transactions and undo.
// Each takes the path of a single write.
type Changes struct{ gate *Gate }

// Apply runs a script as one change. It answers api.Applied or api.Pending.
func (c Changes) Apply(ctx context.Context, call Call, script api.Statement) (api.Result, error) {
	script.Unmask = false
	return c.follow(ctx, call, plan.Request{Statement: script, Script: true, ReadScript: call.ReadScript, Tx: call.Tx})
}

// Begin starts a transaction, in which the calls that name it run. Its writes become one change at its commit.
func (c Changes) Begin(ctx context.Context, caller ticket.Requester, db string, options wire.TxOptions) (*plan.Tx, error) {
	return c.gate.planner.Begin(ctx, caller, db, options)
}

// Commit ends the call's transaction. If the human has left its writes until now, they are asked first.
func (c Changes) Commit(ctx context.Context, call Call) error {
	ctx = call.start(ctx)
	list, err := call.Tx.Unapproved(ctx)
	if list != nil {
		err = c.approve(ctx, call, list)
	}
	if err != nil {
		return err
	}
	return c.gate.Drivers.Failed(call.Tx.Commit(ctx))
}

// approve has the human decide on a transaction's writes. The call must be one that is told of its tickets.
func (c Changes) approve(ctx context.Context, call Call, list *plan.Checked) error {
	g := c.gate
	subject := &statementSubject{gate: g, plan: &list.Estimated, checked: list, commits: true}
	at := &progress{ticket: &approval.Ticket{Caller: call.Caller, Subject: subject}}
	if err := g.tickets.Open(at.ticket); err != nil {
		return err
	}
	decided, err := g.awaitStatement(ctx, call, at)
	if err != nil {
		return err
	}
	if err := g.checkAuthority(*decided); err != nil {
		return err
	}
	return g.recordApproval(*decided)
}

// List returns the recent changes, newest first. It is for the human: what is not kept can tell of hidden values.
func (c Changes) List() []ticket.Change { return c.gate.planner.Changes.List() }

// Undo reverses one of the caller's changes. It answers api.Applied or api.Pending.
func (c Changes) Undo(ctx context.Context, call Call, id, intent string) (api.Result, error) {
	changes := c.List()
	at := slices.IndexFunc(changes, func(change ticket.Change) bool {
		return change.ID == canonicalID(id) && change.Host == c.gate.Profile().Address()
	})
	if at < 0 {
		return nil, api.Errorf(api.NoSuchPlan, "no such change: it is older than seven days, gave way to newer ones, "+
			"or was kept only in the memory of a --same-user console that has ended")
	}
	switch change := &changes[at]; {
	case change.Owner != plan.Owner(call.Caller) && !call.FromHuman:
		return nil, api.Errorf(api.WrongRequester, "this change belongs to another account or token; the human can undo it with :undo")
	case change.UndoneBy != "":
		return nil, api.Errorf(api.Failed, "this change was undone already, by change %s", change.UndoneBy)
	case change.NotKept == plan.IsDDL, change.NotKept != "" && call.FromHuman:
		// Any other reason can follow from hidden values, and so waits for a decision.
		return nil, api.Errorf(api.Failed, "the change cannot be undone: %s", change.NotKept)
	default:
		statement := api.Statement{DB: change.DB, SQL: "UNDO " + change.SQL, Intent: intent}
		return c.follow(ctx, call, plan.Request{Statement: statement, Undo: change})
	}
}

func (c Changes) follow(ctx context.Context, call Call, request plan.Request) (api.Result, error) {
	ctx = call.start(ctx)
	request.Caller, request.Tidied, request.Whole, request.Settings = call.Caller, true, call.Whole, call.Settings
	return c.gate.follow(ctx, call, progress{request: request}, c.gate.decideAndRun)
}
