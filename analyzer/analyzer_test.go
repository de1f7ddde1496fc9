package analyzer_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func analyze(t *testing.T, schema *catalog.Catalog, sql string) *analyzer.Analysis {
	t.Helper()
	analysis, err := analyzer.New(schema, shopConfig()).Analyze(sql, false)
	if err != nil {
		t.Fatal(err)
	}
	return analysis
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func named(table, column string) []catalog.ColumnName {
	return []catalog.ColumnName{{Schema: "main", Table: table, Column: column}}
}

func TestOutputs(t *testing.T) {
	analysis := analyze(t, shopOn(t, catalog.SQLite), `SELECT x AS who, shout, v.note, v.country, t.email, 1
		FROM v JOIN v_computed USING (id), templates t LIMIT 3 OFFSET 4`)
	equal(t, "outputs", analysis.Outputs, []analyzer.Output{
		{Label: "who", Mask: catalog.MaskRedact, Referable: true, Stored: true, Sources: named("customers", "name")},
		{Label: "shout", Mask: catalog.MaskRedact, Sources: named("customers", "name")},
		{Label: "note", Stored: true, Sources: named("customers", "note")},
		{Label: "country", Stored: true, Demotes: named("v", "country"), Sources: named("v", "country")},
		{Label: "email", Stored: true, Allowed: true, Sources: named("templates", "email")},
		{},
	})
	tables := func(relations []*catalog.Relation) (names []string) {
		for _, relation := range relations {
			names = append(names, relation.Table)
		}
		return names
	}
	equal(t, "named", tables(analysis.Named), []string{"v", "v_computed", "templates"})
	equal(t, "relations", tables(analysis.Relations), []string{"v", "customers", "v_computed", "templates"})
	equal(t, "limit and offset", []int64{analysis.Limit, analysis.Offset}, []int64{3, 4})
}

func TestOnlyStoredValuesAreReferable(t *testing.T) {
	schema := shopOn(t, catalog.SQLite)
	for sql, want := range map[string]bool{
		"SELECT email FROM customers UNION ALL SELECT email FROM leads": true,
		"SELECT email FROM customers UNION ALL SELECT 'a'":              false,
		"SELECT max(email) FROM customers":                              false,
		"SELECT x FROM v_both":                                          false,
	} {
		equal(t, sql, analyze(t, schema, sql+" LIMIT 1").Outputs[0].Referable, want)
	}
}

func TestWhatTheHumanIsTold(t *testing.T) {
	const sql = "SELECT name FROM customers WHERE email IN (('a'), '${b}') AND note > 'c' LIMIT 1"
	analysis := analyze(t, shopOn(t, catalog.Postgres), sql)
	equal(t, "reasons", analysis.Reasons(), []string{"customers.email (where)", "customers.note (where)"})
	equal(t, "unvetted", analysis.UnvettedColumns(), named("customers", "note"))
	equal(t, "calls", analysis.Calls, []string{"=", "count", "min", ">"})
	var marked []string
	for _, use := range analysis.MaskedUses {
		marked = append(marked, use.Clause+" "+sql[use.Span.Start:use.Span.End])
	}
	for _, span := range analysis.Sensitive {
		marked = append(marked, "sensitive "+sql[span.Start:span.End])
	}
	for _, p := range analysis.Placeholders {
		marked = append(marked, p.Name+" "+sql[p.Span.Start:p.Span.End])
	}
	equal(t, "spans", marked, []string{"select name", "where email", "sensitive 'a'", "b '${b}'"})
}

func TestCountsAreRight(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db, schema := createShop(t, server)
		for sql, want := range map[string][]string{
			// A join cannot inflate the first count, nor a common value pad a rare one.
			"SELECT 1 FROM customers a, orders b WHERE a.email = 'HIDDEN-a'":            {"1", "3"},
			"SELECT 1 FROM customers WHERE email IN ('HIDDEN-a', 'nobody', 'HIDDEN-b')": {"0"},
			"SELECT 1 FROM customers WHERE lower(email) = 'hidden-a'":                   {"1"},
			"SELECT DISTINCT c.name FROM customers c, orders":                           {"3"},
			"SELECT name FROM customers c JOIN orders ON customer_id = c.id GROUP BY 1": {"1"},
			"SELECT max(name) FROM customers":                                           {"2"},
		} {
			var got []string
			for _, count := range analyze(t, schema, sql+" LIMIT 1").Counts {
				got = append(got, db.Value(t, count.SQL))
			}
			equal(t, sql, got, want)
		}
	})
}

