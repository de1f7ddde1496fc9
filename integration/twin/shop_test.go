package twin

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

// Events and staff have their masks on a child only. No scan has seen leads.fresh.
const (
	unseenColumn = "fresh"
	shopRules    = `
[[mask]]
column = "*.customers.name"
[[mask]]
column = "*.customers.born"
[[mask]]
column = "*.customers.secrets"
[[mask]]
column = "*.*.email"
[[mask]]
column = "*.*.salary"
[[mask]]
column = "*.events_old.who"
[[mask]]
column = "*.managers.alias"
[[plain]]
columns = ["*.*.id", "*.*.customer_id", "*.customers.country", "*.leads.country", "*.people.country", "*.staff.country", "*.letters.country", "*.tenants.country",
	"*.*.joined", "*.*.placed", "*.*.doc", "*.leads.name",
	"*.orders.total", "*.orders.status", "*.accounts.total", "*.accounts.status", "*.events.status", "*.shards.status", "*.vaults.status", "*.managers.status"]
`
)

type kind string

const (
	integer  kind = "int"
	text     kind = "text"
	date     kind = "date"
	document kind = "json"
)

type class byte

const (
	plain    class = 0
	masked   class = '!'
	unvetted class = '?'
)

// column is what the test believes of a column. It only weights the generator and fills the tables.
type column struct {
	table, name string
	kind        kind
	class       class
	generated   bool
}

func (c column) hidden() bool { return c.class != plain }

// relation is something to read from. Its id, where not null, tells its rows apart.
type relation struct {
	name    string
	columns []column
	// rows is how many the test stores in it.
	rows int
	// reveals says that its definition shows more of masked values than which are equal.
	reveals bool
}

// shop lists columns as name:kind, text by default, after ! if masked, ? if unvetted and = if generated.
var shop = []struct {
	engines, name, columns string
	rows                   int
	reveals                bool
}{
	{name: "customers", rows: 12, columns: "id:int !name !email !salary:int !born:date country joined:date ?note ?card ?prefs:json !secrets:json"},
	{name: "orders", rows: 12, columns: "id:int customer_id:int total:int status placed:date ?memo doc:json"},
	{name: "leads", rows: 8, columns: "id:int !email name country !fresh"},
	{name: "people", rows: 8, columns: "id:int !email ?note country =!folded =?piece =land"},
	{name: "accounts", rows: 8, columns: "id:int ?contact !email total:int status"},
	{name: "vaults", rows: 8, columns: "id:int !salary:int status"},
	{name: "v", columns: "id:int !x !country land ?status !total:int"},
	{name: "vv", columns: "id:int !label land ?remark"},
	{name: "v_both", columns: "id:int !x ?note"},
	{name: "v_computed", columns: "id:int !shout ?piece land"},
	{name: "v_totals", columns: "id:int memos:int total:int"},
	{name: "v_filtered", reveals: true, columns: "id:int country"},
	{name: "v_ranked", reveals: true, columns: "id:int place:int"},
	{engines: "postgres", name: "mv", columns: "id:int !x ?piece country"},
	{engines: "postgres", name: "events", rows: 8, columns: "id:int !who status"},
	{engines: "postgres", name: "events_new", columns: "id:int !who status"},
	{engines: "postgres,mysql,mariadb", name: "shards", rows: 8, columns: "id:int !salary:int status"},
	{engines: "postgres", name: "shards_even", reveals: true, columns: "id:int !salary:int status"},
	{engines: "mysql,mariadb", name: "shards PARTITION (p0)", reveals: true, columns: "id:int !salary:int status"},
	{engines: "postgres", name: "staff", columns: "id:int !alias country"},
	{engines: "postgres", name: "managers", rows: 8, columns: "id:int !alias country status"},
	{engines: "postgres", name: "letters", rows: 8, columns: "id:int ?note country"},
	{engines: "postgres", name: "tenants", rows: 8, columns: "id:int !email country"},
}

func includes(engines string, engine catalog.Engine) bool {
	return engines == "" || slices.Contains(strings.Split(engines, ","), string(engine))
}

// forEngine returns a line of test data less its @ prefix, or "" if it is for other engines.
func forEngine(line string, engine catalog.Engine) string {
	line = strings.TrimSpace(line)
	if prefixed, ok := strings.CutPrefix(line, "@"); ok {
		engines, rest, _ := strings.Cut(prefixed, " ")
		if !includes(engines, engine) {
			return ""
		}
		return rest
	}
	return line
}

func readLines(t *testing.T, name string, engine catalog.Engine) (lines []string) {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if line = forEngine(line, engine); line != "" && !strings.HasPrefix(line, "--") {
			lines = append(lines, line)
		}
	}
	return lines
}

func relationsOf(engine catalog.Engine) (relations []relation) {
	for _, entry := range shop {
		if !includes(entry.engines, engine) {
			continue
		}
		r := relation{name: entry.name, rows: entry.rows, reveals: entry.reveals}
		for word := range strings.FieldsSeq(entry.columns) {
			c := column{kind: text}
			word, c.generated = strings.CutPrefix(word, "=")
			if mark := class(word[0]); mark == masked || mark == unvetted {
				c.class, word = mark, word[1:]
			}
			name, declared, typed := strings.Cut(word, ":")
			if c.name = name; typed {
				c.kind = kind(declared)
			}
			r.columns = append(r.columns, c)
		}
		relations = append(relations, r)
	}
	return relations
}

// createShop makes a database that holds one world's values, with statistics.
func createShop(t *testing.T, server *servers.Server, w world) *servers.Database {
	db := server.Create(t, readLines(t, "shop.sql", server.Engine)...)
	stopUpkeep(t, db)
	db.Exec(t, w.fill(server.Engine))
	if server.Engine == catalog.Postgres {
		// The costs make the planner as fond of indexes as it is on a large table.
		db.Exec(t, "REFRESH MATERIALIZED VIEW mv", "VACUUM", "ALTER DATABASE "+db.Name+" SET seq_page_cost = 20")
	}
	db.Analyze(t)
	if server.Engine == catalog.MySQL {
		db.Query(t, "ANALYZE TABLE customers UPDATE HISTOGRAM ON name, salary, born, note, card")
	}
	if server.Engine == catalog.MariaDB {
		db.Query(t, "ANALYZE TABLE customers PERSISTENT FOR ALL")
	}
	return db
}

// stopUpkeep keeps the server from tending each twin at a moment of its own. InnoDB may find a table empty in the
// middle of a refill, and after PostgreSQL's vacuum the next row that is written comes first.
func stopUpkeep(t *testing.T, db *servers.Database) {
	switch db.Engine.Dialect() {
	case syntax.MySQL:
		for _, table := range storedTables(db.Engine) {
			db.Exec(t, "ALTER TABLE "+table.name+" STATS_AUTO_RECALC = 0")
		}
	case syntax.Postgres:
		for _, table := range db.Query(t, "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'") {
			db.Exec(t, "ALTER TABLE "+table[0]+" SET (autovacuum_enabled = off)")
		}
	}
}
