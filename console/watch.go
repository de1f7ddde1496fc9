package console

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/longrun"
)

// redrawPause keeps a stream of statements from waking the status row for each.
const redrawPause = 200 * time.Millisecond

// watch follows the files, the clocks and the status row until the session ends.
func (c *console) watch(ctx context.Context) error {
	tick := time.NewTicker(policy.PollInterval)
	defer tick.Stop()
	var shown []terminal.Span
	var rested, nextSecond <-chan time.Time
	var longRuns []*longrun.Run
	changed := c.changed
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.audit.Broken():
			return errors.New("the audit log cannot be written, and nothing runs without it")
		case <-tick.C:
			c.poll(ctx)
			c.checkClocks()
		case <-changed:
			changed, rested = nil, time.After(redrawPause)
		case <-rested:
			changed = c.changed
		case <-nextSecond:
		}
		longRuns, nextSecond = c.showLongRuns(longRuns)
		row := c.statusRow()
		if !slices.Equal(row, shown) {
			shown = row
			c.device.SetStatus(row)
		}
	}
}

func (c *console) redraw() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// timeLeft goes by the wall clock, which also runs while a laptop sleeps.
func (c *console) timeLeft() time.Duration {
	return time.Until(time.Unix(0, c.started.Load()).Add(c.profile().Limits.MaxSession))
}

func (c *console) idleTime() time.Duration {
	return min(time.Since(c.session.LastUse()), time.Since(time.Unix(0, c.lastKey.Load())))
}

func (c *console) checkClocks() {
	limits := &c.profile().Limits
	if c.timeLeft() <= 0 && c.Door != nil {
		// A team's console goes on, but what the human opened for one session ends with it.
		c.started.Store(time.Now().UnixNano())
		c.session.Suspend("max_session")
		c.gate.Renew("max_session")
		if c.isOn(&unmasking) {
			c.fail(c.set(&unmasking, false))
		}
		c.screen.Say(ticket.Dim, "the session reached limits.max_session: the next request logs in to the database again")
	} else if c.timeLeft() <= 0 {
		c.end(ending("it reached limits.max_session (" + policy.ShortDuration(limits.MaxSession) + ")"))
		return
	}
	if c.idleTime() >= limits.IdleTimeout && c.session.Suspend("idle_timeout") {
		c.screen.Say(ticket.Dim, "idle for "+policy.ShortDuration(limits.IdleTimeout)+
			": the database connection is closed until a request needs it")
	}
}
