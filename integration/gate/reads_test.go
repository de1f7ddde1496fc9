package gate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

const readCustomers = "SELECT id, email, note FROM customers ORDER BY id LIMIT 5"

const maskedCustomers = `[[1,"<redacted>","write to <redacted>"],[2,"<redacted>","none"],[3,null,"none"]]`

func TestAPlanIsApprovedAndRunsOnce(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		plan := f.want(f.plan(readCustomers), "ok")
		pending := f.want(f.run(plan.PlanID, 0), "pending")
		if again := f.want(f.run(plan.PlanID, 0), "pending"); again.Ticket != pending.Ticket {
			t.Error("a plan opened two tickets")
		}
		got, shown := f.decide(pending, yes)
		f.wantRows(got, maskedCustomers)
		testkit.Contains(t, got.text, "id\temail\tnote\n1\t<redacted>\twrite to <redacted>\n", "3\tNULL\tnone\n")
		testkit.Contains(t, shown.whole(), readCustomers, "customers.email (select)", "email → redact", "at most 5 rows", "verdict OK")
		f.want(f.run(pending.Ticket, 0), "no_such_plan")
		f.want(f.run(plan.PlanID, 0), "no_such_plan")
		testkit.Contains(t, f.log.text(), `"event":"pending"`, `"event":"approved"`, `"event":"run"`, `"decided_by":"human"`, `"peer_uid"`)
	})
}

func TestValuesArriveAsTheEnginePrintsThem(t *testing.T) {
	for engine, cases := range map[catalog.Engine]map[string]string{
		catalog.Postgres: {
			`SELECT '00000000-0000-4000-8000-0000000000ab'::uuid, 'NaN'::float8, interval '36 hours', '\x00ff'::bytea, true`: `[["00000000-0000-4000-8000-0000000000ab","NaN","36:00:00","\\x00ff",true]]`,
			`SELECT 9007199254740992, -9007199254740993, 1.50, timestamp '2026-01-15 12:00'`:                                 `[[9007199254740992,"-9007199254740993","1.50","2026-01-15 12:00:00"]]`,
			`SELECT 'a' || chr(9) || chr(27) || chr(8238) || '"é🙂'`:                                                          `[["a\t\u001b\u202e\"é🙂"]]`,
		},
		catalog.MySQL:   {`SELECT CAST(18446744073709551615 AS UNSIGNED), x'00ff', '数据🙂'`: `[["18446744073709551615","\\x00ff","数据🙂"]]`},
		catalog.MariaDB: {`SELECT 12345678901234567890.0000000100, NULL`: `[["12345678901234567890.0000000100",null]]`},
		catalog.SQLite:  {`SELECT 1 AS a, 1.5 AS a, x'00ff', CAST(x'636166e9' AS text)`: `[[1,"1.5","\\x00ff","caf\\xe9"]]`},
	} {
		each(t, "detectors = []", func(t *testing.T, f *fixture) {
			for sql, rows := range cases {
				lacks(t, f.wantRows(f.auto().query(sql), rows).all, "\x1b", "\u202e")
			}
		}, engine)
	}
}

func TestCapsCountWhatTheAgentGets(t *testing.T) {
	f := onSQLite(t, "limits.max_rows = 3\nlimits.max_cell_chars = 20\nlimits.max_output_bytes = 1024").auto()
	f.db.Exec(t, "UPDATE customers SET note = 'a.very.long.address.indeed@example.org' WHERE id = 2",
		"UPDATE customers SET note = '数据🙂数据🙂数据🙂数据🙂数据🙂数据🙂数据🙂' WHERE id = 3")
	got := f.wantRows(f.query("SELECT note FROM customers ORDER BY id"), `[["write to <redacted>"],["<redacted>"],["数据🙂数据🙂数据🙂数据🙂数据🙂数据🙂数据…"]]`)
	if got.CutCells != 1 || !got.Truncated || !strings.HasSuffix(got.SQL, "LIMIT 3") {
		t.Errorf("summary %+v", got.Summary)
	}
	if got := f.query("SELECT id FROM orders LIMIT 3"); got.Truncated || !got.LimitReached {
		t.Errorf("summary %+v", got.Summary)
	}
	wide := "SELECT " + strings.Repeat("'twenty characters...' AS c, ", 20) + "id FROM orders"
	if got := f.want(f.query(wide), "ok", "[truncated"); !got.Truncated || len(got.Rows) > 1024 {
		t.Errorf("%d bytes, summary %+v", len(got.Rows), got.Summary)
	}
}

