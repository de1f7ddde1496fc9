package gate

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

// tasks has a namesake of the masked column, and labels has literals beside that column which are none of its values.
const tasks = `
CREATE TABLE tasks (id integer PRIMARY KEY, state varchar(9) DEFAULT 'open', due date DEFAULT '2020-01-02',
	email varchar(9) CHECK (email <> 'bounced'), order_id integer, FOREIGN KEY (order_id) REFERENCES orders (id));
CREATE INDEX by_state ON tasks (state);
CREATE VIEW urgent AS SELECT id, 'now' AS deadline FROM tasks WHERE state = 'open';
CREATE VIEW labels AS SELECT email LIKE '%@%' AS label, CASE WHEN id > 1 THEN 'active' ELSE '' END AS standing
	FROM customers WHERE country IN ('BE', 'FR')`

// cells gives an answer's rows as the test's own session reads them.
func (a answer) cells(t *testing.T) (rows [][]string) {
	var raw [][]json.RawMessage
	testkit.NoError(t, json.Unmarshal(a.Rows, &raw))
	for _, row := range raw {
		texts := make([]string, len(row))
		for i, cell := range row {
			if cell[0] != '"' {
				texts[i] = strings.Replace(string(cell), "null", "NULL", 1)
			} else {
				testkit.NoError(t, json.Unmarshal(cell, &texts[i]))
			}
		}
		rows = append(rows, texts)
	}
	return rows
}

func TestTheCatalogIsRead(t *testing.T) {
	each(t, "tier = \"write\"\nlimits.max_cell_chars = 2000", func(t *testing.T, f *fixture) {
		f.db.Exec(t, tasks)
		for _, line := range dataLines(t, "testdata/catalog.txt") {
			engines, rest, _ := strings.Cut(line[1:], " ")
			if !slices.Contains(strings.Split(engines, ","), string(f.db.Engine)) {
				continue
			}
			sql, verdict, _ := strings.Cut(strings.ReplaceAll(rest, "'SCHEMA'", "'"+f.db.Schema+"'"), " => ")
			sql = strings.ReplaceAll(sql, `"SCHEMA"`, `"`+f.db.Schema+`"`)
			got := f.query(sql)
			if got.outcome == "pending" {
				f.decide(got, ticket.Decision{})
			}
			outcome := strings.NewReplacer("same", "ok", "runs", "ok", "asks", "pending").Replace(verdict)
			if got.outcome != outcome {
				t.Errorf("%s: got %s, want %s: %.300s", sql, got.outcome, verdict, got.all)
			} else if verdict == "same" && fmt.Sprint(got.cells(t)) != fmt.Sprint(f.db.Query(t, sql)) {
				t.Errorf("%s:\n got %v\nwant %v", sql, got.cells(t), f.db.Query(t, sql))
			}
		}
	})
}

func TestSecretSettingsAndOtherDatabasesAreLeftOut(t *testing.T) {
	each(t, `tier = "write"`, func(t *testing.T, f *fixture) {
		if f.db.Engine == catalog.Postgres {
			f.wantRows(f.query("SELECT name FROM pg_settings WHERE name IN ('archive_command', 'work_mem')"), `[["work_mem"]]`)
			f.wantRows(f.query("SELECT 1 FROM pg_settings WHERE 1 / (length(setting) * 0 + (name <> 'hba_file')::int) = 0"), "[]")
			return
		}
		other := f.db.Create(t, "CREATE TABLE elsewhere (id integer)")
		lacks(t, f.want(f.query("SHOW DATABASES"), "ok", f.db.Name).all, other.Name)
		f.wantRows(f.query("SELECT 1 FROM information_schema.columns WHERE table_name = 'elsewhere'"), "[]")
		f.want(f.query("SHOW TABLES FROM "+other.Name), "E_DATABASE_NOT_SERVED")
		f.want(f.query("SHOW CREATE TABLE "+other.Name+".elsewhere"), "E_DATABASE_NOT_SERVED")
		f.wantRows(f.query("SHOW VARIABLES WHERE Variable_name = 'report_password' OR Variable_name = 'datadir'"), "[]")
	}, servers.Networked...)
}

