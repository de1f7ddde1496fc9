package native

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/wire"
)

const (
	maxSavepoints = 1024
	// wayCheck is how often a transaction that would give its connection up looks whether another needs it.
	wayCheck = 250 * time.Millisecond
)

// origin is what opened a transaction.
type origin uint8

const (
	byBegin origin = iota
	// byBatch is for PostgreSQL's several statements in one string, or before one Sync.
	byBatch
	// byAutocommit is for MySQL with autocommit off.
	byAutocommit
	// byLock is for MySQL's LOCK TABLES … READ.
	byLock
)

// transaction is the client's. It has no part on the server until it first writes or needs a snapshot.
type transaction struct {
	open   bool
	origin origin
	wishes
	used, wrote bool
	before      settings
	savepoints  []savepoint

	held      *plan.Tx
	heldSince time.Time
	// wait is how long it keeps the connection after idleSince. If it yields, it also gives way to any other.
	wait      time.Duration
	idleSince time.Time
	yields    bool
	// gaveWay says that it has lost a snapshot, and that no read has told the client so.
	gaveWay bool

	// failed says that it takes no more statements, and untold why, until the client has been told.
	failed bool
	untold error
}

type savepoint struct {
	name     string
	settings settings
	mark     wire.Savepoint
}

var (
	errAborted = Errorf("25P02", "current transaction is aborted, commands ignored until end of transaction block")
	errNoBlock = Errorf("25P01", "this statement can only be used in a transaction")
)

// Status reports whether a transaction is open, and whether it has failed.
func (s *Session) Status() (open, failed bool) { return s.tx.open, s.tx.failed }

// InBlock reports whether the client has opened a transaction by BEGIN.
func (s *Session) InBlock() bool { return s.tx.open && s.tx.origin == byBegin }

// Usable fails in a transaction that takes no more statements.
func (s *Session) Usable() error {
	if !s.tx.failed {
		return nil
	}
	err := cmp.Or(s.tx.untold, errAborted)
	s.tx.untold = nil
	return err
}

func (s *Session) begin(by origin) {
	if !s.tx.open {
		s.tx, s.next = transaction{open: true, origin: by, wishes: s.next, before: s.settings}, wishes{}
	}
}

// BeginBatch makes one transaction of all that comes before EndBatch, unless one is open.
func (s *Session) BeginBatch() { s.begin(byBatch) }

// EndBatch commits such a transaction, or rolls it back if it has failed.
func (s *Session) EndBatch(ctx context.Context) error {
	if !s.tx.open || s.tx.origin != byBatch {
		return nil
	}
	return s.commit(ctx)
}

// BeginSnapshot stands for read locks, which would hold up the application: the client sees no change either way.
func (s *Session) BeginSnapshot(ctx context.Context) error {
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.next = wishes{isolation: wire.RepeatableRead, readOnly: new(true)}
	s.begin(byLock)
	return nil
}

// EndSnapshot ends what BeginSnapshot began, if anything.
func (s *Session) EndSnapshot(ctx context.Context) error {
	if s.tx.origin != byLock {
		return nil
	}
	return s.commit(ctx)
}

// enter readies the transaction for a statement of some tier, and puts it in the call if it has a connection.
func (s *Session) enter(ctx context.Context, call *proxy.Call, tier syntax.Tier) error {
	locks := call.Settings.Lock != "" && !strings.HasPrefix(call.Settings.Lock, advisoryNote)
	writes := tier > syntax.TierRead || locks
	if tier > syntax.TierRead {
		s.keySequence = ""
	}
	switch {
	case locks && tier > syntax.TierRead:
		return notServed("only a read may end with a locking clause")
	case locks && s.Gate.StatusFor(s.Caller).Tier == syntax.TierRead:
		return refusal.New(refusal.Tier, "a read that locks its rows needs tier write, and this client has tier read")
	case writes && s.characteristics().readOnly:
		return &api.Error{Kind: api.Refused, State: wire.StateReadOnly,
			Message: "the client has made this transaction read-only"}
	case !writes && s.tx.gaveWay:
		s.tx.gaveWay = false
		return Errorf("55000", "the snapshot of this idle transaction was given up, and its next read takes another: "+
			"send this one again, or else end each transaction, or use READ COMMITTED")
	case tier >= syntax.TierDDL && !s.Database.TransactionalDDL:
		call.Tx = nil
		return s.commit(ctx)
	}
	if s.settings.now["autocommit"] == "0" {
		s.begin(byAutocommit)
	}
	tx := &s.tx
	tx.used = tx.open
	if tx.open && (writes || s.needsSnapshot()) {
		if err := s.hold(ctx); err != nil {
			return err
		}
		tx.wrote = tx.wrote || writes
		tx.yields = !tx.wrote && !s.askedForSnapshot()
		call.Tx, call.Wait = tx.held, min(call.Wait, s.transactionWait())
	}
	call.Settings = s.forGate
	return nil
}

