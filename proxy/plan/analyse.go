package plan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/queue"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/wire"
)

// Tidy makes the request for a statement from query, and passes its tree on to Analyse.
func (p *Planner) Tidy(ctx context.Context, request Request, profile *policy.Profile) (Request, Tidied, error) {
	done, err := p.queueToParse(ctx, request.SQL)
	if err != nil {
		return request, Tidied{}, err
	}
	defer done()
	limit := profile.Limits.MaxRows
	if request.Whole {
		limit = request.Settings.Limit
	}
	tidied := syntax.Tidy(profile.Engine.Dialect(), request.SQL, limit)
	request.SQL, request.Tidied, request.AddedLimit = tidied.SQL, true, tidied.AddedLimit
	// A large tree may live only as long as its place in the queue.
	if len(request.SQL) < largeSQL {
		request.parsed = tidied.Statement
	}
	known := Tidied{Browse: tidied.Browse}
	if tidied.Statement != nil {
		known.Tier = tidied.Statement.Tier
	}
	return request, known, nil
}

// Tidied is what is known of a statement before it is analysed.
type Tidied struct {
	// Browse is set when the catalog answers the statement.
	Browse *syntax.Browse
	Tier   syntax.Tier
}

// Analyse judges a statement against the cached schema. Before it refuses
// one that a migration could have made right, it looks at the server's.
func (p *Planner) Analyse(ctx context.Context, request Request) (*Analysed, error) {
	cached, err := p.snapshotFor(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case request.Script:
		return p.analyseScript(ctx, cached, request)
	case request.Undo != nil:
		return p.analyseUndo(ctx, request)
	}
	analysed, refused := p.analyseScanned(ctx, cached, request)
	if refused == nil || !p.worthRechecking(refused) {
		return analysed, refused
	}
	current, err := cached.Current(ctx, request.SQL)
	if err != nil || current.Catalog == cached.Catalog {
		return nil, refused
	}
	return p.analyseScanned(ctx, current, request)
}

func (p *Planner) snapshotFor(ctx context.Context, request Request) (*schema.Snapshot, error) {
	if request.Tx != nil {
		return request.Tx.Snapshot(ctx)
	}
	return p.Schemas.Get(ctx, request.DB)
}

// newChangeID names the change that a request will be a part of.
func (r Request) newChangeID() string {
	if r.Tx != nil {
		return r.Tx.change.ID
	}
	return ticket.NewID()
}

// analyseScanned has the columns that the statement needs scanned, if they are new or were empty.
func (p *Planner) analyseScanned(ctx context.Context, snapshot *schema.Snapshot, request Request) (*Analysed, error) {
	analysed, refused := p.analyse(ctx, snapshot, request)
	scanned, err := snapshot, error(nil)
	switch {
	case isForMaskedColumn(refused):
		scanned, err = snapshot.ScanFor(ctx, request.SQL)
	case refused == nil && analysed.needsScan():
		scanned, err = snapshot.Scan(ctx, analysed.Analysis.Relations)
	}
	if err != nil || scanned == snapshot {
		return analysed, refused
	}
	return p.analyse(ctx, scanned, request)
}

// needsScan spares an unattended read the look at a column that was empty and that
// it only shows: the masker stops the read if a value turns up there.
func (a *Analysed) needsScan() bool {
	canRunAgain := a.Unattended && a.Analysis.Tier == syntax.TierRead && a.Analysis.Inert()
	return a.Analysis.NeedsScan || !canRunAgain && a.showsEmpty()
}

func isForMaskedColumn(err error) bool {
	refused, ok := errors.AsType[*refusal.Refusal](err)
	return ok && strings.HasPrefix(string(refused.Code), "E_MASKED_")
}

func (p *Planner) analyse(ctx context.Context, snapshot *schema.Snapshot, request Request) (*Analysed, error) {
	done, err := p.queueToParse(ctx, request.SQL)
	if err != nil {
		return nil, err
	}
	defer done()
	// A plan can be kept for long, and must not keep the tree.
	parsed := request.parsed
	request.parsed = nil
	if parsed == nil || parsed.SQL != request.SQL {
		if parsed, err = syntax.Parse(snapshot.Dialect(), request.SQL); err != nil {
			return nil, err
		}
	}
	options := analyzer.Options{Unmask: request.Unmask, Whole: request.Whole}
	options.SystemColumns = func(name string) ([]catalog.Column, error) { return p.systemColumns(ctx, snapshot, name) }
	analysis, err := snapshot.Analyzer.AnalyzeParsed(parsed, options)
	if err != nil {
		analysis, err = analyseForReview(snapshot, parsed, request, options, err)
	}
	if err != nil {
		return nil, err
	}
	request.DB, request.Intent = snapshot.DB, report.OneLine(request.Intent, report.MaxIntent)
	a := &Analysed{Request: request, Snapshot: snapshot, Analysis: analysis}
	if !a.IsRead() {
		a.ChangeID = request.newChangeID()
	}
	for i := 0; analysis.Write != nil && i < len(analysis.Reach.Changes); i++ {
		table := analysis.Reach.Changes[i].Table
		if table.NoRollback {
			return nil, refusal.New(refusal.StatementKind, "%s cannot roll a write back, so its row bound could not be kept", table).
				WithHint("write to a transactional table, or ask the user to run this")
		}
	}
	if err := a.checkSkippedKeys(); err != nil {
		return nil, err
	}
	a.loggedSQL, a.literalHits = report.MaskPersonalLiterals(parsed, analysis.Sensitive, snapshot.Detectors)
	if a.mayBeBrief() {
		a.template = templateOf(parsed, analysis.Run)
	}
	if analysis.Reviewed {
		// Any of its literals may be a part of a masked value.
		a.loggedSQL = report.MaskAllLiterals(snapshot.Dialect(), request.SQL)
	}
	return a, nil
}

