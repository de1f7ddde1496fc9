package plan

import (
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

// A read like one that was light is not weighed. Its own values could make it heavy, so the engine gets less time
// for it than examining too many rows would take. If it fails in any way, it is weighed like any other.

const (
	// leastPerRow is less than an engine takes to examine a row.
	leastPerRow = 10 * time.Nanosecond
	// longestBrief bounds the time that such a run can waste, and maxShapes how many light reads are remembered.
	longestBrief = 50 * time.Millisecond
	maxShapes    = 4096
)

// ErrWeigh says that a statement which was not weighed has to be.
var ErrWeigh = errors.New("its brief run gave no result, so it is weighed next")

// briefLimit is the time that a statement gets unweighed, or zero if it never does.
func (e *Estimated) briefLimit() time.Duration {
	limits := e.Snapshot.Limits()
	if e.template == nil || e.Heavy || e.NeedsHuman() || limits.ExplainCostRefuse > 0 {
		return 0
	}
	rows := min(limits.ExplainRowsRefuse, int64(longestBrief/leastPerRow))
	return min(time.Duration(rows)*leastPerRow, e.timeout()).Truncate(time.Millisecond)
}

// mayBeBrief reports whether a statement is of the kind that can run twice unnoticed, and whose time tells nothing.
// Cell references number each run.
func (a *Analysed) mayBeBrief() bool {
	profile := a.Snapshot.Profile()
	return a.Unattended && a.IsRead() && !a.Probe() && a.Tx == nil && !profile.Production && !profile.References &&
		a.Settings.Lock == "" && !a.Analysis.IsListing() && len(a.Analysis.Relations) > 0
}

// templateOf returns that of the text that runs, to which the analysis may have added sort keys.
func templateOf(parsed *syntax.Statement, run string) *syntax.Template {
	if run != parsed.SQL {
		edited, err := syntax.Parse(parsed.Dialect, run)
		if err != nil {
			return nil
		}
		parsed = edited
	}
	return parsed.Template()
}

// Ran learns from a read whose run took so long and ended with err. It returns err, or ErrWeigh in its place.
func (p *Planner) Ran(e *Estimated, took time.Duration, err error) error {
	// The time that weighing took stands for the network's and the planner's share.
	quick := e.briefLimit()/2 + e.weighing
	switch {
	case e.Brief > 0 && schema.IsStale(err):
		return ErrWeigh
	case e.Brief > 0 && (errors.Is(err, wire.ErrTimeout) || wire.StateOf(err) != ""):
		p.shapes.change(e, func(s *shape) { *s = shape{failures: s.failures + 1} })
		return ErrWeigh
	case err != nil || e.briefLimit() == 0:
	case e.Brief > 0:
		p.shapes.change(e, func(s *shape) {
			s.failures = 0
			if took > s.quick {
				s.lightRuns = 0
			}
		})
	case e.Weight.Verdict == weight.OK && took < quick:
		p.shapes.change(e, func(s *shape) { s.lightRuns, s.quick = s.lightRuns+1, quick })
	}
	return err
}

// shapes remembers reads by a hash of their template.
type shapes struct {
	mu     sync.Mutex
	byHash map[uint64]shape
}

type shape struct {
	// failures counts the brief runs that failed in a row, and lightRuns the weighed ones since that were light.
	failures, lightRuns int
	// quick is the most that a run may take for the next to be likely to end in time.
	quick time.Duration
}

var shapeSeed = maphash.MakeSeed()

func hashShape(e *Estimated) uint64 {
	return maphash.Comparable(shapeSeed, [...]string{e.DB, e.Settings.SearchPath, e.template.SQL})
}

// isLight asks for twice the evidence after each failure, so that a shape which keeps failing wastes little.
func (s *shapes) isLight(e *Estimated) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.byHash[hashShape(e)]
	return known.lightRuns >= 1<<min(known.failures, 16)
}

func (s *shapes) change(e *Estimated, update func(*shape)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byHash == nil || len(s.byHash) > maxShapes {
		s.byHash = map[uint64]shape{}
	}
	hash := hashShape(e)
	known := s.byHash[hash]
	update(&known)
	s.byHash[hash] = known
}
