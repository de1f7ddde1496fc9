package console

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

// reach says which columns a scan looks at, among those that no rule names.
type reach uint8

const (
	newColumns reach = iota
	allColumns
)

// survey is the scan of one database.
type survey struct {
	db     string
	schema *catalog.Catalog
	scan.Result
}

func (c *console) scanAtStart(ctx context.Context) error {
	_, err := c.scan(ctx, newColumns)
	c.warnOfDeadRules()
	return err
}

func (c *console) rescan(ctx context.Context) error {
	news, err := c.scan(ctx, allColumns)
	if err == nil && !news {
		c.tell(ticket.Normal, "the scan has nothing to propose")
	}
	return err
}

// scan looks at the served databases, and asks about what it finds. It reports whether there was anything.
func (c *console) scan(ctx context.Context, which reach) (news bool, err error) {
	surveys := c.surveyAll(ctx, which)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	found := merge(surveys)
	rules, masksAnswered := c.propose(ctx, found)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	// The rules come first: a column that is seen and not yet masked would be readable.
	_, unsaved := c.keeper.AddRules(rules)
	c.fail(unsaved)
	for _, s := range surveys {
		if !masksAnswered || unsaved != nil && len(rules.Masks) > 0 {
			// A column that was empty at its first scan is seen already.
			if which == newColumns {
				c.seen.forget(s.db, s.Masks)
			}
			s.Masks = nil
		}
		c.seen.add(s.db, s.schema, s.Failed, s.Quiet, s.Plains, s.Quasi, s.Masks)
	}
	c.gate.Refresh()
	if unsaved == nil && rules.Len() > 0 {
		c.screen.Reply(terminal.Green.Line("✓ " + terminal.Count(rules.Len(), "rule") + " added to " + c.keeper.RuleFile()))
	}
	if err := c.seen.save(); err != nil {
		c.screen.Say(ticket.Warning, fmt.Sprintf("the scan is not saved, so the next start repeats it: %v", err))
	}
	if which == newColumns {
		c.reportScan(found, masksAnswered)
	} else if left := slices.Concat(found.Unreached, found.Failed); len(left) > 0 {
		c.screen.Say(ticket.Warning, "not sampled: "+tablesOf(left))
	}
	return len(slices.Concat(found.Masks, found.Plains, found.Quasi, found.Quiet, found.Unreached, found.Failed)) > 0, nil
}

// surveyAll shares one time budget among the databases. One that fails is told of, and stays redacted.
func (c *console) surveyAll(ctx context.Context, which reach) (surveys []survey) {
	defer c.device.SetProgress("")
	deadline, scopes := time.Now().Add(scan.DefaultBudget), map[string]bool{}
	for _, db := range c.session.Databases() {
		if scopes[c.seen.scope(db)] || ctx.Err() != nil {
			continue
		}
		c.device.SetProgress("reading the schema of " + db + "…")
		snapshot, err := c.gate.Schemas.Current(ctx, db)
		if err == nil {
			scopes[c.seen.scope(db)] = true
			s := survey{db: db, schema: snapshot.Catalog}
			s.Result, err = c.survey(ctx, db, snapshot.Catalog, which, max(time.Until(deadline), time.Nanosecond))
			surveys = append(surveys, s)
		}
		if err != nil && ctx.Err() == nil {
			c.screen.Say(ticket.Warning, fmt.Sprintf("the scan of %s stopped: %s", db, wire.ForHuman(err)))
		}
	}
	return surveys
}

func (c *console) survey(ctx context.Context, db string, schema *catalog.Catalog, which reach, budget time.Duration) (scan.Result, error) {
	inForce := c.keeper.InForce()
	detectors, err := pii.NewDetectors(inForce.Profile.Detectors)
	if err != nil {
		return scan.Result{}, err
	}
	config := scan.Config{Catalog: schema, Rules: inForce.Rules.Compile(), Detectors: detectors, Budget: budget}
	if which == newColumns {
		config.Seen = c.seen.of(db)
	}
	config.Read = func(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
		return c.session.Read(ctx, db, func(conn wire.Conn) error { return conn.Read(ctx, statement, rows) })
	}
	var drawn time.Time
	config.Progress = func(done, total int) {
		if time.Since(drawn) > redrawPause/2 {
			drawn = time.Now()
			const cells = 20
			bar := strings.Repeat("█", done*cells/total) + strings.Repeat("░", cells-done*cells/total)
			c.device.SetProgress(fmt.Sprintf("%s scanning %s: table %d of %d", bar, db, done, total))
		}
	}
	return scan.Run(ctx, config)
}

// merge lists each name once. A rule holds in every database, so a name is proposed as plain only if all agree.
func merge(surveys []survey) (all scan.Result) {
	listed := map[catalog.ColumnName]bool{}
	take := func(list func(*scan.Result) *[]scan.Finding) {
		for _, s := range surveys {
			for _, finding := range *list(&s.Result) {
				if !listed[finding.Column] {
					listed[finding.Column] = true
					*list(&all) = append(*list(&all), finding)
				}
			}
		}
	}
	take(func(r *scan.Result) *[]scan.Finding { return &r.Masks })
	take(func(r *scan.Result) *[]scan.Finding { return &r.Unreached })
	take(func(r *scan.Result) *[]scan.Finding { return &r.Failed })
	take(func(r *scan.Result) *[]scan.Finding { return &r.Quasi })
	take(func(r *scan.Result) *[]scan.Finding { return &r.Quiet })
	take(func(r *scan.Result) *[]scan.Finding { return &r.Plains })
	return all
}

func (c *console) reportScan(found scan.Result, masksAnswered bool) {
	left := func(findings []scan.Finding, why string) {
		if len(findings) > 0 {
			c.screen.Say(ticket.Warning, fmt.Sprintf("%s redacted until :review, as %s: %s", terminal.Count(len(findings), "column"), why, tablesOf(findings)))
		}
	}
	if !masksAnswered {
		left(found.Masks, "the proposal got no answer")
	}
	left(found.Unreached, "the scan ran out of its "+scan.DefaultBudget.String())
	for _, group := range scan.ByReason(found.Failed) {
		left(group.Findings, group.Label)
	}
	if len(found.Quiet) > 0 && len(found.Masks)+len(found.Plains) == 0 {
		c.screen.Say(ticket.Dim, "scanned "+terminal.Count(len(found.Quiet), "column")+": no rule to propose")
	}
}

func (c *console) warnOfDeadRules() {
	var schemas []*catalog.Catalog
	for _, schema := range c.gate.Schemas.Known() {
		schemas = append(schemas, schema)
	}
	var lines []terminal.Line
	for _, dead := range c.keeper.InForce().Rules.Compile().Dead(schemas...) {
		lines = append(lines, screen.Notice(ticket.Warning, fmt.Sprintf("the %s rule %s matches no column%s", dead.Kind, dead.Column, dead.Hint())))
	}
	if len(lines) > 0 {
		c.screen.Reply(capped(lines, maxListed)...)
	}
}
