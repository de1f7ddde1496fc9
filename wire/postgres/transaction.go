package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/locksql/locksql/wire"
)

// transaction is the state of a wire.Tx. Each call in it runs in a savepoint, in place of a transaction of its own.
type transaction struct {
	*conn
	// searchPath is the session's own, which a write's settings replace until the transaction ends.
	searchPath string
	// savepointTag is the command tag of the latest step that made or released the call's savepoint.
	savepointTag string
	// failed stands for the server's aborted state where we rolled a failed statement back to its savepoint.
	failed bool
	// commitTimeout is that of the latest write, under which deferred triggers run.
	commitTimeout time.Duration

	// spare is set when the transaction keeps one snapshot, and so sees no later migration in the system catalogs.
	spare func(context.Context, func(wire.Conn) error) error
	// schemaBeforeDDL is the schema's digest before the transaction's first DDL, when spare is set.
	schemaBeforeDDL string
}

var errSchemaChanged = &wire.ServerError{State: "40001", Message: "the schema changed after the transaction began"}

func (c *conn) Begin(ctx context.Context, options wire.TxOptions) (*wire.Tx, error) {
	level, err := options.Level()
	if err != nil {
		return nil, err
	}
	begin := "BEGIN"
	if level != wire.ServerDefault {
		begin += " ISOLATION LEVEL " + string(level)
	}
	readOnly := options.ReadOnly || c.target.ReadOnly
	if readOnly {
		begin += " READ ONLY"
	}
	tx := &transaction{conn: c}
	const askSQL = `SELECT pg_catalog.current_setting('search_path'), ` +
		`pg_catalog.current_setting('transaction_isolation')`
	ask := step{sql: askSQL, reused: true, width: 2, each: func(r row) error {
		tx.searchPath = r.text(0)
		if !strings.HasPrefix(r.text(1), "read ") {
			tx.spare = options.Spare
		}
		return nil
	}}
	steps := append([]step{{sql: begin}, ask, c.settingsStep(systemPath, ownTimeout, nil)},
		c.limitSteps(cmp.Or(options.IdleTimeout, wire.DefaultIdleTimeout), !readOnly)...)
	err = timed(ctx, ownTimeout, func(ctx context.Context) error { return c.exchange(ctx, steps...) })
	if err != nil {
		return nil, c.endCall(ctx, err)
	}
	c.tx = tx
	return wire.NewTx(tx), nil
}

func (t *transaction) State() wire.TxState {
	switch {
	case t.lost || t.status == statusIdle:
		return wire.TxRolledBack
	case t.failed || t.status == statusAborted:
		return wire.TxFailed
	}
	return wire.TxOpen
}

func (t *transaction) Control(ctx context.Context, sql string) error {
	err := timed(ctx, ownTimeout, func(ctx context.Context) error { return t.exchange(ctx, step{sql: sql}) })
	if err == nil {
		t.failed = false // only ROLLBACK TO reaches a failed transaction
	}
	return err
}

func (t *transaction) End(ctx context.Context, commit bool) error {
	t.tx = nil
	if t.lost {
		return wire.ErrConnectionLost
	}
	if !commit {
		return t.endCall(ctx, nil)
	}
	return t.transact(ctx, t.commitTimeout+ownTimeout, func(ctx context.Context) error {
		return t.commit(ctx, checkDeferred, step{sql: "COMMIT"})
	})
}

// Read fails the transaction where the server would have, had the statement not run in a savepoint.
func (t *transaction) Read(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
	err := t.conn.Read(ctx, statement, rows)
	t.failed = !statement.Own && (hasState(err) || errors.Is(err, wire.ErrTimeout) || err != nil && ctx.Err() != nil)
	return err
}

// inSavepoints replaces the steps that would begin and end a call's own transaction.
func (t *transaction) inSavepoints(steps []step) []step {
	replaced := make([]step, 0, len(steps)+4)
	for _, s := range steps {
		switch s.role {
		case beginsRead, beginsWrite:
			replaced = append(replaced, step{sql: "SAVEPOINT locksql_call", reused: true, tag: &t.savepointTag},
				step{sql: "SELECT pg_catalog.set_config('search_path', $1, true)", reused: true, args: []string{
					t.searchPath,
				}})
			if s.role == beginsRead {
				replaced = append(replaced, step{sql: "SET LOCAL transaction_read_only = on", reused: true})
			}
		case rollsBack:
			if t.inSavepoint() || len(replaced) > 0 {
				replaced = append(replaced, step{sql: "ROLLBACK TO locksql_call", reused: true}, t.release())
			}
		default:
			replaced = append(replaced, s)
		}
	}
	return replaced
}

func (t *transaction) release() step {
	return step{sql: "RELEASE locksql_call", reused: true, tag: &t.savepointTag}
}

func (t *transaction) inSavepoint() bool { return t.savepointTag == "SAVEPOINT" }

// keepsSnapshot reports whether the open transaction, if any, cannot see a later migration.
func (c *conn) keepsSnapshot() bool { return c.tx != nil && c.tx.spare != nil }

// verifyOutside repeats a statement's checks on another connection, which sees the latest definitions.
func (c *conn) verifyOutside(ctx context.Context, statement wire.Statement) error {
	if !c.keepsSnapshot() || statement.Catalog == nil {
		return nil
	}
	before := c.tx.schemaBeforeDDL
	err := c.tx.spare(ctx, func(spare wire.Conn) error {
		other := spare.(*conn)
		if before == "" {
			return other.verify(ctx, statement)
		}
		// No other connection sees our own DDL, so all that can be asked is that nothing else has changed.
		now, err := other.schemaDigest(ctx)
		if err == nil && now != before {
			return wire.ErrStale
		}
		return err
	})
	if errors.Is(err, wire.ErrStale) {
		return errSchemaChanged
	}
	return err
}

// sameFiles fails if a table was truncated or rewritten after the snapshot, to which it would then look empty.
// No lock keeps that out, since a read gives up its own.
func sameFiles(statement wire.Statement) step {
	var oids []string
	for _, relation := range statement.Relations {
		oids = append(oids, fingerprintOf(relation).oid)
	}
	const sql = `SELECT 1 FROM pg_catalog.pg_class c WHERE c.oid = ANY ($1::oid[])
		AND c.relfilenode <> 0::oid AND c.relfilenode <> pg_catalog.pg_relation_filenode(c.oid)`
	return step{sql: sql, reused: true, width: 1, args: []string{array(oids)}, each: func(row) error {
		return errSchemaChanged
	}}
}

// beforeDDL notes what verifyOutside will compare with.
func (t *transaction) beforeDDL(ctx context.Context) (err error) {
	if t.spare != nil && t.schemaBeforeDDL == "" {
		t.schemaBeforeDDL, err = t.schemaDigest(ctx)
	}
	return err
}

func (c *conn) schemaDigest(ctx context.Context) (digest string, err error) {
	err = c.inspect(ctx, step{sql: schemaDigestSQL, reused: true, width: 2, each: func(r row) error {
		digest = r.text(1)
		return nil
	}})
	return digest, err
}
