package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func scanning(t *testing.T, project *drive.Project) *drive.Console {
	t.Helper()
	console := project.Launch("--auto")
	console.Answer(drive.PolicyPrompt, "y")
	return console
}

func TestAnAcceptedScanMasksAndLetsAnalyticsRun(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "ALTER TABLE customers ADD gender text DEFAULT 'F'")
	project := drive.NewProject(t, drive.Profile(db, ""))
	console := scanning(t, project)
	wantText(t, console.Answer(drive.ScanPrompt, "y"), "e-mail address: customers.email", "birth date: customers.birth_date")
	console.Answer(`type a, r or s\n.*`+drive.ScanPrompt, "a")
	wantText(t, console.Answer(drive.ScanPrompt, "a"), "country")
	wantText(t, console.Answer(drive.QuasiPrompt, "y"), "gender")
	console.Answer(`Mask main.customers.gender\? \[y/N\]`, "")
	console.Expect("Listening")
	wantRows(t, project.Query("SELECT email FROM customers WHERE country = 'BE' AND gender < 'M'"), masked)
	if console.Stop(); strings.Contains(console.Text(), "hidden@") {
		t.Error("a sampled value was shown")
	}
	if shown := project.Launch().Expect("Listening"); strings.Contains(shown, "?") {
		t.Errorf("a restart asked again:\n%s", shown)
	}
}

func TestUnansweredMasksStayRedactedUntilSkipped(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "UPDATE customers SET email = 'no detector sees this'")
	project := drive.NewProject(t, drive.Profile(db, ""), drive.Rules("plain", "main.customers.country", "main.customers.birth_date", "main.customers.emial"))
	console := scanning(t, project)
	console.Answer(drive.ScanPrompt, "")
	wantText(t, console.Expect("Listening"), "1 column redacted until :review", "main.customers.emial matches no column")
	wantRows(t, project.Query(readEmail), masked)

	console.Press(":review\r")
	console.Answer(drive.ScanPrompt, "s")
	console.Until("the column in clear", func() bool { return project.Query(readEmail).Rows == `[["no detector sees this"]]` })

	console.Press(":scan\r")
	console.Answer(drive.ScanPrompt, "r")
	console.Answer(`Mask main.customers.email\? \[Y/n\]`, "")
	console.Expect("1 rule added")
	wantRows(t, project.Query(readEmail), masked)
}

func TestAColumnThatFillsUpIsRedactedUntilAnswered(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "ALTER TABLE customers ADD extra text")
	project := settledProject(t, db, "")
	project.Console("--auto").Stop()
	db.Exec(t, `UPDATE customers SET extra = '{"last_name":"Lee"}'`)
	console := project.Launch("--auto")
	console.Answer(drive.ScanPrompt, "")
	wantText(t, console.Expect("Listening"), "1 column redacted until :review")
	wantRows(t, project.Query("SELECT extra FROM customers"), masked)
}

func TestANameThatIsNotUTF8RedactsItsColumnAlone(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "CREATE TABLE legacy (\"email_priv\xe9\" text)")
	project := settledProject(t, db, "")
	wantText(t, scanning(t, project).Expect("Listening"), "1 column redacted until", "not UTF-8")
	wantRows(t, project.Query("SELECT country FROM customers"), `[["BE"]]`)
}

