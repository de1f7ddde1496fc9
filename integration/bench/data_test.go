package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// family is the name that an engine's data file, and Toolbox, know it by.
func family(engine catalog.Engine) string {
	if engine == catalog.MariaDB {
		return string(catalog.MySQL)
	}
	return string(engine)
}

func loadShop(t *testing.T, server *servers.Server) *servers.Database {
	script, err := os.ReadFile("testdata/data/" + family(server.Engine) + ".sql")
	testkit.NoError(t, err)
	return server.Create(t, strings.Split(string(script), ";\n")...)
}

// series joins the texts for 1 to count.
func series(count int, separator string, text func(n int) string) string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = text(i + 1)
	}
	return strings.Join(texts, separator)
}

func loadShapes(t *testing.T, db *servers.Database) {
	fill := func(table, columns string, values func(id int) string) {
		db.Exec(t, fmt.Sprintf("CREATE TABLE %s (id integer PRIMARY KEY, %s)", table, columns),
			"INSERT INTO "+table+" VALUES "+series(400, ",", func(id int) string { return fmt.Sprintf("(%d, %s)", id, values(id)) }))
	}
	types := []string{"integer", "decimal(10,2)", "varchar(24)"}
	fill("wide", series(60, ",", func(n int) string { return fmt.Sprintf("c%d %s", n, types[n%3]) }), func(id int) string {
		return series(60, ",", func(n int) string { return fmt.Sprintf([]string{"%d%d", "%d.%d", "'wide %d.%d'"}[n%3], id, n) })
	})
	fill("articles", "body text", func(id int) string {
		return "'" + series(24, "\n", func(n int) string {
			return fmt.Sprintf(`On day %d the café in Liège sold %d loaves, "more than ever", said the baker; nobody could tell `+
				`why the queue went round the square, although the weather had been foul since 6:30.`, n, id*n)
		}) + fmt.Sprintf(" Write to desk%d@example.org. End of article %[1]d.'", id)
	})
	jsonType := map[string]string{"postgres": "jsonb", "mysql": "json", "sqlite": "text"}[family(db.Engine)]
	fill("events", "payload "+jsonType, func(id int) string {
		return fmt.Sprintf(`'{"by": "user%d@example.com", "items": [%s], "summary": "last of %[1]d"}'`, id, series(12, ", ", func(n int) string {
			return fmt.Sprintf(`{"sku": "A-%d", "price": %d.5, "gift": false, "at": "2024-03-%02d"}`, id*n, n, n)
		}))
	})
	db.Analyze(t)
}

// shopProject has every guard on, and room for the largest result.
func shopProject(t *testing.T, db *servers.Database, keys ...string) *drive.Project {
	in := db.Schema + "."
	keys = append(keys, "limits.max_rows = 5000", "limits.max_output_bytes = 4194304", "limits.auto_tickets_per_window = 100000")
	return drive.NewProject(t, drive.Profile(db, servers.Reader, keys...),
		drive.Rules("mask", in+"customers.name", in+"customers.email", in+"customers.phone"),
		drive.Rules("plain", in+"orders.*", in+"*.id", in+"customers.country"))
}
