package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

func (c *Checked) costs() []effect.Cost {
	if c.Tier() < syntax.TierDDL || c.Script {
		return nil
	}
	return effect.Costs(c.Snapshot.Catalog.Engine, c.SQL)
}

// costFacts say what DDL blocks, and how it could block less.
func (c *Checked) costFacts() (facts []ticket.Line) {
	for _, cost := range c.costs() {
		tone := ticket.Normal
		if cost.Long {
			tone = ticket.Warning
		}
		if cost.Does != "" && cost.Safer != "" {
			facts = append(facts, line(tone, "it %s. Safer: %s", cost.Does, cost.Safer))
		} else if cost.Does != "" {
			facts = append(facts, line(tone, "it %s", cost.Does))
		}
	}
	if c.Analysis.Copies != nil {
		facts = append(facts, line(ticket.Warning,
			"it copies masked values; first, masks are added for %s", listed(c.Analysis.Copies)))
	}
	return facts
}

// total counts a table's rows, or with a column those where it is not NULL.
func (c *Checked) total(ctx context.Context, table *catalog.Relation, column string, deadline time.Time) (int64, error) {
	quote, counted := c.Snapshot.Dialect().QuoteName, "*"
	if column != "" {
		counted = quote(column)
	}
	return c.countBefore(ctx, fmt.Sprintf("SELECT COUNT(%s) FROM %s.%s", counted, quote(table.Schema), quote(table.Table)), deadline)
}

// losses count the data that DDL destroys, and the rows that it must go through.
func (c *Checked) losses(ctx context.Context, deadline time.Time) (facts []ticket.Line) {
	add := func(tone ticket.Tone, format string, table *catalog.Relation, column, noun string) {
		rows, err := c.total(ctx, table, column, deadline)
		amount := terminal.Count(rows, noun)
		switch {
		case err != nil && table.EstimatedRows > 0:
			amount = "about " + terminal.Count(table.EstimatedRows, noun) + " (not counted)"
		case err != nil:
			amount = "an unknown number of " + noun + "s"
		case rows == 0:
			tone = ticket.Normal
		}
		facts = append(facts, line(tone, format, amount, table))
	}
	for _, change := range c.Analysis.Reach.Changes {
		if change.Event != catalog.Alter {
			add(ticket.Danger, "it destroys %s of %s", change.Table, "", "row")
		}
		for _, column := range change.Columns {
			add(ticket.Danger, "it destroys %s of %s", change.Table, column, "value")
			facts[len(facts)-1].Text += "." + column
		}
	}
	if len(c.Analysis.Named) > 0 && slices.ContainsFunc(c.costs(), func(cost effect.Cost) bool { return cost.Long }) {
		add(ticket.Warning, "it goes through %s of %s", c.Analysis.Named[0], "", "row")
	}
	return c.numbered(facts)
}

// numbered says which statement of a script some facts are about.
func (c *Checked) numbered(facts []ticket.Line) []ticket.Line {
	for i := 0; i < len(facts) && c.number > 0; i++ {
		facts[i].Text = fmt.Sprintf("statement %d: %s", c.number, facts[i].Text)
	}
	return facts
}

// scriptFacts say how a script runs, and all of its steps that is not a count.
func (c *Checked) scriptFacts() []ticket.Line {
	statements := terminal.Count(len(c.steps), "statement")
	facts := []ticket.Line{headline(ticket.Normal, "%s in one transaction: all or nothing", statements)}
	alone := slices.IndexFunc(c.steps, (*Checked).runsAlone)
	if alone >= 0 {
		facts[0] = headline(ticket.Danger, "%s, not all or nothing: the database cannot roll back statement %d. "+
			"The script stops at the first failure, and what ran before stays", statements, alone+1)
	} else if slices.ContainsFunc(c.steps, (*Checked).mayLeaveRows) {
		facts[0] = headline(ticket.Danger, "%s in one transaction, but perhaps not all or nothing", statements)
	}
	foreseen := slices.IndexFunc(c.steps, func(step *Checked) bool { return step.isForeseen })
	if foreseen >= 0 && c.tried.Text == "" {
		facts = append(facts, line(ticket.Normal, "from statement %d on, counts are of the tables as they are "+
			"now, and each is checked again in its turn", foreseen+1))
	}
	for _, step := range c.steps {
		if step.hasNewSettings {
			facts = append(facts, line(ticket.Warning, "from statement %d on, the script has set: %s", step.number,
				cmp.Or(step.Settings.String(), "nothing")))
		}
		if step.isDeferred && !step.isInner {
			facts = append(facts, line(ticket.Danger,
				"statement %d can be checked only in its turn, and is not counted or bounded", step.number))
		}
		if !step.isInner || step.Heavy {
			weight := slices.DeleteFunc(step.weightFacts(), func(fact ticket.Line) bool { return fact.Role == ticket.Detail })
			facts = append(facts, step.numbered(slices.Concat(step.effectFacts(), weight))...)
		}
	}
	return facts
}

// invalidIndexAdvice says how to clear what a failed concurrent build leaves behind.
func (c *Checked) invalidIndexAdvice() string {
	parsed, err := syntax.Parse(c.Snapshot.Dialect(), c.SQL)
	if err != nil || parsed.Command == nil ||
		parsed.Verb != "REINDEX" && (parsed.Verb != "CREATE" || parsed.Command.Object != "INDEX") {
		return ""
	}
	name := "NAME"
	if parsed.Verb == "CREATE" && parsed.Command.Objects != nil {
		name = c.Snapshot.Dialect().QuoteQualified(c.Analysis.Named[0].Schema, parsed.Command.Objects[0].Last().Text)
	}
	return ". An invalid index slows writes and serves no read: clear it with DROP INDEX CONCURRENTLY IF EXISTS " + name
}