func TestAProbeWaitsForTheHumanAndTellsNothingBefore(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		const probe = "SELECT id FROM customers WHERE note LIKE 'write%' LIMIT 5"
		f.auto().wantRows(f.query(readCustomers), maskedCustomers)
		lacks(t, f.want(f.plan(probe), "ok").all, " examined")
		f.want(f.plan("EXPLAIN "+probe), "E_MASKED_FILTER")

		got, shown := f.decide(f.query(probe), ticket.Decision{Approved: true, Choice: ticket.ChoicePlain})
		f.wantRows(got, "[[1]]")
		testkit.Contains(t, shown.whole(), "probe:", "note")
		f.wantRows(f.query(probe), "[[1]]")
	})
}

func TestAHeavyProbeIsRefusedOnlyAfterTheDecision(t *testing.T) {
	each(t, "limits.explain_rows_warn = 1\nlimits.explain_rows_refuse = 2\nauto.heavy = 'deny'", func(t *testing.T, f *fixture) {
		f.db.Analyze(t)
		f.want(f.query("SELECT sum(total) FROM orders"), "E_COST")
		for _, decision := range []ticket.Decision{yes, {}} {
			got, shown := f.decide(f.query("SELECT count(*) FROM customers WHERE note LIKE 'w%'"), decision)
			lacks(t, f.want(got, "E_COST").all, "customers")
			testkit.Contains(t, shown.whole(), "verdict REFUSE")
		}
	})
}

func TestKAnonymity(t *testing.T) {
	const filter = "SELECT id FROM customers WHERE email = 'hidden-ann' LIMIT 5"
	each(t, "", func(t *testing.T, f *fixture) {
		got, shown := f.approved(filter)
		lacks(t, f.wantRows(got, "[[1]]").all, "anonymity")
		testkit.Contains(t, shown.whole(), "fewer than k=5 rows (1)", "hidden-ann")
		lacks(t, shown.stored(), "hidden-ann")
		testkit.Contains(t, f.log.text(), "fewer than k=5")
	})
	each(t, `auto.probe = "auto"`, func(t *testing.T, f *fixture) {
		f.auto().want(f.query(filter), "E_K_ANON")
		f.db.Exec(t, "INSERT INTO customers (id, email) VALUES (4, 'hidden-ann'), (5, 'hidden-ann'), (6, 'hidden-ann'), (7, 'hidden-ann')")
		f.want(f.query(filter), "ok")
	})
}

func TestErrorsNeverQuoteTheServer(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.auto().want(f.query("SELECT total / (id - id) FROM orders"), "failed", "division by zero")
		f.want(f.query("SELECT id, sum(total), customer_id FROM orders GROUP BY total"), "E_INVALID_SQL", "GROUP BY")
		got, _ := f.approved("SELECT note::int FROM customers")
		lacks(t, f.want(got, "failed", "details are shown on the console").all, "ann@", "convert")
		testkit.Contains(t, f.screen(), "invalid input syntax")
	}, catalog.Postgres)
}

