package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

const (
	// firstRows are read from every table. A longer one also gives spreadRows from each of spreadPlaces.
	firstRows                = 200
	spreadPlaces, spreadRows = 20, 20
	// wholeRows is the longest table whose short columns are read to the end, for what a sample would miss.
	wholeRows = 250_000
	// longestShort is the most bytes of a value that is not prose.
	longestShort = 256
	// sampleChars is how much of a value is looked at.
	sampleChars = 4096
)

// sampling is how each dialect is asked for a sample.
var sampling = map[syntax.Dialect]struct {
	// text and binary shorten a long value on the server. SQLite loads it whole in any case.
	text, binary string
	// pages picks a percentage of a table's pages, and rowID numbers the rows of a table that has no key.
	pages, rowID string
}{
	syntax.Postgres: {
		text: "pg_catalog.left(%s::pg_catalog.text, %d)", binary: "pg_catalog.substr(%s, 1, %d)",
		pages: " TABLESAMPLE SYSTEM (%f) REPEATABLE (1)",
	},
	syntax.MySQL:  {text: "LEFT(%s, %d)", binary: "LEFT(%s, %d)"},
	syntax.SQLite: {rowID: "_rowid_"},
}

var errBudget = errors.New("the scan's time is up")

// sampler reads tables on one connection at a time.
type sampler struct {
	*Config
	valueReader
	deadline time.Time
}

// sample fills the profiles of a table's columns. An error ends the scan.
func (s *sampler) sample(ctx context.Context, t *table) error {
	columns := slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return !c.needsValues() })
	defer func() {
		for _, c := range columns {
			c.values.release()
			c.settleKind()
		}
	}()
	for _, relation := range t.copies {
		err := s.sampleColumns(ctx, t, relation, columns)
		// One column can fail the read: the account may lack it, or a value may be unreadable.
		_, refused := errors.AsType[*wire.ServerError](err)
		oneByOne := refused && len(columns) > 1 && s.run(ctx, s.query(relation, nil, "", 1), func([]wire.Cell) {}) == nil
		for i := 0; i < len(columns) && !endsScan(ctx, err); i++ {
			if oneByOne {
				err = s.sampleColumns(ctx, t, relation, columns[i:i+1])
			}
			if err != nil {
				columns[i].problem = NoSample
			}
		}
		if endsScan(ctx, err) {
			return err
		}
		for _, c := range columns {
			met := s.Met[relation.ColumnName(c.Name)]
			if met != nil && c.values.count == 0 {
				s.add(c.values, met)
				c.values.count = 1
			}
		}
	}
	t.sampled = true
	return nil
}

// needsValues is false where a sample could change nothing, so that passwords are not read at all.
func (c *column) needsValues() bool {
	isPassword := c.name.reason == Password && !c.name.doubtful && !c.kind.HoldsNoText()
	isCounter := c.GeneratedKey && c.kind == catalog.KindInteger
	return (c.judged || c.masked != "") && !isPassword && !isCounter && !isGeometry(c.Column)
}

func endsScan(ctx context.Context, err error) bool {
	return errors.Is(err, errBudget) || errors.Is(err, wire.ErrConnectionLost) || err != nil && ctx.Err() != nil
}

func (s *sampler) sampleColumns(ctx context.Context, t *table, relation *catalog.Relation, columns []*column) error {
	if len(columns) == 0 {
		return nil
	}
	rows, err := s.read(ctx, columns, s.query(relation, columns, "", firstRows))
	if err != nil || rows < firstRows {
		return err
	}
	t.long = true
	spreadErr := s.spread(ctx, relation, columns)
	if endsScan(ctx, spreadErr) {
		return spreadErr
	}
	columns = slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return !c.isWorthReadingWhole() })
	if len(columns) == 0 || relation.EstimatedRows > wholeRows {
		t.partly = true
		return spreadErr
	}
	for _, c := range columns {
		c.values.countAgain()
	}
	rows, err = s.read(ctx, columns, s.query(relation, columns, "", wholeRows))
	for _, c := range columns {
		c.values.count = max(c.values.count, c.values.distinct)
	}
	t.partly = t.partly || err != nil || rows == wholeRows
	if endsScan(ctx, err) || spreadErr != nil {
		return err
	}
	return nil
}

// isWorthReadingWhole picks the columns that are cheap to read, and that one rare value could make unsafe to show.
func (c *column) isWorthReadingWhole() bool {
	isSure := c.name.reason != "" && c.name.reason != anyName && !c.name.doubtful && c.name.fits(c.kind)
	isShortText := !c.Kind.HoldsNoText() && c.values.longest <= longestShort && c.values.leaves == nil &&
		!c.values.most(proseShape)
	return c.judged && !isSure && (c.values.count == 0 || isShortText || c.holdsAttributes())
}

