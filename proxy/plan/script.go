package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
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
}

// statements are a script's steps, or else the one statement.
func (c *Checked) statements() []*Checked {
	if c.Script {
		return c.steps
	}
	return []*Checked{c}
}

func (p *Planner) analyseScript(ctx context.Context, snapshot *schema.Snapshot, request Request) (*Analysed, error) {
	parts, err := syntax.Script(snapshot.Dialect(), request.SQL)
	if err != nil {
		return nil, err
	}
	whole := &Analysed{Request: request, Snapshot: snapshot, Analysis: &analyzer.Analysis{Verb: "SCRIPT"}, ChangeID: request.newChangeID()}
	// After DDL that does more than add tables and columns, a name that is unknown now may be known by then.
	ddl, unsure := 0, false
	for i, part := range parts {
		tidied, step := syntax.Tidy(snapshot.Dialect(), part.SQL, 1), request
		step.Script, step.SQL, step.parsed = false, tidied.SQL, tidied.Statement
		step.Exceeded = request.reached[i]
		step.place = place{number: i + 1, line: part.Line, isForeseen: ddl > 0}
		a, err := p.analyseStep(ctx, snapshot, step, tidied, unsure)
		if err != nil {
			return nil, step.locate(err, "")
		}
		a.shape = fmt.Sprint(ddl, " ", shapeOf(a))
		command := tidied.Statement.Command
		if command != nil {
			ddl, unsure, snapshot = ddl+1, unsure || !onlyAdds(command), a.Snapshot.After(a.Analysis)
		}
		if ddl > syntax.MaxScriptDDL {
			return nil, refusal.New(refusal.TooComplex, "the script holds more than %d DDL statements", syntax.MaxScriptDDL).
				WithHint("send it in several parts")
		}
		if a.isForeseen {
			a.Snapshot = whole.Snapshot // a guess at the schema is as large as the real one, and has served
		}
		whole.steps = append(whole.steps, (&Estimated{Analysed: a}).Unchecked())
	}
	whole.sumUp()
	return whole, nil
}

// setsSession only picks the words of a refusal, for the lines with which migration files often start.
var setsSession = regexp.MustCompile(`(?i)^(SET|PRAGMA)\b`)

