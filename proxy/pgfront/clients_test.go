package pgfront_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// run returns a program's output, with each run of spaces as one.
func run(t *testing.T, name, input string, args ...string) string {
	t.Helper()
	program, err := servers.Program(catalog.Postgres, name)
	if err != nil {
		servers.Missing(t, name)
	}
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin, command.Env = strings.NewReader(input), append(os.Environ(), "LC_ALL=C")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", name, err, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

func testPsql(t *testing.T, f *front) {
	schema := f.db.Schema
	cases := map[string][]string{
		"SELECT id, name FROM customers WHERE id = 1;": {"1 | <redacted> (1 row)"},
		"SELECT upper(name) FROM customers;":           {"ERROR: refused [E_MASKED_EXPRESSION]", "LINE 1:", "HINT:"},
		`\dt`:                                          {schema + " | customers | table " + schema + " | kinds | table " + schema + " | orders | table (3 rows)"},
		`\dt+ ord*`:                                    {"orders | table (1 row)"},
		`\dv`:                                          {"labels | view (1 row)"},
		`\d`:                                           {"(4 rows)"},
		`\dn`:                                          {schema},
		`\l`:                                           {f.db.Name + " (1 row)"},
		`\d missing`:                                   {"Did not find any relation"},
		`\d labels`:                                    {`View "` + schema + `.labels"`, "label |"},
		`\d+ customers`:                                {"| masked card |", "| not null |"},
		`\d orders`:                                    {`Table "` + schema + `.orders"`, "| 'none'", "FOREIGN KEY (customer) REFERENCES " + schema + ".customers(id)"},
		"SHOW TABLES;":                                 {"labels | view"},
	}
	if f.db.Engine == catalog.Postgres {
		// The server itself answers these.
		maps.DeleteFunc(cases, func(input string, _ []string) bool { return input[0] == '\\' })
		cases[`\d logs."Odd name"`] = []string{"n | integer"}
		cases[`\d customers`] = []string{`"customers_pkey" PRIMARY KEY, btree (id)`}
		cases[`SET search_path = logs; SELECT count(n) FROM "Odd name";`] = []string{"0 (1 row)"}
	}
	cases[`\copy customers (id, name, note) TO STDOUT CSV`] = []string{"1,<redacted>,write to <redacted> 2,<redacted>,"}
	cases["\\set FETCH_COUNT 1\nSELECT name FROM customers;"] = []string{"<redacted> <redacted> (2 rows)"}
	for input, parts := range cases {
		output := run(t, "psql", input, "-X", f.url)
		if wantParts(t, output, parts...); strings.Contains(output, "out of range") || strings.Contains(output, "Marker") {
			t.Errorf("%s: %s", input, output)
		}
	}
}

func testPgbench(t *testing.T, f *front) {
	script := filepath.Join(t.TempDir(), "read.sql")
	testkit.NoError(t, os.WriteFile(script, []byte(`\set id random(1, 2)
BEGIN;
SELECT id AS got, length(word) AS size FROM orders WHERE id = :id \gset
SELECT name FROM customers WHERE id = :got;
END;`), 0o600))
	for _, mode := range []string{"simple", "extended", "prepared"} {
		wantParts(t, run(t, "pgbench", "", "-n", "-M", mode, "-c", "2", "-t", "10", "-f", script, f.url), "processed: 20/20")
	}
}

const nodeScript = `(async () => {
	const db = new (require('pg').Client)({connectionString: process.argv[1]});
	await db.connect();
	const show = ({rows}) => console.log(rows.map(row => Object.values(row).join()).join(';'));
	show(await db.query('SELECT id, name FROM customers WHERE id = 1'));
	for (const id of [1, 2]) show(await db.query({name: 'one', text: 'SELECT id, name FROM customers WHERE id = $1 LIMIT $2', values: [id, 5]}));
	show(await db.query('SELECT id FROM kinds WHERE raw = $1', [Buffer.from([0, 255])]));
	show(await db.query({text: 'SELECT id FROM orders ORDER BY id LIMIT 5', rows: 2}));
	await db.query('SELECT upper(name) FROM customers WHERE id = $1', [1]).catch(error => console.log(error.code));
	await db.end();
})()`

func testNode(t *testing.T, f *front) {
	const want = "1,<redacted>\n1,<redacted>\n2,<redacted>\n1\n1;2;3;4;5\n42501\n"
	if got := drive.Node(t, "pg", nodeScript, f.url); got != want {
		t.Errorf("got:\n%s", got)
	}
}
