package plan

import (
	"slices"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

const (
	maxPlans = 64
	planLife = 10 * time.Minute
)

// Store holds the plans that wait for a run, and hands each out once. The zero value is empty.
type Store struct {
	mu sync.Mutex
	// plans is in order of age.
	plans []stored
}

type stored struct {
	id      string
	expires time.Time
	plan    *Estimated
}

// Keep stores a plan, in place of its principal's oldest if that has too many, and returns its id.
func (s *Store) Keep(plan *Estimated) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropExpired()
	own := slices.DeleteFunc(slices.Clone(s.plans), func(kept stored) bool { return !kept.plan.Caller.Is(plan.Caller.Principal) })
	if len(own) == maxPlans {
		s.plans = slices.DeleteFunc(s.plans, func(kept stored) bool { return kept.id == own[0].id })
	}
	id := ticket.NewID()
	s.plans = append(s.plans, stored{id: id, expires: ticket.WallClock().Add(planLife), plan: plan})
	return id
}

// Take removes a plan and returns it as caller's, or returns nil if there is none with that id.
func (s *Store) Take(id string, caller ticket.Requester) (*Estimated, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropExpired()
	index := slices.IndexFunc(s.plans, func(kept stored) bool { return kept.id == id })
	if index < 0 {
		return nil, nil
	}
	taken := *s.plans[index].plan
	if !taken.Caller.SameAgent(caller) {
		return nil, api.ErrWrongRequester()
	}
	s.plans = slices.Delete(s.plans, index, index+1)
	// The same agent may run its plan from another process, which is then the one on record.
	taken.Analysed = new(*taken.Analysed)
	taken.Caller = caller
	return &taken, nil
}

// Len counts the plans.
func (s *Store) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropExpired()
	return len(s.plans)
}

func (s *Store) dropExpired() {
	now := time.Now()
	s.plans = slices.DeleteFunc(s.plans, func(kept stored) bool { return now.After(kept.expires) })
}