func TestAMigrationNeverLeavesAStaleMask(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		const read = "SELECT label FROM v WHERE id = 1 LIMIT 1"
		replaceView := func(column string) {
			f.db.Exec(t, "DROP VIEW IF EXISTS v", "CREATE VIEW v AS SELECT id, "+column+" AS label FROM customers")
		}
		f.auto().want(f.query(read), "E_UNKNOWN_NAME")
		replaceView("country")
		f.wantRows(f.query(read), `[["BE"]]`)
		replaceView("email")
		f.wantRows(f.query(read), `[["<redacted>"]]`)

		f.wantRows(f.query("SELECT * FROM customers WHERE id = 3"), `[[3,null,"FR","none"]]`)
		f.db.Exec(t, "ALTER TABLE customers ADD added varchar(20) DEFAULT 'hidden-new'")
		f.wantRows(f.query("SELECT * FROM customers WHERE id = 3"), `[[3,null,"FR","none","<redacted>"]]`)

		f.gate.SetSwitches(proxy.Switches{})
		replaceView("country")
		pending := f.query(read)
		shown := f.next()
		replaceView("email")
		shown.answer <- yes
		f.want(f.run(pending.Ticket, time.Minute), "E_STALE")
	})
}

func TestUnmaskingAndClearResults(t *testing.T) {
	f := onSQLite(t, "")
	unmasked := func() answer {
		params := f.statement(readCustomers)
		params.Unmask = true
		return call(t.Context(), f, rpc.MethodQuery, rpc.QueryParams{PlanParams: params})
	}
	f.want(unmasked(), "E_UNMASK_OFF")

	f.gate.SetSwitches(proxy.Switches{Auto: true, ShowResults: true})
	f.wantRows(f.query(readCustomers), maskedCustomers)
	testkit.Contains(t, f.screen(), "hidden-ann true", "the agent got it masked")

	f.gate.SetSwitches(proxy.Switches{Auto: true, Unmask: true})
	got, shown := f.decide(unmasked(), yes)
	f.want(got, "ok", "hidden-ann", "ann@example.org")
	testkit.Contains(t, shown.whole()+f.screen(), "PII: UNMASKED")
	testkit.Contains(t, fmt.Sprint(shown.Private.Result), "hidden-ann", "ann@example.org")

	pending := unmasked()
	f.next().answer <- yes
	f.gate.SetSwitches(proxy.Switches{})
	f.want(f.run(pending.Ticket, time.Minute), "E_UNMASK_OFF")
}

func TestPlaceholdersAndReferences(t *testing.T) {
	each(t, "references = true\nlimits.reference_probe = 1", func(t *testing.T, f *fixture) {
		const typed = `hidden-o'b\' OR 1=1 --`
		f.db.Exec(t, "UPDATE customers SET email = "+f.db.Engine.Dialect().QuoteString(typed)+" WHERE id = 3")
		const byValue = "SELECT id, (SELECT count(*) FROM customers WHERE email = '${who}') FROM customers WHERE email = '${who}'"
		f.secrets <- "hidden-typo"
		f.secrets <- typed
		pending := f.query(byValue)
		f.next().answer <- ticket.Decision{Choice: ticket.ChoiceRetype}
		got, shown := f.decide(pending, yes)
		lacks(t, f.wantRows(got, "[[3,1]]").all+shown.whole()+f.screen(), "hidden-")
		testkit.Contains(t, shown.whole(), "matches 1 row")

		// The next statement may be about another person, so its value is asked for again.
		f.secrets <- "hidden-bob"
		got, _ = f.decide(f.query(byValue), ticket.Decision{Approved: true, Choice: ticket.ChoiceKeep})
		f.wantRows(got, "[[2,1]]")
		got, shown = f.approved(byValue)
		f.wantRows(got, "[[2,1]]")
		testkit.Contains(t, shown.whole(), "the value that you kept for ${who}")

		f.auto().wantRows(f.query("SELECT email FROM customers ORDER BY id LIMIT 2"), `[["<redacted:r1.1.1>"],["<redacted:r1.2.1>"]]`)
		got, shown = f.approved("SELECT id FROM customers WHERE email = '${r1.2.1}'")
		lacks(t, f.wantRows(got, "[[2]]").all+shown.whole(), "hidden-", "one by one")
		_, shown = f.approved("SELECT id FROM customers WHERE email = '${r1.1.1}'")
		testkit.Contains(t, shown.whole(), "one by one")
		f.want(f.query("SELECT id FROM customers WHERE email = '${r9.1.1}'"), "E_PLACEHOLDER")
	})
}

