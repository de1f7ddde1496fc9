// Package approval holds what lets a statement run: tickets, which are each decided
// once, and grants, which are one decision for many reads.
//
// A ticket is opened by a client's call and decided in the background, so that it outlives
// the call and holds no connection. An approval starts nothing: a live call must spend it.
package approval

import (
	"reflect"
	"slices"

	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
)

// Authority is what lets one statement run.
type Authority struct {
	Decision ticket.Decision
	// Ticket is the statement's own, or the grant's. It is empty where auto mode needed none.
	Ticket string
	// Grant is set when a grant covers the statement.
	Grant *Grant
	// AutoMode says that the console's auto mode decided.
	AutoMode bool
	// Deferred says that the human will decide at the commit of its transaction.
	Deferred bool
}

// Human reports whether a human saw this very statement.
func (a Authority) Human() bool { return a.Grant == nil && a.Decision.AutoRule == "" }

// OnlyAddsRules reports whether two policies differ by added mask and plain rules at most.
func OnlyAddsRules(old, current *policy.Policy) bool {
	if old == current {
		return true
	}
	return reflect.DeepEqual(old.Profile, current.Profile) && slices.Equal(old.Rules.Allows, current.Rules.Allows) &&
		old.Rules.Without(current.Rules).Len() == 0
}
