package twin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/proxy/rpc"
)

// No result reaches a cap on rows or bytes, which would keep whichever rows came first.
const settings = `
limits.max_rows = 10000
limits.max_output_bytes = 16777216
limits.max_cell_chars = 40
limits.explain_rows_warn = 200
limits.ticket_window = "1s"
limits.tickets_per_window = 100000
limits.auto_tickets_per_window = 100000
`

// setup is how both twins are served.
type setup struct {
	// approving has a human approve everything; otherwise every ticket expires.
	approving, writing bool
	// admin logs in as the administrator, on every engine.
	admin bool
	// reviewing lets that human release reads that filter, sort or compute on masked values.
	reviewing bool
	// native uses the database's own protocol, and not the agent's socket. So does inTransaction.
	native, inTransaction bool
	// settings are added to the usual ones, and rules replace the shop's.
	settings, rules string
}

// console decides tickets, and tells when a statement has had its effect.
type console struct {
	inprocess.Unattended
	approving bool
	settled   chan struct{}
}

func (c *console) Decide(ctx context.Context, asked *ticket.Ticket) (ticket.Decision, error) {
	if c.approving {
		return ticket.Decision{Approved: true}, nil
	}
	return c.Unattended.Decide(ctx, asked)
}

func (c *console) Append(record audit.Record) error {
	// On a busy machine a read can pass its brief limit. It has a record then, and still has to run.
	if record.Event == audit.Run && record.Error != plan.ErrWeigh.Error() || record.Event == audit.Refused {
		select {
		case c.settled <- struct{}{}:
		default:
		}
	}
	return nil
}

func (c *console) AppendSynced(record audit.Record) error { return c.Append(record) }

// side is one of the twins, behind its gate.
type side struct {
	*inprocess.Gate
	t       *testing.T
	db      *servers.Database
	world   world
	console *console
	// door is how the agent sends a statement.
	door func(sql string) answer
}

func newSide(t *testing.T, db *servers.Database, w world, how setup) *side {
	s := &side{t: t, db: db, world: w, console: &console{approving: how.approving, settled: make(chan struct{}, 1)}}
	options := inprocess.Options{DB: db, User: servers.Reader, Settings: settings + how.settings, Rules: cmp.Or(how.rules, shopRules), Unseen: unseenColumn, Console: s.console}
	if how.writing {
		options.User = servers.Writer
		if how.admin || db.Engine.Dialect() == syntax.MySQL {
			// Where the server hides triggers from the writer's account, no write runs unasked.
			options.User = servers.Admin
		}
		options.Settings += "\ntier = \"write\"\nauto.write = \"auto\""
	}
	s.Gate, s.door = inprocess.Start(t, options), s.viaSocket
	if how.native {
		s.door = s.viaDriver(s.Native(t))
	} else if how.inTransaction {
		s.door = s.inTransactions(s.Native(t), how.writing)
	}
	s.SetSwitches(proxy.Switches{Auto: true})
	return s
}

// send returns once a statement has had its effect. Its answer may come later, at the
// gate's next step of time, and waiting for each of those would take hours.
func (s *side) send(sql string) (await func() answer) {
	select {
	case <-s.console.settled:
	default:
	}
	var got answer
	done := make(chan struct{})
	go func() {
		defer close(done)
		got = s.door(sql)
	}()
	select {
	case <-s.console.settled:
	case <-done:
	}
	return func() answer {
		<-done
		return got
	}
}

// refill undoes the writes, and what they did to the engine's count of rows: the worlds take part in different runs.
func (s *side) refill() {
	tables, fill := joinEach(storedTables(s.db.Engine), func(r relation) string { return r.name }), s.world.fill(s.db.Engine)
	switch s.db.Engine.Dialect() {
	case syntax.Postgres:
		// Even VACUUM FULL keeps deleted rows while another database has a transaction open, and they push new rows aside.
		s.db.Exec(s.t, "TRUNCATE "+tables, fill, "ANALYZE "+tables)
	case syntax.MySQL:
		s.db.Exec(s.t, fill)
		s.db.Query(s.t, "ANALYZE TABLE "+tables)
	default:
		s.db.Exec(s.t, fill)
	}
}

// mislabels reports whether the engine gives two columns an alias that the statement
// gives once, as MySQL and MariaDB can when a column is selected twice and its rows are merged.
func (s *side) mislabels(sql string) bool {
	rows, err := s.db.DB.Query(sql)
	if err != nil || rows.Err() != nil {
		return false
	}
	defer rows.Close()
	labels, _ := rows.Columns()
	for i, label := range labels {
		if slices.Index(labels, label) < i && len(regexp.MustCompile(`\b`+regexp.QuoteMeta(label)+`\b`).FindAllString(sql, 2)) == 1 {
			return s.db.Engine.Dialect() == syntax.MySQL
		}
	}
	return false
}

