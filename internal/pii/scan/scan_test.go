package scan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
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
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	schema, err := conn.Catalog(t.Context())
	testkit.NoError(t, err)
	detectors, err := pii.NewDetectors(pii.DefaultDetectors())
	testkit.NoError(t, err)
	return Config{Catalog: schema, Rules: pii.Rules{}.Compile(), Detectors: detectors, Read: conn.Read, Timeout: time.Minute}
}

func run(t testing.TB, config Config) Result {
	t.Helper()
	result, err := Run(t.Context(), config)
	testkit.NoError(t, err)
	return result
}

func shortName(name catalog.ColumnName) string {
	return strings.ToLower(name.Table + "." + name.Column)
}

// verdict sums a finding up: "!reason" for a mask, or else plain, quasi, harmless, empty, matched or unvetted.
func verdict(f Finding) string {
	paths := ""
	for _, path := range f.Paths {
		paths += " " + string(path)
	}
	switch {
	case f.Advice == Mask:
		return "!" + string(f.Reason) + paths
	case f.Advice != "":
		return string(f.Advice)
	case f.Reason == Ruled:
		return "ruled"
	case f.Empty:
		return "empty"
	case f.Matched:
		return "matched"
	case f.Harmless:
		return "harmless"
	}
	return "unvetted" + paths
}

