package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/wire"
)

// A heavy statement is one over the weight limit, or one that timed out. Plan refuses it,
// while query asks the human, and then gives it limits.long_timeout.

// mayAskHeavy reports whether the statement goes to the human if it is heavy.
func (a *Analysed) mayAskHeavy() bool {
	return a.Tidied && a.Snapshot.Profile().Auto.Heavy != policy.RuleDeny
}

// refuseHeavy says why a statement is too heavy, and what would get it run.
func (e *Estimated) refuseHeavy() error {
	if e.Probe() {
		return refusal.New(refusal.Cost, "refused by the weight check")
	}
	refused := refusal.New(refusal.Cost, "too heavy: %s", strings.Join(e.Weight.Reasons, "; "))
	refused.Hint = cmp.Or(e.Weight.Hint, refused.Hint)
	if !e.Weight.Hopeless && e.Snapshot.Profile().Auto.Heavy != policy.RuleDeny {
		refused.Hint = "send it with query, which asks the human; or " + refused.Hint
	}
	return refused
}

// IndexAdvice names the indexes that might spare a heavy statement its large reads, or is empty.
func (e *Estimated) IndexAdvice() string {
	if e.Weight == nil {
		return ""
	}
	var indexes []string
	for _, relation := range e.Weight.Large {
		columns := e.Analysis.Unindexed(relation)
		if len(columns) > 0 {
			indexes = append(indexes, fmt.Sprintf("%s (%s)", relation.Table, strings.Join(columns, ", ")))
		}
	}
	if indexes == nil {
		return ""
	}
	return "an index might help, on " + strings.Join(indexes, " or ")
}

// isLong reports whether the statement runs under limits.long_timeout.
func (e *Estimated) isLong() bool { return e.Heavy || e.Script || e.Tier() >= syntax.TierDDL }

func (e *Estimated) timeout() time.Duration {
	limits := e.Snapshot.Limits()
	timeout := limits.StatementTimeout
	if e.isLong() {
		timeout = max(limits.LongTimeout, timeout)
	}
	return min(timeout, cmp.Or(e.Settings.Timeout, timeout))
}

// Watch does the work of running a statement. The human can follow and cancel a long one.
func (p *Planner) Watch(ctx context.Context, c *Checked, work func(context.Context) error) error {
	if !c.isLong() {
		return work(ctx)
	}
	return p.LongRuns.Do(ctx, c.SQL, c.timeout(), work)
}

// RunFailed words the failure of a statement's run. After a time-out, the same statement counts as heavy.
func (p *Planner) RunFailed(c *Checked, err error) error {
	inScript, isScript := errors.AsType[*scriptError](err)
	if isScript {
		return p.scriptFailed(c, inScript)
	}
	failure := p.Report.RunFailed(err, c.Tier(), c.Probe())
	worded, isWorded := errors.AsType[*api.Error](failure)
	switch {
	case isWorded && errors.Is(err, wire.ErrPartlyDone):
		worded.Message += c.invalidIndexAdvice()
	case !isWorded || !errors.Is(err, wire.ErrTimeout):
	case c.timeout() == c.Settings.Timeout:
		worded.Message = "the statement passed the time limit that the client has set"
	case c.isLong():
		worded.Message = strings.Replace(worded.Message, "statement_timeout", "long_timeout", 1)
	case c.Snapshot.Profile().Auto.Heavy != policy.RuleDeny:
		p.timeouts.add(c.Request)
		worded.Message += fmt.Sprintf(". Send it again with query, unchanged, and the human is asked to give it up to %s",
			policy.ShortDuration(c.Snapshot.Limits().LongTimeout))
	}
	return failure
}

// timeouts remembers the statements that timed out lately, by their hash.
type timeouts struct {
	mu     sync.Mutex
	recent []timedOut
}

type timedOut struct {
	hash string
	at   time.Time
}

func hashOf(r Request) string {
	return Digest(fmt.Appendf(nil, "%q %q %q", r.Caller.Principal, r.DB, r.SQL))
}

func (t *timeouts) add(r Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent = append(t.recent[max(len(t.recent)-maxPlans+1, 0):], timedOut{hash: hashOf(r), at: time.Now()})
}

func (t *timeouts) has(r Request) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent = slices.DeleteFunc(t.recent, func(old timedOut) bool { return time.Since(old.at) > planLife })
	if len(t.recent) == 0 {
		return false
	}
	hash := hashOf(r)
	return slices.ContainsFunc(t.recent, func(old timedOut) bool { return old.hash == hash })
}
