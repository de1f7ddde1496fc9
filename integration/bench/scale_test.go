package bench

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal/termtest"
	"github.com/locksql/locksql/internal/testkit"
)

// growth holds figures taken at the usual size, then at ten times that.
type growth struct {
	out   table
	usual map[string]float64
}

func newGrowth(t *testing.T, usual, tenfold string) growth {
	return growth{newTable(t, "median ms", usual, tenfold, "growth"), map[string]float64{}}
}

func (g growth) add(name string, value float64) {
	if usual, found := g.usual[name]; found {
		g.out.row(name, figure(usual), figure(value), figure(value/usual))
	}
	g.usual[name] = value
}

func (g growth) time(t *testing.T, s statement, call contender) {
	g.add(s.name, race(t, s, call)[0].median)
}

// startUp leaves out the time that the human takes.
func startUp(project *drive.Project) (*drive.Console, float64) {
	started := time.Now()
	console := project.Launch("--auto").StartUp("a")
	return console, milliseconds(time.Since(started) - time.Duration(console.Answers)*termtest.Pause)
}

func timeSchema(t *testing.T, server *servers.Server) {
	const batch = 100
	db, g, made := server.Create(t), newGrowth(t, "500 tables", "5,000 tables"), 0
	for _, size := range []int{500, 5000} {
		for ; made < size; made += batch {
			db.Exec(t, series(batch, ";", func(n int) string {
				return fmt.Sprintf(`CREATE TABLE t%d (id integer PRIMARY KEY, email varchar(64), status varchar(12), total decimal(10,2), note text, due date);
					INSERT INTO t%[1]d VALUES (1, 'a@example.com', 'open', 1.5, 'Ring the bell twice, and leave it at the door', '2024-03-01')`, made+n)
			}))
		}
		project := drive.NewProject(t, drive.Profile(db, servers.Reader))
		console, took := startUp(project)
		g.add("first start, with scan", took)
		g.add("peak MiB", peak(t, console.Command))
		console.Stop()
		console, took = startUp(project)
		g.add("later start", took)

		query := command(project, "query", "--json", "--wait", "0s")
		g.time(t, statement{name: "tables", runs: 5, want: "t1"}, command(project, "tables"))
		g.time(t, statement{name: "describe", runs: 5, sql: "t7", want: "email"}, command(project, "describe"))
		g.time(t, statement{name: "point read", runs: 20, sql: "SELECT status FROM t7 WHERE id = 1", want: `[["open"]]`}, query)
		g.time(t, statement{name: "unknown column", runs: 5, sql: "SELECT missing FROM t7", want: string(refusal.UnknownName)}, query)
		g.time(t, statement{name: "unknown table", runs: 5, sql: "SELECT id FROM missing", want: string(refusal.UnknownName)}, query)
		g.time(t, statement{name: "probe's ticket", runs: 5, sql: "SELECT id FROM t7 WHERE email = 'a@example.com'", want: `"pending"`}, query)
		console.Stop()
	}
}

func timeLog(t *testing.T) {
	project, g, written := drive.NewProject(t, ""), newGrowth(t, "100,000 records", "a million"), 0
	for _, size := range []int{100_000, 1_000_000} {
		log, err := audit.Open(filepath.Join(project.Home, "state/locksql/audit.log"))
		testkit.NoError(t, err)
		for ; written < size; written++ {
			record := audit.Record{
				Event: []audit.Event{audit.Auto, audit.Run}[written%2], Profile: "dev", Engine: "postgres", Host: "127.0.0.1:5432", DB: "shop",
				Class: "READ", SQL: fmt.Sprintf("SELECT id, name, email FROM customers WHERE id = %d LIMIT 200", written), Peer: &audit.Peer{UID: 1000},
			}
			if written%10 == 0 {
				record.Event, record.Code, record.Span = audit.Refused, refusal.UnknownName, &refusal.Place{Line: 1, Col: 8, Token: "name"}
			}
			testkit.NoError(t, log.Append(record))
		}
		testkit.NoError(t, log.Close())
		g.time(t, statement{name: "stats", runs: 3, want: string(refusal.UnknownName)}, command(project, "stats"))
		g.time(t, statement{name: "audit verify", runs: 3, want: "records"}, command(project, "audit", "verify"))
	}
}
