// Package proxy is the gate that every statement passes, whichever front end it
// came by: it is planned, decided, run, masked and recorded here.
package proxy

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

// Config is what a Gate works with.
type Config struct {
	Policy   *policy.Keeper
	Session  *session.Session
	Audit    Recorder
	Human    ticket.Human
	Approver ticket.Approver
	// Seen reports whether a scan has looked at a column. Call Refresh when its answers change.
	Seen func(db string, column catalog.ColumnName) bool
	// Instance is this console's name under a hub, whose auto mode then replaces the gate's.
	Instance string
	// Describe completes a status with what only the console knows.
	Describe func(*api.Status)
	// Changed is called when plans, tickets, grants, change requests or the schema
	// have changed. It must not block.
	Changed func()
	// End asks the console to end the session. It must not block.
	End func(reason string)
}

// Recorder is the audit log.
type Recorder interface {
	Append(audit.Record) error
	AppendSynced(audit.Record) error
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
	config   Config
	switches atomic.Pointer[Switches]
	// life ends at Close, and with it every ticket.
	life    context.Context
	end     context.CancelFunc
	waiters sync.WaitGroup

	lenses     lenses
	parsing    parsing
	book       book
	grants     grants
	typed      typedValues
	references references
	requests   changeRequests
	// masksAdded counts the masks that agents have asked for.
	masksAdded atomic.Int64
}

// New returns a gate with every switch off.
func New(config Config) *Gate {
	g := &Gate{config: config}
	g.switches.Store(&Switches{})
	g.life, g.end = context.WithCancel(context.Background())
	return g
}

// Profile is the profile in force.
func (g *Gate) Profile() *policy.Profile { return &g.config.Policy.InForce().Profile }

// Switches returns the switches as they stand.
func (g *Gate) Switches() Switches { return *g.switches.Load() }

// SetSwitches changes the switches. The caller records the change first.
func (g *Gate) SetSwitches(switches Switches) {
	g.switches.Store(&switches)
	g.withdrawOutdated()
}

// Refresh takes in a new policy or a new scan. Plans and grants from another policy end.
func (g *Gate) Refresh() {
	g.lenses.generation.Add(1)
	g.withdrawOutdated()
	g.expireGrants()
}

// Logout ends the session at a client's request.
func (g *Gate) Logout(caller ticket.Requester) {
	g.config.End(fmt.Sprintf("logout by uid %d, pid %d", caller.ID, caller.PID))
}

// Crashed reports a panic in a front end to the human, and returns what the client is told.
func (g *Gate) Crashed(cause any) error {
	g.config.Human.Say(ticket.Danger, fmt.Sprintf("internal error, please report it: %v", cause))
	for line := range strings.Lines(string(debug.Stack())) {
		g.config.Human.Say(ticket.Dim, strings.TrimSpace(line))
	}
	return refusal.New(refusal.Policy, "the console failed on this request; the details are on its screen")
}

// Close withdraws every ticket, ends every grant and forgets every value. Stop the front ends first.
func (g *Gate) Close(reason string) {
	g.end()
	g.waiters.Wait()
	for _, open := range g.book.clear() {
		g.recordUnused(open, "session end: "+reason)
	}
	g.endGrants("session end: "+reason, func(*grant) bool { return true })
	g.typed.forgetAll()
	g.references.forget()
}
