package corpus

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

var sets = flag.String("sets", "defog", "the sets of queries to run, of defog,spider,tpch,job")

// Nothing is masked, cut or too heavy, so that any difference is a fault.
const settings = `
detectors = []
limits.max_rows = 1000000
limits.max_cell_chars = 60000
limits.max_output_bytes = 16777216
limits.explain_rows_warn = 1000000000000000
limits.explain_rows_refuse = 1000000000000000
`

var dialects = map[syntax.Dialect]string{syntax.Postgres: "postgres", syntax.MySQL: "mysql", syntax.SQLite: "sqlite"}

// readsClock finds the queries whose two runs may give other values.
var readsClock = regexp.MustCompile(`(?i)\bnow\b|current_time`)

func TestAnswersAreTheEnginesOwn(t *testing.T) {
	servers.Shared(t, "corpus")
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		tally, dialect := map[string]int{}, dialects[server.Engine.Dialect()]
		for set := range strings.SplitSeq(*sets, ",") {
			queries := queriesOf(t, set, dialect)
			for _, name := range slices.Sorted(maps.Keys(queries)) {
				t.Run(set+"/"+name, func(t *testing.T) {
					data, _ := os.ReadFile(servers.Shared(t, "corpus", set, "schemas", name) + "/data." + dialect + ".sql") // some have none
					db := server.Create(t, servers.ReadShared(t, "corpus", set, "schemas", name, "schema."+dialect+".sql"), string(data))
					gate := inprocess.Start(t, inprocess.Options{DB: db, User: servers.Reader, Settings: settings, Console: inprocess.Unattended{}})
					gate.SetSwitches(proxy.Switches{Auto: true})
					for _, query := range queries[name] {
						tally[compare(t, gate, db, query)]++
					}
				})
			}
		}
		if t.Log(tally); tally["equal"] == 0 {
			t.Error("no rows were compared")
		}
	})
}

// queriesOf returns a set's queries in one dialect, by database.
func queriesOf(t *testing.T, set, dialect string) map[string][]string {
	queries := map[string][]string{}
	for line := range strings.Lines(servers.ReadShared(t, "corpus", set, "queries.jsonl")) {
		var query struct{ DB, Dialect, SQL string }
		if err := json.Unmarshal([]byte(line), &query); err != nil {
			t.Fatal(err)
		}
		if query.Dialect == dialect {
			queries[query.DB] = append(queries[query.DB], query.SQL)
		}
	}
	return queries
}

// compare runs a query through the gate and, as it was written, on the engine. It says how that went.
func compare(t *testing.T, gate *inprocess.Gate, db *servers.Database, query string) string {
	var got struct {
		Status string
		Rows   [][]json.RawMessage
	}
	err := rpc.Call(t.Context(), gate.Client, "", rpc.MethodQuery, rpc.QueryParams{PlanParams: rpc.PlanParams{SQL: query}},
		func(answer rpc.Answer) error { return json.Unmarshal(answer.Object, &got) })
	if err != nil || got.Status != "" {
		return excuse(t, db, query, err)
	}
	own := db.Query(t, query)
	if len(own) != len(got.Rows) {
		t.Errorf("%s: %d rows, and the engine gives %d", query, len(got.Rows), len(own))
		return "different"
	}
	if readsClock.MatchString(query) {
		return "equal in number, reads the clock"
	}
	ours, theirs := lines(got.Rows, fromJSON), lines(own, func(cell string) string { return cell })
	switch {
	case len(own) == 0:
		return "both empty"
	case slices.Equal(ours, theirs):
		return "equal"
	case slices.Equal(slices.Sorted(slices.Values(ours)), slices.Sorted(slices.Values(theirs))):
		return "equal in another order"
	}
	if variesByConnection(t, db, query, theirs) {
		return "equal in number, the engine's own rows vary"
	}
	t.Errorf("%s:\n got %.300q\nwant %.300q", query, ours[:min(5, len(ours))], theirs[:min(5, len(theirs))])
	return "different"
}

// variesByConnection reports whether the engine disagrees with its first answer. MariaDB
// breaks ties by memory address, which decides the rows that a LIMIT keeps.
func variesByConnection(t *testing.T, db *servers.Database, query string, first []string) bool {
	db.DB.SetMaxOpenConns(0)
	defer db.DB.SetMaxOpenConns(1)
	for range 40 {
		// While the last connection is held, the query takes a new one.
		held, err := db.DB.Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer held.Close()
		again := lines(db.Query(t, query), func(cell string) string { return cell })
		if !slices.Equal(slices.Sorted(slices.Values(first)), slices.Sorted(slices.Values(again))) {
			return true
		}
	}
	return false
}

// excuse accepts a failure only for a string in double quotes, or where the engine fails too.
func excuse(t *testing.T, db *servers.Database, query string, err error) string {
	if err != nil && db.Engine.Dialect() != syntax.Postgres && strings.Contains(query, `"`) {
		if refused := api.AsError(err).Refusal; refused != nil && (refused.Code == refusal.UnknownName || refused.Code == refusal.UnsupportedSyntax) {
			return "refused for a string in double quotes"
		}
	}
	if _, rejected := db.DB.ExecContext(t.Context(), query); rejected != nil {
		return "rejected by the engine too"
	}
	t.Errorf("%s did not run: %v", query, err)
	return "not run"
}

func lines[Cell any](rows [][]Cell, text func(Cell) string) []string {
	joined := make([]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			joined[i] += canonical(text(cell)) + "\t"
		}
	}
	return joined
}

func fromJSON(cell json.RawMessage) string {
	text := string(cell)
	if text == "null" {
		return "NULL"
	}
	_ = json.Unmarshal(cell, &text) // a number or a boolean is its own text
	if digits, binary := strings.CutPrefix(text, `\x`); binary {
		if data, err := hex.DecodeString(digits); err == nil {
			return string(data)
		}
	}
	return text
}

// canonical undoes the drivers' parsing of numbers and times.
func canonical(cell string) string {
	if number, err := strconv.ParseFloat(cell, 64); err == nil {
		if float64(float32(number)) == number && number != math.Trunc(number) {
			number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', -1, 32), 64)
		}
		return strconv.FormatFloat(number, 'g', 15, 64)
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateTime + "Z07", time.DateOnly} {
		if moment, err := time.Parse(layout, cell); err == nil {
			return moment.UTC().Format(time.RFC3339Nano)
		}
	}
	return cell
}
