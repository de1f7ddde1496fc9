// Package scan looks through a database for personal data and secrets, and proposes
// rules. A column must earn being shown: what the scan cannot place, near people, it
// proposes to mask. No sampled value is kept or leaves the package.
//
// A scan has four phases:
//
//  1. Names and keys say which tables are about people, and which may be near them (names.go, tables.go).
//  2. A sample of each table is reduced to counts and hashes (sample.go, profile.go, values.go).
//  3. Each column is judged: first what is surely personal (personal.go), then what repeats
//     that (repeats.go), and then whether the rest has shown itself to be ordinary (judge.go).
//  4. The findings are stored (findings.go), and give the rules to propose (proposals.go).
package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/wire"
)

// The limits of a scan whose Config sets none.
const (
	DefaultBudget  = 30 * time.Second
	defaultTimeout = 2 * time.Second
)

// maxSourceTables bounds the tables that are sampled only to learn their masked values.
const maxSourceTables = 64

// Config describes the scan of one database.
type Config struct {
	Catalog *catalog.Catalog
	Rules   *pii.Matcher
	// Appended, if set, gives the plain rules that came from a scan. Unlike the human's own, they can be disputed.
	Appended func() *pii.Matcher
	// Known is what earlier scans found. Those columns are left alone, unless they were empty.
	// Gone is what they found of columns that the catalog no longer has.
	Known, Gone Findings
	// Again also scans the known columns that no rule names.
	Again bool
	// Only, if set, limits the scan to these tables.
	Only []catalog.Name
	// Met holds a value that a statement has met in a column that was empty. A sample may miss it again.
	Met map[catalog.ColumnName][]byte
	// Detectors are the profile's. With none, every unmasked column is plain and none is proposed.
	Detectors pii.Detectors
	// Read is a wire.Conn's. It is called from up to Workers goroutines at once.
	Read    func(ctx context.Context, statement wire.Statement, rows wire.RowSink) error
	Workers int
	// No sample starts after Budget, and none takes longer than Timeout.
	Budget, Timeout time.Duration
	// Progress, if set, is told now and then how many tables have been started.
	Progress func(done, total int)
}

// Problem says why a column got no finding, and so stays masked.
type Problem string

// The problems.
const (
	OutOfTime Problem = "the scan ran out of time"
	NoSample  Problem = "the database gave no sample"
	BadName   Problem = "a rule cannot hold a name that is not UTF-8"
)

// Result is what a scan has added to what was known.
type Result struct {
	Findings Findings
	Problems Problems
}

// Problems holds the columns that got no finding.
type Problems map[catalog.ColumnName]Problem

// Run scans the columns that are not settled. It fails only when ctx ends or
// the connection is lost, and the result then holds what was found until then.
func Run(ctx context.Context, config Config) (Result, error) {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	deadline := time.Now().Add(cmp.Or(config.Budget, DefaultBudget))
	result := Result{Findings: Findings{}, Problems: Problems{}}
	names := nameReader{}
	tables := readTables(config.Catalog, names)
	var fresh, emptyBefore, sources []*table
	for _, t := range tables {
		hasNew := config.choose(t, &result)
		switch {
		case hasNew:
			fresh = append(fresh, t)
		case slices.ContainsFunc(t.columns, func(c *column) bool { return c.judged }):
			emptyBefore = append(emptyBefore, t)
		case slices.ContainsFunc(t.columns, func(c *column) bool { return c.masked != "" }):
			sources = append(sources, t)
		}
	}
	// New columns stay masked until they are reached, so they go first.
	scanned := append(fresh, emptyBefore...)
	err := config.sampleAll(ctx, scanned, deadline)
	if err == nil && slices.ContainsFunc(scanned, (*table).hasNewValues) {
		slices.SortStableFunc(sources, func(a, b *table) int { return cmp.Compare(b.subject, a.subject) })
		err = config.sampleAll(ctx, sources[:min(len(sources), maxSourceTables)], deadline)
	}
	(&judge{Config: &config, names: names}).judgeAll(tables)
	for _, t := range scanned {
		for _, c := range t.columns {
			config.report(c, &result)
		}
	}
	return result, err
}

