package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/wire"
)

// Drivers is what native front ends need of the database beside statements. None of it reads a table.
type Drivers struct {
	// Port opens the loopback port, and gives the caller's password for it. It is set before any client is served.
	Port func(caller ticket.Principal) (api.Port, error)

	gate *Gate
}

// Server describes the database.
func (d *Drivers) Server() wire.Server { return d.gate.config.Session.Server() }

// Databases lists those that the profile serves.
func (d *Drivers) Databases() []string { return d.gate.config.Session.Databases() }

// TryHold lets a read keep its connection for a slow client, unless that could be the pool's last.
func (d *Drivers) TryHold() (release func(), ok bool) { return d.gate.config.Session.TryHold() }

// CheckSetting has the database try settings, and returns its spelling of the last one's value.
func (d *Drivers) CheckSetting(ctx context.Context, db string, settings []wire.Setting) (value string, err error) {
	if db == "" {
		db = d.Databases()[0]
	}
	err = d.gate.config.Session.Read(ctx, db, func(conn wire.Conn) (err error) {
		value, err = conn.(wire.SettingChecker).CheckSetting(ctx, settings)
		return err
	})
	server, rejected := errors.AsType[*wire.ServerError](err)
	if rejected && !errors.Is(err, wire.ErrConnectionLost) {
		// The message can quote nothing but the client's own value.
		return "", &api.Error{Kind: api.Failed, State: "22023", Message: server.Message}
	}
	return value, d.Failed(err)
}

// Convert has the database turn a client's or a masked value into its other format.
func (d *Drivers) Convert(
	ctx context.Context, db string, typeID uint32, value []byte, toBinary bool, settings []wire.Setting,
) (converted []byte, err error) {
	err = d.gate.config.Session.Read(ctx, db, func(conn wire.Conn) (err error) {
		converter, converts := conn.(wire.Converter)
		if !converts {
			return api.Errorf(api.Failed, "the type has no binary format here")
		}
		converted, err = converter.Convert(ctx, typeID, value, toBinary, settings)
		return err
	})
	return converted, d.Failed(err)
}

// Keep takes a connection for a client's advisory locks, which the server hangs up once it has been idle for so long.
func (d *Drivers) Keep(ctx context.Context, db string, idle time.Duration) (*wire.Tx, error) {
	tx, err := d.gate.config.Session.Begin(ctx, db,
		wire.TxOptions{Isolation: wire.ReadCommitted, ReadOnly: true, IdleTimeout: idle})
	if err != nil {
		return nil, d.Failed(err)
	}
	if _, err := d.Ask(ctx, db, nil, "1"); err != nil {
		_ = tx.Rollback(ctx) // a connection that cannot roll back is closed
		return nil, api.Errorf(api.Failed, "an advisory lock needs a session of its own, and no second one answers: "+
			"behind a pooler, ask the user for a larger pool there")
	}
	return tx, nil
}

// Ask evaluates a quick expression of ours, on a kept connection or else on any. NULL is "".
func (d *Drivers) Ask(ctx context.Context, db string, kept *wire.Tx, expression string) (value string, err error) {
	read := func(conn wire.Runner) error {
		return conn.Read(context.WithoutCancel(ctx),
			wire.Statement{SQL: "SELECT " + expression, Verb: "SELECT", Timeout: wire.PingTimeout, Own: true},
			wire.RowFunc(func(cells []wire.Cell) { value = string(cells[0].Data) }))
	}
	if kept != nil {
		err = read(kept)
	} else {
		err = d.gate.config.Session.Read(ctx, db, func(conn wire.Conn) error { return read(conn) })
	}
	return value, d.Failed(err)
}

// Relation finds a table as a call's statement would.
func (d *Drivers) Relation(ctx context.Context, call Call, db, name string) (*catalog.Relation, error) {
	snapshot, err := d.gate.planner.CurrentSnapshot(call.start(ctx),
		plan.Request{Tx: call.Tx, Statement: api.Statement{DB: db, SQL: name}})
	if err != nil {
		return nil, err
	}
	return snapshot.Analyzer.Resolve(name)
}

// SetConstraints chooses when the call's transaction checks the constraints of these quoted names, or ALL.
func (d *Drivers) SetConstraints(ctx context.Context, call Call, names, mode string) error {
	snapshot, err := call.Tx.Snapshot(call.start(ctx))
	if err == nil {
		_, err = call.Tx.Exec(ctx, wire.Statement{
			SQL: "SET CONSTRAINTS " + names + " " + mode, Tier: syntax.TierDDL, Verb: "SET CONSTRAINTS",
			Catalog: snapshot.Catalog, Timeout: snapshot.Limits().StatementTimeout,
		}, nil)
	}
	return d.Failed(err)
}

// Failed words the failure, if any, of the work around a client's statements.
func (d *Drivers) Failed(err error) error {
	if err == nil {
		return nil
	}
	return d.gate.report.RunFailed(err, syntax.TierRead, false)
}

// OnlyReads is a Call's Enter that refuses any other statement.
func OnlyReads(_ context.Context, _ *Call, tier syntax.Tier) error {
	if tier > syntax.TierRead {
		return refusal.New(refusal.StatementKind, "only a read can be exported").WithHint("send it with query")
	}
	return nil
}
