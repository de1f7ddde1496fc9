package scan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql"
	"github.com/locksql/locksql/wire/postgres"
	"github.com/locksql/locksql/wire/sqlite"
)

var connectors = map[catalog.Engine]func(context.Context, wire.Target) (wire.Conn, error){
	catalog.MySQL: mysql.Connect, catalog.MariaDB: mysql.Connect, catalog.SQLite: sqlite.Connect, catalog.Postgres: postgres.Connect,
}

// configFor is a first scan, with no rules and the default detectors.
func configFor(t testing.TB, target wire.Target) Config {
	t.Helper()
	conn, err := connectors[target.Engine](t.Context(), target)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	schema, err := conn.Catalog(t.Context())
	must(t, err)
	detectors, err := pii.NewDetectors(pii.DefaultDetectors())
	must(t, err)
	return Config{Catalog: schema, Rules: pii.Rules{}.Compile(), Detectors: detectors, Read: conn.Read, Timeout: time.Minute}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, config Config) Result {
	t.Helper()
	result, err := Run(t.Context(), config)
	must(t, err)
	return result
}

// verdicts maps table.column to the list that it is in, or for a mask to its reason.
func verdicts(result Result) map[string]string {
	all := map[string]string{}
	for verdict, findings := range map[string][]Finding{
		"": result.Masks, "plain": result.Plains, "quasi": result.Quasi, "quiet": result.Quiet, "unreached": result.Unreached, "failed": result.Failed,
	} {
		for _, finding := range findings {
			if all[shortName(finding)] = verdict; verdict == "" {
				all[shortName(finding)] = finding.Reason
			}
		}
	}
	return all
}

func shortName(finding Finding) string {
	return strings.ToLower(finding.Column.Table + "." + finding.Column.Column)
}

func expect(t *testing.T, result Result, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, verdicts(result)); diff != "" {
		t.Error(diff)
	}
}

func TestValues(t *testing.T) {
	cases := []struct{ column, declared, values, want string }{
		{"a", "text", "'ann@example.com'|'bo@example.org'|NULL", "e-mail address, by its values"},
		{"b", "text", "'+32 470 12 34 56'|'(415) 555-2671'|'none'", "phone number, by its values"},
		{"c", "bigint", "4111111111111111|5500000000000004|378282246310005", "bank account or card, by its values"},
		{"d", "text", "'ghp_" + strings.Repeat("aB3", 12) + "'|''|NULL", "secret, by its values"},
		{"e", "text", "'Maria Lopez'|'Smith, John'|'Xi Wu'", "person's name, by its values"},
		{"f", "text", "'12 Main St'|'Kerkstraat 4, Gent'|'9 rue Haute'", "street address, by its values"},
		{"g", "text", "'10.1.2.3'|'2001:db8::1'|NULL", "network or device address, by its values"},
		{"h", "text", "'123-45-6789'|'223-45-6789'|'323-45-6789'", "identity number, by its values"},
		{"i", "json", `'{"a":1}'|'{"buyer":{"lastName":"Lopez"}}'|NULL`, "person's name, by its keys"},
		{"j", "text", `'lang=en;passport=X1'|'"phone"=>"12"'|NULL`, "identity number, by its keys"},
		{"name", "text", "'Ann'|'José'|'Xi'", "person's name"},
		{"token", "text", "'ETH'|'BTC'|'SOL'", "plain"},
		{"push_token", "text", "'9f86d081884c7d659a2feaa0c55ad015'|NULL|NULL", "secret"},
		{"mobile", "integer", "0|1|1", "plain"},
		{"status", "varchar(9)", "'paid'|'open'|'paid'", "plain"},
		{"total", "decimal(12,2)", "12.50|1234567890.25|0", "plain"},
		{"title", "text", "'A Short History of Nearly Everything'|'Dune'|'Emma'", "plain"},
		{"zip", "text", "'02134'|'1000'|NULL", "quasi"},
		{"prefs", "json", `'{"email":true,"name":"dark"}'|NULL|NULL`, "quiet"},
		{"note", "text", "'ok'|'fine'|NULL", "quiet"},
		{"story", "text", "'It came a week late.'|'The box was open, sadly.'|NULL", "quiet"},
		{"ref", "text", "'A1'|'A2'|'ann@example.com'", "quiet"},
		{"digest", "text", "'9f86d081884c7d659a2feaa0c55ad015'|NULL|NULL", "quiet"},
		{"unused", "text", "NULL|''|NULL", "quiet"},
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		want := map[string]string{}
		var columns []string
		var rows [3][]string
		for _, c := range cases {
			want["t."+c.column], columns = c.want, append(columns, c.column+" "+c.declared)
			for i, value := range strings.Split(c.values, "|") {
				rows[i] = append(rows[i], value)
			}
		}
		db := server.Create(t, "CREATE TABLE t ("+strings.Join(columns, ", ")+")")
		for _, row := range rows {
			db.Exec(t, "INSERT INTO t VALUES ("+strings.Join(row, ", ")+")")
		}
		expect(t, run(t, configFor(t, db.Target(servers.Reader))), want)
	})
}

