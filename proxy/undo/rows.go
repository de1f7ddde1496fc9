// Package undo keeps the rows that writes change, and puts them back. It needs no trigger and no table of its own.
//
//  1. A Keeper runs a write between two reads in the write's own transaction. The first locks the rows
//     that it will reach (before.go), and the second finds what has become of them (after.go).
//  2. A Store holds those rows, from before the commit on (store.go).
//  3. A Reversal checks that they are still as the change left them, runs the opposite statements,
//     and checks that they are then exactly as they were (reverse.go).
//
// Kept rows hold masked values in clear. They go to the human and back to the database, and nowhere else.
package undo

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

const (
	// maxRowSize keeps the statement that restores a row below MariaDB's usual max_allowed_packet.
	maxRowSize = 15 << 20
	// maxChangeSize bounds the rows of one change.
	maxChangeSize = 64 << 20
	// batchRows is how many rows one of our statements names.
	batchRows = 500
)

// dialect holds what differs between the engines.
type dialect struct {
	syntax.Dialect
	// updateLock and deleteLock take the lock that the write itself would.
	updateLock, deleteLock string
	// bytes spells a binary value, and rawText a text that quotes cannot hold, from hexadecimal digits.
	bytes, rawText string
	// onConflict and overriding make a statement store the very values that it is given, or fail.
	onConflict, overriding string
	// settings make the engine take back any value that it holds, such as a zero date or a key of 0.
	settings []wire.Setting
	// returns says that a write can have RETURNING and still report all else.
	returns bool
}

var dialects = [...]dialect{
	syntax.Postgres: {
		Dialect: syntax.Postgres, updateLock: " FOR NO KEY UPDATE", deleteLock: " FOR UPDATE", returns: true,
		bytes: `'\x%s'`, rawText: `pg_catalog.convert_from('\x%s', 'SQL_ASCII')`, overriding: " OVERRIDING SYSTEM VALUE",
		settings: []wire.Setting{{Name: "array_nulls", Value: "on"}, {Name: "xmloption", Value: "content"}},
	},
	syntax.MySQL: {
		Dialect: syntax.MySQL, updateLock: " FOR UPDATE", deleteLock: " FOR UPDATE", bytes: "X'%s'", rawText: "_utf8mb4 X'%s'",
		settings: []wire.Setting{{Name: "sql_mode", Value: "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES"}},
	},
	syntax.SQLite: {
		Dialect: syntax.SQLite, bytes: "X'%s'", rawText: "CAST(X'%s' AS TEXT)", onConflict: " OR ABORT", returns: true,
	},
}

// Row is a row's values as SQL literals, with a NUL between them. It is empty for no row.
type Row string

const separator = "\x00"

func (r Row) values() []string { return strings.Split(string(r), separator) }

// first is the row cut to its first n values.
func (r Row) first(n int) Row {
	for i := range len(r) {
		if r[i] == separator[0] {
			n--
			if n == 0 {
				return r[:i]
			}
		}
	}
	return r
}

// Edit is what became of one row.
type Edit struct {
	Old Row `json:"old,omitempty"`
	New Row `json:"new,omitempty"`
}

func (e Edit) event() catalog.Event {
	switch {
	case e.Old == "":
		return catalog.Insert
	case e.New == "":
		return catalog.Delete
	}
	return catalog.Update
}

// Table is what one statement did to the rows of one table.
type Table struct {
	Schema string `json:"schema"`
	Name   string `json:"table"`
	// Columns start with the KeyWidth columns of the key, and leave out the generated ones.
	Columns  []string `json:"columns"`
	KeyWidth int      `json:"key"`
	Edits    []Edit   `json:"rows"`

	relation *catalog.Relation
	sql      *dialect
}

// Step is all that one statement did.
type Step []*Table

func newTable(known *catalog.Catalog, relation *catalog.Relation) *Table {
	t := &Table{Schema: relation.Schema, Name: relation.Table, relation: relation, sql: &dialects[known.Engine.Dialect()]}
	for _, index := range relation.Indexes {
		isUnfit := func(name string) bool {
			column := t.column(name)
			return column.Name == "" || column.Generated != "" || column.Nullable && !index.Primary
		}
		if index.Unique && (index.Primary || t.Columns == nil) && !slices.ContainsFunc(index.Columns, isUnfit) {
			t.Columns, t.KeyWidth = slices.Clone(index.Columns), len(index.Columns)
		}
	}
	for _, column := range relation.Columns {
		if column.Generated == "" && !slices.Contains(t.keyColumns(), column.Name) {
			t.Columns = append(t.Columns, column.Name)
		}
	}
	return t
}