func TestRefusalsSayWhereAndHow(t *testing.T) {
	a := analyzer.New(shopOn(t, catalog.Postgres), shopConfig())
	for sql, want := range map[string]struct {
		place refusal.Place
		hint  string
	}{
		"SELECT totl FROM orders":                       {refusal.Place{Line: 1, Col: 8, Token: "totl"}, "did you mean total?"},
		"SELECT id\nFROM ordrs":                         {refusal.Place{Line: 2, Col: 6, Token: "ordrs"}, "did you mean orders?"},
		"SELECT orders.id FROM orders o":                {refusal.Place{Line: 1, Col: 8, Token: "orders"}, "did you mean its alias o?"},
		`SELECT 1 FROM orders WHERE memo = "Ann Smith"`: {refusal.Place{Line: 1, Col: 35}, "write text in single quotes; double quotes are for names"},
		`SELECT 1 FROM orders WHERE memo = "Metal"`:     {refusal.Place{Line: 1, Col: 35}, "write text in single quotes; double quotes are for names. As a name, did you mean total?"},
		"SELECT 1 FROM v WHERE x = 'a'":                 {refusal.Place{Line: 1, Col: 23, Token: "x"}, "filter on customers.name in its own table"},
		"SELECT 1 FROM orders LIMIT 900":                {refusal.Place{Line: 1, Col: 28}, "use LIMIT 200 or less"},
		"SELECT 1 FROM customers WHERE 'Ann' LIKE name  ": {refusal.Place{Line: 1, Col: 37, Token: "LIKE"}, refusal.New(refusal.MaskedFilter, "").Hint +
			"; customers.name is masked because a mask rule covers it, and the user can add an [[allow]] rule for it, " +
			"or a [[plain]] rule with paths for parts of JSON"},
	} {
		_, err := a.Analyze(sql, false)
		refused, ok := errors.AsType[*refusal.Refusal](err)
		if !ok {
			t.Fatalf("%s: %v", sql, err)
		}
		equal(t, sql, refused.Span, &want.place)
		equal(t, sql, refused.Hint, want.hint)
	}
}

func TestColumnAndResolve(t *testing.T) {
	a := analyzer.New(shopOn(t, catalog.SQLite), shopConfig())
	for name, want := range map[[2]string]string{
		{"customers", "phone"}: "masked partial", {"vv", "label"}: "masked redact", {"customers", "note"}: "unvetted ",
		{"orders", "customer_id"}: "plain ", {"orders", "nope"}: " ", {"nope", "id"}: " ",
	} {
		class, mode := a.Column(named(name[0], name[1])[0])
		equal(t, name[0]+"."+name[1], string(class)+" "+string(mode), want)
	}
	if relation, err := a.Resolve(`MAIN."Orders"`); err != nil || relation.Table != "orders" {
		t.Errorf("got %v, %v", relation, err)
	}
	_, err := a.Resolve("sqlite_master")
	equal(t, "a system table", verdict(nil, err), "E_SYSTEM_OBJECT")
}

func TestRefusalsNameTheirCause(t *testing.T) {
	a := analyzer.New(shopOn(t, catalog.SQLite), shopConfig())
	for sql, cause := range map[string]string{
		"SELECT id FROM orders WHERE status = ‘paid’ LIMIT 1":         "smart quote",
		"SELECT id FROM orders WHERE status = 'paid’ LIMIT 1":         "smart quote",
		"SELECT id AS “Key” FROM orders LIMIT 1":                      "smart quote",
		"SELECT ref FROM v_quoted LIMIT 1":                            "double quotes",
		"SELECT * FROM v_over_quoted LIMIT 1":                         "double quotes",
		"SELECT country AS name FROM customers ORDER BY name LIMIT 1": "may mean customers.name",
	} {
		_, err := a.Analyze(sql, false)
		testkit.Contains(t, fmt.Sprint(err), cause)
	}
	analyze(t, shopOn(t, catalog.SQLite), "SELECT 'l’été' AS \"l’été\" LIMIT 1")
}

func TestCausesHaveTheirKind(t *testing.T) {
	_, schema := createShop(t, servers.Get(t, catalog.Postgres))
	for sql, want := range map[string]analyzer.CauseKind{
		"SELECT id FROM customers WHERE note > 'a' LIMIT 1": analyzer.Steers,
		"SELECT row_number() OVER () FROM shards LIMIT 1":   analyzer.OrdersRows,
		"UPDATE budgets SET country = 'BE' WHERE id = 1":    analyzer.Constrains,
		"SELECT '(a,b)'::place LIMIT 1":                     analyzer.RunsCode,
		"SELECT 1 FROM v_system LIMIT 1":                    analyzer.Untraced,
		"SELECT ctid FROM customers LIMIT 1":                analyzer.ShowsStorage,
	} {
		equal(t, sql, analyze(t, schema, sql).Causes[0].Kind, want)
	}
}
