package console

import (
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/longrun"
)

// maxProgressSQL is the most bytes of a statement that its progress shows.
const maxProgressSQL = 200

// showLongRuns draws the progress of heavy statements and DDL. It takes the runs that it drew last time,
// and returns those that it drew now, and when to draw again.
func (c *console) showLongRuns(drawn []*longrun.Run) ([]*longrun.Run, <-chan time.Time) {
	runs := c.gate.LongRuns.List()
	if len(runs) == 0 {
		if len(drawn) > 0 {
			c.device.SetProgress("")
		}
		return nil, nil
	}
	c.device.SetProgress(progressOf(runs...))
	for _, run := range runs {
		// A dumb terminal has no progress line, so it is told once.
		if !slices.Contains(drawn, run) && c.device.Size() == (terminal.Size{}) {
			c.screen.Say(ticket.Dim, progressOf(run))
		}
	}
	return runs, time.After(time.Second - time.Since(runs[0].Started)%time.Second)
}

func progressOf(runs ...*longrun.Run) string {
	cancels := "Ctrl-X cancels"
	if len(runs) > 1 {
		cancels += " all"
	}
	return runningTime(runs) + " · " + cancels + " · " + startOf(runs[0].SQL)
}

func startOf(sql string) string {
	return strings.Join(strings.Fields(terminal.Cut(sql, maxProgressSQL)), " ")
}

// runningTime says how far the oldest run is toward its limit. It is empty when there is none.
func runningTime(runs []*longrun.Run) string {
	if len(runs) == 0 {
		return ""
	}
	elapsed := time.Since(runs[0].Started).Truncate(time.Second)
	text := "running " + elapsed.String() + " of " + policy.ShortDuration(runs[0].Timeout)
	if len(runs) > 1 {
		text += ", and " + terminal.Count(len(runs)-1, "other")
	}
	return text
}

func (c *console) cancelLongRuns() {
	count := c.gate.LongRuns.Cancel()
	if count == 0 {
		c.tell(ticket.Normal, "no heavy statement or DDL is running")
		return
	}
	c.tell(ticket.Warning, "cancelling "+terminal.Count(count, "statement"))
}