// expect compares the verdicts of a result, leaving out the columns named id unless they are wanted.
func expect(t *testing.T, result Result, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for name, finding := range result.Findings {
		if name.Column != "id" || want[shortName(name)] != "" {
			got[shortName(name)] = verdict(finding)
		}
	}
	for name, problem := range result.Problems {
		got[shortName(name)] = string(problem)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestValues(t *testing.T) {
	// Each case is a table of its own. It is scanned alone. Those whose name starts with user_ refer to people.
	cases := []struct{ column, declared, values, want string }{
		{"a", "text", "'ann@example.com'|'bo@example.org'|NULL", "!email"},
		{"b", "text", "'+32 470 12 34 56'|'(415) 555-2671'|'none'", "!phone"},
		{"c", "bigint", "4111111111111111|5500000000000004|378282246310005", "!account"},
		{"d", "text", "'ghp_" + strings.Repeat("aB3", 12) + "'|''|NULL", "!secret"},
		{"e", "text", "'Maria Lopez'|'Smith, John'|'Xi Wu'", "!holds-names"},
		{"f", "text", "'12 Main St'|'Kerkstraat 4, Gent'|'9 rue Haute'", "!street"},
		{"g", "text", "'10.1.2.3'|'2001:db8::1'|NULL", "!device"},
		{"h", "text", "'123-45-6789'|'223-45-6789'|'323-45-6789'", "!identity"},
		{"i", "text", "'0470123457'|'0471987654'|'0499112233'", "!phone"},
		{"j", "text", `'lang=en;passport=X1'|'"phone"=>"12"'|NULL`, "!document"},
		{"l", "text", "'9f86d081884c7d659a2feaa0c55ad015'|NULL|NULL", "!random"},
		{"m", "text", "'王小明'|'张伟'|'陈美玲'", "!holds-names"},
		{"n", "text", "'50.85034, 4.35171'|'51.21944, 4.40246'|NULL", "!location"},
		{"token", "text", "'ETH'|'BTC'|'SOL'", "!secret"},
		{"tax_id", "text", "'x'|'x'|'x'", "!identity"},
		{"sex", "text", "'F'|'M'|'F'", "quasi"},
		{"mobile", "integer", "0|1|1", "harmless"},
		{"status", "varchar(9)", "'paid'|'open'|'paid'", "plain"},
		{"total", "decimal(12,2)", "12.50|1234567890.25|0", "harmless"},
		{"order_id", "bigint", "4507894691234|4507894691242|4507894691250", "harmless"},
		{"isbn", "text", "'0306406152'|'080442957X'|'0140449132'", "harmless"},
		{"invoice_no", "text", "'0090001234'|'0090001235'|'0090001236'", "harmless"},
		{"checksum", "text", "'0cc175b9c0f1b6a831c399e269772661'|NULL|NULL", "plain"},
		{"title", "text", "'A Short History of Nearly Everything'|'Dune'|'Emma'", "plain"},
		{"story", "text", "'It came a week late.'|'The box was open, sadly.'|NULL", "unvetted"},
		{"ref", "text", "'A1'|'A2'|'cy@example.com'", "matched"},
		{"unused", "text", "NULL|''|NULL", "empty"},
		{"prefs", "json", `'{"email":true,"theme":"dark"}'|'{"email":false,"theme":"dark"}'|NULL`, "unvetted email theme"},
		{"user_story", "text", "'It came a week late.'|'The box was open, sadly.'|NULL", "!free-text"},
		{"user_note", "text", "NULL|NULL|NULL", "!free-text"},
		{"user_thing", "text", "'Zorblat Vint'|'Quex Marn'|'Olb Tarrin'", "!open-text"},
		{"user_reply", "json", strings.Repeat(`|'{"code":"ok","error":{"type":"card"},"items":[{"sku":"A-1","for":"Ann Lee"}],`+
			`"seen":{"a@b.co":1},"holder":"x"}'`, 3)[1:], "!document code error.type holder items.sku"},
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		want, script := map[string]string{}, ""
		for i, c := range cases {
			table := fmt.Sprint("t", i)
			column, near := strings.CutPrefix(c.column, "user_")
			if near {
				table = "user_" + table + "_stuff"
			}
			want[table+"."+column] = c.want
			script += fmt.Sprintf("CREATE TABLE %s (%s %s); INSERT INTO %[1]s VALUES (%[4]s);",
				table, column, c.declared, strings.ReplaceAll(c.values, "|", "), ("))
		}
		config, all := configFor(t, server.Create(t, script).Target(servers.Reader)), Result{}
		for _, relation := range config.Catalog.Relations {
			config.Catalog = &catalog.Catalog{Engine: server.Engine, Relations: []*catalog.Relation{relation}}
			all.Findings = all.Findings.With(run(t, config).Findings)
		}
		expect(t, all, want)
	})
}

func TestAnEnumIsMaskedByItsNameUnlessItIsAFlag(t *testing.T) {
	db := servers.Get(t, catalog.MariaDB).Create(t,
		"CREATE TABLE t (email enum('bo@example.org'), contact_email enum('Y', 'N')); INSERT INTO t VALUES (NULL, 'Y')")
	expect(t, run(t, configFor(t, db.Target(servers.Reader))), map[string]string{"t.email": "!email", "t.contact_email": "plain"})
}

func TestTheAgentsReasonDoesNotFollowTheValues(t *testing.T) {
	for _, name := range []catalog.ColumnName{{Table: "t", Column: "x"}, {Table: "users", Column: "x"}, {Column: "email"}} {
		want := Findings{name: {Advice: Mask, Reason: Random}}.Effect(name)
		for reason := range reasons {
			if got := (Findings{name: {Advice: Mask, Reason: reason}}).Effect(name); got != want || got.Why == "" {
				t.Errorf("%s, masked as %s: got %+v, want %+v", name, reason, got, want)
			}
		}
	}
}

func TestATableWithoutPagesIsStillSampled(t *testing.T) {
	db := servers.Get(t, catalog.Postgres).Create(t, "CREATE TABLE t AS SELECT 'open' AS status FROM "+series(1))
	config := configFor(t, db.Target(servers.Reader))
	read := config.Read
	config.Catalog.Relations[0].EstimatedRows = wholeRows + 1
	config.Read = func(ctx context.Context, statement wire.Statement, sink wire.RowSink) error {
		if strings.Contains(statement.SQL, "TABLESAMPLE") {
			return &wire.ServerError{State: "0A000"}
		}
		return read(ctx, statement, sink)
	}
	expect(t, run(t, config), map[string]string{"t.status": "plain"})
}

// series is a FROM clause that gives n from 1 to a thousand times thousands.
func series(thousands int) string {
	return fmt.Sprintf(`(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 1000)
		SELECT (a.i - 1) * 1000 + b.i AS n FROM (SELECT i FROM s WHERE i <= %d) a, s b) AS numbers`, thousands)
}

func TestSchemaContext(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		odd := server.Engine.Dialect().QuoteName("a\"`.b")
		db := server.Create(t, `
			CREATE TABLE users (username varchar(20) PRIMARY KEY);
			INSERT INTO users VALUES ('zorblat77'), ('quexmarn1');
			CREATE TABLE posts (ref varchar(20), FOREIGN KEY (ref) REFERENCES users (username));
			CREATE TABLE links (href text);
			INSERT INTO links VALUES ('/about'), ('/u/zorblat77'), ('/help');
			CREATE VIEW v AS SELECT username FROM users;
			CREATE TABLE `+odd+` (`+odd+` text);
			INSERT INTO `+odd+` VALUES ('x');
			CREATE TABLE meta (id int PRIMARY KEY, meta_key text, meta_value text);
			INSERT INTO meta SELECT n, CASE n WHEN 1234 THEN 'last_name' ELSE 'theme' END, 'dark' FROM `+series(3)+`;
			CREATE TABLE drift (id int PRIMARY KEY, label text, status text, rare text);
			INSERT INTO drift SELECT n, CASE n WHEN 1234 THEN 'to ann@example.com' ELSE 'x' END, 'open',
				CASE n WHEN 1233 THEN 'Maria Lopez' END FROM `+series(3))
		expect(t, run(t, configFor(t, db.Target(servers.Reader))), map[string]string{
			"users.username": "!user-name", "posts.ref": "!shared-key", "links.href": "!repeats", "a\"`.b.a\"`.b": "plain",
			"meta.meta_key": "plain", "meta.meta_value": "!attributes",
			"drift.label": "!free-text", "drift.status": "plain", "drift.rare": "!holds-names",
		})
	})
}

