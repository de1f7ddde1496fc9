package audit

import (
	"github.com/locksql/locksql/internal/ticket"
)

// Sign notes who made a decision, and the hub's proof of it.
func (r *Record) Sign(decision ticket.Decision) {
	r.Approver, r.Facade, r.HubSig, r.DecidedBy = decision.Approver, decision.Facade, decision.Signature, "human"
	if decision.AutoRule != "" {
		r.DecidedBy = "auto:" + decision.AutoRule
	}
}
