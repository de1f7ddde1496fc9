package mysqlfront_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func testPrograms(t *testing.T, f *front) {
	for engine, name := range map[catalog.Engine]string{catalog.MySQL: "mysql", catalog.MariaDB: "mariadb"} {
		program, err := servers.Program(engine, name)
		if err != nil {
			servers.Missing(t, "the "+name+" client")
		}
		for _, login := range []string{"--skip-password", "--password=anything"} {
			client := exec.Command(program, "--no-defaults", "--socket="+f.socket, login, "--batch", "--force", "--unbuffered", "--show-warnings")
			client.Stdin = strings.NewReader("USE " + f.db.Name + ";\nSELECT id, name, card FROM customers WHERE id = 1;\nSELECT hex(name) FROM customers;\nSHOW TABLES LIKE 'k%';")
			output, _ := client.CombinedOutput()
			for _, part := range []string{
				"id\tname\tcard\n1\t<redacted>\t<redacted>\n",
				"ERROR 1227 (42000) at line 3: refused [E_MASKED_EXPRESSION]", "Tables_in_" + f.db.Name + " (k%)\nkinds\n",
			} {
				if !strings.Contains(string(output), part) {
					t.Errorf("%s %s: no %q in:\n%s", name, login, part, output)
				}
			}
		}
		if engine != f.db.Engine {
			continue
		}
		dumper := testkit.Get(servers.Program(engine, "mysqldump"))(t)
		dump, err := exec.Command(dumper, "--no-defaults", "--socket="+f.socket, "--no-tablespaces",
			"--loose-column-statistics=0", f.db.Name, "customers").CombinedOutput()
		if err != nil || !strings.Contains(string(dump), "(1,'<redacted>','<redacted>','write to <redacted>','<redacted>')") {
			t.Errorf("mysqldump: %v\n%s", err, dump)
		}
	}
}

const mysql2Script = `(async () => {
	const db = await require('mysql2/promise').createConnection({socketPath: process.argv[1], timezone: 'Z'});
	const show = ([rows]) => console.log(JSON.stringify(rows));
	show(await db.query('SELECT id, name, card FROM customers WHERE id = ?', [1]));
	for (const id of [1, 2]) show(await db.execute('SELECT id, name, card FROM customers WHERE id = ? LIMIT ?', [id, 5]));
	show(await db.execute('SELECT moment, span, price FROM kinds WHERE day = ? AND raw = ? AND ?', [new Date('2026-01-15'), Buffer.from([0, 255]), true]));
	show(await db.execute('SELECT doc FROM kinds WHERE id = -1'));
	await db.execute('SELECT hex(name) FROM customers').catch(error => console.log(error.code));
	await db.end();
})()`

func testMySQL2(t *testing.T, f *front) {
	const want = `[{"id":1,"name":"<redacted>","card":"<redacted>"}]
[{"id":1,"name":"<redacted>","card":"<redacted>"}]
[{"id":2,"name":"<redacted>","card":"<redacted>"}]
[{"moment":"2026-01-15T01:02:03.000Z","span":"-100:02:03.250","price":"-1234.50"}]
[{"doc":{"a":1}}]
ER_SPECIFIC_ACCESS_DENIED_ERROR
`
	if got := drive.Node(t, "mysql2", mysql2Script, f.socket); got != want {
		t.Errorf("got:\n%s", got)
	}
}