func TestSchemaDiscovery(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		quoted := f.db.Engine.Dialect().QuoteName("Order Lines")
		f.db.Exec(t, "CREATE VIEW big_orders AS SELECT id FROM orders",
			"CREATE TABLE "+quoted+" (order_id integer, FOREIGN KEY (order_id) REFERENCES orders (id))")
		tables := func(params api.TablesRequest) answer { return call(t.Context(), f, rpc.MethodTables, params) }
		lacks(t, f.want(tables(api.TablesRequest{Pattern: "ORDER"}), "ok", `"total":3`, "big_orders\tview", quoted).all, "customers")
		f.want(tables(api.TablesRequest{Limit: 2, Offset: 1}), "ok", `"total":4`, `"next_offset":3`)
		f.want(tables(api.TablesRequest{Offset: 99}), "ok", `"tables":[]`)
		f.want(tables(api.TablesRequest{DB: "other"}), "E_DATABASE_NOT_SERVED")

		describe := func(table string) answer {
			return call(t.Context(), f, rpc.MethodDescribe, api.DescribeRequest{Table: table})
		}
		f.want(describe("customers"), "ok", `"masked":["email"]`, `"class":"unvetted"`, `"primary_key":true`)
		f.want(describe(quoted), "ok", "foreign key (order_id) references")
		f.want(describe("custmers"), "E_UNKNOWN_NAME", "customers")
		lacks(t, f.want(f.query("SHOW TABLES LIKE 'cust%'"), "ok", `[["customers"`).all, "orders")
		f.want(f.query("DESCRIBE customers"), "ok", "country")
	})
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, `CREATE TABLE events (day integer) PARTITION BY LIST (day); CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
			CREATE MATERIALIZED VIEW daily AS SELECT total FROM orders; COMMENT ON COLUMN daily.total IS 'in cents'`)
		lacks(t, f.want(call(t.Context(), f, rpc.MethodTables, api.TablesRequest{}), "ok", "events\t1 partitions", "daily\tmaterialized view").all, "events_1")
		f.want(f.query("DESCRIBE daily"), "ok", "in cents")
	}, catalog.Postgres)
}

func TestTheAuditLogKeepsNoPersonalLiteral(t *testing.T) {
	f := onSQLite(t, noReviews).auto()
	f.want(f.query(`SELECT id FROM customers WHERE email = "ann@example.org"`), "E_UNKNOWN_NAME")
	f.want(f.query("SELECT id FROM customers WHERE email LIKE 'hidden-a%' -- ann@example.org"), "E_MASKED_FILTER")
	f.want(f.query("SELECT 'hidden-unclosed"), "E_UNSUPPORTED_SYNTAX")
	f.want(f.query("SELECT id FROM customers WHERE country IN ('BE', 'ann@example.org')"), "ok")
	testkit.Contains(t, f.log.text(), "IN ('BE', '<redacted>')")
	lacks(t, f.log.text(), "hidden-", "ann@")
}

func TestAStatementThatTheDatabaseCannotPlanIsRecorded(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		const sql = "SELECT id, 'hidden-word' FROM orders WHERE sum(total) > 1 LIMIT 5"
		for _, send := range []func(string) answer{f.auto().query, f.plan} {
			before := len(f.log.all())
			got := send(sql)
			added := f.log.all()[before:]
			if len(added) != 1 || added[0].Event != audit.Refused || string(added[0].Code) != got.outcome {
				t.Errorf("the agent got %s, and the log %+v", got.all, added)
			}
		}
		lacks(t, f.log.text(), "hidden-")
	})
}
