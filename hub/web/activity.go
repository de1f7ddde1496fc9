package web

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
)

const (
	bars, maxLanes, entriesPerPage = 48, 6, 50
	// searchTime is how long one page of a search reads the log for.
	searchTime = 150 * time.Millisecond
	// chainAge is how old a check of the audit chain may be while Activity is open.
	chainAge = 10 * time.Minute
)

// kindOf sorts a record into what the timeline tells apart. A record that the next one repeats has no kind.
func kindOf(r *audit.Record) string {
	switch r.Event {
	case audit.Pending, audit.Auto, audit.Script:
		return ""
	case audit.Refused, audit.Denied, audit.Timeout, audit.Abandoned:
		return "stopped"
	case audit.Approved, audit.Grant:
		return "approved"
	case audit.Catalog:
		return "read"
	case audit.Run:
		if r.Class == "READ" {
			return "read"
		}
		return "change"
	}
	return "other"
}

func agentOf(r *audit.Record) string {
	if r.Peer == nil {
		return ""
	}
	return cmp.Or(r.Agent, r.User, "unnamed")
}

// lane is what one agent did at one lock: a count for each bar of its chart.
type lane struct {
	Lock, Agent string
	Total       int
	Bars        [bars]struct{ All, Changes, Stopped int }
}

// Peak is the height of the lane's chart.
func (l *lane) Peak() (peak int) {
	for _, bar := range l.Bars {
		peak = max(peak, bar.All)
	}
	return peak
}

// activity is a period of the audit log.
type activity struct {
	From   time.Time
	Period string
	// Lanes has the busiest first. Totals counts each kind of record.
	Lanes   []*lane
	Agents  []string
	Totals  map[string]int
	Entries []entry
	// Next, unless zero, is the place in the log at which the next page starts.
	Next    int
	Chain   chain
	Problem error
}

type entry struct {
	audit.Entry
	Kind, Lock, Who string
}

// source is what a filter makes of all the records that have one audit.Source.
type source struct {
	kind, lock, agent string
	lane              *lane
}

// Activity reads the chosen period from the newest record back.
func (s *screen) Activity() *activity {
	a := &activity{Totals: map[string]int{}, Chain: s.checkChain(chainAge)}
	log, err := s.index.Open()
	if a.Problem = err; err != nil {
		return a
	}
	defer log.Close()
	period, _ := time.ParseDuration(s.Query.Get("period"))
	if period < time.Hour {
		period = time.Hour
		if len(log.Marks) > 0 && time.Since(time.UnixMilli(log.Marks[0].UnixMilli)) > time.Hour {
			period = 24 * time.Hour
		}
	}
	width := period / bars
	a.From, a.Period = time.Now().Truncate(width).Add(width-period), policy.ShortDuration(period)
	sources, lanes := s.sources(log.Sources, a)
	started, from, kind, search := time.Now(), a.From.UnixMilli(), s.Query.Get("kind"), s.Query.Get("search")
	counts, before := make([]int, len(sources)), cmp.Or(s.Skip(), len(log.Marks))
	read := log.Reader(audit.Filter{Contains: search})
	for i := len(log.Marks) - 1; i >= 0 && log.Marks[i].UnixMilli >= from; i-- {
		mark := log.Marks[i]
		of := &sources[mark.Source]
		if of.kind == "" {
			continue
		}
		counts[mark.Source]++
		if of.lane != nil {
			of.lane.count(min((mark.UnixMilli-from)/width.Milliseconds(), bars-1), of.kind)
		}
		switch {
		case i >= before, a.Next != 0, kind != "" && kind != of.kind:
		case len(a.Entries) == entriesPerPage, search != "" && time.Since(started) > searchTime:
			a.Next = i + 1
		default:
			found, matches := read(mark)
			if matches {
				a.Entries = append(a.Entries, entry{found, of.kind, of.lock, of.agent})
			}
		}
	}
	for i, count := range counts {
		a.Totals[sources[i].kind] += count
	}
	a.Lanes = slices.DeleteFunc(lanes, func(l *lane) bool { return l.Total == 0 })
	slices.SortStableFunc(a.Lanes, func(a, b *lane) int { return cmp.Compare(b.Total, a.Total) })
	a.Lanes = a.Lanes[:min(len(a.Lanes), maxLanes)]
	return a
}

func (l *lane) count(bar int64, kind string) {
	l.Total++
	l.Bars[bar].All++
	switch kind {
	case "change":
		l.Bars[bar].Changes++
	case "stopped":
		l.Bars[bar].Stopped++
	}
}

// sources applies the filter once to each source. The log is the account's, so other projects' records are left out.
func (s *screen) sources(records []*audit.Record, a *activity) (sources []source, lanes []*lane) {
	byName, agents := map[[2]string]*lane{}, map[string]bool{}
	sources = make([]source, len(records))
	for i, record := range records {
		of := source{kind: kindOf(record), agent: agentOf(record)}
		for _, lock := range s.Locks {
			if lock.Profile == record.Profile {
				of.lock = lock.Name
			}
		}
		elsewhere := of.lock == "" && record.Profile != "" || cmp.Or(record.Project, s.Project.Root) != s.Project.Root
		if elsewhere || !s.Token.Locks.has(of.lock) {
			continue
		}
		agents[of.agent] = true
		if cmp.Or(s.Query.Get("lock"), of.lock) != of.lock || cmp.Or(s.Query.Get("agent"), of.agent) != of.agent {
			continue
		}
		name := [2]string{of.lock, of.agent}
		if byName[name] == nil && of.kind != "other" && of.lock != "" {
			byName[name] = &lane{Lock: of.lock, Agent: of.agent}
			lanes = append(lanes, byName[name])
		}
		if of.kind != "other" {
			of.lane = byName[name]
		}
		sources[i] = of
	}
	delete(agents, "")
	a.Agents = slices.Sorted(maps.Keys(agents))
	return sources, lanes
}

// chain is the last check of the audit log's hash chain.
type chain struct {
	Report   *audit.Report
	Problem  error
	Time     time.Time
	Checking bool
}

// checkChain returns the last check, and starts another if that is older than maxAge. It reads the whole log.
func (p *Page) checkChain(maxAge time.Duration) chain {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.chain.Checking && time.Since(p.chain.Time) > maxAge {
		p.chain.Checking = true
		go func() {
			report, err := audit.Verify("", audit.Files(p.Audit.Path())...)
			p.change(func() { p.chain = chain{Report: report, Problem: err, Time: time.Now()} })
		}()
	}
	return p.chain
}
