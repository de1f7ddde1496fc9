package drivers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestMain(m *testing.M) { drive.Main(m) }

func TestExport(t *testing.T) {
	db := servers.Get(t, catalog.Postgres).Create(t, `
		CREATE TABLE items (id bigint PRIMARY KEY, owner text, label text, price numeric, sold bool, raw bytea);
		INSERT INTO items VALUES (-1, 'Ada', '=1+1', -2.50, true, '\x00ff'), (0, NULL, E'a,"b"\n', NULL, NULL, NULL),
			(9007199254740993, 'Bo', '', 0, false, '');
		CREATE TABLE many AS SELECT n, repeat('ab ', 100) AS body FROM generate_series(1, 5000) n`)
	project := drive.NewProject(t, drive.Profile(db, servers.Writer, `tier = "write"`, "limits.stream_rows = 5000"),
		drive.Rules("mask", "*.items.owner"), drive.Rules("allow", "*.items.id", "*.items.label", "*.items.raw", "*.many.*"))
	console, dir := project.Console("--auto"), t.TempDir()
	export := func(name, sql string, flags ...string) (answer, content string) {
		path := filepath.Join(dir, name)
		answer = project.Run(append([]string{"export", "--json", "--output", path, sql}, flags...)...).Stdout
		data, _ := os.ReadFile(path)
		return answer, string(data)
	}
	const all = `SELECT *, id AS label FROM items ORDER BY id`
	for name, want := range map[string]string{
		"a.csv": "id,owner,label,price,sold,raw,label\n-1,<redacted>,\"'=1+1\",-2.50,true,\\x00ff,-1\n" +
			"0,,\"a,\"\"b\"\"\n\",,,,0\n9007199254740993,<redacted>,\"\",0,false,\\x,9007199254740993\n",
		"a.JSONL": `{"id":-1,"owner":"<redacted>","label":"=1+1","price":"-2.50","sold":true,"raw":"\\x00ff","label_2":-1}
{"id":0,"owner":null,"label":"a,\"b\"\n","price":null,"sold":null,"raw":null,"label_2":0}
{"id":"9007199254740993","owner":"<redacted>","label":"","price":"0","sold":false,"raw":"\\x","label_2":"9007199254740993"}
`} {
		if answer, got := export(name, all); answer != "{\"rows\":3}\n" || got != want {
			t.Errorf("%s: %s%s", name, answer, got)
		}
	}

	_, whole := export("many.csv", "SELECT * FROM many")
	if lines := strings.Count(whole, "\n"); lines != 5001 {
		t.Errorf("%d lines", lines)
	}
	for sql, why := range map[string]string{
		"SELECT * FROM many UNION ALL SELECT 0, ''": "limits.stream_rows", "SELECT body, 1 / (n - 4000) FROM many": "division by zero",
		"DELETE FROM many RETURNING *": "only a read",
	} {
		answer, left := export("many.csv", sql)
		if testkit.Contains(t, answer, why); left != whole {
			t.Errorf("%s changed the file", sql)
		}
	}

	const reviewed = "SELECT id FROM items WHERE owner LIKE 'A%'"
	answer, _ := export("later.csv", reviewed, "--wait", "0s")
	_, rest, _ := strings.Cut(answer, `"ticket":"`)
	ticket, _, _ := strings.Cut(rest, `"`)
	console.Decide("y")
	testkit.Contains(t, project.Run("run", ticket).Stderr, "export resumes")
	if files := testkit.Get(os.ReadDir(dir))(t); len(files) != 3 {
		t.Errorf("the folder holds %v", files)
	}
	if answer, got := export("later.csv", ticket); got != "id\n-1\n" {
		t.Errorf("%s%s", answer, got)
	}
}

func TestThePortTakesOnlyItsPassword(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db := server.Create(t, accounts)
		project := drive.NewProject(t, drive.Profile(db, servers.Reader), accountRules)
		project.Console("--auto")
		address := strings.TrimSpace(project.Run("dsn", "--tcp").Stdout)
		scheme, rest, _ := strings.Cut(address, "://")
		password := rest[len("locksql:"):strings.IndexByte(rest, '@')]
		if again := project.Run("dsn", "--tcp").Stdout; again != address+"\n" || !strings.Contains(rest, "@127.0.0.1:") {
			t.Errorf("got %s and then %s", address, again)
		}
		(&fixture{db: db, address: rest}).connect(t).reads("SELECT owner FROM accounts WHERE id = 1", "<redacted>")
		for _, wrong := range []string{"", "x", strings.ToLower(password)} {
			other := strings.Replace(rest, password, wrong, 1)
			if scheme == "mysql" {
				testkit.Contains(t, fmt.Sprint((&fixture{db: db, address: other}).open(t).Ping()), "1045")
				continue
			}
			_, err := pgconn.Connect(t.Context(), scheme+"://"+other)
			testkit.Contains(t, fmt.Sprint(err), "28P01")
		}
		if strings.Contains(project.AuditText(), password) {
			t.Error("the audit log holds the password")
		}
	})
}
