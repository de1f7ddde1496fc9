package analyzer_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql"
	"github.com/locksql/locksql/wire/postgres"
	"github.com/locksql/locksql/wire/sqlite"
)

// marker is in every masked value of the shop.
const marker = "HIDDEN"

// shopRuling is the rule set of testdata/shop.sql.
func shopRuling(name catalog.ColumnName) (ruling catalog.Ruling) {
	is := func(names string) bool {
		list := strings.Fields(names)
		return slices.Contains(list, name.Table+"."+name.Column) || slices.Contains(list, "*."+name.Column)
	}
	switch {
	case is("*.email customers.name badges.pin events.who shards.who managers.alias profiles.secrets profiles.Name v_ruled.hush clients.name flags.true"):
		ruling.Mask = catalog.MaskRedact
	case is("*.phone"):
		ruling.Mask = catalog.MaskPartial
	}
	if strings.HasPrefix(name.Table, "v") && name.Column == "email" {
		ruling.Mask = "" // so that only lineage can mask a view's column
	}
	ruling.AllowExact = is("templates.email v_ruled.shown")
	ruling.AllowWildcard = name.Table == "templates" || name.Table == "manuals"
	ruling.Plain = is("*.country *.born orders.total orders.status leads.name events.kind profiles.extras profiles.tags profiles.home")
	if is("profiles.secrets") {
		ruling.Paths = []catalog.JSONPath{"code", "error.type", "items.sku"}
	}
	return ruling
}

func shopConfig() analyzer.Config {
	return analyzer.Config{
		Ruling: shopRuling, Detectors: true, Tier: syntax.TierAdmin, MaxRows: 200, References: true,
		Finding: func(name catalog.ColumnName) catalog.Finding {
			switch {
			case name.Column == "id" || strings.HasSuffix(name.Column, "_id"):
				return catalog.Finding{State: catalog.Harmless}
			case slices.Contains([]string{"arrivals", "fresh", "events_old"}, name.Table) || name.Column == "fresh":
				return catalog.Finding{}
			case name.Column == "score": // so that the cases have an unvetted number
				return catalog.Finding{State: catalog.Matched}
			}
			return catalog.Finding{State: catalog.Scanned}
		},
	}
}

var serialKeys = map[syntax.Dialect]string{
	syntax.Postgres: "serial PRIMARY KEY", syntax.MySQL: "integer AUTO_INCREMENT PRIMARY KEY", syntax.SQLite: "INTEGER PRIMARY KEY",
}

// linesFor yields the lines of a data file that are for an engine, by number.
func linesFor(t testing.TB, path string, engine catalog.Engine) func(yield func(int, string) bool) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return func(yield func(int, string) bool) {
		for i, line := range strings.Split(string(text), "\n") {
			if engines, rest, _ := strings.Cut(line, " "); strings.HasPrefix(engines, "@") {
				if line = rest; !slices.Contains(strings.Split(engines[1:], ","), string(engine)) {
					continue
				}
			}
			if line != "" && !strings.HasPrefix(line, "-- ") && !yield(i+1, line) {
				return
			}
		}
	}
}

func createShop(t testing.TB, server *servers.Server) (*servers.Database, *catalog.Catalog) {
	var statements []string
	for _, line := range linesFor(t, "testdata/shop.sql", server.Engine) {
		statements = append(statements, strings.ReplaceAll(line, "SERIAL_KEY", serialKeys[server.Engine.Dialect()]))
	}
	db := server.Create(t, statements...)
	return db, readCatalog(t, db)
}

func connect(t testing.TB, db *servers.Database) wire.Conn {
	connect, user := mysql.Connect, servers.Admin
	switch db.Engine {
	case catalog.Postgres:
		connect, user = postgres.Connect, servers.Writer // no row policy binds a superuser
	case catalog.SQLite:
		connect = sqlite.Connect
	default:
	}
	var conn wire.Conn
	conn, err := connect(t.Context(), db.Target(user))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func readCatalog(t testing.TB, db *servers.Database) *catalog.Catalog {
	conn := connect(t, db)
	defer conn.Close()
	schema, err := conn.Catalog(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return schema
}