func (s *Session) askedForSnapshot() bool {
	return s.tx.origin == byBegin || s.tx.isolation != "" || s.askedIsolation
}

func (s *Session) needsSnapshot() bool {
	return s.tx.held != nil || !strings.HasPrefix(string(s.characteristics().isolation), "READ ") &&
		(s.askedForSnapshot() || s.transactionWait() > 0 && s.Gate.Profile().Limits.Connections > 1)
}

func (s *Session) transactionWait() time.Duration { return s.Gate.Profile().Limits.TransactionWait }

// hold gives the transaction its connection, unless it has one.
func (s *Session) hold(ctx context.Context) (err error) {
	tx, wanted, wait := &s.tx, s.characteristics(), s.transactionWait()
	if tx.held != nil {
		return nil
	}
	if wait == 0 {
		return refusal.New(refusal.StatementKind,
			"no transaction may write or keep a snapshot, as limits.transaction_wait is 0").
			WithHint("send the statement outside a transaction, or propose a time with request limits.transaction_wait=1m")
	}
	// SQLite is serializable at every level.
	if wanted.isolation == readUncommitted || s.Dialect == syntax.SQLite {
		wanted.isolation = wire.ReadCommitted
	}
	s.server.queued.Add(1)
	// The server's own limit is for a console that has stopped. Ours come first: one for a statement's wait, one after it.
	tx.held, err = s.Gate.Changes.Begin(ctx, s.Caller, s.DB, wire.TxOptions{
		Isolation: wanted.isolation, ReadOnly: wanted.readOnly, SnapshotNow: tx.snapshotNow,
		IdleTimeout: 2*wait + wire.PingTimeout,
	})
	s.server.queued.Add(-1)
	tx.heldSince = time.Now()
	tx.wait = min(wait, cmp.Or(duration(s.settings.now["idle_in_transaction_session_timeout"], "ms"), wait))
	for i := 0; i < len(tx.savepoints) && err == nil; i++ {
		tx.savepoints[i].mark, err = tx.held.Savepoint(ctx)
	}
	return s.Gate.Drivers.Failed(err)
}

// isOverdue reports whether the transaction has had its locks for so long that no statement gains it more time.
func (s *Session) isOverdue() bool {
	return s.tx.held != nil && s.tx.wrote && time.Since(s.tx.heldSince) > s.Gate.Profile().Limits.LongTimeout
}

// nextCheck is when endIfIdle may next have something to do.
func (t *transaction) nextCheck() time.Time {
	if t.yields {
		return time.Now().Add(min(wayCheck, t.wait))
	}
	return t.idleSince.Add(t.wait)
}

// endIfIdle frees the connection of a transaction that has waited too long for its client.
func (s *Session) endIfIdle() {
	idle := time.Since(s.tx.idleSince)
	late := idle >= s.tx.wait
	if (late || idle >= wayCheck && s.server.queued.Load() > 0) && s.giveWay() || !late {
		return
	}
	why := "waited " + policy.ShortDuration(s.tx.wait) + " for its client (limits.transaction_wait)"
	if s.isOverdue() {
		why = "held locks for over " + policy.ShortDuration(s.Gate.Profile().Limits.LongTimeout) + " (limits.long_timeout)"
	}
	s.abandon(context.Background())
	s.tx.untold = Errorf("40000", "the transaction was rolled back, after it had %s", why)
}

// giveWay drops a snapshot that the client never asked for. Its next read fails to say so.
func (s *Session) giveWay() bool {
	if s.tx.held == nil || !s.tx.yields {
		return false
	}
	s.release(context.Background())
	s.tx.gaveWay = true
	return true
}

func (s *Session) release(ctx context.Context) {
	if s.tx.held != nil {
		_ = s.tx.held.Rollback(ctx) // a connection that cannot roll back is closed, which does
		s.tx.held = nil
	}
}