func TestNewColumnsAreScannedOnFirstUse(t *testing.T) {
	t.Parallel()
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db := server.Create(t, shopSQL, "CREATE TABLE later (id integer PRIMARY KEY, a varchar(40), b varchar(40), c bigint)")
		project := settledProject(t, db, servers.Reader)
		console := project.Console("--auto")
		db.Exec(t, `CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, status varchar(9), taken_by varchar(40));
			INSERT INTO orders VALUES (1, 1, 'paid', 'Maria Lopez'), (2, 1, 'paid', 'John Smith')`)
		const join = "SELECT o.status, o.taken_by FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = 1"
		wantRows(t, project.Query(join), `[["paid","<redacted>"]]`)
		console.Expect("1 column may be personal, redacted until :review")
		wantText(t, project.Run("describe", "orders").Stdout, "the scan proposes to mask it", ":review")

		// Empty columns are scanned when they have values, whether a read shows them or filters on them.
		wantRows(t, project.Query("SELECT a, b FROM later"), `[]`)
		db.Exec(t, "INSERT INTO later (id, a, b) VALUES (1, 'Maria Lopez', 'blue')")
		wantRows(t, project.Query("SELECT a, b FROM later"), `[["<redacted>","blue"]]`)
		db.Exec(t, "UPDATE later SET c = 4111111111111111")
		console.Until("the card masked", func() bool {
			return project.CLI("plan", "SELECT id FROM later WHERE c > 4e15 LIMIT 1").Outcome() == "E_MASKED_FILTER"
		})

		console.Press(":review\r")
		wantText(t, console.Answer(drive.ScanPrompt, "a"), "orders.taken_by", "later.a", "later.c")
		console.Answer(drive.ScanPrompt, "a")
		console.Expect("5 rules added")
		console.Until("a filter with no question", func() bool {
			return project.Query("SELECT count(*) FROM orders WHERE status = 'paid'").Rows == `[[2]]`
		})
		console.Press(":review\r")
		console.Expect("nothing waits")
	})
}

func TestAnEmptyDatabaseCostsNoQuestionAndShowsNoName(t *testing.T) {
	t.Parallel()
	db := servers.Get(t, catalog.Postgres).Create(t, `
		CREATE TABLE visits (n int, status text, source text, x text) PARTITION BY RANGE (n);
		CREATE TABLE visits_1 PARTITION OF visits FOR VALUES FROM (0) TO (10);
		CREATE VIEW latest AS SELECT source AS s FROM visits`)
	project := drive.NewProject(t, drive.Profile(db, servers.Reader))
	console := project.Launch("--auto").StartUp("a")
	const byStatus = "SELECT status, sum(n) FROM visits GROUP BY 1"
	wantRows(t, project.Query(byStatus), `[]`)
	db.Exec(t, "INSERT INTO visits VALUES (1, 'open', 'Maria Lopez', 'John Smith')")
	// The name source earned a plain rule, which its values now contradict.
	wantRows(t, project.Query("SELECT s FROM latest"), masked)
	wantRows(t, project.Query("SELECT x, status FROM visits_1"), `[["<redacted>","open"]]`)
	wantRows(t, project.Query(byStatus), `[["open",1]]`)
	console.Expect("2 columns may be personal")
}

func TestAColumnThatComesBackIsNew(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "ALTER TABLE customers ADD extra text DEFAULT 'active'")
	project := settledProject(t, db, "")
	project.Console("--auto")
	wantRows(t, project.Query("SELECT extra FROM customers"), `[["active"]]`)
	db.Exec(t, "ALTER TABLE customers DROP COLUMN extra")
	wantOutcome(t, project.CLI("tables"), "ok")
	db.Exec(t, "ALTER TABLE customers ADD COLUMN extra text DEFAULT 'Maria Lopez'")
	wantRows(t, project.Query("SELECT extra FROM customers"), masked)
}

func TestUUIDsAndDatesStayHiddenInACopyAndAfterARename(t *testing.T) {
	t.Parallel()
	db := servers.Get(t, catalog.Postgres).Create(t, `CREATE TABLE t (id serial PRIMARY KEY, ref_id uuid, day date);
		INSERT INTO t VALUES (1, '9e3ee2b7-faae-4191-a129-147fe7f0bfd1', '2021-02-03')`)
	project := drive.NewProject(t, drive.Profile(db, servers.Reader), drive.Rules("mask", "public.t.ref_id", "public.t.day"))
	project.Console("--auto")
	for _, change := range [][2]string{
		{"CREATE TABLE backup AS SELECT id, ref_id AS x_id, day AS since FROM t", "backup"},
		{"DROP TABLE backup; ALTER TABLE t RENAME TO u", "u"},
		{"ALTER TABLE u RENAME day TO since", "u"},
	} {
		db.Exec(t, change[0])
		wantRows(t, project.Query("SELECT * FROM "+change[1]), `[[1,"<redacted>","<redacted>"]]`)
	}
}