func TestALongTableIsSampledAllOver(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		tables := map[string]string{"keyed": "id int PRIMARY KEY"}
		if server.Engine == catalog.Postgres || server.Engine == catalog.SQLite {
			tables["heap"] = "id int"
		}
		db, want := server.Create(t), map[string]string{}
		for table, key := range tables {
			db.Exec(t, "CREATE TABLE "+table+" ("+key+", x text); INSERT INTO "+table+
				" SELECT n, CASE WHEN n BETWEEN 4000 AND 6000 THEN 'Maria Lopez' ELSE 'none' END FROM "+series(10))
			want[table+".x"] = "!holds-names"
		}
		config, rows := configFor(t, db.Target(servers.Reader)), 0
		for _, relation := range config.Catalog.Relations {
			relation.EstimatedRows = wholeRows + 1
			if relation.Table == "heap" && server.Engine == catalog.Postgres {
				// Its share of pages goes by the estimate, so that must be true.
				db.Exec(t, "INSERT INTO heap SELECT n, CASE WHEN n BETWEEN 9e4 AND 15e4 THEN 'Maria Lopez' ELSE 'none' END FROM "+series(240))
			}
		}
		read := config.Read
		config.Read = func(ctx context.Context, statement wire.Statement, sink wire.RowSink) error {
			return read(ctx, statement, wire.RowFunc(func(cells []wire.Cell) {
				rows++
				testkit.NoError(t, sink.Row(cells))
			}))
		}
		if expect(t, run(t, config), want); rows > 1500*len(tables) {
			t.Errorf("read %d rows", rows)
		}
	})
}

