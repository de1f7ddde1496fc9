package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/locksql/locksql/hub/protocol"
)

// poll hands each decision to the ticket that waits for it. The cursor starts at
// zero and is not stored: plans die with the console, so no older decision is of use.
func (a *Approver) poll(ctx context.Context) {
	var cursor int64
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := a.greet(ctx)
		for wait := time.Duration(0); err == nil; wait = pollWait {
			asked, before := time.Now(), cursor
			if cursor, err = a.fetch(ctx, cursor, wait); err == nil {
				a.report(nil)
				pause = firstPause
			}
			if err == nil && cursor == before && wait > 0 {
				sleep(ctx, firstPause-time.Since(asked)) // a hub that never waits must not make this spin
			}
		}
		if ctx.Err() != nil {
			return
		}
		a.report(err)
		sleep(ctx, pause)
	}
}

func (a *Approver) fetch(ctx context.Context, since int64, wait time.Duration) (cursor int64, err error) {
	page, err := call[protocol.Decisions](ctx, a, http.MethodGet, fmt.Sprintf("/v1/decisions?since=%d&wait=%.0f", since, wait.Seconds()), nil, wait)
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
	a.mu.Lock()
	for _, delivery := range page.Decisions {
		if waiting := a.open[delivery.Ticket]; waiting != nil {
			select {
			case waiting.decided <- delivery.Decision:
			default:
			}
		}
	}
	a.mu.Unlock()
	for _, wire := range page.Requests {
		a.refuse(ctx, wire)
	}
	return page.Cursor, nil
}

// refuse turns down a hub's own request. One that is offered again gets the same answer.
func (a *Approver) refuse(ctx context.Context, wire protocol.Raw) {
	r, err := protocol.ParseHubRequest(wire, a.config.HubKey, a.now())
	if err == nil && r.Instance == a.config.Instance && r.KeyID == a.keyID {
		_, _ = call[struct{}](ctx, a, http.MethodPost, "/v1/requests/"+r.ID+"/answer", fmt.Appendf(nil, `{"error":%q}`, r.Refusal()), 0)
	}
}
