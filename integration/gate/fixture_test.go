package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

// shop has one masked column (email), one unvetted (note), and plain ones.
const shop = `
CREATE TABLE customers (id integer PRIMARY KEY, email varchar(80), country varchar(2), note text);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, total integer);
INSERT INTO customers VALUES (1, 'hidden-ann', 'BE', 'write to ann@example.org'), (2, 'hidden-bob', 'BE', 'none'), (3, NULL, 'FR', 'none');
INSERT INTO orders VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30);
`

const shopRules = `
[[mask]]
column = "*.customers.email"
[[plain]]
columns = ["*.*.id", "*.customers.country", "*.orders.*"]
`

// human records what the console shows, and hands each ticket to the test.
type human struct {
	tickets chan asked
	secrets chan string

	mu     sync.Mutex
	shown  strings.Builder
	tables []*ticket.Table
}

type asked struct {
	*ticket.Ticket
	ctx    context.Context
	answer chan ticket.Decision
}

func (h *human) Say(_ ticket.Tone, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shown.WriteString(text + "\n")
}

func (h *human) ShowTable(table *ticket.Table) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tables = append(h.tables, table)
}

func (h *human) screen() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	text := h.shown.String()
	for _, table := range h.tables {
		text += fmt.Sprintln(*table)
	}
	return text
}

func (h *human) ShowRun(_ *ticket.Ticket, authority string) { h.Say(ticket.Dim, authority) }

func (*human) Ask(context.Context, string) (string, error) { return "", ticket.ErrNoAnswer }

func (h *human) AskSecret(ctx context.Context, prompt string) (secret.Value, error) {
	if strings.HasPrefix(prompt, "Password") {
		return secret.New([]byte(servers.Password)), nil
	}
	select {
	case typed := <-h.secrets:
		return secret.New([]byte(typed)), nil
	case <-ctx.Done():
		return secret.Value{}, ctx.Err()
	}
}

func (h *human) Decide(ctx context.Context, t *ticket.Ticket) (ticket.Decision, error) {
	answer := make(chan ticket.Decision, 1)
	h.tickets <- asked{t, ctx, answer}
	select {
	case decision, answered := <-answer:
		if !answered {
			return decision, ticket.ErrExpired
		}
		return decision, nil
	case <-ctx.Done():
		return ticket.Decision{}, ctx.Err()
	}
}

func (*human) Spend(*ticket.Ticket) error { return nil }

// recorder is an audit log whose nth write can be made to fail.
type recorder struct {
	mu             sync.Mutex
	records        []audit.Record
	writes, failAt int
	// before runs ahead of the next record of its event.
	before sync.Map
}

func (r *recorder) Append(record audit.Record) error {
	if act, set := r.before.LoadAndDelete(record.Event); set {
		act.(func())()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writes++; r.writes == r.failAt {
		return syscall.ENOSPC
	}
	r.records = append(r.records, record)
	return nil
}

func (r *recorder) AppendSynced(record audit.Record) error { return r.Append(record) }

// failIn makes the nth write from now fail, and returns whether it has.
func (r *recorder) failIn(n int) (failed func() bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failAt = r.writes + n
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.writes >= r.failAt
	}
}

func (r *recorder) all() []audit.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.records)
}

func (r *recorder) text() string {
	text, _ := rpc.Marshal(r.all())
	return string(text)
}

// fixture is a gate on a socket, with a client.
type fixture struct {
	*human
	t     *testing.T
	db    *servers.Database
	gate  *inprocess.Gate
	log   *recorder
	agent rpc.Requester
}

// each runs a test on every engine, or on those given, with a shop and these profile settings.
func each(t *testing.T, settings string, test func(t *testing.T, f *fixture), engines ...catalog.Engine) {
	servers.Each(t, func(t *testing.T, server *servers.Server) { test(t, newFixture(t, server.Create(t, shop), settings)) }, engines...)
}

// onSQLite is for behaviour that no engine has a part in.
func onSQLite(t *testing.T, settings string) *fixture {
	return newFixture(t, servers.Get(t, catalog.SQLite).Create(t, shop), settings)
}

func newFixture(t *testing.T, db *servers.Database, settings string) *fixture {
	if strings.Contains(settings, "tier") {
		return newFixtureAs(t, db, servers.Admin, settings)
	}
	return newFixtureAs(t, db, servers.Reader, settings)
}

func newFixtureAs(t *testing.T, db *servers.Database, user, settings string) *fixture {
	return startFixture(t, inprocess.Options{DB: db, User: user, Settings: settings})
}

func startFixture(t *testing.T, options inprocess.Options) *fixture {
	f := &fixture{
		human: &human{tickets: make(chan asked, 64), secrets: make(chan string, 4)}, t: t, db: options.DB, log: &recorder{},
		agent: rpc.Requester{TokenHash: "first"},
	}
	t.Cleanup(func() {
		lacks(t, f.log.text(), "hidden-", "ann@example.org", servers.Password)
		if t.Failed() {
			t.Log("the console showed:\n" + f.screen())
		}
	})
	inprocess.Home(t)
	options.Rules, options.Unseen, options.Console = shopRules, "added", struct {
		*human
		*recorder
	}{f.human, f.log}
	f.gate = inprocess.Start(t, options)
	return f
}

