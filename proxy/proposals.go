package proxy

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

const maxProposals = 20

// Requests takes what agents want changed in the policy: a mask at once, and anything else as a proposal.
type Requests struct {
	gate       *Gate
	masksAdded atomic.Int64

	mu     sync.Mutex
	queued []string
}

// Propose queues a proposal for the human's :review. It changes nothing.
func (r *Requests) Propose(caller ticket.Requester, change string) error {
	if len(change) > report.MaxReason || strings.TrimSpace(change) == "" {
		return api.Errorf(api.Usage, "describe the change in 1 to %d bytes, such as limits.max_rows=500", report.MaxReason)
	}
	change = report.OneLine(change, report.MaxReason)
	defer r.gate.config.Changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(r.queued, change) {
		return nil
	}
	if len(r.queued) == maxProposals {
		return api.Errorf(api.Failed, "%d proposals wait already: ask the user to type :review at the console", maxProposals)
	}
	r.queued = append(r.queued, change)
	record := r.gate.report.Record(audit.Request, caller, "")
	record.Changes = []string{r.gate.report.Scrub(change)}
	r.gate.report.Note(record)
	r.gate.report.Say(ticket.Normal, "the agent proposes a policy change; :review shows it")
	return nil
}

// Proposals lists the proposals that wait for the human.
func (r *Requests) Proposals() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.queued)
}

// Dismiss drops the oldest proposals, which the human has now seen.
func (r *Requests) Dismiss(count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queued = slices.Delete(r.queued, 0, min(count, len(r.queued)))
}