// abandon undoes all of the transaction. It stays open, so that nothing meant to be part of it can run alone.
func (s *Session) abandon(ctx context.Context) {
	s.release(ctx)
	_ = s.endLocks(ctx) // a failure frees them too
	s.tx.failed, s.tx.savepoints = true, nil
}

// Fail does to the transaction what the engine would after an error. A denial or a time-out undoes all of it.
func (s *Session) Fail(ctx context.Context, err error) {
	kind := api.AsError(err).Kind
	aborts := s.tx.open && (s.Dialect == syntax.Postgres || s.tx.origin == byBatch)
	switch {
	case s.tx.held == nil:
	case kind == api.Denied, kind == api.Timeout, s.tx.held.State() == wire.TxRolledBack, aborts && s.tx.savepoints == nil:
		if aborts || !s.giveWay() {
			s.abandon(ctx)
		}
	}
	if aborts {
		back := s.tx.before
		if len(s.tx.savepoints) > 0 {
			back = s.tx.savepoints[len(s.tx.savepoints)-1].settings
		}
		s.tx.failed = true
		s.useSettings(back)
	}
}

// commit ends the transaction, if any. One that has failed is rolled back.
func (s *Session) commit(ctx context.Context) (err error) {
	switch tx := &s.tx; {
	case !tx.open:
		return nil
	case tx.failed && tx.wrote && (tx.untold != nil || s.Dialect != syntax.Postgres && tx.origin != byBatch):
		err = cmp.Or(tx.untold, Errorf("40000", "nothing was committed: the transaction was rolled back at its error"))
	case tx.held != nil && !tx.failed:
		err = s.inGate(ctx, nil, func(ctx context.Context, call proxy.Call) error {
			call.Wait = min(call.Wait, s.transactionWait())
			return s.Gate.Changes.Commit(ctx, call)
		})
	}
	if err == nil && !s.tx.failed {
		s.tx.before = settings{s.settings.lasting, s.settings.lasting}
	}
	s.rollback(ctx)
	return err
}

// rollback ends the transaction, if any. PostgreSQL's settings go back with it.
func (s *Session) rollback(ctx context.Context) {
	s.release(ctx)
	_ = s.endLocks(ctx) // a failure frees them too
	ended := s.tx
	s.tx = transaction{}
	if ended.open && s.Dialect != syntax.MySQL {
		s.useSettings(ended.before)
	}
}

func (s *Session) addSavepoint(ctx context.Context, name string) (err error) {
	if s.settings.now["autocommit"] == "0" {
		s.begin(byAutocommit)
	}
	added := savepoint{name: name, settings: s.settings}
	switch {
	case !s.tx.open && s.Dialect == syntax.MySQL:
		return nil
	case !s.tx.open || s.tx.origin == byBatch:
		return errNoBlock
	case len(s.tx.savepoints) == maxSavepoints || len(name) > maxSetting:
		return Errorf("54000", "a transaction keeps at most %d savepoints: release some", maxSavepoints)
	case s.tx.held != nil:
		added.mark, err = s.tx.held.Savepoint(ctx)
	}
	if err == nil {
		s.tx.savepoints = append(s.tx.savepoints, added)
	}
	return s.Gate.Drivers.Failed(err)
}

// toSavepoint goes back to the latest savepoint of a name, or else releases it.
func (s *Session) toSavepoint(ctx context.Context, name string, goBack bool) (err error) {
	tx := &s.tx
	for at, found := range slices.Backward(tx.savepoints) {
		switch {
		case found.name != name:
			continue
		case tx.held != nil && goBack:
			err = tx.held.RollbackTo(ctx, found.mark)
		case tx.held != nil:
			err = tx.held.Release(ctx, found.mark)
		}
		if err != nil {
			return s.Gate.Drivers.Failed(err)
		}
		tx.savepoints = tx.savepoints[:at]
		if goBack {
			tx.savepoints, tx.failed = append(tx.savepoints, found), false
		}
		if goBack && s.Dialect != syntax.MySQL {
			s.useSettings(found.settings)
		}
		return nil
	}
	if !tx.open && s.Dialect != syntax.MySQL {
		return errNoBlock
	}
	return cmp.Or(tx.untold, Errorf("3B001", "the savepoint %.64q does not exist", name))
}
