package protocol

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// Limits of a ticket. maxLines counts the body and the warnings together.
const (
	MaxText    = 1024
	MaxLine    = 4096
	maxLines   = 512
	maxTouched = 64
	// MaxSkew is how far two clocks may differ.
	MaxSkew = time.Minute
)

// LockType is what locksql calls itself in a ticket.
const LockType = "locksql"

// Kind is the action that a ticket asks for.
type Kind string

// The kinds that locksql sends.
const (
	KindRead    Kind = "read"
	KindWrite   Kind = "write"
	KindDDL     Kind = "ddl"
	KindConnect Kind = "connect"
)

// Risk sets how long a ticket lasts.
type Risk string

// The risks.
const (
	RiskRead      Risk = "read"
	RiskReadPII   Risk = "read-pii"
	RiskWrite     Risk = "write"
	RiskProdWrite Risk = "prod-write"
	RiskGrant     Risk = "grant"
	RiskUnlock    Risk = "unlock"
)

// TTL bounds the wait for a decision and, apart from it, an approval's age.
func (r Risk) TTL() time.Duration {
	switch r {
	case RiskRead, RiskReadPII:
		return time.Hour
	case RiskProdWrite, RiskGrant, RiskUnlock:
		return 4 * time.Hour
	case RiskWrite:
		return 24 * time.Hour
	}
	return 0
}

func (r Risk) kinds() []Kind {
	switch r {
	case RiskRead, RiskReadPII:
		return []Kind{KindRead, KindConnect}
	case RiskWrite, RiskProdWrite:
		return []Kind{KindWrite, KindDDL, KindConnect}
	case RiskGrant:
		return []Kind{KindRead}
	case RiskUnlock:
		return []Kind{KindConnect}
	}
	return nil
}

// Ticket is a lock's signed request for a decision. It is stored, so it holds no literal.
type Ticket struct {
	Created   Time      `json:"created"`
	Expires   *Time     `json:"expires"`
	Flags     Flags     `json:"flags"`
	ID        string    `json:"id"`
	Kind      Kind      `json:"kind,omitempty"`
	PII       PII       `json:"pii"`
	PlanHash  string    `json:"plan_hash"`
	PolicyFP  string    `json:"policy_fp"`
	Renews    *Renewal  `json:"renews,omitempty"`
	Requester Requester `json:"requester"`
	Risk      Risk      `json:"risk"`
	Screen    Screen    `json:"screen"`
	Sig       string    `json:"sig,omitempty"`
	Source    Source    `json:"source"`
	Subject   *Subject  `json:"subject,omitempty"`
	V         int       `json:"v"`
	Workspace string    `json:"workspace"`
}

// Flags says how a ticket may be approved. Retype is a name that the human must type.
type Flags struct {
	NeverAuto  bool   `json:"never_auto"`
	Production bool   `json:"production"`
	Retype     string `json:"retype"`
}

// PII names the kinds of personal data that a ticket touches.
type PII struct {
	ClearSealed *Sealed  `json:"clear_sealed"`
	SealedFor   string   `json:"sealed_for,omitempty"`
	Touched     []string `json:"touched"`
}

// Renewal ties a ticket to the expired one that it replaces.
type Renewal struct {
	ApprovedAt *Time    `json:"approved_at"`
	Changes    []Change `json:"changes"`
	Checked    bool     `json:"checked"`
	Of         string   `json:"of"`
	Reason     string   `json:"reason"`
}

// The reasons for a Renewal.
const (
	RenewExpired         = "expired"
	RenewApprovalExpired = "approval-expired"
)

// Change is an input that differs from the renewed ticket's.
type Change struct {
	Change string `json:"change"`
	Input  string `json:"input"`
}

// Requester is the agent, by its own claim.
type Requester struct {
	Agent   string `json:"agent"`
	Session string `json:"session"`
}

// Screen is what a hub shows.
type Screen struct {
	Body     []string `json:"body"`
	Header   string   `json:"header"`
	Note     string   `json:"note"`
	Red      bool     `json:"red"`
	Warnings []string `json:"warnings"`
}

// Source is the lock that signed.
type Source struct {
	Instance string `json:"instance"`
	KeyID    string `json:"key_id"`
	Lock     string `json:"lock"`
}

// Subject is what a version 2 ticket is about. SecretTo asks for a secret, sealed to that key.
type Subject struct {
	Credential string `json:"credential,omitempty"`
	Endpoint   string `json:"endpoint,omitempty"`
	Profile    string `json:"profile,omitempty"`
	SecretTo   string `json:"secret_to,omitempty"`
}

// Sign checks the ticket, signs it, and returns its wire form.
func (t *Ticket) Sign(key ed25519.PrivateKey) ([]byte, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	return signObject(forTicket, key, t, &t.Sig)
}

