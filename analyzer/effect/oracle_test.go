package effect_test

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire/mysql"
	"github.com/locksql/locksql/wire/postgres"
	"github.com/locksql/locksql/wire/sqlite"
)

// world is a database whose tables have a column tag. It numbers the stored rows
// across all tables, no statement sets it, and it is NULL in new rows.
type world struct {
	*servers.Database
	catalog  *catalog.Catalog
	analyzer *analyzer.Analyzer
}

func newWorld(t *testing.T, db *servers.Database) *world {
	connect := mysql.Connect
	switch db.Engine {
	case catalog.Postgres:
		connect = postgres.Connect
		db.Exec(t, "SET jit = off")
	case catalog.SQLite:
		connect = sqlite.Connect
		db.Exec(t, "PRAGMA foreign_keys = ON")
	default:
	}
	conn := testkit.Get(connect(t.Context(), db.Target(servers.Admin)))(t)
	defer conn.Close()
	schema := testkit.Get(conn.Catalog(t.Context()))(t)
	return &world{db, schema, analyzer.New(schema, analyzer.Config{
		Ruling:  func(catalog.ColumnName) catalog.Ruling { return catalog.Ruling{} },
		Finding: func(catalog.ColumnName) catalog.Finding { return catalog.Finding{State: catalog.Scanned} },
		Tier:    syntax.TierAdmin, WriteDenylist: true,
	})}
}

func (w *world) reach(t *testing.T, write string) *effect.Reach {
	t.Helper()
	analysis, err := w.analyzer.Analyze(write, false)
	if err != nil {
		t.Fatalf("%s: %v", write, err)
	}
	return analysis.Reach
}

func (w *world) count(t *testing.T, c *effect.Change) int64 {
	t.Helper()
	if c.Count() == "" {
		return c.Listed
	}
	return testkit.Get(strconv.ParseInt(w.Value(t, c.Count()), 10, 64))(t)
}

// rows maps each tag to the text of its row.
func (w *world) rows(t *testing.T, tx *sql.Tx) map[string]string {
	texts := map[string]string{}
	for _, relation := range w.catalog.Relations {
		if relation.Kind != catalog.Table {
			continue
		}
		only := map[catalog.Engine]string{catalog.Postgres: "ONLY "}[w.Engine]
		rows := testkit.Get(tx.Query("SELECT * FROM " + only + relation.Table + " WHERE tag > 0"))(t)
		for rows.Next() {
			cells, pointers := make([]sql.NullString, len(relation.Columns)), []any{}
			for i := range cells {
				pointers = append(pointers, &cells[i])
			}
			testkit.NoError(t, rows.Scan(pointers...))
			texts[cells[0].String] = fmt.Sprint(cells)
		}
		testkit.NoError(t, rows.Err())
	}
	return texts
}

// verify runs a write and rolls it back. Every row that changed must be in a change's
// query, and unless that says AtMost, no other row may be. Its error is the engine's.
func (w *world) verify(t *testing.T, write string, reach *effect.Reach) error {
	t.Helper()
	found := map[string][]*effect.Change{}
	for _, c := range reach.Changes {
		if c.Event == catalog.Insert {
			continue
		}
		tags := w.Query(t, c.Rows("tag"))
		if count := w.count(t, c); count != int64(len(tags)) {
			t.Errorf("%s: %s counts %d rows and selects %d", write, c.Table, count, len(tags))
		}
		for _, tag := range tags {
			found[tag[0]] = append(found[tag[0]], c)
		}
	}
	most := reach.Affected(func(c *effect.Change) int64 { return w.count(t, c) })
	tx := testkit.Get(w.DB.Begin())(t)
	defer tx.Rollback() //nolint:errcheck // nothing is kept either way
	before := w.rows(t, tx)
	result, err := tx.Exec(write)
	if err != nil {
		return err
	}
	if affected, _ := result.RowsAffected(); affected > most {
		t.Errorf("%s: affected %d rows, past the bound of %d", write, affected, most)
	}
	after := w.rows(t, tx)
	doubtful := slices.ContainsFunc(reach.Changes, func(c *effect.Change) bool { return c.AtMost })
	// MySQL 9.6 no longer has InnoDB follow foreign keys, and leaves out some cascades, such as those of REPLACE.
	skipsCascades := w.Engine == catalog.MySQL && w.catalog.Version >= 90600
	for _, tag := range slices.Sorted(maps.Keys(before)) {
		fault := fault(found[tag], before[tag], after[tag], doubtful)
		if fault != "" && (fault != "did not change" || !skipsCascades) {
			t.Errorf("%s: the row %s %s", write, before[tag], fault)
		}
	}
	return nil
}

func fault(changes []*effect.Change, before, after string, doubtful bool) string {
	deletes := slices.ContainsFunc(changes, func(c *effect.Change) bool { return c.Event == catalog.Delete })
	exact := slices.DeleteFunc(slices.Clone(changes), func(c *effect.Change) bool { return c.AtMost })
	switch {
	case after == "" && !deletes:
		return "was deleted unforeseen"
	case after != before && changes == nil:
		return "changed unforeseen"
	case after != "" && after != before && deletes && len(changes) == 1 && !doubtful:
		return "was updated, not deleted"
	case len(exact) > 1 && (exact[0].Event != catalog.Update || exact[1].Event != catalog.Delete):
		return fmt.Sprint("is in ", len(exact), " changes")
	case len(exact) > 0 && after == before && (exact[0].Cause == effect.Cascade || exact[0].Event == catalog.Delete):
		return "did not change"
	}
	return ""
}
