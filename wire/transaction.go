package wire

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Isolation is a transaction's isolation level, spelled as in SQL. SQLite is serializable at every level.
type Isolation string

// The isolation levels.
const (
	ServerDefault  Isolation = ""
	ReadCommitted  Isolation = "READ COMMITTED"
	RepeatableRead Isolation = "REPEATABLE READ"
	Serializable   Isolation = "SERIALIZABLE"
)

// DefaultIdleTimeout is how long a server keeps the locks of a console that has stopped answering.
const DefaultIdleTimeout = 30 * time.Second

// TxOptions says what kind of transaction to begin.
type TxOptions struct {
	Isolation Isolation
	ReadOnly  bool
	// SnapshotNow has MySQL take its snapshot at once, and not at the first read.
	SnapshotNow bool
	// IdleTimeout is how long the server waits for the next call before it hangs up, which
	// rolls the transaction back. Zero means DefaultIdleTimeout. SQLite has no server to do that.
	IdleTimeout time.Duration
	// Spare lends a second connection to the same database. Above read committed, PostgreSQL and
	// MySQL run a statement by the latest definitions but show the snapshot's, so the latest must be
	// read from outside. Without Spare the transaction is read committed, and may ask for no more.
	Spare func(ctx context.Context, work func(Conn) error) error
}

// Level is the isolation level to ask the server for.
func (o TxOptions) Level() (Isolation, error) {
	switch {
	case o.Isolation != ServerDefault && o.Isolation != ReadCommitted &&
		o.Isolation != RepeatableRead && o.Isolation != Serializable:
		return "", errors.New("unknown isolation level")
	case o.Spare != nil:
		return o.Isolation, nil
	case o.Isolation == ServerDefault || o.Isolation == ReadCommitted:
		return ReadCommitted, nil
	}
	return "", errors.New("an isolation level above read committed needs a second connection")
}

// TxState says what a transaction can still do. Engines differ in which errors change it.
type TxState int

const (
	// TxOpen takes statements. On MySQL, MariaDB and SQLite, most errors undo only their own statement and
	// leave it so. On every engine, so do ErrStale before a statement ran and a sink that stopped a read.
	TxOpen TxState = iota
	// TxFailed follows a failed Read or Exec on PostgreSQL. RollbackTo opens the transaction again.
	TxFailed
	// TxRolledBack says that the engine has undone all of it, as after a deadlock on MySQL or a lost
	// connection. Its savepoints are gone too. It must still be ended.
	TxRolledBack
	// TxEnded follows Commit or Rollback.
	TxEnded
)

// Errors of transactions.
var (
	ErrTxEnded = errors.New("the transaction has ended")
	// ErrTxAborted answers a call on a transaction that is in TxFailed or TxRolledBack.
	ErrTxAborted = &ServerError{State: "25P02", Message: "the transaction is aborted"}
	// ErrNotInTx answers a statement that cannot run inside a transaction, such as MySQL's DDL.
	ErrNotInTx = &ServerError{State: StateNotInTx, Message: "the statement cannot run inside a transaction"}
)

// Savepoint is a place in a transaction to go back to. A client's own name for it never reaches the server.
type Savepoint int

func (s Savepoint) name() string { return "locksql_" + strconv.Itoa(int(s)) }

// EngineTx is what an engine provides for a Tx: a connection whose calls run in its open transaction.
type EngineTx interface {
	Runner
	State() TxState
	// Control runs SAVEPOINT, ROLLBACK TO or RELEASE.
	Control(ctx context.Context, sql string) error
	// End commits or rolls back, and leaves no transaction open whatever it returns.
	End(ctx context.Context, commit bool) error
}

// Tx is a transaction that spans calls, used by one goroutine at a time. Its Conn must be left alone
// until Commit or Rollback. A catalog read through it shows its own DDL, so it is for this Tx alone.
//
// Read changes nothing, even here. A query that locks its rows, such as SELECT … FOR UPDATE, goes through Exec.
type Tx struct {
	// engine is nil once the transaction has ended.
	engine     EngineTx
	savepoints Savepoint
	afterEnd   func(error)
}