// skipsKeys reports whether MySQL will neither check foreign keys nor act on them.
func (r Request) skipsKeys() bool {
	return slices.Contains(r.Settings.Values, wire.Setting{Name: "foreign_key_checks", Value: "0"})
}

func (a *Analysed) checkSkippedKeys() error {
	switch {
	case !a.skipsKeys() || a.Analysis.Write == nil:
	case a.Snapshot.Profile().Tier < syntax.TierDDL || a.Caller.Kind == ticket.Token && a.Caller.Tier == syntax.TierWrite.String():
		return refusal.New(refusal.Tier, "a write with foreign_key_checks off needs tier ddl")
	case slices.ContainsFunc(a.Analysis.Reach.Changes, isCascade):
		return refusal.New(refusal.StatementKind, "with foreign_key_checks off, this write would skip a cascade that "+
			"its ticket counts").WithHint("turn the checks on for it, or use TRUNCATE")
	}
	return nil
}

// systemColumns asks the engine for the columns of one of its own relations.
func (p *Planner) systemColumns(ctx context.Context, snapshot *schema.Snapshot, name string) ([]catalog.Column, error) {
	var found columnList
	statement := wire.Statement{SQL: "SELECT * FROM " + name, Verb: "SELECT", Timeout: snapshot.Limits().StatementTimeout}
	err := snapshot.Read(ctx, func(conn wire.Runner) error {
		_, err := conn.Describe(ctx, statement, nil, &found)
		return err
	})
	if err != nil {
		return nil, p.Report.PlanningFailed(err, false)
	}
	return found, nil
}

// columnList keeps a result's columns.
type columnList []catalog.Column

func (*columnList) Row([]wire.Cell) error { return nil }

func (l *columnList) Columns(columns []wire.Column) error {
	*l = nil
	for _, column := range columns {
		*l = append(*l, catalog.Column{Name: column.Name, Kind: column.Kind})
	}
	return nil
}

// schemaFreeCodes are the refusals that no migration lifts.
var schemaFreeCodes = []refusal.Code{
	refusal.UnsupportedSyntax, refusal.MultiStatement, refusal.ForbiddenToken, refusal.Forbidden,
	refusal.NoLimit, refusal.LimitTooHigh, refusal.Tier,
}

// worthRechecking reports whether to ask the server about its schema before refusing. That can mean
// reading all of it, and few migrations change a mask, so those refusals do it once a second at most.
func (p *Planner) worthRechecking(err error) bool {
	refused, ok := errors.AsType[*refusal.Refusal](err)
	if !ok || slices.Contains(schemaFreeCodes, refused.Code) {
		return false
	}
	return !isForMaskedColumn(err) || p.rechecks.allow()
}

type recheckLimit struct {
	mu   sync.Mutex
	last time.Time
}

func (r *recheckLimit) allow() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.last) < time.Second {
		return false
	}
	r.last = time.Now()
	return true
}

const (
	// largeSQL is the size from which statements are parsed one at a time: a tree can take 100 times its text.
	largeSQL = 16 << 10
	// maxQueuedSQL is how many bytes of them may wait.
	maxQueuedSQL = 16 << 20
)

type parseQueue struct {
	lock   queue.Lock
	queued atomic.Int64
}

// queueToParse waits until there is memory to parse sql. The caller calls done when it has dropped the tree.
func (p *Planner) queueToParse(ctx context.Context, sql string) (done func(), err error) {
	size := int64(len(sql))
	if size < largeSQL {
		return func() {}, nil
	}
	defer p.parsing.queued.Add(-size)
	if p.parsing.queued.Add(size) > maxQueuedSQL {
		return nil, api.Errorf(api.Failed,
			"not submitted: %d MiB of large statements wait already; send it again later", maxQueuedSQL>>20)
	}
	if err := p.parsing.lock.Acquire(ctx); err != nil {
		return nil, err
	}
	return p.parsing.lock.Release, nil
}