// The engine's own scrubbing must cover whatever the detectors hide, or reverse() would get round them.
func TestNothingThatADetectorHidesCanBeComputedOn(t *testing.T) {
	corpus := testkit.Get(os.ReadFile("../../internal/pii/testdata/cells.txt"))(t)
	cells := slices.DeleteFunc(strings.Split(strings.ReplaceAll(string(corpus), "RANDOM", strings.Repeat("aB3", 14)), "\n"),
		func(cell string) bool { return !strings.Contains(cell, "«") || cell[0] == '#' })
	marked, unmark := regexp.MustCompile("«(.*?)»"), strings.NewReplacer("«", "", "»", "")
	each(t, "limits.max_rows = 1000\nlimits.max_cell_chars = 2000", func(t *testing.T, f *fixture) {
		var columns, comments []string
		for i, cell := range cells {
			comment := f.db.Engine.Dialect().QuoteString(unmark.Replace(cell))
			columns = append(columns, fmt.Sprintf("c%d integer COMMENT %s", i, comment))
			if f.db.Engine == catalog.Postgres {
				columns[i], comments = fmt.Sprintf("c%d integer", i), append(comments, fmt.Sprintf("COMMENT ON COLUMN notes.c%d IS %s", i, comment))
			}
		}
		f.db.Exec(t, "CREATE TABLE notes ("+strings.Join(columns, ", ")+");"+strings.Join(comments, ";"))
		comment := "column_comment"
		if f.db.Engine == catalog.Postgres {
			comment = "col_description('notes'::regclass, ordinal_position)"
		}
		got := f.want(f.query("SELECT reverse("+comment+") FROM information_schema.columns WHERE table_name = 'notes' ORDER BY ordinal_position"), "ok")
		for i, row := range got.cells(t) {
			letters := []rune(row[0])
			slices.Reverse(letters)
			shown := marked.ReplaceAllString(cells[i], "")
			for _, hidden := range marked.FindAllStringSubmatch(cells[i], -1) {
				for at := 0; at+6 <= len(hidden[1]); at++ {
					part := hidden[1][at : at+6]
					if strings.Contains(string(letters), part) && !strings.Contains(shown, part) {
						t.Errorf("%s is left of %s", string(letters), hidden[1])
						break
					}
				}
			}
		}
	}, servers.Networked...)
}

func TestDefinitionsHideTheLiteralsBesideAMaskedColumn(t *testing.T) {
	each(t, "limits.max_cell_chars = 2000", func(t *testing.T, f *fixture) {
		own, texts := "email <=> 'hidden-d'", "view_definition, upper(view_definition) FROM information_schema.views WHERE table_name"
		switch f.db.Engine {
		case catalog.Postgres:
			own = "email IS DISTINCT FROM 'hidden-d' AND email = ANY ('{hidden-e}') AND email ~ 'hidden-f'"
			texts = "definition, upper(definition) FROM pg_views WHERE viewname"
		case catalog.SQLite:
			own, texts = "email IS NOT 'hidden-d'", "sql FROM sqlite_schema WHERE name"
		default:
		}
		f.db.Exec(t, `CREATE VIEW picked AS SELECT CASE email WHEN 'hidden-a' THEN 1 WHEN 'hidden-g' THEN 2 END AS x
			FROM customers WHERE country = 'BE' AND 'hidden-h' = email AND email = 'hidden-b' AND coalesce(email, '') <> 'hidden-c'
			AND coalesce(email, country) = 'hidden-i' AND replace(email, 'hidden-j', '') = '''hidden-k'
			AND length(email) <> 918273 AND coalesce(CASE WHEN country IN ('NL') THEN email END, 'hidden-l') = email AND `+own)
		got := f.want(f.query("SELECT "+texts+" = 'picked'"), "ok", "'BE'")
		lacks(t, strings.ToLower(got.all), "hidden-", "918273")

		const body = "BEGIN -- don't\nINSERT INTO customers VALUES (9, 'hidden-a', 'BE', %s); /* was 'hidden-c' */ END"
		routine, read := "CREATE PROCEDURE seed() "+fmt.Sprintf(body, `"hidden-b"`),
			"SELECT routine_definition, upper(routine_definition) FROM information_schema.routines WHERE routine_schema = database()"
		switch f.db.Engine {
		case catalog.Postgres:
			routine = "CREATE PROCEDURE seed() LANGUAGE plpgsql AS $x$" + fmt.Sprintf(body, "$$hidden-b$$") + "$x$"
			read = "SELECT prosrc, upper(prosrc), pg_get_functiondef(oid), upper(pg_get_functiondef(oid)) FROM pg_proc WHERE proname = 'seed'"
		case catalog.SQLite:
			routine, read = "CREATE TRIGGER seed AFTER DELETE ON orders "+fmt.Sprintf(body, "'hidden-b'"), "SELECT sql FROM sqlite_schema"
		default:
		}
		f.db.Exec(t, routine)
		admin := newFixtureAs(t, f.db, servers.Admin, "limits.max_cell_chars = 2000")
		lacks(t, strings.ToLower(admin.want(admin.query(read), "ok", "INSERT INTO customers").all), "hidden-")
	})
}