func TestADetectorHitMakesAColumnUnvettedForGood(t *testing.T) {
	t.Parallel()
	db := servers.Get(t, catalog.SQLite).Create(t, `CREATE TABLE parts (id integer PRIMARY KEY, label text, isbn text, bytes int);
		INSERT INTO parts VALUES (1, 'bolt', '0306406152', 4507894691237), (2, 'nut', '0140449132', 12)`)
	project := drive.NewProject(t, drive.Profile(db, ""))
	console := project.Launch("--auto").StartUp("a")
	const cut = "SELECT substr(label, 1, 3) FROM parts WHERE id = 1"
	wantRows(t, project.Query("SELECT isbn, bytes, CAST(bytes AS text) FROM parts WHERE id = 1"),
		`[["0306406152",4507894691237,"4507894691237"]]`)
	wantRows(t, project.Query("SELECT label || ' a@example.org' FROM parts WHERE id = 1"), `[["bolt <redacted>"]]`)
	wantRows(t, project.Query(cut), `[["bol"]]`)

	db.Exec(t, "UPDATE parts SET label = 'for ann@example.org'")
	wantRows(t, project.Query("SELECT label FROM parts WHERE id = 1"), `[["for <redacted>"]]`)
	wantOutcome(t, project.Query(cut), "pending")
	wantText(t, console.Decide("n"), "label")
	console.Stop()
	project.Launch("--auto").StartUp("a")
	wantOutcome(t, project.Query(cut), "pending")
}

func TestJSONPaths(t *testing.T) {
	t.Parallel()
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db := server.Create(t, "CREATE TABLE payments (id integer PRIMARY KEY, reply json)")
		insert := func(id int, reply string) {
			db.Exec(t, fmt.Sprintf("INSERT INTO payments VALUES (%d, '%s')", id, reply))
		}
		for id := range 4 {
			insert(id, fmt.Sprintf(`{"code": "ok", "error": {"type": "none", "by": "Maria Lopez"}, "receipt": "u%d@example.org"}`, id))
		}
		project := drive.NewProject(t, drive.Profile(db, servers.Reader))
		project.Launch("--auto").StartUp("a")
		wantText(t, project.Read(".locksql/pii/dev.toml"), `paths = ["code", "error.type"]`)
		code := map[catalog.Engine]string{
			catalog.Postgres: "reply->>'code'", catalog.SQLite: "reply->>'code'",
			catalog.MySQL: "reply->>'$.code'", catalog.MariaDB: "json_value(reply, '$.code')",
		}[server.Engine]
		grouped := "SELECT " + code + ", count(*) FROM payments GROUP BY 1"
		wantRows(t, project.Query(grouped), `[["ok",4]]`)
		const rest = `\"<redacted>\": \"<redacted>\"`
		wantRows(t, project.Query("SELECT reply FROM payments WHERE id = 1"),
			`[["{\"code\": \"ok\", \"error\": {\"type\": \"none\", `+rest+`}, `+rest+`}"]]`)

		// No engine may take a key for another that is spelled like it.
		insert(4, `{"CODE": "Lopez", "codes": "Lopez", "cod": "Lopez", "códe": "Lopez", "x": {"code": "Lopez"}}`)
		wantRows(t, project.Query("SELECT "+code+", reply FROM payments WHERE id = 4"), `[[null,"{`+rest+`}"]]`)
		insert(5, `{"code": "ann@example.org"}`)
		wantRows(t, project.Query("SELECT "+code+" FROM payments WHERE id = 5"), masked)
		wantOutcome(t, project.Query(grouped), "pending")
	})
}

