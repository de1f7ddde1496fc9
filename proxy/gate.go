// Package proxy is the gate that every statement passes, whichever front end it came by.
//
// A statement takes one straight path, which path.go lays out:
//
//  1. It is analysed against the cached schema, and estimated by the engine (packages schema and plan).
//  2. It gets its authority: from auto mode or a grant at once, or else from a ticket (package approval).
//  3. The approval is recorded, the statement runs, and its rows are masked as they stream (run.go, package mask).
//
// Where the schema has changed, a ticket has lapsed or a write has passed its bound, one loop
// starts the path again. What the gate answers is in package api, and belongs to no protocol.
package proxy

import (
	"cmp"
	"sync/atomic"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/browse"
	"github.com/locksql/locksql/proxy/longrun"
	"github.com/locksql/locksql/proxy/placeholder"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/proxy/undo"
)

// Config is what a Gate works with.
type Config struct {
	Policy   *policy.Keeper
	Session  *session.Session
	Audit    report.Log
	Human    ticket.Human
	Approver ticket.Approver
	Scanner  schema.Scanner
	// Changes keeps the rows for undo, and Project is the root that the audit log names.
	Changes *undo.Store
	Project string
	// Instance is this console's name under a hub. It appears in answers.
	Instance string
	// Describe completes a status with what only the console knows.
	Describe func(*api.Status)
	// Changed is called when plans, tickets, grants, change requests or the schema
	// have changed. It must not block.
	Changed func()
	// End asks the console to end the session. It must not block.
	End func(reason string)
}

// Switches are what the human turns on and off at the console, and no client can.
type Switches struct {
	// Auto lets the profile's auto rules run statements with no question.
	Auto bool
	// Unmask lets an agent ask for clear values.
	Unmask bool
	// ShowResults shows each result to the human in clear.
	ShowResults bool
}

// Gate serves one profile. It is safe for concurrent use.
type Gate struct {
	// Schemas has each database's catalog, and Browser describes them to clients.
	Schemas *schema.Cache
	Browser *browse.Browser
	// Plans wait for their run, and Grants cover reads.
	Plans  plan.Store
	Grants *approval.Grants
	// LongRuns lists the heavy statements and the DDL under way.
	LongRuns *longrun.Runs
	// Requests holds what agents ask to have changed in the policy.
	Requests *Requests
	// Drivers serves the native front ends.
	Drivers *Drivers
	Changes Changes

	config   Config
	switches atomic.Pointer[Switches]
	report   *report.Reporter
	planner  *plan.Planner
	tickets  *approval.Tickets
}

// New returns a gate with every switch off.
func New(config Config) *Gate {
	g := &Gate{config: config}
	g.switches.Store(&Switches{})
	g.report = &report.Reporter{Human: config.Human, Log: config.Audit, Project: config.Project, Profile: g.Profile, User: config.Session.User}
	g.Schemas = &schema.Cache{
		Session: config.Session, Policy: config.Policy, Report: g.report, Scanner: config.Scanner, Loaded: config.Changed,
	}
	g.Browser = &browse.Browser{Schemas: g.Schemas, Report: g.report}
	g.LongRuns = &longrun.Runs{Changed: config.Changed}
	g.planner = &plan.Planner{
		Schemas: g.Schemas, Placeholders: &placeholder.Stores{Human: config.Human}, Report: g.report, LongRuns: g.LongRuns,
		Changes: cmp.Or(config.Changes, &undo.Store{}), AddRules: g.addRules,
	}
	g.tickets = &approval.Tickets{Approver: config.Approver, Report: g.report, Changed: config.Changed}
	g.Grants = &approval.Grants{Report: g.report, Changed: config.Changed}
	g.Requests, g.Changes, g.Drivers = &Requests{gate: g}, Changes{gate: g}, &Drivers{gate: g}
	return g
}

// Profile is the profile in force.
func (g *Gate) Profile() *policy.Profile { return &g.config.Policy.InForce().Profile }

// Switches returns the switches as they stand.
func (g *Gate) Switches() Switches { return *g.switches.Load() }

// SetSwitches changes the switches. The caller records the change first.
func (g *Gate) SetSwitches(switches Switches) {
	g.switches.Store(&switches)
	g.tickets.WithdrawOutdated()
}

// Refresh takes in a new policy or a new scan. Tickets and grants from another policy end.
func (g *Gate) Refresh() {
	g.Schemas.Refresh()
	g.tickets.WithdrawOutdated()
	g.Grants.EndOutdated(g.config.Policy.InForce())
}

// Status describes the session. It does not reach the database, and does not count as activity.
func (g *Gate) Status() api.Status {
	profile, switches := g.Profile(), g.Switches()
	status := api.Status{
		Profile: profile.Name, Engine: profile.Engine, Host: profile.Address(), HostConfirmed: true,
		Production: profile.Production, Tier: profile.Tier, Limits: profile.Limits, Auto: profile.Auto,
		AutoApprove: switches.Auto, AllowUnmask: switches.Unmask, ShowResults: switches.ShowResults,
		Databases: g.config.Session.Databases(), Instance: g.config.Instance,
		PolicyPending: g.checkReview() != nil, Grants: g.Grants.List(),
		Health: api.Health{ReadOnly: profile.Tier == syntax.TierRead, NoSecret: g.config.Session.Server().NoSecret},
	}
	g.config.Describe(&status)
	return status
}

// StatusFor is Status as one client may see it.
func (g *Gate) StatusFor(caller ticket.Requester) api.Status {
	status := g.Status()
	status.Tier, status.Grants = min(status.Tier, highestTier(caller)), g.Grants.Of(caller.Principal)
	return status
}

// Logout ends the session at a client's request.
func (g *Gate) Logout(caller ticket.Requester) {
	g.config.End("logout by " + caller.Principal.String())
}

// Crashed reports a panic in a front end to the human, and returns what the client is told.
func (g *Gate) Crashed(cause any) error { return g.report.Crashed(cause) }

// Close withdraws every ticket, ends every grant and forgets every value. Stop the front ends first.
func (g *Gate) Close(reason string) {
	g.tickets.Close("session end: " + reason)
	g.Renew(reason)
}

// Renew ends what lasts for one session: the grants, the values that were kept, and the count of agents' masks.
func (g *Gate) Renew(reason string) {
	g.Grants.Close("session end: " + reason)
	g.planner.Placeholders.Clear()
	g.Requests.masksAdded.Store(0)
}

// Forget ends all that is a token's, once nothing can reach the gate with it any more.
func (g *Gate) Forget(token ticket.Principal) {
	g.tickets.Forget(token, api.Errorf(api.Failed, "the %s was revoked, or has expired", token))
	g.Grants.Forget(token)
	g.planner.Placeholders.Forget(token)
	for _, proposal := range g.Requests.Proposals() {
		if proposal.Caller.Is(token) {
			g.Requests.Dismiss(proposal)
		}
	}
}