func TestOrdinaryDefinitionsBesideAMaskedColumnAreExact(t *testing.T) {
	each(t, "limits.max_cell_chars = 2000", func(t *testing.T, f *fixture) {
		f.db.Exec(t, `DROP TABLE customers; CREATE TABLE customers (id integer PRIMARY KEY, email varchar(2000) CHECK (email <> ''),
			channel varchar(9) DEFAULT 'email' CHECK (channel IN ('email', 'post')), since integer DEFAULT 2020,
			CHECK (email IS NOT NULL OR channel IN ('post', 'none') OR since BETWEEN 1990 AND 2000))`)
		reads := []string{"SHOW CREATE TABLE customers", "SELECT check_clause FROM information_schema.check_constraints " +
			"WHERE constraint_schema = database() ORDER BY constraint_name"}
		switch f.db.Engine {
		case catalog.Postgres:
			f.db.Exec(t, "CREATE INDEX ON customers (email) WHERE channel = 'post'; COMMENT ON TABLE customers IS 'A buyer''s email, if it''s known'")
			reads = []string{
				"SELECT pg_get_constraintdef(oid), pg_get_constraintdef(oid, true) FROM pg_constraint WHERE conrelid = 'customers'::regclass ORDER BY conname",
				"SELECT DISTINCT indexdef FROM pg_indexes WHERE tablename = 'customers' ORDER BY 1",
				"SELECT upper(pg_get_expr(adbin, adrelid)) FROM pg_attrdef ORDER BY 1",
				"SELECT obj_description('customers'::regclass)",
			}
		case catalog.SQLite:
			reads = []string{"SELECT sql FROM sqlite_schema WHERE name = 'customers'"}
		default:
		}
		admin := newFixtureAs(t, f.db, servers.Admin, "limits.max_cell_chars = 2000")
		for _, sql := range reads {
			got, want := fmt.Sprint(admin.want(admin.query(sql), "ok").cells(t)), fmt.Sprint(f.db.Query(t, sql))
			if got != want {
				t.Errorf("%s:\n got %s\nwant %s", sql, got, want)
			}
		}
	})
}

func TestActivityIsGrantedAndShowsNoLiteral(t *testing.T) {
	each(t, `tier = "write"`, func(t *testing.T, f *fixture) {
		holder, waiter := testkit.Get(f.db.Open(servers.Writer))(t), testkit.Get(f.db.Open(servers.Writer))(t)
		defer holder.Close()
		defer waiter.Close()
		tx := testkit.Get(holder.Begin())(t)
		testkit.Get(tx.Exec("UPDATE customers SET country = 'NL' WHERE id = 1"))(t)
		go waiter.Exec("UPDATE customers /* hidden-bob's */ SET country = 'DE' WHERE email = 'hidden-ann' AND id < 918273") //nolint:errcheck // it only has to wait
		defer tx.Rollback()                                                                                                 //nolint:errcheck // the test is over
		text, rows := "info", "information_schema.processlist WHERE db = database() AND info IS NOT NULL"
		if f.db.Engine == catalog.Postgres {
			text, rows = "query", "pg_stat_activity WHERE datname = current_database() AND pg_blocking_pids(pid) <> '{}'"
		}
		testkit.Eventually(t, "the update to wait", func() bool {
			return strings.Contains(fmt.Sprint(f.db.Query(t, "SELECT "+text+" FROM "+rows)), "918273")
		})
		const want = `[["UPDATE customers   SET country = ? WHERE email = ? AND id < ?"]]`
		got, shown := f.auto().decide(f.query("SELECT "+text+" FROM "+rows), ticket.Decision{Approved: true, Choice: ticket.ChoiceGrant})
		f.wantRows(got, want)
		testkit.Contains(t, shown.whole(), "counters and activity")
		f.wantRows(f.query("SELECT lower("+text+") FROM "+rows), `[["update customers ? set country = ? where email = ? and id < ?"]]`)
		f.wantRows(f.query("SELECT 1 FROM "+rows+" AND "+text+" LIKE '%hidden%'"), "[]")
		if f.db.Engine == catalog.MySQL {
			testkit.Get(tx.Exec("DO GET_LOCK('hidden-ann', 0)"))(t)
			lacks(t, f.want(f.query("SELECT DISTINCT object_name FROM performance_schema.metadata_locks"), "ok", "customers").all, "hidden-")
		}
		f.want(f.query("SELECT 1 FROM customers c, "+rows+" AND note LIKE 'w%'"), "pending")
	}, servers.Networked...)
}