// spread reads rows from all over a table, with no more than a few pages or index look-ups.
func (s *sampler) spread(ctx context.Context, relation *catalog.Relation, columns []*column) error {
	dialect := s.Catalog.Engine.Dialect()
	places, err := s.keyPlaces(ctx, relation)
	var parts []string
	switch key := relation.PrimaryKey(); {
	case endsScan(ctx, err):
		return err
	case len(places) > 0:
		for _, place := range places {
			parts = append(parts, s.query(relation, columns, place, spreadRows))
		}
	case sampling[dialect].pages != "" && relation.EstimatedRows > 0:
		// A page holds many rows, so most of them are passed over.
		const oneIn = 16
		percent := min(100, 100*oneIn*spreadPlaces*spreadRows/float64(relation.EstimatedRows))
		clause := fmt.Sprintf(sampling[dialect].pages+" WHERE pg_catalog.random() * %d < 1", percent, oneIn)
		_, err = s.read(ctx, columns, s.query(relation, columns, clause, 2*maxDistinct))
		if wire.StateOf(err) == "" {
			return err
		}
		// Some kinds of storage, such as columnar tables, have no pages to pick.
		parts = append(parts, s.query(relation, columns, "", 2*maxDistinct))
	case len(key) > 0:
		parts = append(parts, s.query(relation, columns, " ORDER BY t."+dialect.QuoteName(key[0])+" DESC", firstRows))
	default:
		return nil
	}
	for i, part := range parts {
		parts[i] = fmt.Sprintf("SELECT * FROM (%s) AS p%d", part, i)
	}
	_, err = s.read(ctx, columns, strings.Join(parts, " UNION ALL "))
	return err
}

// keyPlaces returns clauses that lead to evenly spaced values of an integer key, and to its end.
func (s *sampler) keyPlaces(ctx context.Context, relation *catalog.Relation) (clauses []string, err error) {
	dialect := s.Catalog.Engine.Dialect()
	key := sampling[dialect].rowID
	for _, stored := range relation.Columns {
		if slices.Index(relation.PrimaryKey(), stored.Name) == 0 && stored.Kind == catalog.KindInteger {
			key = dialect.QuoteName(stored.Name)
		}
	}
	if key == "" {
		return nil, nil
	}
	var low, high int64
	from := dialect.QuoteQualified(relation.Schema, relation.Table)
	ends := fmt.Sprintf("SELECT (SELECT min(%s) FROM %s), (SELECT max(%[1]s) FROM %[2]s)", key, from)
	err = s.run(ctx, ends, func(cells []wire.Cell) {
		// A key past the largest int64 is read as that, which is near enough.
		low, _ = strconv.ParseInt(string(cells[0].Data), 10, 64)
		high, _ = strconv.ParseInt(string(cells[1].Data), 10, 64)
	})
	if err != nil {
		return nil, err
	}
	step := high/spreadPlaces - low/spreadPlaces
	for i := int64(1); i < spreadPlaces; i++ {
		clauses = append(clauses, fmt.Sprintf(" WHERE t.%s >= %d ORDER BY t.%[1]s", key, low+i*step))
	}
	return append(clauses, " ORDER BY t."+key+" DESC"), nil
}

func (s *sampler) query(relation *catalog.Relation, columns []*column, clause string, limit int) string {
	dialect := s.Catalog.Engine.Dialect()
	outputs := []string{"1 AS c"}
	for i, c := range columns {
		output, shorten := "t."+dialect.QuoteName(c.Name), sampling[dialect].text
		if c.Kind == catalog.KindBinary {
			shorten = sampling[dialect].binary
		}
		if shorten != "" && !c.Kind.HoldsNoText() {
			output = fmt.Sprintf(shorten, output, sampleChars)
		}
		outputs = append(outputs[:i], output+" AS c"+strconv.Itoa(i))
	}
	return fmt.Sprintf("SELECT %s FROM %s.%s AS t%s LIMIT %d", strings.Join(outputs, ", "),
		dialect.QuoteName(relation.Schema), dialect.QuoteName(relation.Table), clause, limit)
}

// read describes the values as the rows pass, and keeps none of them.
func (s *sampler) read(ctx context.Context, columns []*column, sql string) (rows int, err error) {
	attribute := columns[0].table.attributeColumn()
	err = s.run(ctx, sql, func(cells []wire.Cell) {
		rows++
		for i, c := range columns[:min(len(cells), len(columns))] {
			known := c.values.distinct
			if !cells[i].Null {
				s.add(c.values, cells[i].Data)
			}
			if c == attribute && c.values.distinct > known && s.isPersonalKey(cells[i].Data) {
				c.values.personalKey = true
			}
		}
	})
	return rows, err
}

func (s *sampler) run(ctx context.Context, sql string, row wire.RowFunc) error {
	if time.Now().After(s.deadline) {
		return errBudget
	}
	return s.Read(ctx, wire.Statement{SQL: sql, Tier: syntax.TierRead, Verb: "SELECT", Timeout: s.Timeout}, row)
}