func TestLaterScans(t *testing.T) {
	db := servers.Get(t, catalog.SQLite).Create(t, `
		CREATE TABLE t (ref text, day date, verdict text, later text, blank text, old text, own text);
		INSERT INTO t VALUES ('9e3ee2b7-faae-4191-a129-147fe7f0bfd1', '2019-02-03', 'yes', NULL, NULL, 'a@b.co', 'a@b.co')`)
	var known Findings
	appended := pii.Rules{Plains: []pii.Pattern{"main.t.old"}}
	rules := appended.With(pii.Rules{
		Masks:  []pii.Mask{{Column: "main.t.ref"}, {Column: "main.t.day"}, {Column: "main.t.verdict"}},
		Plains: []pii.Pattern{"main.t.own"},
	})
	next := func(met map[catalog.ColumnName][]byte, want map[string]string) {
		t.Helper()
		config := configFor(t, db.Target(servers.Reader))
		config.Rules, config.Appended, config.Met = rules.Compile(), appended.Compile, met
		config.Known, config.Gone = known.Split(config.Catalog)
		result := run(t, config)
		expect(t, result, want)
		stored, err := json.Marshal(config.Known.With(result.Findings))
		testkit.NoError(t, errors.Join(err, json.Unmarshal(stored, &known)))
	}
	next(nil, map[string]string{
		"t.ref": "ruled", "t.day": "ruled", "t.verdict": "ruled", "t.later": "empty", "t.blank": "empty",
		"t.old": "!email", "t.own": "unvetted",
	})
	if effect := known.Effect(catalog.ColumnName{Schema: "main", Table: "t", Column: "old"}); effect.State != catalog.Disputed {
		t.Errorf("a mask against an earlier scan's plain rule: %+v", effect)
	}
	next(nil, map[string]string{})

	db.Exec(t, "UPDATE t SET later = 'ann@example.com'; CREATE TABLE backup AS SELECT ref AS x_id, day AS d, verdict, 'yes' AS z FROM t")
	next(map[catalog.ColumnName][]byte{{Schema: "main", Table: "t", Column: "blank"}: []byte("10.1.2.3")}, map[string]string{
		"t.later": "!email", "t.blank": "!device",
		"backup.x_id": "!repeats", "backup.d": "!repeats", "backup.verdict": "!repeats", "backup.z": "plain",
	})
	db.Exec(t, "DROP TABLE backup; ALTER TABLE t RENAME day TO since; ALTER TABLE t ADD n integer DEFAULT 1")
	next(nil, map[string]string{"t.since": "!renamed", "t.n": "harmless"})
	db.Exec(t, "CREATE TABLE u (verdict text, n integer); INSERT INTO u VALUES ('yes', 1); DROP TABLE t")
	next(nil, map[string]string{"u.verdict": "!renamed", "u.n": "harmless"})
}

func TestWhatIsNotSampledGetsNoFinding(t *testing.T) {
	db := servers.Get(t, catalog.SQLite).Create(t, "CREATE TABLE t (email text, day date, status text)")
	config := configFor(t, db.Target(servers.Reader))
	for _, c := range []struct {
		budget       time.Duration
		failure, err error
		want         Problem
	}{
		{time.Nanosecond, nil, nil, OutOfTime},
		{0, wire.ErrTimeout, nil, NoSample},
		{0, wire.ErrConnectionLost, wire.ErrConnectionLost, OutOfTime},
	} {
		config.Budget = c.budget
		config.Read = func(context.Context, wire.Statement, wire.RowSink) error { return c.failure }
		result, err := Run(t.Context(), config)
		if !errors.Is(err, c.err) {
			t.Errorf("got error %v, want %v", err, c.err)
		}
		expect(t, result, map[string]string{"t.email": "!email", "t.day": string(c.want), "t.status": string(c.want)})
	}
}

func TestColumnPrivileges(t *testing.T) {
	server := servers.Get(t, catalog.Postgres)
	user := servers.UniqueName("narrow")
	server.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", user, servers.Password))
	t.Cleanup(func() { server.Exec(t, "DROP ROLE "+user) })
	db := server.Create(t, "CREATE TABLE t (open text, closed text); INSERT INTO t VALUES ('a', 'b'); GRANT SELECT (open) ON t TO "+user)
	expect(t, run(t, configFor(t, db.Target(user))), map[string]string{"t.open": "plain", "t.closed": string(NoSample)})
}

