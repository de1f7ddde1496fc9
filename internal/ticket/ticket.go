// Package ticket is the format of a request for a decision, and the two ways
// that the rest of locksql reaches the human: Approver and Human.
package ticket

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/locksql/locksql/internal/secret"
)

// Kind says what a ticket asks for.
type Kind string

// The kinds of ticket. KindDDL covers admin statements too.
const (
	KindRead    Kind = "read"
	KindWrite   Kind = "write"
	KindDDL     Kind = "ddl"
	KindGrant   Kind = "grant"
	KindConnect Kind = "connect"
)

// Ticket is one request for a decision. Its text comes from the agent and the
// database, and must be escaped wherever it is shown.
type Ticket struct {
	// ID is a ULID.
	ID      string
	Kind    Kind
	Created time.Time
	// Renews names the ticket that this one replaces.
	Renews     string
	Profile    string
	Production bool
	Unmasked   bool
	// NeverAuto says that only a human may approve.
	NeverAuto bool
	// Rule is the auto rule that applies, such as "auto.write = ask".
	Rule string
	// Why says in a sentence why the human is asked.
	Why       string
	Requester Requester
	// Header names the host, database, user and tier.
	Header string
	// Intent is the agent's own claim of its purpose.
	Intent string
	// MaskedSQL is the statement with its literals masked, fit to be stored.
	MaskedSQL string
	// Facts and Warnings describe the statement, and are fit to be stored. A warning is a finding of tone Danger.
	Facts    []Line
	Warnings []string
	// Touched names the kinds of personal data involved.
	Touched []string
	// Private is for the human's eyes only, and is never stored.
	Private Private
	// Offers lists the answers that go beyond yes and no.
	Offers            []Offer
	PlanHash          string
	PolicyFingerprint string
	// Connect is set on a ticket of KindConnect.
	Connect *Connect
}

// IsRoutine tells a masked read with nothing to warn of. If it ran unasked, its SQL alone is shown.
func (t *Ticket) IsRoutine() bool { return t.Kind == KindRead && !t.Unmasked && len(t.Warnings) == 0 }

// NewID returns a ULID that cannot be guessed from the one before.
func NewID() string { return ulid.MustNew(ulid.Now(), rand.Reader).String() }

// WallClock is the time without its monotonic reading, which stands still while a laptop sleeps.
func WallClock() time.Time { return time.Now().Round(0) }

// Connect is what a connect ticket asks to open.
type Connect struct {
	Endpoint string
	// Credential says where the secret comes from, or "none".
	Credential string
	// SecretPrompt, when set, asks for a secret along with the approval.
	SecretPrompt string
}

// Private is the part of a ticket that may hold literals or stored values.
type Private struct {
	// SQL is the exact statement, and Highlights its masked columns as byte ranges.
	SQL        string
	Highlights [][2]int
	Facts      []Line
	// Groups, when set, are the statements of SQL with the alike ones folded.
	Groups []Group
	// Diffs hold the first rows that a change reaches.
	Diffs []Diff
	// Result holds every row that an approval releases, exactly as the agent will get it.
	Result *Table
}

// Choice is an answer beyond yes and no. Its value is the key that picks it.
type Choice string

// The choices.
const (
	ChoicePlain  Choice = "p"
	ChoiceGrant  Choice = "g"
	ChoiceKeep   Choice = "k"
	ChoiceRetype Choice = "r"
	ChoiceTry    Choice = "t"
	ChoiceUnfold Choice = "v"
	ChoiceAll    Choice = "a"
)

// Approves is false for the choices after which the question is asked again.
func (c Choice) Approves() bool { return c != ChoiceRetype && c != ChoiceTry && c != ChoiceUnfold }

// Offer is a choice that a ticket allows, with what it would do.
type Offer struct {
	Choice      Choice
	Description string
}

// Decision answers a ticket.
type Decision struct {
	Approved bool
	// Reason goes to the agent with a denial.
	Reason string
	Choice Choice
	// AutoRule names the rule that decided; it is empty when a human did.
	AutoRule string
	// Approver, Facade and Signature say who decided under a hub, where, and prove it.
	Approver, Facade, Signature string
	// Secret answers a connect ticket's SecretPrompt.
	Secret *secret.Value
}

// Check fails for a rule's approval of a ticket that only a human may approve.
func (d Decision) Check(neverAuto bool) error {
	if neverAuto && d.Approved && d.AutoRule != "" {
		return errors.New("a rule approved what only a human may")
	}
	return nil
}

// Failures of an Approver.
var (
	// ErrExpired ends a ticket that nobody decided, or whose approval nobody used, in time.
	ErrExpired = errors.New("the ticket expired")
	// ErrRenew is ErrExpired from an approver whose tickets are asked again at the next run.
	ErrRenew = errors.New("the ticket expired and can be renewed")
)

// Approver gets tickets decided: at the console's own prompt, or by a hub.
type Approver interface {
	// Decide waits for the decision, for many tickets at once. Ending ctx withdraws the ticket.
	Decide(ctx context.Context, t *Ticket) (Decision, error)
	// Spend is called once, just before an approved ticket takes effect, and
	// fails if the approval is no longer usable.
	Spend(t *Ticket) error
}