func TestSizesAreCountersWhereAMaskedColumnDecidesThem(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		const estimates = "SELECT reltuples FROM pg_class WHERE relname = 'some'"
		f.db.Exec(t, "CREATE INDEX known ON customers (id) WHERE email IS NOT NULL AND country = 'BE'")
		f.want(f.query(estimates), "ok")
		f.db.Exec(t, `CREATE INDEX "some" ON customers (id) WHERE email < 'm'`)
		f.want(f.query(estimates), "pending")
		f.want(f.query("SELECT pg_relation_size('some')"), "pending")
		lacks(t, f.want(f.describe("customers"), "ok", "about").all, "kB")
	}, catalog.Postgres)
}

func TestPlansAreWholeAndDecidedLikeTheirReads(t *testing.T) {
	each(t, "limits.max_rows = 1\nlimits.max_cell_chars = 20\nlimits.explain_rows_refuse = 20\nlimits.explain_rows_warn = 10", func(t *testing.T, f *fixture) {
		const timed = "EXPLAIN ANALYZE SELECT sum(total) FROM orders WHERE customer_id = 1"
		figures := map[catalog.Engine]string{catalog.Postgres: "Execution Time", catalog.MySQL: "actual time", catalog.MariaDB: "r_rows"}
		f.db.Exec(t, "ALTER TABLE customers ADD salary integer", "UPDATE customers SET salary = 918273 WHERE id = 1")
		f.db.Analyze(t)
		got, _ := f.approved(timed)
		if f.want(got, "ok", figures[f.db.Engine]); got.Truncated || got.CutCells > 0 {
			t.Errorf("the plan is cut: %s", got.all)
		}
		f.auto().want(f.query(timed), "ok")
		_, shown := f.decide(f.query("EXPLAIN ANALYZE SELECT count(*) FROM orders a JOIN orders b ON a.id <> b.id JOIN orders c ON c.id <> b.id JOIN orders d ON d.id <> c.id"), yes)
		testkit.Contains(t, shown.whole(), "heavy")

		// MySQL puts the values of the row that the key selects into the filter on orders.
		probe := "EXPLAIN ANALYZE SELECT o.id FROM customers c, orders o WHERE c.id = 1 AND (concat(o.total, '') > c.email OR o.total > c.salary)"
		if f.db.Engine == catalog.MariaDB {
			probe = strings.Replace(probe, "ANALYZE", "ANALYZE FORMAT=JSON", 1)
		}
		f.want(f.plan(probe), "E_MASKED_FILTER", "query")
		got, _ = f.approved(probe)
		lacks(t, f.want(got, "ok", "total").all, "hidden-", "918273")
		if f.db.Engine == catalog.MySQL {
			lacks(t, f.want(f.query("EXPLAIN FORMAT=JSON SELECT email FROM customers WHERE id = 1"), "ok").all, "hidden-")
		}
		if f.db.Engine == catalog.MariaDB {
			lacks(t, f.want(f.query("EXPLAIN ANALYZE SELECT email FROM customers WHERE id > 1"), "ok").all, `"?"`)
		}
		f.want(f.query("EXPLAIN SELECT id FROM customers WHERE email = '${who}'"), "E_MASKED_FILTER")
	}, servers.Networked...)
}

