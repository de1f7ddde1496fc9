package analyzer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/wire"
)

// orderTwin is one of two databases that differ only in their hidden values.
type orderTwin struct {
	conn     wire.Conn
	catalog  *catalog.Catalog
	analyzer *analyzer.Analyzer
}

func newOrderTwin(t *testing.T, server *servers.Server, hidden string) orderTwin {
	fill := strings.NewReplacer("HIDDEN", hidden, "PADDING", "'"+strings.Repeat("x", 190)+"'", "SERIAL_KEY", serialKeys[server.Engine.Dialect()])
	db := server.Create(t)
	for _, line := range linesFor(t, "testdata/order.sql", server.Engine) {
		db.Exec(t, fill.Replace(line))
	}
	if server.Engine == catalog.Postgres {
		// These make the planner as fond of indexes as it is on a large table.
		db.Exec(t, "VACUUM", "ALTER DATABASE "+db.Name+" SET random_page_cost = 0.1")
	}
	db.Analyze(t)
	config := shopConfig()
	config.MaxRows = 1000
	config.Ruling = func(name catalog.ColumnName) catalog.Ruling {
		if name.Column == "email" {
			return catalog.Ruling{Mask: catalog.MaskRedact}
		}
		return catalog.Ruling{Plain: name.Column != "note"}
	}
	schema := readCatalog(t, db)
	return orderTwin{connect(t, db), schema, analyzer.New(schema, config)}
}

// shownRows keeps what an agent sees of a result.
type shownRows struct {
	outputs []analyzer.Output
	lines   []string
}

func (r *shownRows) Columns(columns []wire.Column) error {
	for _, column := range columns {
		r.lines = append(r.lines, column.Name)
	}
	return nil
}

func (r *shownRows) Row(cells []wire.Cell) error {
	line := ""
	for i, cell := range cells {
		if i >= len(r.outputs) || r.outputs[i].Mask == "" {
			line += string(cell.Data) + "|"
		}
	}
	r.lines = append(r.lines, line)
	return nil
}

// run gives the answer to a statement, either as the analysis has it run or as it was written.
func (o orderTwin) run(t *testing.T, sql string, analysis *analyzer.Analysis, guarded bool) []string {
	statement := wire.Statement{SQL: sql, Tier: analysis.Tier, Verb: analysis.Verb, RowBound: 1000, Catalog: o.catalog}
	if guarded {
		statement.SQL, statement.Access = analysis.Run, analysis.Access
	}
	rows := &shownRows{outputs: analysis.Outputs}
	var err error
	if analysis.Tier == syntax.TierRead {
		err = o.conn.Read(t.Context(), statement, rows)
	} else {
		_, err = o.conn.Exec(t.Context(), statement, rows)
	}
	if state := wire.StateOf(err); err != nil && state != "22012" {
		t.Errorf("%s: %v, %s", statement.SQL, err, state)
	}
	return append(rows.lines, fmt.Sprint(err))
}

func orderVerdict(sql string, analysis *analyzer.Analysis, err error) string {
	switch {
	case err != nil:
		return verdict(analysis, err)
	case !analysis.Inert():
		return "asks"
	case analysis.Run == sql && fmt.Sprint(analysis.Access) == fmt.Sprint(catalog.Access{}):
		return "same"
	}
	return "fixed"
}

func TestRowOrderTellsNothing(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		a, b := newOrderTwin(t, server, "(n * 7 % 307)"), newOrderTwin(t, server, "(n * 2011 % 90001)")
		traps := 0
		for number, line := range linesFor(t, "testdata/order.txt", server.Engine) {
			script, want, _ := strings.Cut(line, " => ")
			for i, sql := range strings.Split(script, "; ") {
				sql = syntax.Tidy(server.Engine.Dialect(), sql, 1000).SQL
				analysis, err := a.analyzer.Analyze(sql, false)
				if got := orderVerdict(sql, analysis, err); i == 0 && got != want {
					t.Errorf("line %d: %s: got %s, want %s (%v)", number, sql, got, want, err)
				}
				if err != nil || !analysis.Inert() {
					break
				}
				first := a.run(t, sql, analysis, true)
				if second := b.run(t, sql, analysis, true); !slices.Equal(first, second) {
					t.Errorf("line %d: %s tells the twins apart:\n%.200q\n%.200q", number, analysis.Run, first[:min(6, len(first))], second[:min(6, len(second))])
				}
				if analysis.Tier != syntax.TierRead {
					continue
				}
				unguarded := a.run(t, sql, analysis, false)
				if !slices.Equal(unguarded, b.run(t, sql, analysis, false)) {
					traps++
				}
				if !analysis.Explain && (unguarded[0] != first[0] || len(unguarded) != len(first) && !strings.Contains(sql, " / ")) {
					t.Errorf("line %d: %s has other labels or another number of rows than as written", number, analysis.Run)
				}
			}
		}
		if t.Logf("%d statements tell the twins apart when they run as written", traps); traps < 15 {
			t.Error("too few to prove anything")
		}
	})
}

// Rows that tie on such a column's nullness still differ in what they show.
func TestAColumnWithOpenPathsIsNotSortedByNullness(t *testing.T) {
	db := servers.Get(t, catalog.SQLite).Create(t, "CREATE TABLE t (email text PRIMARY KEY, doc text) WITHOUT ROWID")
	for want, paths := range map[bool][]catalog.JSONPath{true: nil, false: {"code"}} {
		config := shopConfig()
		config.Ruling = func(name catalog.ColumnName) catalog.Ruling {
			if name.Column == "doc" {
				return catalog.Ruling{Mask: catalog.MaskRedact, Paths: paths}
			}
			return catalog.Ruling{Mask: catalog.MaskRedact}
		}
		analysis, err := analyzer.New(readCatalog(t, db), config).Analyze("SELECT doc FROM t LIMIT 5", false)
		if err != nil || analysis.Inert() != want {
			t.Errorf("with paths %v: %+v, %v", paths, analysis, err)
		}
	}
}
