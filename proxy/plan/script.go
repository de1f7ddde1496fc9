package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/wire"
)

// A script goes through the stages as one statement, whose analysis sums up those of its steps. Each stage also
// takes each step through. A step that follows DDL is only foreseen: it goes through them all again in its turn.

// place is where a statement stands in a script.
type place struct {
	number, line int
	// shape is the same for statements that differ only in their values.
	shape string
	// isInner marks one that is neither the first nor the last of its shape, whose checks of definitions cover it.
	isInner bool
	// isForeseen marks one that follows DDL, and isDeferred one of those that cannot even be analysed yet.
	isForeseen, isDeferred bool
	// hasNewSettings marks one whose settings are not those of the one before.
	hasNewSettings bool
}

// statements are a script's steps, or else the one statement.
func (c *Checked) statements() []*Checked {
	if c.Script {
		return c.steps
	}
	return []*Checked{c}
}

// Part is a statement of a script, with the settings of its turn.
type Part struct {
	syntax.Part
	Settings Settings
}

// ScriptReader splits a script, and takes out the statements that set up its session.
type ScriptReader func(ctx context.Context, db, sql string) ([]Part, error)

func (r Request) parts(ctx context.Context, snapshot *schema.Snapshot) (parts []Part, err error) {
	if r.ReadScript != nil {
		return r.ReadScript(ctx, snapshot.DB, r.SQL)
	}
	split, err := syntax.Script(snapshot.Dialect(), r.SQL)
	for _, part := range split {
		parts = append(parts, Part{part, r.Settings})
	}
	return parts, err
}

// along has names resolve along the request's own search path.
func (r Request) along(ctx context.Context) context.Context {
	return wire.WithSearchPath(ctx, r.Settings.SearchPath)
}

