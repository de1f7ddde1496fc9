package bench

import (
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
)

// goals are ratios to a peer.
var goals = map[string]float64{
	"point": 0.5, "page200": 0.5, "aggregate": 1.1, "page5000": 0.2, "cell20MiB": 0.3, "joins": 1,
}

const (
	memoryGoal    = 0.4
	renderingGoal = 0.6
	toolListGoal  = 6000
)

// field is locksql and its peers on one database.
type field struct {
	t                    *testing.T
	engine               catalog.Engine
	console              *drive.Console
	ours, dbhub, toolbox *server
	// firstAnswers holds the time from each one's spawn to its first rows.
	firstAnswers []string
	sizes, times table
}

func newField(t *testing.T, db *servers.Database, keys ...string) *field {
	project := shopProject(t, db, keys...)
	f := &field{t: t, engine: db.Engine, console: project.Console("--auto")}
	first := func(s *server) *server {
		s.query("SELECT id FROM customers WHERE id = 1 LIMIT 1")
		f.firstAnswers = append(f.firstAnswers, figure(milliseconds(time.Since(s.started))))
		return s
	}
	f.ours, f.dbhub, f.toolbox = first(serveLocksql(t, project)), first(serveDBHub(t, db)), first(serveToolbox(t, db))
	f.sizes = newTable(t, "bytes", "our text", "our JSON", "Toolbox", "ratio of our larger", "whole results, as sent")
	f.times = newTable(t, "median (p99) ms", "locksql", "DBHub", "Toolbox", "ratio")
	return f
}

func (f *field) time(statements []statement) {
	for _, s := range statements {
		got := race(f.t, s, f.ours.query, f.dbhub.query, f.toolbox.query)
		peer := min(got[1].median, got[2].median)
		if s.name == "point" {
			peer = got[1].median
		} else if s.name == "aggregate" && f.engine == catalog.SQLite {
			peer = got[2].median // the same SQLite, translated to Go
		}
		f.times.row(s.name, got[0].String(), got[1].String(), got[2].String(), against(got[0].median/peer, goals[s.name]))
	}
}

func (f *field) size(statements []statement, goal float64) {
	for _, s := range statements {
		text, structured, whole := f.ours.renderings(s.at(0).sql)
		theirs, _, theirWhole := f.toolbox.renderings(s.at(0).sql)
		f.sizes.row(s.name, figure(text), figure(structured), figure(theirs), against(max(text, structured)/theirs, goal), figure(whole)+" and "+figure(theirWhole))
	}
}

func timeMCP(t *testing.T, db *servers.Database) {
	f, reads := newField(t, db), workload(t, "reads")
	f.time(reads)
	ours, dbhub, toolbox := peak(t, f.ours.command)+peak(t, f.console.Command), peak(t, f.dbhub.command), peak(t, f.toolbox.command)
	f.time(workload(t, "bigcell"))
	f.times.row("peak MiB", figure(ours), figure(dbhub), figure(toolbox), against(ours/min(dbhub, toolbox), memoryGoal))
	f.times.row("first answer", f.firstAnswers...)

	f.size(reads, renderingGoal)
	ourTools, _ := f.ours.request("tools/list", "{}")
	theirTools, _ := f.toolbox.request("tools/list", "{}")
	f.sizes.row("tools/list", "", "", figure(float64(len(theirTools))), "ours "+against(float64(len(ourTools)), toolListGoal))
}

func timeShapes(t *testing.T, db *servers.Database) {
	loadShapes(t, db)
	f, shapes := newField(t, db, "limits.max_cell_chars = 10000"), workload(t, "shapes")
	f.time(shapes)
	f.size(shapes, 0)
}

func timeLox(t *testing.T, db *servers.Database) {
	alone, supervised := shopProject(t, db), shopProject(t, db)
	alone.Console("--auto")
	if output, err := supervised.Command("lox", "add", "locksql", "bench", "--profile", "dev").CombinedOutput(); err != nil {
		t.Fatalf("lox add: %v\n%s", err, output)
	}
	drive.Start(t, supervised.Command("lox", "run", "--same-user"), 80).StartUp("s")
	throughLox, direct := serveLocksql(t, supervised), serveLocksql(t, alone)
	out := newTable(t, "median (p99) ms over MCP", "through lox", "console alone", "ratio")
	for _, s := range workload(t, "reads")[:2] {
		s.runs = 300
		got := race(t, s, throughLox.query, direct.query)
		out.row(s.name, got[0].String(), got[1].String(), figure(got[0].median/got[1].median))
	}
}
