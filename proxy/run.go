package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/wire"
)

// quantum is the step in which answers come when their timing could tell about hidden values.
const quantum = 250 * time.Millisecond

// What the checks can find that takes a statement out of auto mode's hands.
var (
	errUnbounded = errors.New("the write reaches too far")
	errHeavy     = errors.New("the probe is heavy")
)

// approved is a statement's last stage: checked, and with the authority to run.
type approved struct {
	*plan.Checked
	by approval.Authority
}

// runUnasked checks and runs a statement that auto mode or a grant lets through.
func (g *Gate) runUnasked(ctx context.Context, call Call, p *plan.Estimated, by approval.Authority) (api.Result, error) {
	if by.Grant != nil {
		defer by.Grant.Release()
	}
	defer waitForQuantum(ctx, p, time.Now())
	checked, err := g.planner.Check(ctx, p)
	if err != nil {
		return nil, g.refuse(p.Request, err)
	}
	if by.AutoMode && checked.NeedsHuman() || by.Grant != nil && checked.Heavy && !p.Heavy {
		return nil, errHeavy
	}
	checked = checked.Bounded(ctx)
	if checked == nil {
		return nil, errUnbounded
	}
	return g.run(ctx, call, approved{Checked: checked, by: by})
}

func waitForQuantum(ctx context.Context, p *plan.Estimated, started time.Time) {
	// A driver sends many writes, and holds its locks meanwhile.
	if (p.IsRead() || p.Whole) && !p.Probe() && !p.Snapshot.Profile().Production {
		return
	}
	select {
	case <-time.After(quantum - time.Since(started)%quantum):
	case <-ctx.Done():
	}
}

// run records the approval, runs the statement once, and records the outcome.
func (g *Gate) run(ctx context.Context, call Call, s approved) (api.Result, error) {
	started := time.Now()
	if err := g.lastChecks(s); err != nil {
		return nil, g.recordStopped(s, err)
	}
	if err := g.recordApproval(s); err != nil {
		return nil, err
	}
	switch {
	case s.by.Grant != nil:
		g.report.ShowRun(g.planner.Notice(s.Checked), "covered by grant "+s.by.Grant.ID)
	case s.by.Deferred:
		g.report.ShowRun(g.planner.Notice(s.Checked), "to be decided at COMMIT")
	case !s.by.Human() && !s.Analysis.OnlyStructure && s.Brief == 0:
		g.report.ShowRun(g.planner.Notice(s.Checked), "auto-approved")
	}

	rows, written, err := g.produce(ctx, s, call.Output)
	err = g.planner.Ran(&s.Estimated, time.Since(started), g.learnFromRows(ctx, s, rows, err))
	if s.Brief > 0 && !errors.Is(err, plan.ErrWeigh) {
		g.report.ShowRun(g.planner.Notice(s.Checked), "auto-approved")
	}
	summary := summarise(s, rows.Tally, written)
	// Rows that streamed have left, even if the statement then failed.
	if s.by.Grant != nil && (err == nil || s.Whole && !schema.IsStale(err)) {
		summary.Grant, summary.GrantLeft = s.by.Grant.ID, new(g.Grants.Charge(s.by.Grant, rows.Rows, int64(call.Output.Size())))
	}
	recordErr := g.recordRun(s, rows.Rows, summary, time.Since(started), err)
	_, passedBound := plan.Again(s.Request, err)
	switch {
	case recordErr != nil && s.IsRead():
		// Rows can still be kept from the agent. A write has happened, and must not be reported as failed.
		return nil, recordErr
	case passedBound || errors.Is(err, plan.ErrWeigh):
		return nil, err
	case err != nil:
		return nil, g.planner.RunFailed(s.Checked, err)
	case s.Script || s.Undo != nil:
		return api.Applied{Statements: plan.Ran(written), Change: s.ChangeID}, nil
	}
	g.afterResult(s, rows)
	return summary, nil
}

// learnFromRows tells the scan what the rows have shown, even those of a statement that then failed with err.
func (g *Gate) learnFromRows(ctx context.Context, s approved, rows *mask.Masker, err error) error {
	hits := rows.PlainHits(false)
	if len(hits) > 0 {
		g.config.Scanner.Demote(s.Snapshot.DB, rows.PlainHits(s.Snapshot.Detectors.Find([]byte(s.SQL)).Any()))
	}
	filled, isFilled := errors.AsType[*mask.FilledError](err)
	if isFilled {
		return s.Snapshot.Filled(ctx, s.Analysis.Relations, filled.Values)
	}
	return err
}

