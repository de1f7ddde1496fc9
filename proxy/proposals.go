package proxy

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

const maxProposals = 20

// keyAndValue matches a proposal that is meant as KEY=VALUE. Any other is a note.
var keyAndValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w.-]+) *= *(.*)$`) })

// Requests takes what agents want changed in the policy: a mask at once, and anything else as a proposal.
type Requests struct {
	gate       *Gate
	masksAdded atomic.Int64

	mu     sync.Mutex
	queued []*Proposal
}

// Proposal waits for the human's :review.
type Proposal struct {
	Caller ticket.Requester
	// Text is what the agent wrote, on one line.
	Text string
	// Request is what one answer applies. It is nil for a note, which the human only reads.
	Request *policy.Request
}

// Propose queues a proposal for the human's :review. It changes nothing.
func (r *Requests) Propose(ctx context.Context, caller ticket.Requester, text string) (api.Queued, error) {
	if len(text) > report.MaxReason || strings.TrimSpace(text) == "" {
		return api.Queued{}, api.Errorf(api.Usage,
			"describe the change in 1 to %d bytes, such as limits.max_rows=500", report.MaxReason)
	}
	proposal := &Proposal{Caller: caller, Text: strings.TrimSpace(report.OneLine(text, report.MaxReason))}
	next := "It is a note, which the human reads at :review. " +
		"Only KEY=VALUE, plain=COLUMN or allow=COLUMN can be applied there."
	sides := keyAndValue().FindStringSubmatch(proposal.Text)
	if sides != nil {
		request, err := r.parse(ctx, sides[1], sides[2])
		if request != nil && caller.Kind == ticket.Token && r.gate.Profile().SecondPerson {
			err = policy.ErrHumanOnly // or the token's owner could apply it alone
		}
		switch {
		case errors.Is(err, policy.ErrHumanOnly):
			next = "It is only a note for the human (" + err.Error() + "). Ask the user to make that edit."
		case err != nil:
			return api.Queued{}, err
		case request == nil:
			return api.Queued{Next: "That is in force already."}, nil
		default:
			proposal.Request = request
			next = "Nothing has changed yet. Ask the user to type :review at the console, where one answer applies it; " +
				"then send the statement again."
		}
	}
	return api.Queued{Queued: true, Next: next}, r.queue(proposal)
}

// parse returns nil for a request that would change nothing.
func (r *Requests) parse(ctx context.Context, key, value string) (*policy.Request, error) {
	var request policy.Request
	var err error
	switch kind := pii.RuleKind(strings.ToLower(key)); kind {
	case pii.MaskRule:
		err = errors.New("a mask needs no proposal: `pii add` (locksql_pii_add) applies it at once")
	case pii.AllowRule, pii.PlainRule:
		catalogs, failure := r.gate.catalogs(ctx)
		if failure != nil {
			return nil, failure
		}
		request.Rules, err = exception(kind, value, r.gate.config.Policy.InForce().Rules, catalogs)
	default:
		request, err = policy.ParseRequest(key, value)
	}
	var change *policy.Change
	if err == nil {
		change, err = r.gate.config.Policy.Preview(request)
	}
	switch {
	case errors.Is(err, policy.ErrHumanOnly):
		return nil, err
	case err != nil:
		return nil, api.Errorf(api.Usage, "not queued: %v", err)
	case change == nil:
		return nil, nil
	}
	return &request, nil
}

// exception returns an allow or a plain rule for columns that exist, unless a mask would leave it with no effect.
func exception(kind pii.RuleKind, text string, inForce pii.Rules, catalogs []*catalog.Catalog) (pii.Rules, error) {
	pattern, _, err := pii.CheckMask(text, catalogs...)
	if err != nil || kind == pii.AllowRule {
		return pii.Rules{Allows: []pii.Pattern{pattern}}, err
	}
	rule := pii.Rules{Plains: []pii.Pattern{pattern}}
	proposed, masks := rule.Compile(), inForce.Compile()
	for _, schema := range catalogs {
		for _, relation := range schema.Relations {
			for _, column := range relation.Columns {
				name := relation.ColumnName(column.Name)
				if proposed.Ruling(name).Plain && masks.Ruling(name).Mask != "" {
					return rule, fmt.Errorf(
						"a plain rule lifts no mask; to see it in clear, propose allow=%s", pii.Exact(name))
				}
			}
		}
	}
	return rule, nil
}

func (r *Requests) queue(proposal *Proposal) error {
	defer r.gate.config.Changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.queued, func(other *Proposal) bool { return other.Text == proposal.Text }) {
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(r.queued), func(other *Proposal) bool {
		return !other.Caller.Is(proposal.Caller.Principal)
	})
	if len(own) == maxProposals {
		return api.Errorf(api.Failed,
			"%d proposals wait already: ask the user to type :review at the console", maxProposals)
	}
	r.queued = append(r.queued, proposal)
	record := r.gate.report.Record(audit.Request, proposal.Caller, "")
	record.Changes = []string{r.gate.report.Scrub(proposal.Text)}
	r.gate.report.Note(record)
	r.gate.report.Say(ticket.Normal, "the agent proposes a policy change; :review shows it")
	return nil
}

// Proposals lists the proposals that wait for the human, oldest first.
func (r *Requests) Proposals() []*Proposal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.queued)
}

// Dismiss drops a proposal that the human has read or answered.
func (r *Requests) Dismiss(proposal *Proposal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queued = slices.DeleteFunc(r.queued, func(other *Proposal) bool { return other == proposal })
}