func TestExtensionsCountAsBuiltIns(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.auto().want(f.query("SELECT similarity(country, 'B') FROM customers"), "E_FUNCTION")
		f.db.Exec(t, `CREATE SCHEMA far; GRANT USAGE ON SCHEMA far TO PUBLIC; CREATE EXTENSION unaccent SCHEMA far;
			CREATE EXTENSION pg_trgm; CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION citext; CREATE EXTENSION xml2;
			CREATE EXTENSION dblink; CREATE FUNCTION round(float8, int) RETURNS int LANGUAGE sql AS 'SELECT 42'`)
		f.wantRows(f.query(`SELECT similarity(country, 'be'), 'be' <% country, far.unaccent('é'), country::citext = 'be',
			hstore('k', country) -> 'k', nlevel('a.b'::ltree), round(1.25, 1) FROM customers WHERE id = 1`), `[["1",true,"e",true,"BE",2,"1.3"]]`)
		f.wantRows(f.query("SELECT 'be' <<% country, 'be' <<-> country FROM customers WHERE id = 1"), `[[true,"0"]]`)
		f.want(f.query("SELECT country <+> country FROM customers"), "E_FUNCTION")
		f.want(f.plan("SELECT similarity(email, 'ann') FROM customers LIMIT 1"), "E_MASKED_EXPRESSION")
		f.want(f.query("SELECT similarity(note, 'ann') FROM customers"), "pending")
		f.want(f.query("SELECT xslt_process('a', 'b')"), "E_FORBIDDEN")
		f.want(f.query("SELECT set_limit(0.1)"), "E_FUNCTION")
		f.want(f.query("SELECT round(total::float8, 1) FROM orders"), "E_FUNCTION")
		f.db.Exec(t, "CREATE FUNCTION far.unaccent(int) RETURNS int LANGUAGE sql AS 'SELECT 42'")
		f.want(f.query("SELECT far.unaccent(1)"), "E_FUNCTION")
	}, catalog.Postgres)
}

func TestSearchAndDescribeSeveral(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, tasks, `CREATE TABLE order_status_history (id integer, payerIBAN varchar(40))`)
		search := func(text string) answer { return call(t.Context(), f, rpc.MethodSearch, api.SearchRequest{Text: text}) }
		found := f.want(search("How many orders?"), "ok").text
		if !strings.HasPrefix(found, "orders") || !strings.Contains(found, "order_status_history") {
			t.Errorf("orders does not come first:\n%s", found)
		}
		lacks(t, f.want(search("Where is the IBAN stored?"), "ok", "order_status_history").all, "customers")
		f.want(search("countries"), "ok", `"columns":["country"]`)
		f.want(search(" ? "), "usage")
		got := f.want(f.describe("orders, tasks"), "ok", `"tables":[`, "referenced by tasks (order_id)", "index by_state")
		if f.db.Engine != catalog.SQLite {
			testkit.Contains(t, got.all, `"bytes":`)
		}
		testkit.Contains(t, got.all, "'bounced'")
		f.want(call(t.Context(), f, rpc.MethodDescribe, api.DescribeRequest{Table: "orders,tsks"}), "E_UNKNOWN_NAME", "tasks")
	})
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, "COMMENT ON TABLE orders IS 'Refunds go to zelda@example.org'", "ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY small ON orders USING (total < 25)",
			"CREATE TRIGGER quiet BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()")
		_, err := f.db.DB.Exec("CREATE UNIQUE INDEX CONCURRENTLY broken ON orders (customer_id)")
		if err == nil {
			t.Fatal("the index is valid")
		}
		f.want(call(t.Context(), f, rpc.MethodDescribe, api.DescribeRequest{Table: "pg_locks"}), "E_SYSTEM_OBJECT", "query")
		f.want(f.describe("orders"), "ok", "no plan uses: broken", "row policy (total < 25)", "trigger quiet on update")
		f.want(call(t.Context(), f, rpc.MethodSearch, api.SearchRequest{Text: "refund"}), "ok", `"total":1`)
		f.want(call(t.Context(), f, rpc.MethodSearch, api.SearchRequest{Text: "zelda"}), "ok", `"total":0`)
	}, catalog.Postgres)
}
