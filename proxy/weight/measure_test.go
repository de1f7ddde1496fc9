package weight

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql"
	"github.com/locksql/locksql/wire/postgres"
	"github.com/locksql/locksql/wire/sqlite"
)

// engines say how to connect, and how to learn the rows that a query really examines by running it.
var engines = map[catalog.Engine]struct {
	connect func(context.Context, wire.Target) (wire.Conn, error)
	measure func(*testing.T, *servers.Database, string) float64
}{
	catalog.Postgres: {postgres.Connect, measurePostgres},
	catalog.MySQL:    {mysql.Connect, measureMySQL},
	catalog.MariaDB:  {mysql.Connect, measureMySQL},
	catalog.SQLite:   {sqlite.Connect, measureSQLite},
}

// scale weighs statements on one database.
type scale struct {
	*servers.Database
	conn    wire.Conn
	catalog *catalog.Catalog
}

func newScale(t *testing.T, db *servers.Database) *scale {
	t.Helper()
	conn, err := engines[db.Engine].connect(t.Context(), db.Target(servers.Writer))
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	known, err := conn.Catalog(t.Context())
	testkit.NoError(t, err)
	return &scale{db, conn, known}
}

// weigh gives a read with no LIMIT one of 200, as `query` does, and returns the text that it weighed.
func (s *scale) weigh(t *testing.T, sql string, limits Limits) (Weight, string, error) {
	sql = syntax.Tidy(s.Engine.Dialect(), sql, 200).SQL
	tree, err := syntax.Parse(s.Engine.Dialect(), sql)
	if err != nil {
		return Weight{}, sql, err
	}
	// An analysis would list only the views that the statement uses.
	facts := Facts{Relations: slices.DeleteFunc(slices.Clone(s.catalog.Relations), func(r *catalog.Relation) bool {
		return r.Kind == catalog.View && !strings.Contains(sql, r.Table)
	})}
	if tree.Query != nil {
		facts.Limit, facts.Offset = number(tree.Query.Limit), number(tree.Query.Offset)
	}
	root, err := s.conn.Explain(t.Context(), wire.Statement{
		SQL: sql, Tier: tree.Tier, Verb: tree.Verb, Timeout: time.Minute, Catalog: s.catalog, Relations: facts.Relations,
	})
	return Weigh(root, facts, limits), sql, err
}

func (s *scale) measure(t *testing.T, sql string) float64 {
	return engines[s.Engine].measure(t, s.Database, sql)
}

func number(literal *syntax.Expr) int64 {
	if literal == nil {
		return 0
	}
	value, _ := strconv.ParseInt(literal.Name, 10, 64)
	return value
}

type postgresNode struct {
	Type    string  `json:"Node Type"`
	Rows    float64 `json:"Actual Rows"`
	Dropped float64 `json:"Rows Removed by Filter"`
	Loops   float64 `json:"Actual Loops"`
	Plans   []postgresNode
}

func (n postgresNode) examined() (rows float64) {
	if strings.HasSuffix(n.Type, "Scan") && n.Type != "Bitmap Index Scan" && n.Type != "Subquery Scan" || n.Type == "Materialize" {
		rows = (n.Rows + n.Dropped) * n.Loops
	}
	for _, child := range n.Plans {
		rows += child.examined()
	}
	return rows
}

func measurePostgres(t *testing.T, db *servers.Database, sql string) float64 {
	var plans []struct{ Plan postgresNode }
	testkit.NoError(t, json.Unmarshal([]byte(db.Value(t, "EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) "+sql)), &plans))
	return plans[0].Plan.examined()
}

// measureMySQL adds up the handler counters, which miss MySQL's short cut for a bare count(*).
func measureMySQL(t *testing.T, db *servers.Database, sql string) float64 {
	total := func() (reads float64) {
		for _, row := range db.Query(t, "SHOW SESSION STATUS WHERE variable_name LIKE 'Handler_read%' OR variable_name = 'Handler_icp_attempts'") {
			count, err := strconv.ParseFloat(row[1], 64)
			testkit.NoError(t, err)
			reads += count
		}
		return reads
	}
	first, second := total(), total()
	db.Query(t, sql)
	return total() - second - (second - first)
}

// measureSQLite counts the turns of every loop, which misses searches for one row and a bare count(*).
func measureSQLite(t *testing.T, db *servers.Database, sql string) float64 {
	tls := libc.NewTLS()
	defer tls.Close()
	out := tls.Alloc(8)
	defer tls.Free(8)
	text, err := libc.CString(db.Path + "\x00" + sql)
	testkit.NoError(t, err)
	defer libc.Xfree(tls, text)
	lib.Xsqlite3_open_v2(tls, text, out, lib.SQLITE_OPEN_READONLY, 0)
	handle := *at[uintptr](out)
	defer lib.Xsqlite3_close_v2(tls, handle)
	if code := lib.Xsqlite3_prepare_v2(tls, handle, text+uintptr(len(db.Path)+1), -1, out, 0); code != lib.SQLITE_OK {
		t.Fatalf("%s: result code %d", sql, code)
	}
	statement := *at[uintptr](out)
	defer lib.Xsqlite3_finalize(tls, statement)
	// SQLite counts only the loops that it marks as full scans, so mark them all.
	machine := at[lib.TVdbe](statement)
	program := unsafe.Slice(at[lib.TVdbeOp](machine.FaOp), machine.FnOp)
	for i, op := range program {
		if op.Fopcode == lib.OP_Next || op.Fopcode == lib.OP_Prev {
			program[i].Fp5 = lib.SQLITE_STMTSTATUS_FULLSCAN_STEP
		}
	}
	for more := true; more; {
		more = lib.Xsqlite3_step(tls, statement) == lib.SQLITE_ROW
	}
	return float64(lib.Xsqlite3_stmt_status(tls, statement, lib.SQLITE_STMTSTATUS_FULLSCAN_STEP, 0))
}

func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }
