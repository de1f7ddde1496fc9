// Package longrun keeps track of the statements that run under limits.long_timeout,
// so that the human can watch them and cancel them.
package longrun

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/wire"
)

// Run is one such statement.
type Run struct {
	SQL     string
	Started time.Time
	Timeout time.Duration
	cancel  context.CancelCauseFunc
}

// Runs holds those under way. It is safe for concurrent use.
type Runs struct {
	// Changed is called when a run starts or ends. It must not block.
	Changed func()

	mu   sync.Mutex
	runs []*Run
}

// List returns the runs, oldest first.
func (r *Runs) List() []*Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.runs)
}

// Cancel stops every run, and says how many there were.
func (r *Runs) Cancel() int {
	runs := r.List()
	for _, run := range runs {
		run.cancel(api.Errorf(api.Denied, "the human cancelled the statement while it ran; do not retry unless asked"))
	}
	return len(runs)
}

// Do lists work as a run for as long as it takes. If the human cancels it, the error says so.
func (r *Runs) Do(ctx context.Context, sql string, timeout time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	run := &Run{SQL: sql, Started: time.Now(), Timeout: timeout, cancel: cancel}
	r.update(func() { r.runs = append(r.runs, run) })
	defer r.update(func() { r.runs = slices.DeleteFunc(r.runs, func(other *Run) bool { return other == run }) })
	err := work(ctx)
	switch {
	case !errors.Is(err, context.Canceled) || ctx.Err() == nil:
		return err
	case errors.Is(err, wire.ErrPartlyDone):
		return errors.Join(context.Cause(ctx), wire.ErrPartlyDone)
	}
	return context.Cause(ctx)
}

func (r *Runs) update(change func()) {
	defer r.Changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}
