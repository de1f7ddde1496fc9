package console

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestNotificationsAreSpacedAndNoneIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var runs []time.Duration
		failures := 0
		n := &notifier{waits: make(chan waitKind), fail: func(error) { failures++ }}
		n.run = func(context.Context, waitKind) error {
			runs = append(runs, time.Since(start))
			return errors.New("no desktop")
		}
		ctx, stop := context.WithCancel(t.Context())
		go n.serve(ctx)
		// The first is announced at once, and the next ten together.
		for range 11 {
			defer n.announce(ticketWaits)()
			time.Sleep(time.Second)
		}
		time.Sleep(notifyPause)
		// One that is answered during the pause is never announced.
		done := n.announce(questionWaits)
		time.Sleep(time.Second)
		done()
		time.Sleep(time.Hour)
		stop()
		synctest.Wait()
		if !slices.Equal(runs, []time.Duration{0, notifyPause}) || failures != 1 {
			t.Errorf("it ran at %v, and reported %d failures", runs, failures)
		}
	})
}
