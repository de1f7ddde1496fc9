package console

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/queue"
	"github.com/locksql/locksql/proxy/schema"
)

const (
	// firstUseBudget is how long a statement may wait for the scan of its new columns.
	firstUseBudget = 10 * time.Second
	// A scan that finds nothing new is not repeated until scanPause times its duration
	// has passed, or retryPause if a sample failed.
	scanPause  = 20
	retryPause = 5 * time.Second
)

// scanner is the gate's schema.Scanner: it scans columns as statements come to need them, and asks nothing.
type scanner struct {
	*console
	// turn lets statements that need the same table wait for one scan. It guards notBefore.
	turn      queue.Lock
	notBefore map[scannedTable]time.Time
	unsaved   chan struct{}
}

type scannedTable struct {
	catalog *catalog.Catalog
	name    catalog.Name
}

func (s *scanner) Findings(db string, read *catalog.Catalog) func(catalog.ColumnName) catalog.Finding {
	current, _ := s.findings.in(db, read)
	return current.Effect
}

func (s *scanner) Scan(ctx context.Context, need schema.Need) {
	if s.turn.Acquire(ctx) != nil {
		return
	}
	defer s.turn.Release()
	started := time.Now()
	maps.DeleteFunc(s.notBefore, func(_ scannedTable, until time.Time) bool { return until.Before(started) })
	known, _ := s.findings.in(need.DB, need.Catalog)
	var tables []catalog.Name
	for _, relation := range need.Relations {
		_, paused := s.notBefore[scannedTable{need.Catalog, relation.Name}]
		if (!paused || need.Met != nil) && known.NeedsScan(relation, need.Rules, !need.OnlyNew) {
			tables = append(tables, relation.Name)
		}
	}
	if len(tables) == 0 {
		return
	}
	// Whatever fails leaves its columns masked, and the statement itself reports a lost connection.
	result, _ := s.runScan(ctx, need.DB, scan.Config{
		Catalog: need.Catalog, Rules: need.Rules, Only: tables, Met: need.Met, Budget: firstUseBudget,
	})
	pause := scanPause * time.Since(started)
	if len(result.Problems) > 0 {
		pause = max(pause, retryPause)
	}
	for _, name := range tables {
		s.notBefore[scannedTable{need.Catalog, name}] = time.Now().Add(pause)
	}
	if len(result.Findings) > 0 {
		s.gate.Refresh()
		s.announceScan(result.Findings)
		select {
		case s.unsaved <- struct{}{}:
		default:
		}
	}
}

// keepSaved stores the findings of first uses, which is too slow in a large database for a statement to wait on.
func (s *scanner) keepSaved(ctx context.Context) {
	for ctx.Err() == nil || len(s.unsaved) > 0 {
		select {
		case <-s.unsaved:
			s.saveFindings()
		case <-ctx.Done():
		}
	}
}

func (s *scanner) announceScan(found scan.Findings) {
	hidden := 0
	for _, finding := range found {
		if finding.Advice == scan.Mask {
			hidden++
		}
	}
	text := "scanned " + terminal.Count(len(found), "new column") + " of " + tablesOf(slices.Collect(maps.Keys(found)))
	if hidden == 0 {
		s.screen.Say(ticket.Dim, text)
		return
	}
	s.screen.Say(ticket.Warning, text+": "+terminal.Count(hidden, "column")+" may be personal, redacted until :review")
}

func (s *scanner) Demote(db string, columns []catalog.ColumnName) {
	var names []string
	s.findings.update(db, func(known scan.Findings) scan.Findings {
		matched := scan.Findings{}
		for _, name := range columns {
			finding := known[name]
			if !finding.Matched && !matched[name].Matched {
				finding.Matched = true
				matched[name], names = finding, append(names, name.String())
			}
		}
		return matched
	})
	if len(names) == 0 {
		return
	}
	s.gate.Refresh()
	s.saveFindings()
	text := "a detector hid a value in " + terminal.Some(names, maxListed) +
		", which no longer counts as plain: filtering on it asks you"
	s.note(audit.Record{Event: audit.Notice, Warnings: []string{text}})
	s.screen.Say(ticket.Warning, text)
}
