package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/internal/testkit"
)

// statement is one entry of a workload file:
//
//	-- name: point
//	-- runs: 1000
//	-- want: text that every good answer holds
//	SELECT ...
//
// In the SQL and in want, {n+K} is K plus a number below 40,000 that changes every round.
type statement struct {
	name, sql, want string
	runs            int
}

var (
	entry   = regexp.MustCompile(`^(\w+)\n-- runs: ([1-9]\d*)\n-- want: (.+)\n((?s).+)$`)
	varying = regexp.MustCompile(`\{n\+\d+\}`)
)

func workload(t *testing.T, name string) (statements []statement) {
	text, err := os.ReadFile("testdata/workloads/" + name + ".sql")
	testkit.NoError(t, err)
	for _, block := range strings.Split(string(text), "-- name: ")[1:] {
		match := entry.FindStringSubmatch(block)
		if match == nil {
			t.Fatalf("%s.sql: want a name, runs, want and SQL in %q", name, block)
		}
		runs, _ := strconv.Atoi(match[2])
		statements = append(statements, statement{name: match[1], runs: runs, want: match[3], sql: strings.Join(strings.Fields(match[4]), " ")})
	}
	return statements
}

func (s statement) at(round int) statement {
	fill := func(mark string) string {
		base, _ := strconv.Atoi(strings.Trim(mark, "{n+}"))
		return strconv.Itoa(base + round*7919%40000)
	}
	s.sql, s.want = varying.ReplaceAllStringFunc(s.sql, fill), varying.ReplaceAllStringFunc(s.want, fill)
	return s
}

// contender answers a statement, and says how long that took.
type contender func(sql string) (answer []byte, took time.Duration)

// timing is in milliseconds.
type timing struct{ median, p99 float64 }

func (t timing) String() string { return fmt.Sprintf("%s (%s)", figure(t.median), figure(t.p99)) }

// race gives each contender one call a round, and rotates who goes first. A tenth more rounds come first, untimed.
func race(t *testing.T, s statement, contenders ...contender) []timing {
	samples, warmUp := make([][]time.Duration, len(contenders)), max(1, s.runs/10)
	for round := range warmUp + s.runs {
		call := s.at(round)
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			answer, took := contenders[i](call.sql)
			if !strings.Contains(string(answer), call.want) {
				t.Fatalf("%s: the answer of contender %d lacks %q: %.400s", s.name, i+1, call.want, answer)
			}
			if round >= warmUp {
				samples[i] = append(samples[i], took)
			}
		}
	}
	timings := make([]timing, len(contenders))
	for i, times := range samples {
		slices.Sort(times)
		rank := func(percent int) float64 { return milliseconds(times[(percent*len(times)+99)/100-1]) }
		timings[i] = timing{rank(50), rank(99)}
	}
	return timings
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func TestWorkloadsVary(t *testing.T) {
	for _, name := range []string{"reads", "shapes"} {
		for _, s := range workload(t, name) {
			if next := s.at(1); strings.Contains(next.sql+next.want, "{") || s.name != "aggregate" && next.sql == s.at(0).sql {
				t.Errorf("%s: round 1 is %s", s.name, next.sql)
			}
		}
	}
}

func TestRaceRotatesAndDropsTheWarmUp(t *testing.T) {
	var order string
	named := func(name string) contender {
		return func(string) ([]byte, time.Duration) {
			order += name
			return nil, time.Duration(len(order)) * time.Millisecond
		}
	}
	got := race(t, statement{runs: 3}, named("a"), named("b"))
	if diff := cmp.Diff([]timing{{5, 8}, {6, 7}}, got, cmp.AllowUnexported(timing{})); diff != "" || order != "abbaabba" {
		t.Errorf("in the order %s: %s", order, diff)
	}
}
