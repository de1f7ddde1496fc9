package proxy

import (
	"slices"
	"strings"
	"sync"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

const (
	maxChange  = 500
	maxChanges = 20
)

// changeRequests holds what agents have asked the human to change.
type changeRequests struct {
	mu     sync.Mutex
	queued []string
}

// RequestChange queues a proposal for the human's :review. It changes nothing.
func (g *Gate) RequestChange(caller ticket.Requester, change string) error {
	if len(change) > maxChange || strings.TrimSpace(change) == "" {
		return api.Errorf(api.Usage, "describe the change in 1 to %d bytes, such as limits.max_rows=500", maxChange)
	}
	change = oneLine(change, maxChange)
	defer g.config.Changed()
	g.requests.mu.Lock()
	defer g.requests.mu.Unlock()
	if slices.Contains(g.requests.queued, change) {
		return nil
	}
	if len(g.requests.queued) == maxChanges {
		return api.Errorf(api.Failed, "%d proposals wait already: ask the user to type :review at the console", maxChanges)
	}
	g.requests.queued = append(g.requests.queued, change)
	record := g.record(audit.Request, caller, "")
	record.Changes = []string{g.scrubText(change)}
	g.note(record)
	g.config.Human.Say(ticket.Normal, "the agent proposes a policy change; :review shows it")
	return nil
}

// ChangeRequests lists the proposals that wait for the human.
func (g *Gate) ChangeRequests() []string {
	g.requests.mu.Lock()
	defer g.requests.mu.Unlock()
	return slices.Clone(g.requests.queued)
}

// DismissChangeRequests drops the oldest proposals, which the human has now seen.
func (g *Gate) DismissChangeRequests(count int) {
	g.requests.mu.Lock()
	defer g.requests.mu.Unlock()
	g.requests.queued = slices.Delete(g.requests.queued, 0, min(count, len(g.requests.queued)))
}