// ParseTicket reads a ticket's wire form, without looking at its signature.
func ParseTicket(wire []byte) (*Ticket, error) {
	t, err := decode[Ticket](wire)
	if err != nil {
		return nil, err
	}
	return t, t.check()
}

// Verify fails unless key signed the ticket.
func (t Ticket) Verify(key ed25519.PublicKey) error {
	if t.Source.KeyID != KeyID(key) {
		return errSignature
	}
	sig := t.Sig
	t.Sig = ""
	return verifyObject(forTicket, key, &t, sig)
}

// Deadline is when the ticket can no longer be decided.
func (t *Ticket) Deadline() time.Time {
	deadline := t.Created.Add(t.Risk.TTL())
	if t.Expires != nil && t.Expires.Before(deadline) {
		return t.Expires.Time
	}
	return deadline
}

// WantsSecret reports whether an approval must carry a secret.
func (t *Ticket) WantsSecret() bool { return t.Subject != nil && t.Subject.SecretTo != "" }

func (t *Ticket) check() error {
	switch {
	case t.V != 1 && t.V != 2:
		return fmt.Errorf("ticket version %d is unknown", t.V)
	case !isID(t.ID):
		return errors.New("the id is not a ULID")
	case t.Risk.TTL() == 0:
		return errors.New("the risk is unknown")
	case t.V == 1 && (t.Kind != "" || t.Subject != nil), t.V == 2 && !slices.Contains(t.Risk.kinds(), t.Kind):
		return errors.New("the kind does not fit the version and the risk")
	case t.Risk == RiskGrant && !t.Flags.NeverAuto:
		return errors.New("a grant must be never_auto")
	case t.Expires != nil && !t.Expires.After(t.Created.Time):
		return errors.New("it expires before it is created")
	case !isHash(t.PlanHash) || !isHash(t.PolicyFP):
		return errors.New("plan_hash and policy_fp must be SHA-256 hashes")
	}
	return errors.Join(CheckInstance(t.Source.Instance), t.checkSubject(), t.Renews.check(), t.checkSizes())
}

func (t *Ticket) checkSubject() error {
	s := t.Subject
	switch {
	case s != nil && *s == Subject{}:
		return errors.New("the subject is empty")
	case t.Kind != KindConnect:
		if s != nil && *s != (Subject{Profile: s.Profile}) {
			return errors.New("this kind of subject holds only a profile")
		}
		return nil
	case s == nil || s.Profile == "" || s.Endpoint == "" || s.Endpoint != Endpoint(s.Endpoint) ||
		!slices.Contains([]string{"ask", "keychain", "vault", "none"}, s.Credential):
		return errors.New("a connection names its profile, endpoint and credential")
	case s.SecretTo == "":
		return nil
	case s.Credential == "none":
		return errors.New("a connection with no credential asks for no secret")
	}
	_, err := parseRecipient(s.SecretTo)
	return err
}

func (r *Renewal) check() error {
	if r == nil {
		return nil
	}
	reasonFits := r.Reason == RenewExpired && r.ApprovedAt == nil ||
		r.Reason == RenewApprovalExpired && r.ApprovedAt != nil
	if !reasonFits || !isID(r.Of) || len(r.Changes) > maxTouched || len(r.Changes) > 0 && !r.Checked {
		return errors.New("the renewal is malformed")
	}
	return nil
}

func (t *Ticket) checkSizes() error {
	texts := append([]string{
		t.Workspace, t.Source.Lock, t.Requester.Agent,
		t.Requester.Session, t.Flags.Retype, t.Screen.Header, t.Screen.Note,
	}, t.PII.Touched...)
	s := t.Subject
	if s != nil {
		texts = append(texts, s.Profile, s.Endpoint, s.Credential)
	}
	lines := slices.Concat(t.Screen.Body, t.Screen.Warnings)
	if len(lines) > maxLines || len(t.PII.Touched) > maxTouched || anyLonger(texts, MaxText) || anyLonger(lines, MaxLine) {
		return errors.New("a text or a list is over its limit")
	}
	return nil
}

func anyLonger(texts []string, limit int) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return len(text) > limit })
}

// Endpoint replaces the characters that an endpoint cannot hold.
func Endpoint(address string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-:/[]", r) {
			return r
		}
		return '_'
	}, address)
}

func isID(text string) bool {
	id, err := ulid.ParseStrict(text)
	return err == nil && id.String() == text
}

func isHash(text string) bool {
	digits, found := strings.CutPrefix(text, "sha256:")
	return found && len(digits) == 64 && strings.Trim(digits, "0123456789abcdef") == ""
}
