package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/proxy/undo"
	"github.com/locksql/locksql/wire"
)

// Tx is a transaction whose writes become one change at its commit. Every write runs in one: a native client's,
// which a Request names, or else one of its own. It is used by one goroutine at a time.
type Tx struct {
	*schema.Tx
	// DeferredBy is the ticket on which the human chose to decide its inert writes at the commit.
	DeferredBy string
	// LocksReads says that other transactions can tell which rows it has read.
	LocksReads bool

	planner *Planner
	soFar
	savepoints map[wire.Savepoint]savepoint
	// record is set for a client's transaction, whose end no statement's record tells.
	record *audit.Record
}

// soFar is what a transaction has done.
type soFar struct {
	change undo.Change
	keeper undo.Keeper
	listed writeList
}

type savepoint struct {
	soFar
	added []catalog.ColumnName
}

// Begin starts a client's transaction.
func (p *Planner) Begin(ctx context.Context, caller ticket.Requester, db string, options wire.TxOptions) (*Tx, error) {
	snapshot, err := p.Schemas.Get(ctx, db)
	if err != nil {
		return nil, err
	}
	begun, err := snapshot.Begin(ctx, options)
	if err != nil {
		return nil, p.Report.Failed("beginning a transaction", err)
	}
	tx := &Tx{Tx: begun, LocksReads: options.Isolation == wire.Serializable, planner: p, savepoints: map[wire.Savepoint]savepoint{}}
	tx.change.ID, tx.record = ticket.NewID(), p.Report.Record(audit.Commit, caller, snapshot.DB)
	return tx, nil
}

// Savepoint marks the present state.
func (t *Tx) Savepoint(ctx context.Context) (wire.Savepoint, error) {
	mark, err := t.Tx.Savepoint(ctx)
	t.savepoints[mark] = savepoint{t.soFar, t.Added}
	return mark, err
}

// RollbackTo undoes all that followed a savepoint, and forgets the rows that were kept since.
func (t *Tx) RollbackTo(ctx context.Context, mark wire.Savepoint) error {
	err := t.Tx.RollbackTo(ctx, mark)
	if err == nil {
		t.soFar, t.Added = t.savepoints[mark].soFar, t.savepoints[mark].added
	}
	return err
}

// Commit saves the kept rows and commits. Its errors are wire.Tx's, and undo.ErrNotSaved.
func (t *Tx) Commit(ctx context.Context) error {
	if t.change.SQL == "" {
		return t.finish(audit.Commit, t.Tx.Commit(ctx))
	}
	t.change.Steps, t.change.NotKept = t.keeper.Steps, t.keeper.NotKept
	err := t.planner.Changes.Keep(t.change, func() error { return t.Tx.Commit(ctx) })
	if err != nil && !errors.Is(err, wire.ErrOutcomeUnknown) {
		_ = t.Tx.Rollback(ctx) // it has ended already, unless the rows could not be saved
		return t.finish(audit.Rollback, err)
	}
	return t.finish(audit.Commit, err)
}

// Rollback ends the transaction even if ctx has ended. It may be deferred.
func (t *Tx) Rollback(ctx context.Context) error { return t.finish(audit.Rollback, t.Tx.Rollback(ctx)) }

// finish records the end of a client's transaction that ran a write, once, and returns err.
func (t *Tx) finish(event audit.Event, err error) error {
	if t.record != nil && t.record.Change != "" {
		t.record.Event, t.record.Affected = event, t.change.Affected
		if err != nil {
			t.record.Error = report.ForLog(err)
		}
		_ = t.planner.Report.WriteSynced(t.record) // it has happened either way
	}
	t.record = nil
	return err
}

// take makes a request a part of the transaction's change.
func (t *Tx) take(c *Checked) {
	const listedSQL = 300
	if t.record != nil {
		t.record.Change = c.ChangeID
	}
	profile, change := c.Snapshot.Profile(), &t.change
	// Rows are kept as text, and must read back the same.
	if change.SQL != "" && !slices.Equal(change.Settings, c.Settings.Values) {
		t.keeper.GiveUp("the client's settings changed between its writes")
	}
	change.Settings = c.Settings.Values
	change.ID, change.Host, change.DB = c.ChangeID, profile.Address(), c.DB
	change.Owner, change.Agent = Owner(c.Caller), c.Caller.Agent
	change.SQL = report.OneLine(change.SQL+" "+c.loggedSQL, listedSQL)
	t.keeper.MaxRows = profile.Limits.UndoRows
	t.keeper.GiveUp(cmp.Or(c.noUndo, c.neverKept()))
}

// IsDDL is why a change that holds DDL cannot be undone.
const IsDDL = "it changes the schema"

// neverKept says why a request's rows are not kept, whatever they are.
func (a *Analysed) neverKept() string {
	switch {
	case a.Tier() >= syntax.TierDDL:
		return IsDDL
	case a.Snapshot.Limits().UndoRows == 0:
		return "limits.undo_rows is 0"
	case a.skipsKeys():
		return "foreign_key_checks is off"
	case a.Settings.Lossy:
		return "the client's settings do not write dates or numbers exactly"
	}
	return a.notKept
}
