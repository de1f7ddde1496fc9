package gate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

const noReviews = "masked_reads = 'refuse'"

// moreCustomers gives the domain "common" six addresses, and "rare" one address in six rows.
func moreCustomers(f *fixture) {
	for id := 10; id < 16; id++ {
		f.db.Exec(f.t, fmt.Sprintf("INSERT INTO customers VALUES (%d, 'hidden-%d@common', 'NL', ''), (%d, 'hidden-xx@rare', 'NL', '')", id, id, id+10))
	}
}

func TestWhatAReviewedReadShows(t *testing.T) {
	each(t, "auto = 'full-auto'", func(t *testing.T, f *fixture) {
		moreCustomers(f.auto())
		const domain = "substr(email, 11)"
		for sql, rows := range map[string]string{
			"SELECT id, email FROM customers WHERE email LIKE 'hidden-a%'":                           `[[1,"<redacted>"]]`,
			"SELECT id FROM customers WHERE id < 3 ORDER BY email DESC":                              `[[2],[1]]`,
			"SELECT upper(email), length(email) FROM customers WHERE id = 1":                         `[["<redacted>","<redacted>"]]`,
			"SELECT count(DISTINCT lower(email)) FROM customers":                                     `[[9]]`,
			"SELECT sum(CASE WHEN email LIKE '%rare' THEN 2 ELSE 1 END) FROM customers":              `[["<redacted>"]]`,
			"SELECT " + domain + " AS d, count(*) FROM customers WHERE id > 9 GROUP BY 1 ORDER BY 1": `[["common",6],["<redacted>",6]]`,
			"SELECT max(lower(email)) FROM customers WHERE id > 9 GROUP BY country":                  `[["<redacted>"]]`,
			"SELECT DISTINCT " + domain + " FROM customers WHERE id BETWEEN 10 AND 15":               `[["<redacted>"]]`,
			// A key that pads one person's value with other rows stands for that one value.
			"SELECT lower(a.email) FROM customers a JOIN customers b ON b.id > a.id WHERE a.id = 1 GROUP BY 1": `[["<redacted>"]]`,
		} {
			got, shown := f.approved(sql)
			f.wantRows(got, rows)
			result := shown.Private.Result
			if !shown.NeverAuto || result == nil || len(result.Rows) != strings.Count(rows, "[")-1 {
				t.Errorf("%s: the human saw %+v", sql, result)
			}
			lacks(t, string(got.Rows)+shown.stored()+fmt.Sprint(result), "hidden-", "locksql_k")
		}
		got, shown := f.approved("SELECT sum(CASE WHEN email LIKE '%rare' THEN 1 ELSE 0 END) AS n FROM customers")
		testkit.Contains(t, got.text+fmt.Sprint(shown.Private.Result.Notes), "n\n6\n", "customers.email")
		f.want(f.plan("SELECT id FROM customers WHERE email LIKE 'h%' LIMIT 1"), "E_MASKED_FILTER", "send it with query")
	})
}

func TestAGroupKeyIsFollowedThroughSubqueries(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		moreCustomers(f)
		const (
			rows    = "(SELECT id, substr(email, 11) AS d FROM customers WHERE id > 9)"
			groups  = "(SELECT substr(email, 11) AS d, count(*) AS n FROM customers WHERE id > 9 GROUP BY 1)"
			shown   = `[["common"],["<redacted>"]]`
			refused = `[["<redacted>"],["<redacted>"]]`
		)
		for sql, want := range map[string]string{
			"SELECT substr(email, 11) AS email FROM customers WHERE id > 9 GROUP BY 1":                      shown,
			"SELECT d FROM " + rows + " t GROUP BY d":                                                       shown,
			"WITH a AS " + rows + ", b AS (SELECT lower(d) AS e FROM a) SELECT b.e FROM b GROUP BY 1":       shown,
			"WITH g AS " + groups + " SELECT d FROM g":                                                      shown,
			"WITH a AS " + rows + ", g AS (SELECT d FROM a GROUP BY d) SELECT d FROM g":                     shown,
			"SELECT d FROM " + rows + " t WHERE id IN (10, 20)":                                             refused,
			"SELECT * FROM (SELECT d FROM " + groups + " g) t":                                              refused,
			"WITH g (d, n) AS " + groups + " SELECT d FROM g":                                               refused,
			"SELECT d FROM (SELECT d FROM " + groups + " g UNION SELECT 'rare') t":                          refused,
			"SELECT d FROM (SELECT 1 AS locksql_k0, d FROM " + groups + " g) t":                             refused,
			"WITH a AS " + rows + " SELECT a.d FROM a JOIN a b ON b.id < 16 WHERE a.id % 10 = 0 GROUP BY 1": refused,
		} {
			got, _ := f.approved(sql + " ORDER BY 1")
			if string(got.Rows) != want {
				t.Errorf("%s: got %s, want %s", sql, got.all, want)
			}
		}
	})
}