// lastChecks finds what stops a statement in spite of its approval.
func (g *Gate) lastChecks(s approved) error {
	if err := cmp.Or(g.checkAuthority(s), s.Withheld); err != nil || s.by.Human() {
		return err
	}
	return s.CheckAnonymity()
}

// produce gives output the statement's rows: those that the human reviewed, or else from a run.
func (g *Gate) produce(
	ctx context.Context, s approved, output mask.Output,
) (rows *mask.Masker, written []wire.WriteResult, err error) {
	stream, streams := output.(mask.Stream)
	if streams {
		stream.Allow(s.MayStream(), func() error { return g.checkAuthority(s) })
	}
	if s.Reviewed != nil {
		return s.Reviewed.Masker, written, cmp.Or(s.Reviewed.Rows.Release(output), g.checkAuthority(s))
	}
	rows = mask.New(g.maskOptions(s.Analysed, s.by.Grant), output)
	err = g.planner.Watch(ctx, s.Checked, func(ctx context.Context) (err error) {
		written, err = g.execute(ctx, s, rows)
		return err
	})
	return rows, written, err
}

// execute checks the authority once more when it has a connection, which can take
// minutes, and after a read, whose rows can still be kept from the agent.
func (g *Gate) execute(ctx context.Context, s approved, rows *mask.Masker) (written []wire.WriteResult, err error) {
	if s.IsRead() {
		return written, s.Snapshot.Read(ctx, func(conn wire.Runner) error {
			if err := g.checkAuthority(s); err != nil {
				return err
			}
			if err := s.ReadOn(ctx, conn, rows); err != nil {
				return err
			}
			return g.checkAuthority(s)
		})
	}
	run := plan.Run{Permit: func() error { return g.checkAuthority(s) }, Unattended: !s.by.Human(), Deferred: s.by.Deferred}
	if !s.Script && s.Undo == nil {
		run.Rows = rows
	}
	return g.planner.Exec(ctx, s.Checked, run)
}

func (g *Gate) maskOptions(a *plan.Analysed, grant *approval.Grant) mask.Options {
	limits := a.Snapshot.Limits()
	options := mask.Options{
		Analysis: a.Analysis, Analyzer: a.Snapshot.Analyzer, Detectors: a.Snapshot.Detectors,
		Caps: mask.Caps{Rows: limits.MaxRows, Chars: limits.MaxCellChars, Bytes: limits.MaxOutputBytes},
		Kept: mask.Caps{Rows: limits.MaxRows, Chars: limits.MaxCellChars}, Styled: len(a.Settings.Values) > 0,
		Unmask: a.Unmask, KeepClear: a.Unmask || g.Switches().ShowResults,
	}
	switch {
	case a.Whole && a.ShowsRows():
		options.Caps.Chars, options.Caps.Whole = math.MaxInt32, "the human can review (limits.max_rows, limits.max_output_bytes)"
	case a.Whole:
		options.Caps = mask.Caps{Rows: limits.StreamRows, Chars: math.MaxInt32, Bytes: math.MaxInt, Whole: "limits.stream_rows allows"}
	case a.Analysis.IsListing():
		options.Caps.Rows = math.MaxInt64
	}
	if grant != nil {
		// A result has two renderings, and the budget counts both.
		left := g.Grants.Left(grant)
		options.Caps.Rows, options.Caps.Bytes = min(options.Caps.Rows, left.Rows), min(options.Caps.Bytes, int(left.Bytes/2))
		if a.Whole {
			options.Caps.Bytes, options.Caps.Whole = int(left.Bytes), "its grant or limits.stream_rows allows"
		}
	}
	if a.Snapshot.Profile().References && !a.Unmask && slices.ContainsFunc(a.Analysis.Outputs, mask.CanRefer) {
		options.References = g.planner.Placeholders.Of(a.Caller).References.NewResult()
	}
	return options
}

