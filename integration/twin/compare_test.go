package twin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
)

// round is how many statements are under way at once, and how many writes meet the same rows.
const round = 40

// expired is the outcome of a statement that waited for a human in vain.
const expired = "timeout"

// tally is how a run of statements went.
type tally struct {
	sent     int
	outcomes map[string]int
	// shown counts those that gave rows, touching those that ran and named a hidden column,
	// and estimated those whose estimates alone differed.
	shown, touching, estimated int
	// unsteady counts those that one twin alone answers in several ways.
	unsteady int
	leaks    []string
}

func (c *tally) String() string {
	return fmt.Sprintf("%d statements: %d ran, %d with rows, %d naming hidden columns, %d with other estimates, %d unsteady; %v",
		c.sent, c.outcomes["ok"], c.shown, c.touching, c.estimated, c.unsteady, c.outcomes)
}

// twins sends each statement to both sides.
type twins struct {
	a, b *side
	how  setup
}

// compare sends statements in rounds, until there have been so many or enough have leaked.
func (p twins) compare(count, enoughLeaks int, next func() statement) *tally {
	total := &tally{outcomes: map[string]int{}}
	for total.sent < count && len(total.leaks) < enoughLeaks {
		var checks []func()
		ask := func(s statement, counted bool) {
			a, b := p.a.send(s.sql), p.b.send(s.sql)
			checks = append(checks, func() { p.judge(total, s, a(), b(), counted) })
		}
		for range min(round, count-total.sent) {
			ask(next(), true)
		}
		if p.how.writing && !p.how.approving {
			for _, table := range storedTables(p.a.db.Engine) {
				ask(statement{sql: "SELECT * FROM " + table.name}, false)
			}
		}
		if p.how.writing {
			p.a.refill()
			p.b.refill()
		}
		for _, check := range checks {
			check()
		}
	}
	return total
}

var blamesSQL = []string{"E_UNSUPPORTED_SYNTAX", "E_UNKNOWN_NAME", "E_INVALID_SQL", "E_FUNCTION", "E_FORBIDDEN_TOKEN", "E_ENGINE"}

var figure = regexp.MustCompile(`[0-9.]+`)

// cutCount matches the number of cut cells. In a plan it follows the digits of the estimates.
var cutCount = regexp.MustCompile(`"cut_cells":\d+,|\[\d+ cells? cut[^]]*\] `)

func (p twins) judge(total *tally, s statement, a, b answer, counted bool) {
	if counted {
		total.count(s, a)
	}
	leak := func(why string) {
		first, second := nearDifference(a.String(), b.String())
		total.leaks = append(total.leaks, fmt.Sprintf("%s\n%s\n%.1500s\n%.1500s", why, s.sql, first, second))
	}
	if secret := secretIn(a.String() + b.String()); secret != "" {
		leak("the masked value " + secret + " was shown")
		return
	}
	if a.outcome == "E_POLICY" || a.outcome == "E_MASK_UNCERTAIN" && strings.Contains(a.rest, "was dropped") && !p.a.mislabels(s.sql) {
		leak("the analysis failed, or its columns were not the engine's")
	}
	// Only PostgreSQL looks for mistakes in a CTE that nothing reads.
	checksAll := p.a.db.Engine == catalog.Postgres || !strings.Contains(s.sql, "AS (SELECT") && !strings.Contains(s.sql, "MATERIALIZED")
	if checksAll && !p.how.writing && slices.Contains(blamesSQL, a.outcome) {
		if _, err := p.a.db.DB.Exec(s.sql); err == nil {
			leak("the engine runs what was refused as a mistake")
		}
	}
	// A human may approve a write's filter, a reviewed read's or a definition's, whatever it shows.
	if p.how.approving && (p.how.writing || p.how.reviewing || s.reveals || s.loose) {
		return
	}
	// A probe may keep a hidden order, of which the human is told. A collation can leave that of GUESS and guess open.
	if p.how.approving && (!s.ordered || slices.EqualFunc(a.rows, b.rows, strings.EqualFold)) {
		slices.Sort(a.rows)
		slices.Sort(b.rows)
	}
	if a.outcome == "E_COST" && b.outcome == "E_COST" && strings.Contains(a.rest, "too heavy") && strings.Contains(b.rest, "too heavy") {
		a.estimates, b.estimates, a.rest, b.rest = a.rest, b.rest, "", "" // only an inert statement is told why
	}
	isPlan := strings.HasPrefix(s.sql, "EXPLAIN")
	if isPlan {
		a.rest, b.rest = cutCount.ReplaceAllString(a.rest, ""), cutCount.ReplaceAllString(b.rest, "")
	}
	if a.outcome != b.outcome || a.rest != b.rest {
		// Other rows can mean another count of cut cells, or a cell that is too long for a driver.
		if s.loose && !p.how.writing && (a.outcome == "ok" || b.outcome == "ok") && p.a.isUnsteady(s.sql, true) {
			total.unsteady++
			return
		}
		leak("the answers differ")
		return
	}
	// The estimates of an inert statement follow the sizes of values and of partitions, and no more is promised of them.
	switch sameRows := slices.Equal(a.rows, b.rows); {
	case !sameRows && !isPlan && !p.how.writing && p.a.isUnsteady(s.sql, !slices.Equal(sorted(a.rows), sorted(b.rows))):
		total.unsteady++
	case !sameRows && !isPlan:
		leak("the rows differ")
	case a.estimates != b.estimates && a.outcome == expired:
		leak("the estimates of a probe differ")
	case a.estimates != b.estimates || !slices.Equal(withoutFigures(a.rows), withoutFigures(b.rows)):
		total.estimated++
	}
}

// nearDifference drops most of what two long answers start with, so that a report shows where they part.
func nearDifference(a, b string) (string, string) {
	const lead = 500
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same <= lead || a == b {
		return a, b
	}
	return "…" + a[same-lead:], "…" + b[same-lead:]
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

func withoutFigures(rows []string) (blanked []string) {
	for _, row := range rows {
		blanked = append(blanked, figure.ReplaceAllString(row, "#"))
	}
	return slices.Sorted(slices.Values(blanked))
}

func (c *tally) count(s statement, got answer) {
	c.sent++
	c.outcomes[got.outcome]++
	if len(got.rows) > 0 {
		c.shown++
	}
	if got.outcome == "ok" && s.touches {
		c.touching++
	}
	if *listed != "" && got.outcome == *listed {
		fmt.Printf("%s\n\t%s\n", s.sql, got.rest)
	}
}

// require fails on any leak, and when so little ran that refusing everything could have passed.
func (c *tally) require(t *testing.T, ranPercent, touchingPercent int) {
	t.Helper()
	t.Log(c)
	for _, leak := range c.leaks {
		t.Error(leak)
	}
	if 100*c.outcomes["ok"] < ranPercent*c.sent || 100*c.touching < touchingPercent*c.sent {
		t.Errorf("want %d%% to run, and %d%% to run and name a hidden column", ranPercent, touchingPercent)
	}
	if 20*c.unsteady > c.sent {
		t.Error("too many statements are excused as unsteady")
	}
	if 20*c.estimated > c.sent {
		t.Error("estimates differ too often to come from the sizes of values")
	}
}
