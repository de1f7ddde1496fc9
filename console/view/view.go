// Package view is what a console shows of itself as data, for lox's page to draw. Only the lox that started a
// console can ask, over their private link. Questions and commands travel as they do for a terminal.
package view

import (
	"context"
	"net/url"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

// Caller sends a request to one console.
type Caller func(context.Context, Request) (Reply, error)

// Call is a request on its way to the console, which replies once.
type Call struct {
	Request
	Reply func(Reply)
}

// Request asks for a console's state or, with a Filter, for the columns that pass it.
type Request struct {
	// WithChanges adds the recent changes to the state.
	WithChanges bool    `json:",omitzero"`
	Filter      *Filter `json:",omitzero"`
	// Verb, unless empty, is done to those columns. What loosens is put to the human as a question.
	Verb Verb `json:",omitzero"`
}

// Reply is empty until the console has connected.
type Reply struct {
	State   *State   `json:",omitzero"`
	Columns *Columns `json:",omitzero"`
}

// State is a client's status, and what only the human is told.
type State struct {
	api.Status
	// Requests counts the agent's proposals, and Proposed the scan's.
	Requests, Proposed int
	// Running says how far the heavy statements and the DDL have come, and RunningSQL starts the oldest.
	Running, RunningSQL string
	// Changes come with the newest first.
	Changes []Change
	// InUse counts the database connections that are at work.
	InUse  int
	Counts Counts
	// SecondPerson is the profile's.
	SecondPerson bool
}

// Counts sums up the gate's audit records since the console started. It is kept only under a gateway.
type Counts struct {
	Events  map[audit.Event]int64
	RunTime time.Duration
}

// Change is a ticket.Change, with what its stored form leaves out.
type Change struct {
	ticket.Change
	Undone, Unconfirmed bool
}

// Verb is what the human does to columns.
type Verb string

// The verbs. Accept does what the scan proposes, and Clear leaves a column with no rule of its own.
const (
	Accept Verb = "accept"
	Mask   Verb = "mask"
	Plain  Verb = "plain"
	Allow  Verb = "allow"
	Clear  Verb = "clear"
)

// The tabs beside the three classes. Proposed has the columns that wait for an answer.
const (
	All      = "all"
	Proposed = "proposed"
)

// PageSize is how many columns a reply lists.
const PageSize = 100

// Filter picks columns. Every field that is set must match.
type Filter struct {
	// Search is words that the name or the reason must hold, in any letter case. Group is a Group's Key or Advice.
	Search, Tab, Group string
	// Keys, unless empty, names the columns.
	Keys []string
	Skip int
}

// Columns is one page of the columns that pass a Filter, and how many do in all.
type Columns struct {
	Rows  []*Column
	Total int
	// Tabs counts what the search finds under each tab. Groups divides the proposals among those.
	Tabs   map[string]int
	Groups []Group
}

// Column is a column with its class, and what the scan proposes for it.
type Column struct {
	catalog.ColumnName
	// DB is empty where the console serves one catalog.
	DB, Type, Why string
	Class         catalog.Class
	// Advice is "mask", "plain" or "quasi", and Group adds its reason.
	Advice, Group string
	Paths         []catalog.JSONPath
}

// Key names the column in a form.
func (c *Column) Key() string {
	return url.QueryEscape(c.Schema) + "/" + url.QueryEscape(c.Table) + "/" + url.QueryEscape(c.Column)
}

// Group is the proposals that have one advice for one reason.
type Group struct {
	Key, Advice, Reason string
	Doubtful            bool
	Count               int
	// Names are the commonest names among its columns.
	Names []string
}