func summarise(s approved, tally mask.Tally, results []wire.WriteResult) api.Summary {
	summary := api.Summary{
		Truncated: tally.Truncated, CutCells: tally.CutCells, RowSecurity: api.RowSecurityNote(s.Analysis.FilteredBy),
	}
	if !s.IsRead() {
		summary.Affected, summary.Change = new(int64), s.ChangeID
		for _, written := range results {
			*summary.Affected += written.Affected
			if s.ShowsInsertID() {
				summary.InsertID, summary.GeneratedID = written.InsertID, written.GeneratedID
			}
			if s.ShowsUnchanged() {
				summary.Changed = &written.Changed
			}
			if !s.Probe() {
				summary.Warnings = written.Warnings
			}
		}
		summary.KeySequence = s.KeySequence()
		summary.HidesID = !s.ShowsInsertID() && (s.Analysis.Verb == "INSERT" || s.Analysis.Verb == "REPLACE")
	} else if !tally.Truncated && !s.Analysis.IsListing() && tally.Rows == s.Snapshot.Limits().MaxRows {
		summary.Truncated, summary.LimitReached = s.AddedLimit, !s.AddedLimit
	}
	summary.Verb, summary.Tier = s.Analysis.Verb, s.Tier()
	if s.KeysHidden() {
		summary.Note = fmt.Sprintf("values computed from masked columns are redacted, but for counts, and for a GROUP BY "+
			"key of the outermost SELECT whose group holds %d different ones", s.Snapshot.Limits().KAnonymity)
	}
	if s.Tidied {
		summary.SQL = s.SQL
	}
	return summary
}

// afterResult keeps a result's references, and shows the human what is theirs alone to see of it.
func (g *Gate) afterResult(s approved, rows *mask.Masker) {
	if rows.References != nil {
		g.planner.Placeholders.Of(s.Caller).References.Remember(rows.References)
	}
	// The human has just seen the rows of an unmasked read that they reviewed.
	if rows.Clear != nil && (s.Reviewed == nil || !rows.Unmask) {
		rows.Clear.Title = "result in clear (shown here only; the agent got it masked)"
		if rows.Unmask {
			rows.Clear.Title = "PII: UNMASKED result, as the agent got it"
		}
		g.report.ShowTable(rows.Clear)
	}
}

// recordApproval comes before the run: no record, no run.
func (g *Gate) recordApproval(s approved) error {
	if err := g.planner.RecordScript(s.Checked); err != nil {
		return err
	}
	record := g.planner.Record(audit.Approved, s.Checked)
	record.Ticket, record.Decision = s.by.Ticket, "approved"
	record.Sign(s.by.Decision)
	switch {
	case s.by.Grant != nil:
		record.Decision, record.Grant = "grant", s.by.Grant.ID
	case s.by.Deferred:
		record.Event, record.Decision = audit.Auto, "deferred"
	case s.by.Ticket == "" && s.Analysis.OnlyStructure:
		record.Event, record.Decision = audit.Catalog, "read"
	case s.by.Ticket == "":
		record.Event, record.Decision = audit.Auto, "auto"
	}
	if s.by.Human() || !s.IsRead() {
		return g.report.WriteSynced(record)
	}
	return g.report.Write(record)
}

func (g *Gate) recordRun(s approved, rows int64, summary api.Summary, took time.Duration, err error) error {
	record := g.planner.Record(audit.Run, s.Checked)
	record.Ticket, record.DurationMS = s.by.Ticket, took.Milliseconds()
	if s.by.Grant != nil {
		record.Grant, record.HubSig = s.by.Grant.ID, s.by.Decision.Signature
	}
	if err != nil {
		record.Error = report.ForLog(err)
	}
	if err == nil || s.Whole {
		record.Rows, record.Truncated = rows, summary.Truncated
	}
	if s.IsRead() {
		return g.report.Write(record)
	}
	if err == nil {
		record.Affected = *summary.Affected
	}
	return g.report.WriteSynced(record)
}

// recordStopped records why an approved statement did not start, tells the human, and returns
// err. That can tell of the data, so with no record the agent does not get it.
func (g *Gate) recordStopped(s approved, err error) error {
	failure := api.AsError(err)
	record := g.planner.Record(audit.Refused, s.Checked)
	record.Ticket, record.Error = s.by.Ticket, failure.Message
	record.Sign(s.by.Decision)
	if failure.Refusal != nil {
		record.Code = failure.Refusal.Code
	}
	g.report.Say(ticket.Dim, err.Error())
	return cmp.Or(g.report.Write(record), err)
}