func TestSchemaContext(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		odd := server.Engine.Dialect().QuoteName("a\"`.b")
		db := server.Create(t, `
			CREATE TABLE users (username varchar(20) PRIMARY KEY);
			CREATE TABLE posts (ref varchar(20), FOREIGN KEY (ref) REFERENCES users (username));
			CREATE VIEW v AS SELECT username FROM users;
			CREATE TABLE meta (meta_key text, meta_value text);
			INSERT INTO meta VALUES ('theme', 'dark'), ('last_name', 'Lopez');
			CREATE TABLE `+odd+` (`+odd+` text);
			INSERT INTO `+odd+` VALUES ('x');
			CREATE TABLE drift (n int PRIMARY KEY, label text);
			INSERT INTO drift WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 900) SELECT n, 'x' FROM s;
			INSERT INTO drift VALUES (901, 'ann@example.com')`)
		expect(t, run(t, configFor(t, db.Target(servers.Reader))), map[string]string{
			"users.username": "user name", "posts.ref": string(linked), "v.username": "quiet",
			"meta.meta_key": "plain", "meta.meta_value": "person's name, by its keys",
			"a\"`.b.a\"`.b": "plain", "drift.n": "plain", "drift.label": "quiet",
		})
	})
}

func TestLaterScans(t *testing.T) {
	db := servers.Get(t, catalog.SQLite).Create(t, `
		CREATE TABLE t (email text, zip text, status text, later text, gone text);
		INSERT INTO t VALUES ('a', '1000', 'open', NULL, 'x')`)
	var seen *Seen
	var rules pii.Rules
	next := func(want map[string]string) {
		t.Helper()
		config := configFor(t, db.Target(servers.Reader))
		config.Seen, config.Rules = seen, rules.Compile()
		result := run(t, config)
		expect(t, result, want)
		stored, err := json.Marshal(seen.Within(config.Catalog).With(result.Masks, result.Plains, result.Quasi, result.Quiet))
		must(t, err)
		seen = nil
		must(t, json.Unmarshal(stored, &seen))
	}
	next(map[string]string{"t.email": "e-mail address", "t.zip": "quasi", "t.status": "plain", "t.later": "quiet", "t.gone": "plain"})
	db.Exec(t, "ALTER TABLE t DROP COLUMN gone")
	next(map[string]string{"t.zip": "quasi"})
	rules.Plains = []pii.Pattern{"main.t.zip"}
	db.Exec(t, "ALTER TABLE t ADD COLUMN gone text", "UPDATE t SET later = 'ann@example.com'")
	next(map[string]string{"t.later": "e-mail address, by its values", "t.gone": "quiet"})
}

func TestWhatIsNotSampledStaysUnseen(t *testing.T) {
	db := servers.Get(t, catalog.SQLite).Create(t, "CREATE TABLE t (email text, zip text, status text)")
	config := configFor(t, db.Target(servers.Reader))
	for _, c := range []struct {
		budget       time.Duration
		failure, err error
		want         string
	}{
		{time.Nanosecond, nil, nil, "unreached"},
		{0, wire.ErrTimeout, nil, "failed"},
		{0, wire.ErrConnectionLost, wire.ErrConnectionLost, "unreached"},
	} {
		config.Budget = c.budget
		config.Read = func(context.Context, wire.Statement, wire.RowSink) error { return c.failure }
		result, err := Run(t.Context(), config)
		if !errors.Is(err, c.err) {
			t.Errorf("got error %v, want %v", err, c.err)
		}
		expect(t, result, map[string]string{"t.email": "e-mail address", "t.zip": c.want, "t.status": c.want})
	}
}

