package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/locksql/locksql/hub/protocol"
)

// Modes delivers the hub's mode once it is known, and then each change; true is auto mode.
// A hub that cannot be reached, or that refuses this console, counts as being in manual mode.
func (a *Approver) Modes() <-chan bool { return a.modes }

// setMode replaces a mode that the console has not taken yet. Only poll calls it.
func (a *Approver) setMode(auto bool) {
	if a.modeKnown && auto == a.auto {
		return
	}
	a.auto, a.modeKnown = auto, true
	select {
	case <-a.modes:
	default:
	}
	a.modes <- auto
}

// poll hands each decision to the ticket that waits for it. The cursor starts at
// zero and is not stored: plans end with the console, so no older decision is of use.
func (a *Approver) poll(ctx context.Context) {
	var cursor int64
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := a.greet(ctx)
		for wait := time.Duration(0); err == nil; wait = pollWait {
			started, oldCursor, oldMode := time.Now(), cursor, a.auto
			if cursor, err = a.fetch(ctx, cursor, wait); err != nil {
				break
			}
			a.report(nil)
			pause = firstPause
			if cursor == oldCursor && a.auto == oldMode && wait > 0 {
				sleep(ctx, firstPause-time.Since(started)) // a hub that never waits must not make this spin
			}
		}
		if ctx.Err() != nil {
			return
		}
		a.report(err)
		a.setMode(false)
		sleep(ctx, pause)
	}
}

func (a *Approver) fetch(ctx context.Context, since int64, wait time.Duration) (cursor int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait+replyTimeout)
	defer cancel()
	target := fmt.Sprintf("/v1/decisions?since=%d&wait=%.0f", since, wait.Seconds())
	request, err := a.newRequest(ctx, http.MethodGet, target, nil)
	if err != nil {
		return since, err
	}
	if a.auto {
		request.Header.Set(protocol.HeaderMode, "auto")
	}
	var page protocol.Decisions
	header, err := protocol.Exchange(a.transport, request, &page)
	if err != nil {
		return since, err
	}
	inOrder := page.Cursor >= since
	for _, delivery := range page.Decisions {
		inOrder = inOrder && since < delivery.Seq && delivery.Seq <= page.Cursor
	}
	if !inOrder {
		return since, errors.New("its decisions are numbered out of order")
	}
	a.setMode(protocol.SaysAuto(request, header, a.config.HubKey))
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, delivery := range page.Decisions {
		waiting := a.open[delivery.Ticket]
		if waiting != nil {
			select {
			case waiting.decided <- delivery.Decision:
			default:
			}
		}
	}
	return page.Cursor, nil
}