// An engine shows any one row's value for a group, where others' may be NULL, or equal but spelled otherwise.
func TestOneRowCannotSpeakThroughItsGroup(t *testing.T) {
	const byCase = "SELECT CASE WHEN email LIKE '%10@%' THEN 'A' ELSE 'a' END"
	mysql := []string{byCase + " FROM few GROUP BY 1"}
	attempts := map[catalog.Engine][]string{
		catalog.MySQL:   append(mysql, "SELECT any_value(CASE WHEN id = 10 THEN email END) FROM few GROUP BY country"),
		catalog.MariaDB: append(mysql, "SELECT substr(email, CASE WHEN id = 10 THEN 1 END) FROM few GROUP BY country"),
		catalog.Postgres: {
			"SELECT round(0, ascii(substr(email, 9))) FROM few GROUP BY 1",
			"SELECT CAST(left('  ', ascii(substr(email, 9)) % 2) AS bpchar) FROM few GROUP BY 1",
		},
		catalog.SQLite: {
			byCase + " COLLATE NOCASE FROM few GROUP BY 1",
			"SELECT lower(email) AS country FROM few GROUP BY country",
			"SELECT CASE WHEN id = 10 THEN email END FROM few GROUP BY country",
			"SELECT ('x' || char(0) || email) FROM few GROUP BY country",
			"SELECT CASE WHEN random() = 0 THEN email ELSE 'x' END FROM few GROUP BY country",
		},
	}
	each(t, "", func(t *testing.T, f *fixture) {
		moreCustomers(f)
		for _, sql := range attempts[f.db.Engine] {
			got, _ := f.approved(strings.ReplaceAll(sql, "FROM few", "FROM (SELECT * FROM customers WHERE id BETWEEN 10 AND 15) few"))
			if string(got.Rows) != `[["<redacted>"]]` {
				t.Errorf("%s: got %s", sql, got.all)
			}
		}
		f.db.Exec(t, "UPDATE customers SET email = 'hidden-15@COMMON' WHERE id = 15")
		got, _ := f.approved("SELECT substr(email, 11) FROM customers WHERE id BETWEEN 10 AND 15 GROUP BY 1")
		testkit.Contains(t, strings.ToLower(string(got.Rows)), "common")
	})
}

func TestWhatMaskedValuesDecideIsShownAndMarked(t *testing.T) {
	f := onSQLite(t, "")
	got, shown := f.approved(`SELECT sum(email LIKE '%ann'), avg(CASE WHEN email LIKE '%ann' THEN 100.0 ELSE 0.0 END) > 0,
		sum(iif(email LIKE '%ann', 1, 0)), count(*) FILTER (WHERE email LIKE '%ann'),
		EXISTS (SELECT 1 FROM customers WHERE email LIKE '%ann'), count(*) FROM customers`)
	f.wantRows(got, "[[1,1,1,1,1,3]]")
	if notes := strings.Join(shown.Private.Result.Notes, ","); notes != strings.Repeat("main.customers.email,", 5) {
		t.Errorf("the columns are marked %q", notes)
	}
}

func TestSearchingByAValueThatTheHumanTypes(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.want(f.query("SELECT id FROM customers WHERE email LIKE '%${part}%'"), "E_PLACEHOLDER", "concat('%', '${name}', '%')")
		f.secrets <- "n-bo"
		got, shown := f.approved("SELECT id, email LIKE '${part}' FROM customers WHERE email LIKE concat('%', '${part}', '%')")
		f.wantRows(got, `[[2,"<redacted>"]]`)
		lacks(t, got.all+shown.stored(), "n-bo")
	})
}

func TestTheReviewedRowsAreTheOnesThatLeave(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		const search = "SELECT id, country FROM customers WHERE email LIKE 'hidden-a%'"
		pending := f.query(search)
		shown := f.next()
		f.db.Exec(t, "UPDATE customers SET email = 'hidden-al', country = 'XX'")
		shown.answer <- yes
		f.wantRows(f.run(pending.Ticket, time.Minute), `[[1,"BE"]]`)
		f.want(f.run(pending.Ticket, 0), "no_such_plan")

		denied, _ := f.decide(f.query(search), ticket.Decision{})
		lacks(t, f.want(denied, "denied").all, "XX")

		var id int
		native := f.gate.Native(t)
		go func() { f.next().answer <- yes }()
		testkit.NoError(t, native.QueryRow("SELECT count(DISTINCT lower(email)) FROM customers WHERE id > "+firstParameter(f), 0).Scan(&id))
		if id != 1 {
			t.Errorf("a driver counted %d", id)
		}
	})
}

func firstParameter(f *fixture) string {
	if f.db.Engine == catalog.MySQL || f.db.Engine == catalog.MariaDB {
		return "?"
	}
	return "CAST($1 AS integer)"
}

