package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// What only a native client asks of a run: locks on the rows that it reads, and PostgreSQL's lastval().

// ReadOn runs a read. One that locks its rows does so only now, so that nothing is locked before the decision.
func (c *Checked) ReadOn(ctx context.Context, conn wire.Runner, rows wire.RowSink) error {
	statement := c.Statement()
	if c.Settings.Lock == "" {
		return conn.Read(ctx, statement, rows)
	}
	statement.SQL += c.Settings.Lock
	statement.Tier, statement.RowBound = syntax.TierWrite, wire.NoBound
	_, err := conn.Exec(ctx, statement, rows)
	return err
}

// hidesInsertID reports whether MySQL's answer to a driver would have to give an insert id that it may not know.
func (a *Analysed) hidesInsertID() bool {
	if !a.Whole || a.Script || a.Snapshot.Dialect() != syntax.MySQL || len(a.Analysis.Outputs) > 0 ||
		a.Analysis.Verb != "INSERT" && a.Analysis.Verb != "REPLACE" || a.ShowsInsertID() {
		return false
	}
	target := a.Analysis.Write.Target
	return target.Kind == catalog.View || slices.ContainsFunc(target.Columns, func(c catalog.Column) bool { return c.GeneratedKey })
}

// KeySequence is SQL for the sequence that surely numbers each row of a driver's INSERT on PostgreSQL, or "".
// A statement with RETURNING gets its keys from that.
func (a *Analysed) KeySequence() string {
	reach, dialect := a.Analysis.Reach, a.Snapshot.Dialect()
	if !a.Whole || dialect != syntax.Postgres || a.Analysis.Verb != "INSERT" || len(a.Analysis.Outputs) > 0 ||
		!a.ShowsInsertID() || len(reach.Triggers) > 0 {
		return ""
	}
	target := a.Analysis.Write.Target
	key := slices.IndexFunc(target.Columns, func(column catalog.Column) bool { return column.GeneratedKey })
	if key < 0 || reach.Changes[0].InWith || slices.Contains(reach.Changes[0].Filled, target.Columns[key].Name) {
		return ""
	}
	table := dialect.QuoteQualified(target.Schema, target.Table)
	return "CAST(pg_catalog.pg_get_serial_sequence(" + dialect.QuoteString(table) + ", " +
		dialect.QuoteString(target.Columns[key].Name) + ") AS regclass)"
}

// readKey asks for the last key that such an INSERT was given, while its connection is still ours.
func (c *Checked) readKey(ctx context.Context, tx *Tx, written *wire.WriteResult) {
	sequence := c.KeySequence()
	if sequence == "" || written.Affected == 0 {
		return
	}
	var key number
	sql := "SELECT id FROM pg_catalog.lastval() AS id WHERE id = pg_catalog.currval(" + sequence + ")"
	_ = tx.Read(ctx, c.rowsQuery(sql, c.timeout()), &key) // without the privilege, the key stays unknown
	written.GeneratedID = uint64(key)
}

// ReadsNoRows reports whether a write only adds the rows that it lists, so that its ticket needs no query.
func (a *Analysed) ReadsNoRows() bool {
	for token := range syntax.Tokens(a.Snapshot.Dialect(), a.SQL) {
		if token.Kind == syntax.TokenWord && slices.Contains([]string{"SELECT", "TABLE"}, strings.ToUpper(token.Text)) {
			return false
		}
	}
	return a.Analysis.Verb == "INSERT" && len(a.Analysis.Counts)+len(a.Analysis.Matches) == 0 &&
		len(a.Analysis.Reach.Changes) == 1 && a.Analysis.Reach.Changes[0].Listed > 0
}
