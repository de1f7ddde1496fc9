package endtoend

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
)

// Each request is the first after its migration, and so has to notice it by itself.
func TestRequestsNoticeAMigration(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, "CREATE TABLE Items (id integer)")
		project := drive.NewProject(t, drive.Profile(db, servers.Reader))
		project.Console("--auto")
		for _, c := range []struct{ migration, verb, argument, want string }{
			{"ALTER TABLE Items ADD size integer", "query", "SELECT size FROM Items", `"columns":["size"]`},
			{"ALTER TABLE Items ADD width integer", "describe", "Items", `"width"`},
			{"CREATE TABLE boxes (id integer)", "tables", "box", `"boxes"`},
			{"CREATE VIEW listed AS SELECT id FROM Items", "query", "SELECT id FROM listed", `"columns":["id"]`},
			{
				"DROP VIEW listed; CREATE VIEW listed AS SELECT size FROM Items",
				"query", "SELECT size FROM listed", `"columns":["size"]`,
			},
			{"DROP VIEW listed; CREATE TABLE listed (id integer)", "tables", "listed", `"kind":"table"`},
			{"DROP TABLE boxes", "tables", "box", `"total":0`},
		} {
			db.Exec(t, c.migration)
			answer := project.Run(c.verb, "--json", c.argument).Stdout
			if !strings.Contains(answer, c.want) {
				t.Errorf("after %s, %s lacks %s: %s", c.migration, c.verb, c.want, answer)
			}
		}
	})
}
