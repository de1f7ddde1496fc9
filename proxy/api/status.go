package api

import (
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
)

// Status describes a running console.
type Status struct {
	Profile string         `json:"profile"`
	Engine  catalog.Engine `json:"engine"`
	Host    string         `json:"host"`
	// HostConfirmed says that the human approved this host, as they must for any console to listen.
	HostConfirmed  bool          `json:"host_confirmed"`
	Production     bool          `json:"production"`
	AutoApprove    bool          `json:"auto_approve"`
	AllowUnmask    bool          `json:"allow_unmask"`
	ShowResults    bool          `json:"show_results"`
	Tier           syntax.Tier   `json:"tier"`
	Databases      []string      `json:"databases"`
	Limits         policy.Limits `json:"limits"`
	Auto           policy.Auto   `json:"auto"`
	Instance       string        `json:"instance,omitempty"`
	PolicyPending  bool          `json:"policy_pending,omitempty"`
	IdleTimeoutInS int64         `json:"idle_timeout_in_s"`
	SessionEndsInS int64         `json:"session_ends_in_s"`
	Health         Health        `json:"health"`
	Grants         []Grant       `json:"grants,omitempty"`
}

// Health is what doctor needs to know of a console.
type Health struct {
	Separated bool   `json:"separated"`
	Display   string `json:"display,omitempty"`
	// Privileges lists what the database account can do beyond the tier.
	Privileges []string `json:"privileges,omitempty"`
	ExplainOK  bool     `json:"explain_ok"`
	ReadOnly   bool     `json:"read_only"`
	// NoSecret says that the database lets the profile's user in with no secret.
	NoSecret bool `json:"no_secret,omitempty"`
}

// Text implements Result.
func (s Status) Text() string {
	var text lines
	word := func(on bool, yes, no string) string {
		if on {
			return yes
		}
		return no
	}
	text.add("%s: %s at %s, tier %s%s", s.Profile, s.Engine, s.Host, s.Tier, word(s.Production, ", PRODUCTION", ""))
	text.add("databases: %s", strings.Join(s.Databases, ", "))
	text.add("mode %s; auto rules: %s", word(s.AutoApprove, "auto", "manual"), s.Auto)
	text.each("tickets are decided by the hub, as %s", s.Instance)
	text.add("unmask %s; show results %s", word(s.AllowUnmask, "allowed", "off"), word(s.ShowResults, "on", "off"))
	text.add("limits: %d rows, %d characters a cell, %d bytes, %s a statement, k=%d",
		s.Limits.MaxRows, s.Limits.MaxCellChars, s.Limits.MaxOutputBytes, s.Limits.StatementTimeout, s.Limits.KAnonymity)
	text.add("the session ends in %s", time.Duration(s.SessionEndsInS)*time.Second)
	if s.PolicyPending {
		text.add("a policy change waits for :review; statements are refused until then")
	}
	text.each("beyond the tier: %s", s.Health.Privileges...)
	for _, grant := range s.Grants {
		text.add("%s", grant)
	}
	return text.String()
}

// Overview is the state of every profile.
type Overview struct {
	Profiles []ProfileState `json:"profiles"`
}

// ProfileState is a profile's status, or why there is none.
type ProfileState struct {
	Profile string  `json:"profile"`
	Running bool    `json:"running"`
	Status  *Status `json:"status,omitempty"`
	Start   string  `json:"start,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// Text implements Result.
func (o Overview) Text() string {
	parts := make([]string, len(o.Profiles))
	for i, state := range o.Profiles {
		if state.Status != nil {
			parts[i] = state.Status.Text()
		} else {
			parts[i] = terminal.Escape(state.Profile+": "+state.Error) + "\n"
		}
	}
	return strings.Join(parts, "\n")
}
