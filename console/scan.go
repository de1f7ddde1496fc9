package console

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/wire"
)

func (c *console) scanAtStart(ctx context.Context) error {
	_, err := c.scan(ctx, false)
	c.warnOfDeadRules()
	return err
}

func (c *console) rescan(ctx context.Context) error {
	news, err := c.scan(ctx, true)
	if err == nil && !news {
		c.tell(ticket.Normal, "the scan has nothing to propose")
	}
	return err
}

// scan looks at the new columns of the served databases or, again, at all that no rule names. It asks
// about every open proposal, and reports whether there was anything to tell.
func (c *console) scan(ctx context.Context, again bool) (news bool, err error) {
	scanned, problems := c.scanDatabases(ctx, again)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	asking, withdraw := context.WithCancel(ctx)
	defer withdraw()
	c.withdrawProposals.Store(&withdraw)
	proposals := c.proposals()
	c.countProposals(proposals)
	given := c.propose(asking, proposals)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	c.applyAnswers(given)
	c.gate.Refresh()
	byProblem := map[scan.Problem][]catalog.ColumnName{}
	for name, problem := range problems {
		byProblem[problem] = append(byProblem[problem], name)
	}
	for _, problem := range slices.Sorted(maps.Keys(byProblem)) {
		c.warnOfRedacted(byProblem[problem], "a scan reaches them, as "+string(problem))
	}
	c.warnOfRedacted(columnsOf(withAdvice(c.saveFindings(), scan.Mask)), ":review, as the proposal got no answer")
	if scanned > 0 && len(proposals) == 0 && !again {
		c.screen.Say(ticket.Dim, "scanned "+terminal.Count(scanned, "column")+": no rule to propose")
	}
	return len(proposals)+len(problems) > 0 || scanned > 0 && !again, nil
}

// proposals lists the rules that wait for the human's answer.
func (c *console) proposals() []scan.Proposal {
	return scan.Proposals(c.keeper.InForce().Rules.Compile(), c.findings.of(c.session.Databases())...)
}

// applyAnswers adds the rules first: a proposal that counted as answered with no mask in force would be readable.
func (c *console) applyAnswers(given answers) {
	_, err := c.keeper.ReplaceRules(given.dropped, given.rules)
	if c.fail(err); err != nil && given.rules.Len()+given.dropped.Len() > 0 {
		return
	}
	for _, db := range c.session.Databases() {
		c.findings.update(db, func(found scan.Findings) scan.Findings { return found.Answer(given.settled) })
	}
	if given.rules.Len() > 0 {
		c.screen.Reply(terminal.Green.Line("✓ " + terminal.Count(given.rules.Len(), "rule") + " added to " +
			c.keeper.RuleFile()))
	}
}

// saveFindings stores the findings, and returns the proposals that are open.
func (c *console) saveFindings() []scan.Proposal {
	if err := c.findings.save(); err != nil {
		c.screen.Say(ticket.Warning, fmt.Sprintf("the scan is not saved, so the next start repeats it: %v", err))
	}
	proposals := c.proposals()
	c.countProposals(proposals)
	return proposals
}

func (c *console) countProposals(open []scan.Proposal) {
	c.proposed.Store(int64(len(open) - len(withAdvice(open, scan.Quasi))))
	c.redraw()
}

func (c *console) warnOfRedacted(columns []catalog.ColumnName, until string) {
	if len(columns) > 0 {
		c.screen.Say(ticket.Warning, terminal.Count(len(columns),
			"column")+" redacted until "+until+": "+tablesOf(columns))
	}
}

// scanDatabases shares one time budget among the databases. One that fails is told of, and stays redacted.
func (c *console) scanDatabases(ctx context.Context, again bool) (scanned int, problems scan.Problems) {
	defer c.device.SetProgress("")
	problems = scan.Problems{}
	deadline, done := time.Now().Add(scan.DefaultBudget), map[string]bool{}
	for _, db := range c.session.Databases() {
		if done[c.findings.scope(db)] || ctx.Err() != nil {
			continue
		}
		c.device.SetProgress("reading the schema of " + db + "…")
		snapshot, err := c.gate.Schemas.Current(ctx, db)
		if err == nil {
			done[c.findings.scope(db)] = true
			// A second connection is worth opening only for many tables.
			workers := min(c.profile().Limits.Connections, 1+len(snapshot.Catalog.Relations)/100, 4)
			var result scan.Result
			result, err = c.runScan(ctx, db, scan.Config{
				Catalog: snapshot.Catalog, Rules: snapshot.Rules, Again: again, Workers: workers,
				Budget: max(time.Until(deadline), time.Nanosecond), Progress: c.scanProgress(db),
			})
			scanned += len(result.Findings)
			maps.Copy(problems, result.Problems)
			if !slices.Contains(slices.Collect(maps.Values(result.Problems)), scan.OutOfTime) {
				c.findings.forgetGone(db)
			}
		}
		if err != nil && ctx.Err() == nil {
			c.screen.Say(ticket.Warning, fmt.Sprintf("the scan of %s stopped: %s", db, wire.ForHuman(err)))
		}
	}
	return scanned, problems
}

// runScan completes a scan's config from the policy and the session, runs it, and keeps what it finds.
func (c *console) runScan(ctx context.Context, db string, config scan.Config) (scan.Result, error) {
	config.Detectors = report.Detectors(c.profile())
	config.Appended = sync.OnceValue(func() *pii.Matcher { return c.keeper.AppendedPlains().Compile() })
	config.Known, config.Gone = c.findings.in(db, config.Catalog)
	config.Read = func(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
		return c.session.Read(ctx, db, func(conn wire.Conn) error { return conn.Read(ctx, statement, rows) })
	}
	result, err := scan.Run(ctx, config)
	if len(result.Findings) > 0 {
		c.findings.update(db, func(scan.Findings) scan.Findings { return result.Findings })
		c.gate.Schemas.Refresh()
	}
	return result, err
}

func (c *console) scanProgress(db string) func(done, total int) {
	const cells = 20
	var drawn time.Time
	return func(done, total int) {
		if time.Since(drawn) > redrawPause/2 {
			drawn = time.Now()
			bar := strings.Repeat("█", done*cells/total) + strings.Repeat("░", cells-done*cells/total)
			c.device.SetProgress(fmt.Sprintf("%s scanning %s: table %d of %d", bar, db, done, total))
		}
	}
}

func (c *console) warnOfDeadRules() {
	var lines []terminal.Line
	schemas := slices.Collect(maps.Values(c.gate.Schemas.Known()))
	for _, dead := range c.keeper.InForce().Rules.Compile().Dead(schemas...) {
		text := fmt.Sprintf("the %s rule %s matches no column%s", dead.Kind, dead.Column, dead.Hint())
		lines = append(lines, screen.Notice(ticket.Warning, text))
	}
	if len(lines) > 0 {
		c.screen.Reply(capped(lines, maxListed)...)
	}
}