func (p *Planner) analyseStep(
	ctx context.Context, foreseen *schema.Snapshot, step Request, tidied syntax.Tidied, unsure bool,
) (*Analysed, error) {
	switch parsed := tidied.Statement; {
	case setsSession.MatchString(step.SQL):
		return nil, refusal.New(refusal.Forbidden, "a script cannot set up its session").WithHint("leave it out: " +
			"locksql sets the timeouts and the encoding, and foreign keys stay enforced, except during SQLite's DDL")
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
	sum.Run = a.SQL
}

func union[T comparable](all, more []T) []T {
	for _, item := range more {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// eachStep takes a script's steps through a stage, for a stage of the whole that is still being made.
func (e *Estimated) eachStep(stage func(step *Checked) (*Checked, error)) error {
	whole := *e.Analysed
	whole.steps = slices.Clone(whole.steps)
	for i, step := range whole.steps {
		next, err := stage(step)
		if err != nil {
			return step.locate(err, "")
		}
		whole.steps[i], e.Heavy = next, e.Heavy || next.Heavy
	}
	e.Analysed = &whole
	return nil
}

func (p *Planner) estimateScript(ctx context.Context, e *Estimated) (*Estimated, error) {
	var hashes []byte
	err := e.eachStep(func(step *Checked) (*Checked, error) {
		if step.isForeseen {
			return step.withDropped(ctx), nil
		}
		next, err := p.Estimate(ctx, step.Analysed)
		if err == nil && !step.isInner {
			next, err = p.Pin(ctx, next)
		}
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, next.Definitions.Hash...)
		return next.Unchecked(), nil
	})
	e.Definitions.Hash = Digest(hashes)
	if err == nil {
		err = p.Placeholders.Of(e.Caller).Check(e.Analysis.Placeholders)
	}
	return e, err
}

// withDropped asks what the CASCADE of foreseen DDL would take along now.
func (c *Checked) withDropped(ctx context.Context) *Checked {
	next := *c
	if c.Analysis.Cascade && c.Analysis.Write == nil {
		err := c.Snapshot.Read(ctx, func(conn wire.Runner) (err error) {
			next.Definitions, err = conn.Definitions(ctx, c.statement())
			return err
		})
		if err != nil {
			next.Definitions.Dropped = []string{"whatever depends on it by then"}
		}
	}
	return &next
}

func (c *Checked) boundedSteps(ctx context.Context) *Checked {
	steps := slices.Clone(c.steps)
	for i, step := range steps {
		if !step.isForeseen {
			steps[i] = step.Bounded(ctx)
		}
		if steps[i] == nil {
			return nil
		}
	}
	bounded := *c
	bounded.setSteps(steps)
	return &bounded
}

// countSteps counts as things stand. A step gets room for the rows that earlier ones may bring into its reach.
func (c *Checked) countSteps(ctx context.Context, withRoom bool) *Checked {
	type earlier struct {
		inserted, updated int64
		columns           []string
	}
	byTable, deadline := map[catalog.Name]earlier{}, time.Now().Add(allCountsTime)
	var steps []*Checked
	for _, step := range c.steps {
		if step.Analysis.Write == nil {
			steps = append(steps, step)
			continue
		}
		step = step.countChanges(ctx, withRoom, deadline, func(change *effect.Change) int64 {
			room := step.Exceeded
			for _, relation := range step.Analysis.Relations {
				before := byTable[relation.Name]
				room += before.inserted
				if before.updated > 0 && change.DependsOn(before.columns) {
					room += before.updated
				}
			}
			return room
		})
		for _, n := range step.changes {
			before := byTable[n.Table.Name]
			switch n.Event {
			case catalog.Insert:
				before.inserted += n.rows
			case catalog.Update:
				before.updated, before.columns = before.updated+n.rows, union(before.columns, n.Columns)
			default:
			}
			byTable[n.Table.Name] = before
		}
		steps = append(steps, step)
	}
	result := *c
	result.setSteps(steps)
	return &result
}

// setSteps gives a script other steps, and the sums of their counts for each table.
func (c *Checked) setSteps(steps []*Checked) {
	whole := *c.Analysed
	whole.steps = steps
	c.Analysed, c.changes = &whole, nil
	for _, step := range steps {
		for _, n := range step.changes {
			at := slices.IndexFunc(c.changes, func(sum counted) bool { return sum.isLike(n.Change) && (sum.err == nil) == (n.err == nil) })
			if at < 0 {
				at, c.changes = len(c.changes), append(c.changes, counted{Change: new(*n.Change), err: n.err})
			}
			sum := &c.changes[at]
			sum.rows, sum.room, sum.bound = sum.rows+n.rows, sum.room+n.room, sum.bound+n.bound
			sum.AtMost, sum.Columns = sum.AtMost || n.AtMost, union(slices.Clip(sum.Columns), n.Columns)
		}
	}
}

func (n counted) isLike(change *effect.Change) bool {
	return n.Table.Name == change.Table.Name && n.Event == change.Event && n.Cause == change.Cause
}

// prepare returns a step as it will run. One that was foreseen goes through the stages now, in tx unless that is nil.
func (r *runner) prepare(ctx context.Context, tx *Tx, step *Checked) (*Checked, error) {
	fresh := *step
	if step.isForeseen {
		request := step.Request
		request.Tx, request.isForeseen = tx, false
		analysed, err := r.Analyse(ctx, request)
		if err != nil {
			return nil, err
		}
		estimated, err := r.Estimate(ctx, analysed)
		if err != nil {
			return nil, err
		}
		checked, err := r.checkFilled(ctx, estimated, r.whole.Values)
		if err = cmp.Or(err, checked.Withheld); err != nil {
			return nil, err
		}
		if fresh, err = r.carryBounds(ctx, step, checked); err != nil {
			return nil, err
		}
	}
	fresh.Heavy = fresh.Heavy || r.whole.Heavy || r.whole.Script && r.whole.Tier() >= syntax.TierDDL
	return &fresh, nil
}

// carryBounds holds a step to the counts that the human saw of it, or with no human to those of a write alone.
func (r *runner) carryBounds(ctx context.Context, foreseen, fresh *Checked) (Checked, error) {
	if r.Unattended {
		fresh = fresh.Bounded(ctx)
		if fresh == nil || fresh.NeedsHuman() || fresh.CheckAnonymity() != nil {
			return Checked{}, &overrun{needsHuman: true}
		}
		return *fresh, nil
	}
	fresh.RowBound = foreseen.RowBound
	for _, change := range fresh.Analysis.Reach.Changes {
		n := counted{Change: change, bound: fresh.Exceeded}
		at := slices.IndexFunc(foreseen.changes, func(seen counted) bool { return seen.isLike(change) })
		switch {
		case fresh.Analysis.Write == nil:
			continue
		case foreseen.isDeferred:
			n.err, fresh.RowBound = errDepends, wire.NoBound
		case at >= 0:
			n = foreseen.changes[at]
			n.Change = change
		}
		if change.Uncounted != "" {
			n.err = errors.New(change.Uncounted)
		}
		fresh.changes = append(fresh.changes, n)
	}
	return *fresh, nil
}

var errDepends = errors.New("it depends on earlier DDL")

// scriptError is a script's failure, with the statements before it that are committed.
type scriptError struct {
	err  error
	step *Checked
	kept []api.Ran
}

func (e *scriptError) Error() string { return fmt.Sprintf("statement %d: %v", e.step.number, e.err) }

// Unwrap hides the cause once a part is committed, since nothing may then lead to a second run.
func (e *scriptError) Unwrap() error {
	if len(e.kept) > 0 {
		return nil
	}
	return e.err
}

// locate says in which statement of a script a failure for the agent lies, and then what became of the rest.
func (r Request) locate(err error, rest string) error {
	if r.number == 0 || !api.ForAgent(err) {
		return err
	}
	failure := *api.AsError(err)
	failure.Message = fmt.Sprintf("statement %d (line %d): %s%s", r.number, r.line, failure.Message, rest)
	if failure.Refusal == nil {
		return &failure
	}
	refused := *failure.Refusal
	refused.Message = failure.Message
	if refused.Span != nil {
		refused.Span = new(*refused.Span)
		refused.Span.Line += r.line - 1
	}
	return &refused
}

// scriptFailed words a script's failure, and says what of it stays.
func (p *Planner) scriptFailed(c *Checked, failure *scriptError) error {
	// The step's timeouts count against the script, and its errors are as secret as the script's.
	step, analysis := *failure.step, *failure.step.Analysis
	step.Analysed = new(*step.Analysed)
	step.Analysis, step.SQL, analysis.Causes = &analysis, c.SQL, c.Analysis.Causes
	if errors.Is(failure.err, wire.ErrPartlyDone) {
		step.SQL = failure.step.SQL
	}
	rest := "; the script changed nothing"
	switch {
	case len(failure.kept) > 0:
		rest = fmt.Sprintf("; statements 1 to %d ran and stay, and no later one does", len(failure.kept))
	case errors.Is(failure.err, wire.ErrOutcomeUnknown), errors.Is(failure.err, wire.ErrPartlyDone), errors.Is(failure.err, wire.ErrNoRollback):
		rest = ""
	}
	err := step.locate(p.RunFailed(&step, failure.err), rest)
	if len(failure.kept) == 0 {
		return err
	}
	// As an api.Error, not even a stale schema can have it planned again.
	final := api.AsError(err)
	final.Ran = failure.kept
	return final
}
