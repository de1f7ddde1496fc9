package wire

import (
	"context"
	"errors"
	"time"
)

const (
	lockRetries  = 3
	maxLockPause = 5 * time.Second
)

// RetryOnLock makes an attempt, and a few more after growing pauses while it gives way to another session's lock.
// The pauses let through whatever queued behind it. A failed attempt must leave nothing done, or say ErrPartlyDone.
func RetryOnLock(ctx context.Context, lockTimeout time.Duration, rows RowSink,
	attempt func(RowSink) (WriteResult, error),
) (WriteResult, error) {
	watched := &WatchedSink{Sink: rows}
	if rows != nil {
		rows = watched
	}
	pause := lockTimeout / 2
	for retries := 0; ; retries++ {
		result, err := attempt(rows)
		if !gaveWay(err) || watched.HasRows || lockTimeout == 0 || retries == lockRetries {
			return result, err
		}
		select {
		case <-time.After(min(pause, maxLockPause)):
			pause *= 2
		case <-ctx.Done():
			return result, context.Cause(ctx)
		}
	}
}

func gaveWay(err error) bool {
	state := StateOf(err)
	return (state == StateLocked || state == StateDeadlock) &&
		!errors.Is(err, ErrPartlyDone) && !errors.Is(err, ErrConnectionLost)
}