func TestAReviewedReadFailsOnlyAfterTheDecision(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		pending := f.want(f.query("SELECT id FROM customers WHERE CAST(email AS int) > 0"), "pending")
		shown := f.next()
		testkit.Contains(t, shown.whole(), "it will not run")
		f.want(f.run(pending.Ticket, 0), "pending")
		shown.answer <- ticket.Decision{}
		f.want(f.run(pending.Ticket, time.Minute), "denied")
	}, catalog.Postgres)
}

const tinyLimits = "limits.explain_rows_warn = 20\nlimits.explain_rows_refuse = 50"

func withManyRows(t *testing.T, server *servers.Server, settings string) *fixture {
	var orders, customers []string
	for id := 100; id < 300; id++ {
		orders, customers = append(orders, fmt.Sprintf("(%d, 1, 1)", id)), append(customers, fmt.Sprintf("(%d, 'hidden-%d', 'NL', '')", id, id))
	}
	db := server.Create(t, shop, "CREATE TABLE regions (id integer PRIMARY KEY)", "INSERT INTO regions VALUES (1)",
		"INSERT INTO orders VALUES "+strings.Join(orders, ", "), "INSERT INTO customers VALUES "+strings.Join(customers, ", "))
	db.Analyze(t)
	return newFixture(t, db, settings).auto()
}

func TestAHeavyReadAsksAndCanBeGranted(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		f := withManyRows(t, server, tinyLimits)
		f.agent.TokenHash = ""
		const largest = "SELECT max(total) FROM orders WHERE customer_id > 0"
		f.want(f.plan(largest+" LIMIT 1"), "E_COST", "send it with query")
		f.want(f.query("SELECT sum(a.total + b.total) FROM orders a, orders b"), "E_COST", "no condition")

		got, shown := f.decide(f.want(f.query(largest), "pending", "heavy"), ticket.Decision{Approved: true, Choice: ticket.ChoiceGrant})
		f.wantRows(got, "[[30]]")
		testkit.Contains(t, shown.whole(), "rows examined", "an index might help, on orders (customer_id)", "up to 10m")

		f.wantRows(f.query("SELECT min(total) FROM orders"), "[[1]]")
		f.wantRows(f.query("SELECT max(total) + (SELECT max(id) FROM regions) FROM orders"), "[[31]]")
		f.asks("SELECT max(country) FROM customers")
		f.asks("SELECT max(total) FROM orders UNION ALL SELECT min(total) FROM orders")
	})
}

func TestAHeavyReviewedReadAsksBeforeItRuns(t *testing.T) {
	f := withManyRows(t, servers.Get(t, catalog.SQLite), tinyLimits)
	const distinct = "SELECT count(DISTINCT lower(email)) FROM customers"
	pending := f.query(distinct)
	weight := f.next()
	if weight.Private.Result != nil {
		t.Fatal("heavy work ran before anyone was asked")
	}
	weight.answer <- ticket.Decision{Approved: true, Choice: ticket.ChoiceGrant}
	got, rows := f.decide(pending, yes)
	f.wantRows(got, "[[202]]")
	if rows.ID == weight.ID {
		t.Error("one id was decided twice")
	}
	// The grant covers the weight, and never the rows.
	got, rows = f.decide(f.query(distinct), ticket.Decision{})
	f.want(got, "denied")
	if rows.Private.Result == nil {
		t.Error("the second read asked about its weight again")
	}
}

func TestAReadThatTimedOutAsksAndCanBeCancelled(t *testing.T) {
	each(t, "limits.statement_timeout = '300ms'", func(t *testing.T, f *fixture) {
		const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
		f.auto().want(f.query(endless), "timeout", "Send it again")
		pending := f.want(f.query(endless), "pending")
		f.next().answer <- yes
		go func() {
			testkit.Eventually(t, "the long run is listed", func() bool { return len(f.gate.LongRuns.List()) == 1 })
			time.Sleep(time.Second) // past the short limit
			f.gate.LongRuns.Cancel()
		}()
		f.want(f.run(pending.Ticket, time.Minute), "denied", "cancelled")
	}, catalog.Postgres, catalog.SQLite)
}

func TestCorrectingAMaskedValue(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.want(f.query("UPDATE customers SET email = 'x' WHERE id = 1"), "E_MASKED_WRITE", "${name}", "masked_writes")
		f.secrets <- `hidden-O'Neil`
		got, _ := f.approved("UPDATE customers SET email = '${address}' WHERE id = 1")
		lacks(t, f.want(got, "ok").all, "Neil")
		f.approved("UPDATE customers SET email = lower(email) WHERE id = 1")
		f.wantStored("SELECT email FROM customers WHERE id = 1", "hidden-o'neil")
	})
}
