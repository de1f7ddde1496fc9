package bench

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// driver times a query until its last row is read, and answers with that row.
func driver(t *testing.T, name, source string) contender {
	db, err := sql.Open(name, source)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return func(query string) ([]byte, time.Duration) {
		started := time.Now()
		rows, err := db.Query(query)
		testkit.NoError(t, err)
		columns, err := rows.Columns()
		testkit.NoError(t, err)
		cells := make([]any, len(columns))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		for rows.Next() {
			testkit.NoError(t, rows.Scan(cells...))
		}
		testkit.NoError(t, rows.Err())
		took := time.Since(started)
		return fmt.Appendln(nil, cells...), took
	}
}

func timeNative(t *testing.T, db *servers.Database) {
	project := shopProject(t, db)
	project.Console("--auto")
	address := project.Run("dsn")
	if address.Code != 0 {
		t.Fatalf("dsn: %s", address.Stderr)
	}
	ours, columns := strings.TrimSpace(address.Stdout), []string{"locksql", "direct"}
	var contenders []contender
	if db.Engine == catalog.Postgres {
		pooled := *db
		pooled.Server = db.PgBouncer(t)
		columns = append(columns, "PgBouncer")
		for _, source := range []string{ours, readerURL(db), readerURL(&pooled)} {
			// One round trip a statement, as on MySQL.
			contenders = append(contenders, driver(t, "pgx", source+"&default_query_exec_mode=exec"))
		}
	} else {
		contenders = []contender{
			driver(t, "mysql", "unix("+ours+")/"),
			driver(t, "mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s", servers.Reader, servers.Password, db.Address(), db.Name)),
		}
	}
	out := newTable(t, "median (p99) ms", append(columns, "ratio to direct")...)
	for _, s := range workload(t, "reads") {
		s.runs /= 2
		got := race(t, s, contenders...)
		var cells []string
		for _, timing := range got {
			cells = append(cells, timing.String())
		}
		out.row(s.name, append(cells, figure(got[0].median/got[1].median))...)
	}
}
