package rpc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/locksql/locksql/proxy/api"
)

// resumer is the parameters of a request that may name a plan, a ticket or a change, which only one console knows.
type resumer interface{ resumes() bool }

func (RunParams) resumes() bool     { return true }
func (UndoParams) resumes() bool    { return true }
func (p GrantParams) resumes() bool { return p.Ticket != "" }

// callOwner makes a call on all the profiles at once, so that a console which hangs
// does not delay the run, and returns the outcome on the one that knows the call's id.
func callOwner(ctx context.Context, profiles []string, call func(ctx context.Context, profile string) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan error, len(profiles))
	for _, profile := range profiles {
		go func() { outcomes <- call(ctx, profile) }()
	}
	var others, absent error
	var reasons []string
	for range profiles {
		err := <-outcomes
		if err == nil {
			return nil
		}
		switch failure := api.AsError(err); {
		case failure.Kind == api.NoConsole:
			absent = err
		case failure.Kind == api.NoSuchPlan:
			reasons = append(reasons, failure.Message) // the owner may say why the plan has lapsed
		case others == nil, failure.Kind != api.Failed && failure.Kind != api.PolicyPending:
			others = err // a console that does not know the id can fail in those two ways too
		}
	}
	if others != nil || reasons == nil {
		return cmp.Or(others, absent)
	}
	slices.Sort(reasons)
	return api.Errorf(api.NoSuchPlan, "%s", strings.Join(slices.Compact(reasons), "; "))
}