func (p *Planner) analyseScript(ctx context.Context, snapshot *schema.Snapshot, request Request) (*Analysed, error) {
	parts, err := request.parts(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	whole := &Analysed{
		Request: request, Snapshot: snapshot, Analysis: &analyzer.Analysis{Verb: "SCRIPT"},
		ChangeID: request.newChangeID(),
	}
	// After DDL that does more than add tables and columns, a name that is unknown now may be known by then.
	ddl, unsure, actual, before := 0, false, snapshot, request.Settings
	for i, part := range parts {
		tidied, step := syntax.Tidy(snapshot.Dialect(), part.SQL, 1), request
		step.Script, step.SQL, step.parsed = false, tidied.SQL, tidied.Statement
		step.Exceeded = request.reached[i]
		step.Settings, step.place = part.Settings, place{number: i + 1, line: part.Line, isForeseen: ddl > 0}
		step.hasNewSettings = step.Settings.String() != before.String()
		if step.Settings.SearchPath != before.SearchPath {
			if actual, err = p.snapshotFor(step.along(ctx), step); err != nil {
				return nil, err
			}
			snapshot, unsure = actual, ddl > 0
		}
		a, err := p.analyseStep(step.along(ctx), snapshot, step, tidied, unsure)
		if err != nil {
			return nil, step.locate(err, "")
		}
		a.shape, before = fmt.Sprint(ddl, " ", step.Settings, shapeOf(a)), step.Settings
		command := tidied.Statement.Command
		if command != nil {
			ddl, unsure, snapshot = ddl+1, unsure || !onlyAdds(command), a.Snapshot.After(a.Analysis)
		}
		if ddl > syntax.MaxScriptDDL {
			return nil, refusal.New(refusal.TooComplex, "the script holds more than %d DDL statements", syntax.MaxScriptDDL).
				WithHint("send it in several parts")
		}
		if a.isForeseen {
			a.Snapshot = actual // a guess at the schema is as large as the real one, and has served
		}
		whole.steps = append(whole.steps, (&Estimated{Analysed: a}).Unchecked())
	}
	whole.sumUp()
	return whole, nil
}

func (p *Planner) analyseStep(
	ctx context.Context, foreseen *schema.Snapshot, step Request, tidied syntax.Tidied, unsure bool,
) (*Analysed, error) {
	switch parsed := tidied.Statement; {
	case tidied.Err != nil:
		return nil, tidied.Err
	case parsed == nil || parsed.Tier == syntax.TierRead:
		return nil, refusal.New(refusal.StatementKind, "a script holds only writes and DDL").
			WithHint("leave it out; send a read with query")
	case !step.isForeseen:
		return p.Analyse(ctx, step)
	}
	a, err := p.analyseScanned(ctx, foreseen, step)
	refused, isRefusal := errors.AsType[*refusal.Refusal](err)
	if !isRefusal || !unsure && refused.Code != refusal.InvalidSQL || isForMaskedColumn(err) ||
		slices.Contains(schemaFreeCodes, refused.Code) || strings.Contains(step.SQL, "${") {
		return a, err
	}
	step.parsed, step.isDeferred = nil, true
	return &Analysed{
		Request: step, Snapshot: foreseen, loggedSQL: report.MaskAllLiterals(foreseen.Dialect(), step.SQL),
		Analysis: &analyzer.Analysis{
			Tier: tidied.Statement.Tier, Verb: tidied.Statement.Verb, Reach: &effect.Reach{}, NeedsHuman: true,
			Causes: []analyzer.Cause{{Kind: analyzer.Untraced, Detail: "a statement that depends on earlier DDL"}},
		},
	}, nil
}

func onlyAdds(command *syntax.Command) bool {
	return (command.Object == "TABLE" || command.Object == "INDEX") && command.Query == nil &&
		!slices.ContainsFunc(command.Changes, func(change syntax.Change) bool {
			return change.Kind == syntax.RenameColumn || change.Kind == syntax.RenameRelation
		})
}

// shapeOf is a write without its constants, and without the brackets and commas of its VALUES.
func shapeOf(a *Analysed) string {
	var shape []string
	inValues := false
	for token := range syntax.Tokens(a.Snapshot.Dialect(), a.SQL) {
		word := token.Text
		switch token.Kind {
		case syntax.TokenString, syntax.TokenNumber, syntax.TokenBits:
		case syntax.TokenWord, syntax.TokenSign:
			word = strings.ToUpper(word)
			if !inValues || !slices.Contains([]string{"(", ")", ",", "-", "NULL", "TRUE", "FALSE", "DEFAULT"}, word) {
				shape, inValues = append(shape, token.Text), inValues || word == "VALUES"
			}
		default:
			shape = append(shape, a.SQL[token.Span.Start:token.Span.End])
		}
	}
	return strings.Join(shape, " ")
}

// sumUp makes a script's analysis, text and groups from its steps.
func (a *Analysed) sumUp() {
	const shownAlike = 3
	sum, members := a.Analysis, map[string][]*Checked{}
	var sql, logged []string
	for _, step := range a.steps {
		own := step.Analysis
		members[step.shape] = append(members[step.shape], step)
		if step.hasNewSettings {
			note := fmt.Sprintf("-- settings from here on: %q\n", step.Settings)
			sql, step.loggedSQL = append(sql, note), note+step.loggedSQL
		}
		// Kept rows are text, and must read back under the one set of settings that the change stores.
		a.notKept = cmp.Or(a.notKept, step.neverKept())
		if !slices.Equal(step.Settings.Values, a.steps[0].Settings.Values) {
			a.notKept = cmp.Or(a.notKept, "it changes its settings between its writes")
		}
		sql, logged = append(sql, step.SQL), append(logged, step.loggedSQL)
		sum.Tier, sum.NeedsHuman = max(sum.Tier, own.Tier), sum.NeedsHuman || own.NeedsHuman
		for _, relation := range own.Named {
			if !slices.ContainsFunc(sum.Named, func(other *catalog.Relation) bool { return other.Name == relation.Name }) {
				sum.Named = append(sum.Named, relation)
			}
		}
		sum.FilteredBy = union(sum.FilteredBy, own.FilteredBy)
		sum.Causes, sum.Warnings = union(sum.Causes, own.Causes), union(sum.Warnings, own.Warnings)
		sum.Placeholders, sum.Counts = append(sum.Placeholders, own.Placeholders...), append(sum.Counts, own.Counts...)
		sum.Matches, a.literalHits = append(sum.Matches, own.Matches...), a.literalHits|step.literalHits
		for _, use := range own.MaskedUses {
			sum.MaskedUses = union(sum.MaskedUses, []analyzer.Use{{Column: use.Column, Clause: use.Clause}})
		}
	}
	for _, step := range a.steps {
		alike := members[step.shape]
		step.isInner = step != alike[0] && step != alike[len(alike)-1]
		group := ticket.Group{First: step.number, Last: step.number, Count: 1, SQL: step.SQL}
		if len(alike) > 2*shownAlike && step == alike[shownAlike] {
			group.Last, group.Count = alike[len(alike)-1].number, len(alike)-shownAlike
		} else if len(alike) > 2*shownAlike && step.number > alike[shownAlike].number {
			continue
		}
		a.groups = append(a.groups, group)
	}
	a.SQL, a.loggedSQL, a.DB, a.Intent = strings.Join(sql, ";\n"), strings.Join(logged, ";\n"), a.steps[0].DB, a.steps[0].Intent
	sum.Run, a.Settings.Values, a.Settings.Lossy = a.SQL, a.steps[0].Settings.Values, a.steps[0].Settings.Lossy
}

func union[T comparable](all, more []T) []T {
	for _, item := range more {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}