func TestAnUpgradeLooksAgainAtWhatTheOldScanPassed(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "ALTER TABLE customers ADD passport_no text DEFAULT 'x'; ALTER TABLE customers ADD bio text DEFAULT 'I am Ann.'")
	const fromTheOldScan = "\n[[plain]]\ncolumns = [\n  \"main.customers.country\",\n  \"main.customers.passport_no\",\n]\n"
	project := drive.NewProject(t, drive.Profile(db, ""),
		drive.Rules("mask", "main.customers.email"), drive.Rules("plain", "main.customers.birth_date"), fromTheOldScan)
	project.Launch().StartUp("").Stop()
	stored, _ := filepath.Glob(project.Home + "/state/locksql/seen/*.json")
	old := fmt.Sprintf(`{"version":1,"target":%q,"databases":{"main":{"main":{"customers":`+
		`{"id":false,"email":false,"country":false,"birth_date":false,"passport_no":false,"bio":false}}}}}`, db.Target("").Path)
	testkit.NoError(t, os.WriteFile(stored[0], []byte(old), 0o600))

	console := project.Launch("--auto")
	wantText(t, console.Answer(drive.ScanPrompt, ""), "2 columns in 1 table", "passport_no", "bio")
	console.Expect("Listening")
	wantRows(t, project.Query("SELECT passport_no, bio, birth_date FROM customers WHERE country = 'BE'"),
		`[["<redacted>","<redacted>","1980-01-02"]]`)
}

func TestReviewByReasonAndByName(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "ALTER TABLE customers ADD note text DEFAULT 'hi'; ALTER TABLE customers ADD memo text DEFAULT 'ho'")
	project := drive.NewProject(t, drive.Profile(db, ""))
	console := scanning(t, project)
	console.Answer(drive.ScanPrompt, "r")
	wantText(t, console.Answer(`Mask these 2 columns\? \[Y/n/e\]`, "e"), "free text near people: customers.memo, customers.note")
	console.Answer(`Mask main.customers.memo\? \[Y/n\]`, "what")
	console.Answer(`Mask main.customers.memo\? \[Y/n\]`, "n")
	console.Answer(`Mask main.customers.note\? \[Y/n\]`, "all")
	console.StartUp("s")
	wantRows(t, project.Query("SELECT memo, note, email FROM customers"), `[["ho","<redacted>","<redacted>"]]`)
}

func TestAStarredRuleDoesNotVouchForANewColumn(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"plain", "allow"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			db := newShop(t)
			project := drive.NewProject(t, drive.Profile(db, ""), drive.Rules("mask", "main.customers.email"),
				drive.Rules(kind, "main.customers.*", "main.customers.birth_date"))
			console := scanning(t, project)
			if shown := console.Expect("Listening"); strings.Contains(shown, "?") {
				t.Errorf("the scan asked about what the rule settles:\n%s", shown)
			}
			db.Exec(t, "ALTER TABLE customers ADD password text DEFAULT 'hunter2'; ALTER TABLE customers ADD status text DEFAULT 'active'")
			wantRows(t, project.Query("SELECT password, status FROM customers WHERE country = 'BE'"), `[["<redacted>","active"]]`)
			console.Press(":review\r")
			wantText(t, console.Answer(drive.ScanPrompt, "a"), "1 column in 1 table", "password")
			console.Expect("1 rule added")
			wantRows(t, project.Query("SELECT password, status FROM customers WHERE status = 'active'"), `[["<redacted>","active"]]`)
		})
	}
}

func TestReviewAfterAnIdleCloseAsksToConnect(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	project := settledProject(t, db, "", `limits.idle_timeout = "3s"`)
	console := project.Console("--auto")
	console.Expect("idle for 3s")
	db.Exec(t, "ALTER TABLE customers ADD phone text")
	console.Press(":review\r")
	wantText(t, console.Decide("n"), "connect to")
	console.Expect("the scan of main stopped")
	console.Type(":review")
	console.Decide("y")
	wantText(t, console.Answer(drive.ScanPrompt, "a"), "phone")
	console.Expect("1 rule added")
}