func (f *fixture) auto() *fixture {
	f.gate.SetSwitches(proxy.Switches{Auto: true})
	return f
}

// answer is whatever a call gave.
type answer struct {
	api.Summary
	Rows       json.RawMessage
	Status     string
	Ticket     string
	PlanID     string `json:"plan_id"`
	Verdict    string
	Statements []api.Ran
	// Grant is an id after a run, and an object after an activation.
	Grant json.RawMessage `json:"grant"`

	// outcome is "ok", a status, a refusal's code or an error's kind.
	outcome string
	// text and all are the text rendering, and everything that the agent got.
	text, all string
}

func call[P any](ctx context.Context, f *fixture, method rpc.Method, params P) (got answer) {
	err := rpc.Call(ctx, f.gate.Client, "", method, params, func(raw rpc.Answer) (err error) {
		got.text, err = raw.Text()
		got.all = got.text + string(raw.Object)
		return errors.Join(err, json.Unmarshal(raw.Object, &got))
	})
	got.outcome = cmp.Or(got.Status, "ok")
	if err != nil {
		failure := api.AsError(err)
		got.outcome, got.all = string(failure.Kind), failure.Error()
		if failure.Refusal != nil {
			got.outcome = string(failure.Refusal.Code)
		}
	}
	return got
}

func (f *fixture) statement(sql string) rpc.PlanParams {
	return rpc.PlanParams{SQL: sql, Requester: f.agent}
}

func (f *fixture) plan(sql string) answer {
	return call(f.t.Context(), f, rpc.MethodPlan, f.statement(sql))
}

// query does not wait for the human.
func (f *fixture) query(sql string) answer {
	return call(f.t.Context(), f, rpc.MethodQuery, rpc.QueryParams{PlanParams: f.statement(sql)})
}

func (f *fixture) run(id string, wait time.Duration) answer {
	return call(f.t.Context(), f, rpc.MethodRun, rpc.RunParams{Ticket: id, WaitMS: wait.Milliseconds(), Requester: f.agent})
}

func (f *fixture) next() asked {
	f.t.Helper()
	select {
	case next := <-f.tickets:
		return next
	case <-time.After(time.Minute):
		f.t.Fatal("no ticket came")
		return asked{}
	}
}

var yes = ticket.Decision{Approved: true}

// decide answers the ticket of a pending statement, and runs it.
func (f *fixture) decide(pending answer, decision ticket.Decision) (answer, asked) {
	f.t.Helper()
	f.want(pending, "pending")
	next := f.next()
	next.answer <- decision
	return f.run(pending.Ticket, time.Minute), next
}

func (f *fixture) approved(sql string) (answer, asked) {
	f.t.Helper()
	return f.decide(f.query(sql), yes)
}

func (f *fixture) want(got answer, outcome string, texts ...string) answer {
	f.t.Helper()
	if got.outcome != outcome {
		f.t.Fatalf("got %s, want %s: %.2000s", got.outcome, outcome, got.all)
	}
	testkit.Contains(f.t, got.all, texts...)
	return got
}

func (f *fixture) wantRows(got answer, rows string) answer {
	f.t.Helper()
	if string(f.want(got, "ok").Rows) != rows {
		f.t.Errorf("rows %s, want %s", got.Rows, rows)
	}
	return got
}

func (f *fixture) wantStored(query, value string) {
	f.t.Helper()
	if got := f.db.Value(f.t, query); got != value {
		f.t.Errorf("%s gives %s, want %s", query, got, value)
	}
}

// stored is the part of a ticket that may be kept, and whole all that the human sees.
func (a asked) stored() string {
	kept := *a.Ticket
	kept.Private = ticket.Private{}
	return fmt.Sprintf("%+v", kept)
}

func (a asked) whole() string {
	text := fmt.Sprintf("%+v", *a.Ticket)
	for _, diff := range a.Private.Diffs {
		for _, cell := range slices.Concat(diff.Rows...) {
			if cell.Was != nil {
				text += "\n" + *cell.Was + " → " + cell.Text
			}
		}
	}
	return text
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in: %.3000s", part, text)
		}
	}
}

func (f *fixture) apply(script string) answer {
	return call(f.t.Context(), f, rpc.MethodApply, rpc.QueryParams{PlanParams: f.statement(script)})
}

func (f *fixture) undo(change string) answer {
	return call(f.t.Context(), f, rpc.MethodUndo, rpc.UndoParams{Change: change, Requester: f.agent})
}

// untilRun approves a change as often as it passes its bounds, and returns the last ticket.
func (f *fixture) untilRun(pending answer) (got answer, shown asked) {
	f.t.Helper()
	for got, shown = f.decide(pending, yes); got.outcome == "stale"; got, shown = f.decide(got, yes) {
		got.outcome = "pending"
	}
	return got, shown
}