func TestColumnPrivileges(t *testing.T) {
	server := servers.Get(t, catalog.Postgres)
	user := servers.UniqueName("narrow")
	server.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", user, servers.Password))
	t.Cleanup(func() { server.Exec(t, "DROP ROLE "+user) })
	db := server.Create(t, "CREATE TABLE t (open text, closed text); INSERT INTO t VALUES ('a', 'b'); GRANT SELECT (open) ON t TO "+user)
	expect(t, run(t, configFor(t, db.Target(user))), map[string]string{"t.open": "plain", "t.closed": "failed"})
}

func TestOneUnreadableColumnLeavesTheOthersSampled(t *testing.T) {
	server := servers.Get(t, catalog.Postgres)
	db := server.Create(t, "CREATE TABLE t (open text, broken text); INSERT INTO t VALUES ('a', 'b')",
		`CREATE TYPE opaque AS ENUM ('x'); ALTER TABLE t ALTER broken TYPE opaque USING 'x';
		CREATE FUNCTION spell(opaque) RETURNS text LANGUAGE sql AS 'SELECT (1 / (random() * 0)::int)::text';
		CREATE CAST (opaque AS text) WITH FUNCTION spell(opaque)`)
	expect(t, run(t, configFor(t, db.Target(servers.Reader))), map[string]string{"t.open": "plain", "t.broken": "failed"})
}

func TestGroups(t *testing.T) {
	var findings []Finding
	for _, name := range []string{"a phone x", "a email y", "b email y"} {
		parts := strings.Fields(name)
		findings = append(findings, Finding{Column: catalog.ColumnName{Schema: "s", Table: parts[0], Column: parts[1]}, Reason: parts[2]})
	}
	var got []string
	for _, group := range slices.Concat(ByReason(findings), ByColumn(findings), ByTable(findings)) {
		got = append(got, fmt.Sprint(group.Label, len(group.Findings)))
	}
	if want := "y2 x1 email2 phone1 s.a2 s.b1"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func FuzzProfile(f *testing.F) {
	f.Add(`{"a":{"E-Mail":"x"}} k=v Dr. Zoë Straße 1`)
	f.Fuzz(func(t *testing.T, text string) {
		readName(text, catalog.KindText)
		var values profile
		values.add(newReader(0), wire.Cell{Data: []byte(text), Kind: catalog.KindText}, true)
		for _, found := range append(slices.Collect(maps.Keys(values.shapes)), values.keyed, values.named) {
			if found != "" && !strings.Contains(lexiconText, "["+string(found)+"]") {
				t.Errorf("the reason %q is not one of the scan's own", found)
			}
		}
	})
}

// BenchmarkFiveThousandTables scans tables of ten columns and 50 rows, and fails if the default budget does not reach them all.
func BenchmarkFiveThousandTables(b *testing.B) {
	for _, engine := range []catalog.Engine{catalog.SQLite, catalog.Postgres} {
		b.Run(string(engine), func(b *testing.B) {
			db := servers.Get(b, engine).Create(b, `CREATE TABLE seed AS
				WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 50)
				SELECT n, n * 7 AS quantity, n * 1000 AS cents, 'open' AS status, 'SKU-' || n AS sku, 'Blue desk lamp' AS label,
				'u' || n || '@example.com' AS email, 'Ann Lee' AS assignee, '{"colour":"blue","size":3}' AS options,
				'It came a week late and the box was open, but the lamp works.' AS note FROM s`)
			for batch := range 50 {
				var script strings.Builder
				for i := range 100 {
					fmt.Fprintf(&script, "CREATE TABLE t_%d_%d AS SELECT * FROM seed;", batch, i)
				}
				db.Exec(b, "BEGIN;"+script.String()+"COMMIT")
			}
			config := configFor(b, db.Target(servers.Reader))
			for b.Loop() {
				if result := run(b, config); len(result.Masks) != 2*5001 || len(result.Plains) != 6*5001 {
					b.Fatalf("%d masks, %d plain, %d unreached", len(result.Masks), len(result.Plains), len(result.Unreached))
				}
			}
		})
	}
}