func TestFiveHundredTablesFitOnAScreen(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	script := "BEGIN;"
	for i := range 500 {
		script += fmt.Sprintf("CREATE TABLE t%d (email text, phone text, status text); INSERT INTO t%[1]d VALUES ('a@example.org', '+32 470 12 34 56', 'open');", i)
	}
	db.Exec(t, script+"COMMIT;")
	project := drive.NewProject(t, drive.Profile(db, ""))
	console := scanning(t, project)
	shown := console.Answer(drive.ScanPrompt, "r")
	console.Answer(`Mask email in .* and 497 more\? \[Y/n\]`, "all")
	shown += console.Answer(drive.ScanPrompt, "a")
	if wantText(t, shown, "email ×501", "status ×500"); strings.Count(shown, "\n") > 24 {
		t.Errorf("too long:\n%s", shown)
	}
	console.StartUp("s")
	wantRows(t, project.Query("SELECT phone FROM t499 WHERE status = 'open'"), masked)
}

func TestADamagedMemoryOfTheScanMeansScanningAgain(t *testing.T) {
	t.Parallel()
	project := drive.NewProject(t, drive.Profile(newShop(t), ""))
	project.Console().Stop()
	stored, _ := filepath.Glob(project.Home + "/state/locksql/seen/*.json")
	if len(stored) != 1 {
		t.Fatalf("stored: %v", stored)
	}
	launchWith := func(content string) *drive.Console {
		if err := os.WriteFile(stored[0], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return project.Launch()
	}
	console := launchWith(`{"version":1,"data`)
	wantText(t, console.Expect(drive.ScanPrompt), "cannot be read", "email")
	console.Stop()
	wantExit(t, launchWith(`{"version":3}`), 3, "format 3")
}

func TestAProfileWithNoDatabaseScansThemAll(t *testing.T) {
	t.Parallel()
	server := servers.Get(t, catalog.MariaDB)
	first, second, user := server.Create(t, shopSQL), server.Create(t, shopSQL), servers.UniqueName("scan")
	server.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT ON %s.* TO %[1]s; GRANT SELECT ON %[4]s.* TO %[1]s", user, servers.Password, first.Name, second.Name))
	t.Cleanup(func() { server.Exec(t, "DROP USER "+user) })
	project := drive.NewProject(t, drive.Profile(&servers.Database{Server: server}, user))
	console := project.Launch("--auto").StartUp("a")
	wantText(t, console.Text(), "4 columns in 2 tables may hold")
	for _, db := range []string{first.Name, second.Name} {
		wantRows(t, project.Query("SELECT email, country FROM customers", "--db", db), `[["<redacted>","BE"]]`)
	}
}

func TestEachPostgresDatabaseIsScannedApart(t *testing.T) {
	t.Parallel()
	// A server of its own, since every account may connect to every database of a shared one.
	server := servers.Start(t, catalog.Postgres, servers.Options{})
	server.CreateNamed(t, "first", "CREATE TABLE t (contact text, label text, kind text); INSERT INTO t VALUES ('ann@example.org', 'open', 'a')")
	second := server.CreateNamed(t, "second", `CREATE TABLE t (contact text, label text, kind text);
		INSERT INTO t VALUES ('none', 'She asked us to call her back about the parcel on some day next week.', 'b')`)
	project := drive.NewProject(t, drive.Profile(&servers.Database{Server: server.Server}, servers.Reader))
	project.Launch("--auto").StartUp("a")

	// A rule holds in every database: one is enough for a mask, and plain takes them all.
	wantRows(t, project.Query("SELECT contact FROM t WHERE kind = 'a'", "--db", "first"), masked)
	wantRows(t, project.Query("SELECT contact FROM t WHERE kind = 'b'", "--db", "second"), masked)
	wantOutcome(t, project.Query("SELECT kind FROM t WHERE label LIKE 'S%'", "--db", "first"), "pending")

	second.Exec(t, "ALTER TABLE t ADD fresh text DEFAULT '10.1.2.3'")
	wantRows(t, project.Query("SELECT fresh FROM t", "--db", "second"), masked)
	wantText(t, project.Query("SELECT 1").JSON, "first", "second")
}
