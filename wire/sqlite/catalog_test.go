package sqlite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/wire"
)

func TestCatalog(t *testing.T) {
	db := create(t, shop, `
		CREATE TABLE "Odd ""one" (a int, b text NOT NULL DEFAULT 'x', c any, "D" text AS (lower(b)), PRIMARY KEY (b, a),
			FOREIGN KEY (b) REFERENCES customers (EMAIL), FOREIGN KEY (a) REFERENCES gone) STRICT, WITHOUT ROWID;
		CREATE UNIQUE INDEX "part(" ON "Odd ""one" (a, substr(b, 1, 2)) WHERE a > 0;
		CREATE TABLE descending (id integer PRIMARY KEY DESC);
		CREATE VIEW broken AS SELECT * FROM gone;
		CREATE VIRTUAL TABLE docs USING fts5(body); CREATE TABLE docs_archive (id integer PRIMARY KEY AUTOINCREMENT)`)
	_, got := loadCatalog(t, connect(t, db, servers.Reader))
	if diff := cmp.Diff([]string{`Odd "one`, "broken", "customers", "descending", "docs", "docs_archive", "names", "orders"}, slices.Sorted(maps.Keys(got))); diff != "" {
		t.Fatal(diff)
	}
	name := func(table string) catalog.Name { return catalog.Name{Schema: "main", Table: table} }
	for _, want := range []*catalog.Relation{
		{
			Name: name("orders"), Kind: catalog.Table, EstimatedRows: 3,
			Columns: []catalog.Column{
				{Name: "id", Type: "INTEGER", Kind: catalog.KindInteger, GeneratedKey: true},
				{Name: "customer_id", Type: "INT", Nullable: true}, {Name: "total", Type: "REAL", Nullable: true},
			},
			Indexes: []catalog.Index{
				{Name: "rowid", Columns: []string{"id"}, Unique: true, Primary: true, Clustered: true}, {Name: "orders_customer", Columns: []string{"customer_id"}},
			},
			ForeignKeys: []catalog.ForeignKey{{Columns: []string{"customer_id"}, Target: name("customers"), TargetColumns: []string{"id"}, OnDelete: catalog.Cascade}},
		},
		{
			Name: name(`Odd "one`), Kind: catalog.Table,
			Columns: []catalog.Column{
				{Name: "a", Type: "INT", Kind: catalog.KindInteger}, {Name: "b", Type: "TEXT", Kind: catalog.KindText, Default: "'x'"},
				{Name: "c", Type: "ANY", Nullable: true}, {Name: "D", Type: "TEXT", Nullable: true, Generated: "lower(b)"},
			},
			Indexes: []catalog.Index{
				{Name: `sqlite_autoindex_Odd "one_1`, Columns: []string{"b", "a"}, Unique: true, Primary: true, Clustered: true},
				{Name: "part(", Columns: []string{"a", "substr(b, 1, 2)"}, Predicate: "a > 0", Excludes: true},
			},
			ForeignKeys: []catalog.ForeignKey{{Columns: []string{"b"}, Target: name("customers"), TargetColumns: []string{"email"}}},
		},
		{
			Name: name("descending"), Kind: catalog.Table, Columns: []catalog.Column{{Name: "id", Type: "INTEGER", Nullable: true}},
			Indexes: []catalog.Index{{Name: "sqlite_autoindex_descending_1", Columns: []string{"id"}, Unique: true, Primary: true}},
		},
		{
			Name: name("names"), Kind: catalog.View, EstimatedRows: -1, Definition: "SELECT name FROM customers",
			Columns: []catalog.Column{{Name: "label", Type: "TEXT", Nullable: true}},
		},
		{Name: name("broken"), Kind: catalog.View, EstimatedRows: -1, Definition: "SELECT * FROM gone"},
		{
			Name: name("docs"), Kind: catalog.Foreign, EstimatedRows: -1,
			Columns: []catalog.Column{{Name: "body", Nullable: true}, {Name: "docs", Nullable: true, Invisible: true}, {Name: "rank", Nullable: true, Invisible: true}},
		},
	} {
		if diff := cmp.Diff(want, got[want.Table], cmpopts.IgnoreFields(catalog.Relation{}, "Fingerprint"), cmpopts.IgnoreTypes([]catalog.Comparison{})); diff != "" {
			t.Error(want.Table, diff)
		}
	}
}

func TestSizesNeedNoStatistics(t *testing.T) {
	db := create(t, `CREATE TABLE dense (id integer PRIMARY KEY); CREATE TABLE sparse (id integer PRIMARY KEY);
		CREATE TABLE keyed (id text PRIMARY KEY) WITHOUT ROWID; CREATE TABLE dbstat (n); CREATE TABLE renamed (_rowid_);
		INSERT INTO dense `+endless+` LIMIT 10; ANALYZE; INSERT INTO dense SELECT i + 10 FROM (`+endless+` LIMIT 49990);
		INSERT INTO sparse SELECT id * 1000000 FROM dense; INSERT INTO keyed SELECT 'key' || id FROM dense; INSERT INTO renamed SELECT 1 FROM dense`)
	_, relations := loadCatalog(t, connect(t, db, servers.Reader))
	for _, table := range []string{"dense", "sparse", "keyed", "renamed"} {
		if rows := relations[table].EstimatedRows; rows < 25000 || rows > 100000 {
			t.Errorf("%s: 50000 rows estimated at %d", table, rows)
		}
	}
}

func TestStaleness(t *testing.T) {
	db := create(t, shop)
	c, other := connect(t, db, servers.Reader), connect(t, db, servers.Writer)
	known, relations := loadCatalog(t, c)
	query := wire.Statement{SQL: "SELECT label FROM names", Catalog: known, Relations: []*catalog.Relation{relations["names"], relations["customers"]}}
	for _, step := range []struct {
		change  string
		changed bool
		err     string
	}{
		{"DELETE FROM orders; VACUUM; ANALYZE", false, "no error"},
		{"ALTER TABLE orders ADD COLUMN note", true, "no error"},
		{"CREATE TABLE notes (c REFERENCES Customers ON DELETE CASCADE)", true, wire.ErrStale.Error()},
		{"DROP TABLE notes; CREATE TRIGGER t DELETE ON customers BEGIN SELECT 1; END", true, wire.ErrStale.Error()},
		{"DROP TRIGGER t", true, "no error"},
		{"DROP VIEW names; CREATE VIEW names (label) AS SELECT email FROM customers", true, wire.ErrStale.Error()},
		{"DROP VIEW names", true, wire.ErrStale.Error()},
	} {
		db.Exec(t, step.change)
		for _, c := range []wire.Conn{c, other} {
			_, err := c.Explain(t.Context(), query)
			wantError(t, err, step.err)
			wantError(t, c.Read(t.Context(), query, new(collector)), step.err)
			if changed, err := c.Changed(t.Context(), known); err != nil || changed != step.changed {
				t.Errorf("%s: changed %v, %v", step.change, changed, err)
			}
		}
	}
}

func BenchmarkCatalogOf5000Tables(b *testing.B) {
	var script strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&script, "CREATE TABLE t%d (id integer PRIMARY KEY, code text UNIQUE, other int REFERENCES t0);", i)
		if i%5 == 0 {
			fmt.Fprintf(&script, "CREATE VIEW v%d AS SELECT * FROM t%[1]d;", i)
		}
	}
	db := create(b, "BEGIN;"+script.String()+"COMMIT")
	for b.Loop() {
		loadCatalog(b, connect(b, db, servers.Reader))
	}
}
