// Package scan looks through a database for personal data and secrets, by the
// names and types of its columns and by a bounded sample of their values, and
// proposes rules. No sampled value is kept or leaves the package.
package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/wire"
)

// The limits of a scan whose Config sets none.
const (
	DefaultBudget  = 30 * time.Second
	defaultTimeout = 2 * time.Second
)

// Config describes the scan of one database.
type Config struct {
	Catalog *catalog.Catalog
	// Rules and Seen say which columns are settled already. Seen may be nil.
	Rules *pii.Matcher
	Seen  *Seen
	// Detectors are the profile's. With none, every unmasked column is plain and none is proposed.
	Detectors pii.Detectors
	// Read is a wire.Conn's.
	Read func(ctx context.Context, statement wire.Statement, rows wire.RowSink) error
	// No sample starts after Budget, and none takes longer than Timeout.
	Budget, Timeout time.Duration
	// Progress, if set, is told of each table that is sampled.
	Progress func(done, total int)
}

// Run scans the columns that are not settled. It fails only when ctx ends or
// the connection is lost, and the result then holds what was found until then.
func Run(ctx context.Context, config Config) (Result, error) {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	s := sampler{Config: config, deadline: time.Now().Add(cmp.Or(config.Budget, DefaultBudget))}
	s.detectors, _ = pii.NewDetectors(pii.DefaultDetectors()) // The defaults are valid.
	s.detectors |= config.Detectors

	var result Result
	tables := survey(config, &result)
	err := s.sampleAll(ctx, tables)
	var all []*column
	for _, table := range tables {
		table.judge()
		all = append(all, table.columns...)
	}
	followForeignKeys(config, all)
	for _, column := range all {
		result.add(column, config.Detectors.Any())
	}
	return result, err
}

// table is a relation with columns to scan.
type table struct {
	*catalog.Relation
	subject subject
	columns []*column
}

// column is what the scan knows of one column.
type column struct {
	name catalog.ColumnName
	// kind is the declared one, even where SQLite does not enforce it.
	kind catalog.TypeKind
	// harmless columns steer a read with no plain rule.
	harmless bool
	// seenBefore columns come back only for what is still open about them.
	seenBefore bool
	// blanketed columns are under a starred allow or plain rule, which leaves only a mask to propose.
	blanketed bool
	hint      hint
	state     sampleState
	values    profile
	// category and reason are set when the column is personal, or a quasi-identifier.
	category category
	reason   string
}

type sampleState uint8

const (
	notNeeded sampleState = iota
	wanted
	failed
	sampled
)

// survey reads the names, and returns the tables that have columns to judge.
func survey(config Config, result *Result) (tables []*table) {
	keys := generatedKeys(config.Catalog)
	for _, relation := range config.Catalog.Relations {
		// Lineage covers these, or else redacts them whole.
		derived := relation.Kind == catalog.View || relation.Kind == catalog.MaterializedView || relation.IsPartition
		t := &table{Relation: relation}
		for _, stored := range relation.Columns {
			name := relation.ColumnName(stored.Name)
			seen := config.Seen.Has(name)
			ruling := config.Rules.Ruling(name)
			if derived || ruling.Mask != "" || ruling != (catalog.Ruling{}) && !ruling.Blanket {
				if !seen {
					result.Quiet = append(result.Quiet, Finding{Column: name})
				}
				continue
			}
			if !utf8.ValidString(name.Schema + "." + name.Table + "." + name.Column) {
				result.Failed = append(result.Failed, Finding{Column: name, Reason: "a rule cannot hold a name that is not UTF-8"})
				continue
			}
			c := &column{name: name, kind: declaredKind(stored), seenBefore: seen, blanketed: ruling.Blanket}
			c.harmless = isHarmless(relation, stored, keys)
			if isPoint(stored) {
				c.hint.category = location
			} else if !stored.GeneratedKey {
				c.hint = readName(stored.Name, c.kind)
			}
			open := !seen || config.Seen.wasEmpty(name)
			if open && relation.Kind == catalog.Table && c.needsValues() {
				c.state = wanted
			}
			if !seen || c.state == wanted || c.hint.category.isQuasi() {
				t.columns = append(t.columns, c)
			}
		}
		if len(t.columns) > 0 {
			t.subject = subjectOf(relation)
			tables = append(tables, t)
		}
	}
	return tables
}

// needsValues is false where a sample could change nothing, so that passwords are not read at all.
func (c *column) needsValues() bool {
	settled := c.hint.certain && c.kind == catalog.KindText && c.hint.category == password
	return !c.harmless && c.kind != catalog.KindBinary && !settled
}

func (s *sampler) sampleAll(ctx context.Context, tables []*table) error {
	// New columns stay redacted until they are reached, so they go first.
	var queue, again []*table
	for _, t := range tables {
		switch columns := t.wanted(); {
		case slices.ContainsFunc(columns, func(c *column) bool { return !c.seenBefore }):
			queue = append(queue, t)
		case len(columns) > 0:
			again = append(again, t)
		}
	}
	queue = append(queue, again...)
	for i, t := range queue {
		if err := s.sample(ctx, t); errors.Is(err, errBudget) {
			return nil
		} else if err != nil {
			return err
		}
		if s.Progress != nil {
			s.Progress(i+1, len(queue))
		}
	}
	return nil
}

func (t *table) wanted() []*column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.state != wanted })
}