func (t *Table) column(name string) catalog.Column {
	at := slices.IndexFunc(t.relation.Columns, func(column catalog.Column) bool { return column.Name == name })
	if at < 0 {
		return catalog.Column{}
	}
	return t.relation.Columns[at]
}

func (t *Table) keyColumns() []string { return t.Columns[:t.KeyWidth] }

func (t *Table) key(row Row) Row { return row.first(t.KeyWidth) }

func (t *Table) quoted() string { return t.sql.QuoteQualified(t.Schema, t.Name) }

// items is the select list for a Row, and then for further values. A qualifier ends with its dot.
func (t *Table) items(qualifier string, further ...string) string {
	var items []string
	for _, name := range t.Columns {
		item, declared := qualifier+t.sql.QuoteName(name), t.column(name).Type
		if t.sql.Dialect == syntax.MySQL && (strings.HasPrefix(declared, "float") || strings.HasPrefix(declared, "bit")) {
			item += " + 0" // MySQL prints only six digits of a FLOAT, and a BIT as bytes that it does not compare with
		}
		items = append(items, item)
	}
	items = append(items, further...)
	for i := range items {
		items[i] = fmt.Sprint(items[i], " AS locksql_", i)
	}
	return strings.Join(items, ", ")
}

// lossyTypes has, for some of MySQL's types, a test for a value that its text does not bring back: a decimal or
// a date inside JSON, and a time in the hour that repeats when the clocks go back.
var lossyTypes = map[string]string{
	"json":      "%[1]s <> CAST(CONCAT(%[1]s) AS JSON) OR CONCAT(%[1]s) <> CONCAT(CAST(CONCAT(%[1]s) AS JSON))",
	"timestamp": "UNIX_TIMESTAMP(%[1]s) > 0 AND UNIX_TIMESTAMP(%[1]s) <> UNIX_TIMESTAMP(CONCAT(%[1]s))",
}

// lossyText is that test for a character set, which can have two codes for one character, or a code for none.
const lossyText = "CAST(%[1]s AS BINARY) <> CAST(CONVERT(CONVERT(%[1]s USING utf8mb4) USING %[2]s) AS BINARY)"

// lossy is a condition for the rows in which a change would lose such a value, or is empty.
func (t *Table) lossy(change *effect.Change) string {
	var tests []string
	for _, c := range t.relation.Columns {
		name, _, _ := strings.Cut(c.Type, "(")
		isLost := change.Event&catalog.Delete != 0 || c.MarksChange || slices.Contains(change.Columns, c.Name)
		switch {
		case t.sql.Dialect != syntax.MySQL || c.Generated != "" || !isLost:
		case c.Charset != "":
			tests = append(tests, fmt.Sprintf(lossyText, t.sql.QuoteName(c.Name), c.Charset))
		case lossyTypes[name] != "":
			tests = append(tests, fmt.Sprintf(lossyTypes[name], t.sql.QuoteName(c.Name)))
		}
	}
	return strings.Join(tests, " OR ")
}

// among is a condition for the rows that have these keys.
func (t *Table) among(keys ...Row) string {
	terms := make([]string, len(keys))
	for i, key := range keys {
		terms[i] = string(key)
	}
	if t.KeyWidth == 1 {
		return t.sql.QuoteName(t.Columns[0]) + " IN (" + strings.Join(terms, ", ") + ")"
	}
	// Not every engine uses an index for IN with rows.
	for i, key := range keys {
		values := key.values()
		for k := range values {
			values[k] = t.sql.QuoteName(t.Columns[k]) + " = " + values[k]
		}
		terms[i] = strings.Join(values, " AND ")
	}
	return strings.Join(terms, " OR ")
}

func (t *Table) selectWhere(condition string) string {
	return "SELECT " + t.items("") + " FROM " + t.quoted() + " WHERE " + condition
}

var errTooLarge = errors.New("its rows are too large to keep")

// reader runs our queries for rows, with the settings and the time limit of a statement.
type reader struct {
	on   wire.Runner
	like wire.Statement
	// locks says that on is a transaction which may write.
	locks bool
}

