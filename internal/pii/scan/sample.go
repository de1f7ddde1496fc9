package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/wire"
)

const (
	// sampleRows are read from a table's start, and as many from the end of its primary key.
	sampleRows = 200
	// sampleChars is how much of a value is looked at.
	sampleChars = 4096
)

// prefixes shortens a long value on the server. SQLite loads it whole in any case.
var prefixes = map[syntax.Dialect]string{
	syntax.Postgres: "pg_catalog.left(%s::pg_catalog.text, %d)",
	syntax.MySQL:    "LEFT(%s, %d)",
}

var errBudget = errors.New("the scan's time is up")

type sampler struct {
	Config
	deadline  time.Time
	detectors pii.Detectors
}

// sample fills the profiles of a table's columns. An error ends the scan.
func (s *sampler) sample(ctx context.Context, t *table) error {
	columns := t.wanted()
	err := s.sampleColumns(ctx, t, columns)
	// One column can fail the read: the account may lack it, or a value may be unreadable.
	if _, refused := errors.AsType[*wire.ServerError](err); refused && len(columns) > 1 {
		if _, err = s.read(ctx, t, nil, ""); err == nil {
			for i := 0; i < len(columns) && !endsScan(ctx, err); i++ {
				err = s.sampleColumns(ctx, t, columns[i:i+1])
			}
		}
	}
	if endsScan(ctx, err) {
		return err
	}
	for _, c := range t.wanted() {
		c.state = failed
	}
	return nil
}

func endsScan(ctx context.Context, err error) bool {
	return errors.Is(err, errBudget) || errors.Is(err, wire.ErrConnectionLost) || err != nil && ctx.Err() != nil
}

func (s *sampler) sampleColumns(ctx context.Context, t *table, columns []*column) error {
	rows, err := s.read(ctx, t, columns, "")
	if err != nil {
		return err
	}
	// What a column is used for drifts, so the newest rows count too, if they can be had.
	if order := s.newestFirst(t); rows == sampleRows && order != "" {
		if _, err = s.read(ctx, t, columns, order); endsScan(ctx, err) {
			return err
		}
	}
	for _, c := range columns {
		c.state = sampled
	}
	return nil
}

func (s *sampler) newestFirst(t *table) string {
	key := slices.Clone(t.PrimaryKey())
	if generated := slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return c.GeneratedKey }); generated >= 0 {
		key = []string{t.Columns[generated].Name}
	}
	if len(key) == 0 {
		return ""
	}
	for i, part := range key {
		key[i] = "t." + s.Catalog.Engine.Dialect().QuoteName(part) + " DESC"
	}
	return " ORDER BY " + strings.Join(key, ", ")
}

func (s *sampler) read(ctx context.Context, t *table, columns []*column, order string) (rows int, err error) {
	if time.Now().After(s.deadline) {
		return 0, errBudget
	}
	dialect := s.Catalog.Engine.Dialect()
	outputs := make([]string, max(1, len(columns)))
	outputs[0] = "1"
	for i, c := range columns {
		outputs[i] = "t." + dialect.QuoteName(c.name.Column)
		if prefix := prefixes[dialect]; prefix != "" && !isNumeric(c.kind) {
			outputs[i] = fmt.Sprintf(prefix, outputs[i], sampleChars)
		}
	}
	sql := fmt.Sprintf("SELECT %s FROM %s.%s AS t%s LIMIT %d",
		strings.Join(outputs, ", "), dialect.QuoteName(t.Schema), dialect.QuoteName(t.Table), order, sampleRows)
	sink := profileSink{columns: columns, reader: newReader(s.detectors)}
	err = s.Read(ctx, wire.Statement{SQL: sql, Tier: syntax.TierRead, Verb: "SELECT", Timeout: s.Timeout}, &sink)
	return sink.rows, err
}

// profileSink counts traits as the rows pass, and keeps none of them.
type profileSink struct {
	columns []*column
	reader  *reader
	rows    int
}

func (p *profileSink) Columns([]wire.Column) error { return nil }

func (p *profileSink) Row(cells []wire.Cell) error {
	p.rows++
	for i, cell := range cells[:min(len(cells), len(p.columns))] {
		if !cell.Null {
			p.columns[i].values.add(p.reader, cell, p.columns[i].hint.isKey)
		}
	}
	return nil
}
