package endtoend

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
)

var survey = flag.Bool("survey", false, "run the defog queries of all eleven databases, not of one")

func TestWithTheScanAcceptedAnalyticsAsksFewQuestions(t *testing.T) {
	databases := []string{"restaurants"}
	if *survey {
		databases = strings.Fields(
			"academic advising atis broker car_dealership derm_treatment ewallet geography restaurants scholar yelp")
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		outcomes, total := map[string]int{}, 0
		for _, name := range databases {
			for _, outcome := range defogOutcomes(t, server, name) {
				outcomes[outcome]++
				total++
			}
		}
		t.Logf("%d queries: %v", total, outcomes)
		if total == 0 || 20*outcomes["ok"] < 17*total {
			t.Error("under 85% of the queries ran with no question")
		}
	})
}

// defogOutcomes accepts the scan of one database, leaves quasi-identifiers unreviewed, and sends its queries in auto mode.
func defogOutcomes(t *testing.T, server *servers.Server, name string) (outcomes []string) {
	dialect := string(server.Engine)
	if server.Engine == catalog.MariaDB {
		dialect = "mysql"
	}
	script := func(part string) string {
		return servers.ReadShared(t, "corpus", "defog", "schemas", name, part+"."+dialect+".sql")
	}
	db := server.Create(t, script("schema"), script("data"))
	db.Analyze(t)
	project := drive.NewProject(t, drive.Profile(db, servers.Reader))
	console := project.Launch("--auto").StartUp("a")
	defer console.Stop()
	agent := project.MCP()
	for line := range strings.Lines(servers.ReadShared(t, "corpus", "defog", "queries.jsonl")) {
		var query struct{ DB, Dialect, SQL string }
		if err := json.Unmarshal([]byte(line), &query); err != nil {
			t.Fatal(err)
		}
		if query.DB != name || query.Dialect != dialect {
			continue
		}
		if dialect == "mysql" {
			query.SQL = strings.ReplaceAll(query.SQL, " "+name+".", " "+db.Name+".")
		}
		answer := agent.Call("query", map[string]any{"sql": query.SQL, "wait_seconds": 0})
		outcome := answer.Outcome()
		if outcome != "ok" && outcome != "pending" {
			t.Logf("%s: %s: %.200s", outcome, answer.Error.Message, query.SQL)
		}
		outcomes = append(outcomes, answer.Outcome())
	}
	return outcomes
}