func (r *reader) statement(sql string) wire.Statement {
	s := r.like
	s.SQL, s.Tier, s.Verb, s.Own, s.Access = sql, syntax.TierRead, "SELECT", true, catalog.Access{NoCompiling: true}
	s.Relations, s.Target, s.Hash, s.RowBound = nil, nil, "", wire.NoBound
	return s
}

// lock is the clause for rows that will meet an event.
func (r *reader) lock(event catalog.Event) string {
	sql := &dialects[r.like.Catalog.Engine.Dialect()]
	switch {
	case !r.locks:
		return ""
	case event == catalog.Update:
		return sql.updateLock
	}
	return sql.deleteLock
}

func (r *reader) rows(ctx context.Context, t *Table, sql, lock string) ([]Row, error) {
	statement, found := r.statement(sql), &collector{sql: t.sql, room: maxChangeSize}
	var err error
	if lock == "" {
		err = r.on.Read(ctx, statement, found)
	} else {
		statement.Tier = syntax.TierWrite
		_, err = r.on.Exec(ctx, statement, found)
	}
	if err == nil && found.room < 0 {
		err = errTooLarge
	}
	return found.rows, err
}

func (r *reader) byKeys(ctx context.Context, t *Table, keys []Row, lock string) (found []Row, err error) {
	for batch := range slices.Chunk(keys, batchRows) {
		rows, err := r.rows(ctx, t, t.selectWhere(t.among(batch...))+lock, lock)
		if err != nil {
			return nil, err
		}
		found = append(found, rows...)
	}
	return found, nil
}

// collector turns the last cells of each row into a Row, and passes the others on.
type collector struct {
	sql *dialect
	// ours is how many columns make the Row, or zero for all, and theirs how many stand before them.
	ours, theirs int
	next         wire.RowSink
	rows         []Row
	// room is the bytes that may still be kept. Once it is negative, rows are missing.
	room   int
	buffer []byte
}

func (*collector) CellLimit() int { return maxRowSize }

func (c *collector) Columns(columns []wire.Column) error {
	c.theirs = len(columns) - cmp.Or(c.ours, len(columns))
	if c.next == nil || c.theirs == 0 {
		c.next = nil
		return nil
	}
	return c.passed(c.next.Columns(columns[:c.theirs]))
}

func (c *collector) Row(cells []wire.Cell) error {
	if c.room >= 0 {
		c.buffer = c.buffer[:0]
		for _, cell := range cells[c.theirs:] {
			c.buffer = append(c.sql.appendLiteral(c.buffer, cell), separator...)
		}
		c.rows, c.room = append(c.rows, Row(c.buffer[:len(c.buffer)-1])), c.room-len(c.buffer)
		if len(c.buffer) > maxRowSize {
			c.room = -1
		}
	}
	if c.next == nil {
		return nil
	}
	for i := range cells[:c.theirs] {
		if len(cells[i].Data) > wire.MaxCell {
			cells[i].Data, cells[i].Cut = cells[i].Data[:wire.MaxCell], true
		}
	}
	return c.passed(c.next.Row(cells[:c.theirs]))
}

func (c *collector) passed(err error) error {
	if errors.Is(err, wire.ErrEnough) {
		c.next = nil
		return nil
	}
	return err
}

func (d *dialect) appendLiteral(text []byte, cell wire.Cell) []byte {
	isNumber := cell.Kind == catalog.KindDecimal || cell.Kind == catalog.KindFloat
	switch {
	case cell.Null:
		return append(text, "NULL"...)
	case isNumber && d.Dialect == syntax.SQLite:
		return append(text, strings.Replace(string(cell.Data), "Inf", "9e999", 1)...)
	case isNumber && d.Dialect == syntax.MySQL && string(cell.Data) == "-0":
		return append(text, "-0e0"...)
	case cell.Kind == catalog.KindInteger, isNumber && d.Dialect != syntax.Postgres:
		return append(text, cell.Data...)
	case cell.Kind == catalog.KindBinary:
		return fmt.Appendf(text, d.bytes, hex.EncodeToString(cell.Data))
	case !utf8.Valid(cell.Data) || slices.Contains(cell.Data, 0):
		return fmt.Appendf(text, d.rawText, hex.EncodeToString(cell.Data))
	case slices.Contains(cell.Data, '\'') || slices.Contains(cell.Data, '\\'):
		return append(text, d.QuoteString(string(cell.Data))...)
	}
	return append(append(append(text, '\''), cell.Data...), '\'')
}