func (t *table) hasNewValues() bool {
	return slices.ContainsFunc(t.columns, func(c *column) bool { return c.judged && c.values.count > 0 })
}

// choose marks the columns to judge, and those that are masked already. It reports whether any is new.
func (config *Config) choose(t *table, result *Result) (hasNew bool) {
	// Tenants that are known or not asked for are left out, so that a new one costs one sample.
	var wanted []*catalog.Relation
	for _, relation := range t.copies {
		asked := config.Only == nil || slices.Contains(config.Only, relation.Name)
		open := false
		for _, c := range t.columns {
			name := relation.ColumnName(c.Name)
			known, isKnown := config.Known[name]
			ruling := config.Rules.Ruling(name)
			isNamed := (ruling.Plain || ruling.AllowWildcard) && !ruling.Starred
			switch {
			case !utf8.ValidString(name.String()):
				result.Problems[name] = BadName
			case ruling.AllowExact || ruling.Mask != "":
				if !isKnown {
					result.Findings[name] = Finding{Type: c.Type, Reason: Ruled}
				}
				if !ruling.AllowExact {
					c.masked = Ruled
				}
			case asked && (!isKnown || known.Reason == Ruled || known.Empty || config.Again && !isNamed):
				c.judged, open, hasNew = true, true, hasNew || !known.Empty
				c.disputable = isNamed && config.Appended != nil && config.Appended().Ruling(name).Plain
				c.vouched = isNamed && !c.disputable
			}
			if known.Advice == Mask && !c.judged && (!known.Answered || c.masked != "") {
				c.masked = known.Reason
			}
		}
		if open {
			wanted = append(wanted, relation)
		}
	}
	if wanted == nil {
		wanted = t.copies[:1]
	}
	t.copies = wanted
	return hasNew
}

func (config *Config) sampleAll(ctx context.Context, tables []*table, deadline time.Time) error {
	detectors, _ := pii.NewDetectors(pii.DefaultDetectors()) // The defaults are valid.
	var started atomic.Int64
	var workers errgroup.Group
	for worker := range max(1, config.Workers) {
		s := sampler{config, valueReader{detectors | config.Detectors, nameReader{}}, deadline}
		workers.Go(func() (err error) {
			for n := int(started.Add(1)); n <= len(tables) && err == nil; n = int(started.Add(1)) {
				if worker == 0 && config.Progress != nil {
					config.Progress(n, len(tables))
				}
				err = s.sample(ctx, tables[n-1])
			}
			return err
		})
	}
	if err := workers.Wait(); !errors.Is(err, errBudget) {
		return err
	}
	return nil
}

// report adds a column's finding to the result, for each tenant.
func (config *Config) report(c *column, result *Result) {
	if !c.judged {
		return
	}
	finding, problem := c.finding, c.problem
	if !c.table.sampled {
		problem = OutOfTime
	}
	switch {
	case c.vouched:
		finding = Finding{Harmless: finding.Harmless}
	case finding.Advice == Plain && !config.Detectors.Any():
		finding.Advice = ""
	}
	finding.Disputed = c.disputable && finding.Advice == Mask
	for _, relation := range c.table.copies {
		name := relation.ColumnName(c.Name)
		known, isKnown := config.Known[name]
		finding.Type = relation.Columns[slices.Index(c.table.columns, c)].Type
		switch {
		case isKnown && known.Reason != Ruled && !config.Again && (!known.Empty || finding.Empty):
		case problem == "" || finding.Advice == Mask:
			result.Findings[name] = finding
		case !known.Empty:
			result.Problems[name] = problem
		}
	}
}