func TestOneUnreadableColumnLeavesTheOthersSampled(t *testing.T) {
	server := servers.Get(t, catalog.Postgres)
	db := server.Create(t, "CREATE TABLE t (open text, broken text); INSERT INTO t VALUES ('a', 'b')",
		`CREATE TYPE opaque AS ENUM ('x'); ALTER TABLE t ALTER broken TYPE opaque USING 'x';
		CREATE FUNCTION spell(opaque) RETURNS text LANGUAGE sql AS 'SELECT (1 / (random() * 0)::int)::text';
		CREATE CAST (opaque AS text) WITH FUNCTION spell(opaque)`)
	expect(t, run(t, configFor(t, db.Target(servers.Reader))), map[string]string{"t.open": "plain", "t.broken": string(NoSample)})
}

func TestTenantsShareOneRule(t *testing.T) {
	script := "CREATE TABLE public.orders (status text); INSERT INTO public.orders VALUES ('It came a week late, and wet.');"
	for i := range 12 {
		script += fmt.Sprintf("CREATE SCHEMA tenant_%d; CREATE TABLE tenant_%[1]d.orders (status text, x text);", 100+i)
	}
	// What one tenant shows holds for all, the empty ones too.
	db := servers.Get(t, catalog.Postgres).Create(t, script+"INSERT INTO tenant_107.orders VALUES ('paid', 'a@example.org')")
	config := configFor(t, db.Target(servers.Reader))
	findings := run(t, config).Findings
	proposals := Proposals(config.Rules, findings)
	var got []string
	for _, proposal := range proposals {
		got = append(got, fmt.Sprint(proposal.Advice, " ", proposal.Rule, " ", len(proposal.Columns)))
	}
	if diff := cmp.Diff([]string{"plain tenant_*.orders.status 12", "mask tenant_*.orders.x 12"}, got); diff != "" {
		t.Fatal(diff)
	}
	if left := Proposals(config.Rules, findings.With(findings.Answer(proposals))); len(left) > 0 {
		t.Errorf("proposed again: %v", left)
	}
}

func TestAnAnswerDoesNotSettleNewerAdvice(t *testing.T) {
	name := catalog.ColumnName{Schema: "s", Table: "t", Column: "c"}
	asked := Proposals(pii.Rules{}.Compile(), Findings{name: {Advice: Plain, Reason: Label, Empty: true}})
	now := Findings{name: {Advice: Mask, Reason: Email}}
	if effect := now.With(now.Answer(asked)).Effect(name); len(asked) != 1 || effect.State != catalog.Suspected {
		t.Errorf("asked %v, and the column is now %+v", asked, effect)
	}
}

func TestEveryTermHasAReason(t *testing.T) {
	for word, term := range lexicon().terms {
		if term.reason.Text() == "" && term.reason != anyName && term.reason != innocent {
			t.Errorf("%s is in the unknown section %q", word, term.reason)
		}
	}
}

func FuzzProfile(f *testing.F) {
	for _, seed := range []string{`{"a":{"E-Mail":"x"},"b":[1,{"c":null}]}`, `k=v Dr. Zoë Straße 1`, "{a,\"b c\"}", "12:30", "客户姓名"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		relation := &catalog.Relation{Name: catalog.Name{Table: name}, Kind: catalog.Table, Columns: []catalog.Column{{Name: name}}}
		result := run(t, Config{
			Catalog: &catalog.Catalog{Engine: catalog.SQLite, Relations: []*catalog.Relation{relation}}, Rules: pii.Rules{}.Compile(),
			Read: func(_ context.Context, _ wire.Statement, rows wire.RowSink) error {
				return rows.Row([]wire.Cell{{Data: []byte(value)}})
			},
		})
		for _, finding := range result.Findings {
			if finding.Advice != "" && finding.Reason.Text() == "" {
				t.Errorf("the reason %q is not one of the scan's own", finding.Reason)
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
				result := run(b, config)
				proposals := Proposals(config.Rules, result.Findings)
				if len(result.Problems) > 0 || len(proposals) < 7*5001 {
					b.Fatalf("%d proposals, %d columns left out", len(proposals), len(result.Problems))
				}
			}
		})
	}
}