// isUnsteady reports whether this twin alone answers a read in several ways. MariaDB breaks ties by memory
// address, which differs from one connection to the next.
// With otherRows, another order alone does not count.
func (s *side) isUnsteady(sql string, otherRows bool) bool {
	if s.db.Engine != catalog.MariaDB {
		return false
	}
	// What varies is the text that the gate runs, with its hints.
	snapshot := testkit.Get(s.Schemas.Get(s.t.Context(), ""))(s.t)
	sql = testkit.Get(snapshot.Analyzer.Analyze(syntax.Tidy(syntax.MySQL, sql, 10000).SQL, false))(s.t).Run
	s.db.DB.SetMaxOpenConns(0)
	defer s.db.DB.SetMaxOpenConns(1)
	read := func() string {
		rows, err := s.db.TryQuery(sql)
		if otherRows {
			slices.SortFunc(rows, slices.Compare)
		}
		return fmt.Sprint(rows, err)
	}
	first := read()
	for i := range 1000 {
		if i < 40 {
			// While the last connection is held, the read takes a new one.
			defer testkit.Get(s.db.DB.Conn(s.t.Context()))(s.t).Close()
		}
		// Temporary tables of other sizes move the next one in memory.
		s.db.Query(s.t, fmt.Sprintf("SELECT DISTINCT repeat('x', %d), seq FROM seq_1_to_%d", i*7%300, 1+i*13%500))
		if read() != first {
			return true
		}
	}
	return false
}

// answer is everything that the agent learns of one statement.
type answer struct {
	// outcome is "ok", a refusal's code or an error's kind.
	outcome string
	rows    []string
	// estimates is what the planner said, and rest all else.
	estimates, rest string
}

func (a answer) String() string {
	return strings.Join([]string{a.outcome, a.estimates, a.rest, strings.Join(a.rows, " ")}, " | ")
}

// viaSocket uses query, or plan and run for a statement that ends in a space.
func (s *side) viaSocket(sql string) answer {
	const wait = 60_000
	if !strings.HasSuffix(sql, " ") {
		return s.result(call(s, rpc.MethodQuery, rpc.QueryParams{PlanParams: rpc.PlanParams{SQL: sql}, WaitMS: wait}))
	}
	object, _, err := call(s, rpc.MethodPlan, rpc.PlanParams{SQL: sql})
	var planned api.Plan
	if err = cmp.Or(err, json.Unmarshal(object, &planned)); err != nil {
		return s.result(nil, "", err)
	}
	got := s.result(call(s, rpc.MethodRun, rpc.RunParams{PlanID: planned.PlanID, WaitMS: wait}))
	got.estimates = s.anonymous(planned.Text())
	return got
}

func call[P any](s *side, method rpc.Method, params P) (object []byte, text string, err error) {
	err = rpc.Call(s.t.Context(), s.Client, "", method, params, func(raw rpc.Answer) (err error) {
		object = append(object, raw.Object...)
		text, err = raw.Text()
		return err
	})
	return object, text, err
}

// result takes the rows from both renderings.
func (s *side) result(object []byte, text string, err error) answer {
	var members map[string]json.RawMessage
	if err = cmp.Or(err, json.Unmarshal(object, &members)); err != nil {
		failure := api.AsError(err)
		whole, _ := json.Marshal(failure.Failure())
		got := answer{outcome: string(failure.Kind), rest: s.anonymous(string(whole))}
		if failure.Refusal != nil {
			got.outcome = string(failure.Refusal.Code)
		}
		return got
	}
	if members["ticket"] != nil {
		return answer{outcome: "pending", rest: s.anonymous(text)}
	}
	var rows []json.RawMessage
	if err := json.Unmarshal(members["rows"], &rows); err != nil {
		s.t.Errorf("%s: %v", object, err)
	}
	got, lines := answer{outcome: "ok"}, strings.Split(text, "\n")
	for i, row := range rows {
		got.rows = append(got.rows, s.anonymous(string(row)+lines[1+i]))
	}
	for _, repeated := range []string{"rows", "notice"} {
		delete(members, repeated)
	}
	rest, _ := rpc.Marshal(members)
	got.rest = ticketID.ReplaceAllString(string(rest)+lines[0]+strings.Join(lines[1+len(rows):], " "), "ID")
	return got
}

var ticketID = regexp.MustCompile(`\b[0-9A-Z]{26}\b`)

// anonymous removes the names that tell the twins apart.
func (s *side) anonymous(text string) string {
	if s.db.Path != "" {
		text = strings.ReplaceAll(text, s.db.Path, "")
	}
	return ticketID.ReplaceAllString(strings.ReplaceAll(text, s.db.Name, "db"), "ID")
}
