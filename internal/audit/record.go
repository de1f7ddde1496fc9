// Package audit keeps the hash-chained log of what was asked, decided and run,
// and reads it back. No record holds a secret or a row.
//
// Log appends under a file lock, so that several consoles share one chain (log.go, line.go), and picks the chain up
// again after another writer or a crash (tail.go). A checkpoint beside the log shows if its end was cut off.
// The readers stream its lines (scan.go): Verify follows the chain, Select filters, and CountRefusals and Summarise count.
package audit

import (
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/ticket"
)

// Event is the kind of a record.
type Event string

// The events; docs/audit.md says when each is written.
const (
	Login        Event = "login"
	Logout       Event = "logout"
	Notice       Event = "notice"
	Policy       Event = "policy"
	Request      Event = "request"
	Catalog      Event = "catalog"
	Refused      Event = "refused"
	Pending      Event = "pending"
	Approved     Event = "approved"
	Auto         Event = "auto"
	Denied       Event = "denied"
	Timeout      Event = "timeout"
	Abandoned    Event = "abandoned"
	Run          Event = "run"
	Script       Event = "script"
	Try          Event = "try"
	Commit       Event = "commit"
	Rollback     Event = "rollback"
	Renew        Event = "renew"
	Reveal       Event = "reveal"
	Grant        Event = "grant"
	GrantEnd     Event = "grant_end"
	Mode         Event = "mode"
	Results      Event = "results"
	Unmask       Event = "unmask"
	ConfigImport Event = "config_import"
	// Recovered is written by the log itself, after a torn line or a loss of records.
	Recovered Event = "recovered"
)

// Events lists every event.
func Events() []Event {
	return []Event{
		Login, Logout, Notice, Policy, Request, Catalog, Refused, Pending, Approved, Auto, Denied, Timeout,
		Abandoned, Run, Script, Try, Commit, Rollback, Renew, Reveal, Grant, GrantEnd, Mode, Results, Unmask, ConfigImport, Recovered,
	}
}

// Record is one event. Empty fields are left out of the log.
type Record struct {
	Event   Event          `json:"event"`
	Project string         `json:"project,omitempty"`
	Profile string         `json:"profile,omitempty"`
	Engine  catalog.Engine `json:"engine,omitempty"`
	Host    string         `json:"host,omitempty"`
	DB      string         `json:"db,omitempty"`
	DBUser  string         `json:"db_user,omitempty"`
	SSHHost string         `json:"ssh_host,omitempty"`
	// SSHHostKey is the SHA256 fingerprint.
	SSHHostKey string `json:"ssh_host_key,omitempty"`

	Class string `json:"class,omitempty"`
	// SQL must already have its personal literals masked.
	SQL string `json:"sql,omitempty"`
	// Settings are those of a native client that can change what the statement means.
	Settings string         `json:"settings,omitempty"`
	Intent   string         `json:"intent,omitempty"`
	Verdict  string         `json:"verdict,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	Unmasked bool           `json:"unmasked,omitempty"`
	Reviewed bool           `json:"reviewed,omitempty"`
	Tables   []string       `json:"tables,omitempty"`
	Code     refusal.Code   `json:"code,omitempty"`
	Span     *refusal.Place `json:"span,omitempty"`
	Error    string         `json:"error,omitempty"`

	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Approval string `json:"approval,omitempty"`
	Ticket   string `json:"ticket,omitempty"`
	Approver string `json:"approver,omitempty"`
	Facade   string `json:"facade,omitempty"`
	HubSig   string `json:"hub_sig,omitempty"`
	AutoRule string `json:"auto_rule,omitempty"`
	// DecidedBy is "human" or "auto:<rule>".
	DecidedBy string `json:"decided_by,omitempty"`

	// Change is the id of the change that a write is a part of, and Undoes that of the one which it reverses.
	Change string `json:"change,omitempty"`
	Undoes string `json:"undoes,omitempty"`

	Rows       int64 `json:"rows,omitempty"`
	Affected   int64 `json:"affected,omitempty"`
	DurationMS int64 `json:"duration_ms,omitempty"`
	Truncated  bool  `json:"truncated,omitempty"`

	Grant          string `json:"grant,omitempty"`
	StatementsUsed int64  `json:"statements_used,omitempty"`
	BytesUsed      int64  `json:"bytes_used,omitempty"`

	// Scope is a grant's bounds, or "project" or "user" for an import.
	Scope       string   `json:"scope,omitempty"`
	Profiles    []string `json:"profiles,omitempty"`
	AllowLoosen bool     `json:"allow_loosen,omitempty"`
	Fingerprint string   `json:"policy_fp,omitempty"`
	Changes     []string `json:"changes,omitempty"`
	TornBytes   int64    `json:"torn_bytes,omitempty"`

	*Peer
}

// Peer is the client that asked, as the kernel reports it or, with a uid of -1, as its token names it.
type Peer struct {
	UID  int    `json:"peer_uid"`
	PID  int    `json:"peer_pid,omitempty"`
	User string `json:"peer_user,omitempty"`
	// Agent is the client's own claim.
	Agent   string `json:"agent,omitempty"`
	Owner   string `json:"token_owner,omitempty"`
	Address string `json:"peer_address,omitempty"`
}

// Entry is a record as the log holds it.
type Entry struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"ts"`
	Record
}

// Sign notes who made a decision, and the hub's proof of it.
func (r *Record) Sign(decision ticket.Decision) {
	r.Approver, r.Facade, r.HubSig, r.DecidedBy = decision.Approver, decision.Facade, decision.Signature, "human"
	if decision.AutoRule != "" {
		r.DecidedBy = "auto:" + decision.AutoRule
	}
}
