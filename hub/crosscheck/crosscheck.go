// Package crosscheck compares the decisions that consoles recorded with those that a hub signed.
package crosscheck

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
)

const maxProblems = 100

// Report is the outcome of Verify.
type Report struct {
	OK bool `json:"ok"`
	// Decisions counts those that verify, Matched the records that agree with one,
	// and Pruned the records whose decision is too old to be kept.
	Decisions int `json:"decisions"`
	Matched   int `json:"matched"`
	Pruned    int `json:"pruned"`
	// Problems holds the first of ProblemCount.
	Problems     []string `json:"problems"`
	ProblemCount int      `json:"problem_count"`
}

func (r *Report) String() string {
	return strings.Join(append(r.Problems[:len(r.Problems):len(r.Problems)], fmt.Sprintf(
		"signed decisions: %d; records that match one: %d; records older than the hub's store: %d; problems: %d",
		r.Decisions, r.Matched, r.Pruned, r.ProblemCount)), "\n")
}

func (r *Report) problem(format string, args ...any) {
	r.ProblemCount++
	if len(r.Problems) < maxProblems {
		r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	}
}

// signed is what a record must say of a decision.
type signed struct {
	signature, approver, facade, decidedBy string
	approved, used                         bool
}

// Verify checks each hub's store under its key, and each log's chain and signed
// records: those of one profile, unless that is empty.
func Verify(hubs map[server.Data]ed25519.PublicKey, logs []string, profile string) (*Report, error) {
	report, decisions := &Report{Problems: []string{}}, map[string]*signed{}
	for data, key := range hubs {
		err := data.Records(func(r *server.Record) error {
			if r.Decision == nil {
				return nil
			}
			decision, err := read(r, key)
			if err != nil {
				report.problem("%s: the decision on ticket %s: %v", data, r.ID, err)
				return nil
			}
			decisions[r.ID] = decision
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	report.Decisions = len(decisions)
	for _, log := range logs {
		if err := report.compare(log, profile, decisions); err != nil {
			return nil, err
		}
	}
	report.OK = report.ProblemCount == 0
	return report, nil
}

func read(r *server.Record, key ed25519.PublicKey) (*signed, error) {
	t, badTicket := protocol.ParseTicket(r.Ticket)
	d, err := protocol.ParseDecision(r.Decision, key)
	if err = errors.Join(badTicket, err); err != nil {
		return nil, err
	}
	if t.ID != r.ID {
		return nil, errors.New("it is stored under another ticket's id")
	}
	var record audit.Record
	record.Sign(ticket.Decision{AutoRule: d.AutoRule()})
	return &signed{
			signature: d.Sig, approver: d.Approver.ID, facade: d.Facade,
			decidedBy: record.DecidedBy, approved: d.Outcome == protocol.Approved,
		},
		d.Answers(t, d.At.Time)
}

func (r *Report) compare(log, profile string, decisions map[string]*signed) error {
	paths := audit.Files(log)
	chain, err := audit.Verify("", paths...)
	if err != nil {
		return err
	}
	for _, finding := range chain.Problems {
		r.problem("%s", finding)
	}
	decided := audit.Filter{Profile: profile, Events: []audit.Event{audit.Approved, audit.Denied, audit.Grant}}
	return audit.SelectAll(paths, decided, func(line []byte) error {
		entry, err := audit.ParseEntry(line)
		if err != nil {
			return err
		}
		decision := decisions[entry.Ticket]
		switch {
		case decision == nil && entry.HubSig == "": // a console's own prompt decided
		case decision == nil && time.Since(entry.Time) > keptFor(&entry):
			r.Pruned++
		default:
			fault := disagreement(&entry, decision)
			if fault != "" {
				r.problem("%s: record %d, ticket %s: %s", log, entry.Seq, entry.Ticket, fault)
			} else {
				r.Matched++
			}
		}
		return nil
	})
}

func keptFor(entry *audit.Entry) time.Duration {
	// The first release's hub approved reads by rule, and kept those decisions for a week.
	if entry.DecidedBy == "auto:profile:read" {
		return 7*24*time.Hour - protocol.MaxSkew
	}
	return server.Keep - protocol.RiskWrite.TTL()
}

func disagreement(entry *audit.Entry, decision *signed) string {
	switch {
	case decision == nil:
		return "no hub given here signed it"
	case entry.HubSig != decision.signature || entry.Approver != decision.approver ||
		entry.Facade != decision.facade || entry.DecidedBy != decision.decidedBy:
		return "its signature or its approver is not the hub's"
	case decision.approved == (entry.Event == audit.Denied):
		return "the hub decided the opposite"
	case entry.Event != audit.Approved || entry.Grant != "":
		return ""
	case decision.used:
		return "one approval was used twice"
	}
	decision.used = true
	return ""
}
