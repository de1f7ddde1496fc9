package console

import (
	"strings"
	"time"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

// describe adds to a client's status what the gate cannot know.
func (c *console) describe(status *api.Status) {
	found := c.health.Load()
	status.SessionEndsInS = int64(max(c.timeLeft(), 0).Seconds())
	status.IdleTimeoutInS = int64(max(c.profile().Limits.IdleTimeout-c.idleTime(), 0).Seconds())
	status.Health.Separated = c.Isolation.Separated
	status.Health.Privileges = found.privileges
	status.Health.ExplainOK = found.explains
	status.Health.Display = string(c.Isolation.Display)
}

// statusRow puts first what a narrow terminal must not cut off.
func (c *console) statusRow() []terminal.Span {
	profile, switches := c.profile(), c.gate.Switches()
	row := []terminal.Span{terminal.Bold.Span(profile.Name)}
	add := func(shown bool, style terminal.Style, text string) {
		if shown {
			row = append(row, terminal.Dim.Span(" · "), style.Span(text))
		}
	}
	reviews, running := c.toReview(), runningTime(c.gate.LongRuns.List())
	add(profile.Production, terminal.Alarm, " PRODUCTION ")
	add(!c.Isolation.Separated, terminal.Red, "SAME USER")
	add(running != "", terminal.Yellow, running)
	add(true, terminal.Plain, "tier "+profile.Tier.String())
	add(!switches.Auto, terminal.Plain, "mode manual")
	add(switches.Auto, terminal.Yellow, "mode AUTO")
	add(switches.Unmask, terminal.Red, "unmask allowed")
	add(switches.ShowResults, terminal.Yellow, "results clear")
	add(reviews != "", terminal.Yellow, ":review "+reviews)
	grants, plans := len(c.gate.Grants.List()), c.gate.Plans.Len()
	add(grants > 0, terminal.Yellow, terminal.Count(grants, "grant"))
	add(plans > 0, terminal.Dim, terminal.Count(plans, "open plan"))
	add(!switches.ShowResults, terminal.Dim, "results masked")
	return row
}

// toReview names what waits for :review.
func (c *console) toReview() string {
	var waiting []string
	if c.keeper.Pending() != nil {
		waiting = append(waiting, "policy")
	}
	proposals := len(c.gate.Requests.Proposals())
	if proposals > 0 {
		waiting = append(waiting, terminal.Count(proposals, "proposal"))
	}
	n := int(c.proposed.Load())
	if n > 0 {
		waiting = append(waiting, terminal.Count(n, "proposed rule"))
	}
	return strings.Join(waiting, ", ")
}

// statusLines is what a client's status says, and what only the human is told.
func (c *console) statusLines() []terminal.Line {
	status := c.gate.Status()
	var lines []terminal.Line
	add := func(tone ticket.Tone, text string) { lines = append(lines, screen.Notice(tone, text)) }
	for line := range strings.Lines(status.Text()) {
		add(ticket.Normal, strings.TrimSuffix(line, "\n"))
	}
	limits := status.Limits
	if limits.GrantMaxDuration == 0 {
		add(ticket.Normal, "grants are off")
	} else {
		budget := api.Budget{Statements: limits.GrantMaxStatements, Rows: limits.GrantMaxRows, Bytes: limits.GrantMaxBytes}
		add(ticket.Normal, "a grant covers at most "+policy.ShortDuration(limits.GrantMaxDuration)+", "+budget.String())
	}
	add(ticket.Normal, terminal.Count(c.gate.Plans.Len(), "open plan")+"; the connection closes after "+
		policy.ShortDuration(time.Duration(status.IdleTimeoutInS)*time.Second)+" more of idleness")
	add(ticket.Normal, "rules: "+c.keeper.RuleFile())
	for _, accepted := range c.keeper.AcceptedKeys() {
		add(ticket.Warning, accepted+" comes from a proposal, not the config; :revoke KEY ends it")
	}
	for _, run := range c.gate.LongRuns.List() {
		add(ticket.Warning, progressOf(run))
	}
	waiting := c.toReview()
	if waiting != "" {
		add(ticket.Warning, "waiting for :review: "+waiting)
	}
	if c.keeper.Refused() != nil {
		add(ticket.Warning, "the files still hold a change that you refused; :review shows it again")
	}
	problem := c.keeper.Problem()
	if problem != nil {
		add(ticket.Danger, problem.Error())
	}
	if !c.Isolation.Separated {
		add(ticket.Danger, sameUserNotice)
	}
	return lines
}
