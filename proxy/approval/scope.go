package approval

import (
	"slices"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/proxy/api"
)

// MaxTables is how many tables one grant can cover.
const MaxTables = 64

// Scope is what a grant covers.
type Scope struct {
	DB string
	// Tables are qualified names, sorted.
	Tables   []string
	Duration time.Duration
	Budget   api.Budget
	// MaxExamined is how many rows a heavy read may examine. At zero, the scope covers none.
	MaxExamined float64

	names  []catalog.Name
	policy *policy.Policy
}

// NewScope holds what was asked to the limits of a policy. Zero asks for the limit.
func NewScope(
	under *policy.Policy, db string, relations []*catalog.Relation, duration time.Duration, asked api.Budget,
) *Scope {
	limits := &under.Profile.Limits
	s := &Scope{DB: db, policy: under, Duration: clamp(duration, limits.GrantMaxDuration), Budget: api.Budget{
		Statements: clamp(asked.Statements, limits.GrantMaxStatements),
		Rows:       clamp(asked.Rows, limits.GrantMaxRows),
		Bytes:      clamp(asked.Bytes, limits.GrantMaxBytes),
	}}
	for _, relation := range relations {
		s.names, s.Tables = append(s.names, relation.Name), append(s.Tables, relation.String())
	}
	s.Tables = slices.Compact(slices.Sorted(slices.Values(s.Tables)))
	return s
}

func clamp[T ~int64](asked, limit T) T {
	if asked <= 0 {
		return limit
	}
	return min(asked, limit)
}

// Check fails if the policy has changed, by more than added rules, since the scope was made.
func (s *Scope) Check(current *policy.Policy) error {
	if !OnlyAddsRules(s.policy, current) {
		return api.Errorf(api.NoSuchPlan, "the policy changed after this grant was asked for: ask again")
	}
	return nil
}

func (s *Scope) covers(read Read) bool {
	outside := func(relation *catalog.Relation) bool { return !slices.Contains(s.names, relation.Name) }
	if s.DB != read.DB || s.Check(read.Policy) != nil || read.Examined > s.MaxExamined {
		return false
	}
	return !slices.ContainsFunc(read.Tables, outside) || len(read.Large) > 0 && !slices.ContainsFunc(read.Large, outside)
}

// Canonical is the scope in the form that a decision signs: its members are in the order of canonical JSON.
type Canonical struct {
	Budget struct {
		Bytes      int64 `json:"bytes"`
		Rows       int64 `json:"rows"`
		Statements int64 `json:"statements"`
	} `json:"budget"`
	Database string   `json:"database"`
	Duration string   `json:"duration"`
	Tables   []string `json:"tables"`
}

// Canonical returns the scope in that form.
func (s *Scope) Canonical() Canonical {
	c := Canonical{Database: s.DB, Duration: s.Duration.String(), Tables: s.Tables}
	c.Budget.Bytes, c.Budget.Rows, c.Budget.Statements = s.Budget.Bytes, s.Budget.Rows, s.Budget.Statements
	return c
}