// NewTx is for an engine's Begin.
func NewTx(engine EngineTx) *Tx { return &Tx{engine: engine} }

// AfterEnd has Commit or Rollback pass its outcome to f, once the connection is free.
func (t *Tx) AfterEnd(f func(error)) { t.afterEnd = f }

// State says what the transaction can still do.
func (t *Tx) State() TxState {
	if t.engine == nil {
		return TxEnded
	}
	return t.engine.State()
}

// whileOpen makes a call on the engine, if the transaction takes statements.
func whileOpen[T any](t *Tx, call func() (T, error)) (none T, err error) {
	switch t.State() {
	case TxOpen:
		return call()
	case TxEnded:
		return none, ErrTxEnded
	}
	return none, ErrTxAborted
}

func (t *Tx) do(call func() error) error {
	_, err := whileOpen(t, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// Catalog implements Runner.
func (t *Tx) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	return whileOpen(t, func() (*catalog.Catalog, error) { return t.engine.Catalog(ctx) })
}

// Explain implements Runner.
func (t *Tx) Explain(ctx context.Context, statement Statement) (*Node, error) {
	return whileOpen(t, func() (*Node, error) { return t.engine.Explain(ctx, statement) })
}

// Definitions implements Runner.
func (t *Tx) Definitions(ctx context.Context, statement Statement) (Definitions, error) {
	return whileOpen(t, func() (Definitions, error) { return t.engine.Definitions(ctx, statement) })
}

// Describe implements Runner.
func (t *Tx) Describe(ctx context.Context, statement Statement, declared []uint32, sink RowSink) ([]uint32, error) {
	return whileOpen(t, func() ([]uint32, error) { return t.engine.Describe(ctx, statement, declared, sink) })
}

// Read implements Runner.
func (t *Tx) Read(ctx context.Context, statement Statement, rows RowSink) error {
	return t.do(func() error { return t.engine.Read(ctx, statement, rows) })
}

// Exec implements Runner.
func (t *Tx) Exec(ctx context.Context, statement Statement, rows RowSink) (WriteResult, error) {
	return whileOpen(t, func() (WriteResult, error) { return t.engine.Exec(ctx, statement, rows) })
}

// Savepoint marks the present state.
func (t *Tx) Savepoint(ctx context.Context) (Savepoint, error) {
	t.savepoints++
	return t.savepoints, t.do(func() error { return t.engine.Control(ctx, "SAVEPOINT "+t.savepoints.name()) })
}

// Release forgets a savepoint and those after it, and keeps the changes.
func (t *Tx) Release(ctx context.Context, savepoint Savepoint) error {
	return t.do(func() error { return t.engine.Control(ctx, "RELEASE SAVEPOINT "+savepoint.name()) })
}

// RollbackTo undoes all that followed a savepoint, which can be used again.
func (t *Tx) RollbackTo(ctx context.Context, savepoint Savepoint) error {
	rollBack := func() error { return t.engine.Control(ctx, "ROLLBACK TO SAVEPOINT "+savepoint.name()) }
	if t.State() == TxFailed {
		return rollBack()
	}
	return t.do(rollBack)
}

// Commit ends the transaction. Unless it returns nil or ErrOutcomeUnknown, the transaction was rolled back.
func (t *Tx) Commit(ctx context.Context) error {
	state := t.State()
	if state == TxFailed || state == TxRolledBack {
		return errors.Join(ErrTxAborted, t.Rollback(ctx))
	}
	return t.end(ctx, true)
}

// Rollback ends the transaction even if ctx has ended. It may be deferred: a second end only gives ErrTxEnded.
func (t *Tx) Rollback(ctx context.Context) error { return t.end(context.WithoutCancel(ctx), false) }

// Abandon ends the transaction, and has its connection closed, for a session whose state is in doubt.
func (t *Tx) Abandon() {
	t.engine = nil
	t.afterEnd(ErrConnectionLost)
}

func (t *Tx) end(ctx context.Context, commit bool) error {
	if t.engine == nil {
		return ErrTxEnded
	}
	err := t.engine.End(ctx, commit)
	t.engine = nil
	if t.afterEnd != nil {
		t.afterEnd(err)
	}
	return err
}
