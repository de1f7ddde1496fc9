package native_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/rpc"
)

const analyzerData = "../../analyzer/testdata/"

var shopRules = drive.Rules("mask", "*.customers.email", "*.leads.email", "*.people.email", "*.tags.email", "*.drafts.email", "*.*.phone",
	"*.customers.name", "*.badges.pin", "*.*.who", "*.managers.alias", "*.profiles.secrets", "*.profiles.Name") +
	drive.Rules("plain", "*.*.country", "*.*.born", "*.orders.total", "*.orders.status", "*.leads.name")

// ownToDrivers matches the cases that a session answers itself, or that only the limits for a model refuse.
var ownToDrivers = regexp.MustCompile(`^(SET|COPY|BEGIN|COMMIT|(UN)?LOCK|DECLARE|PREPARE) |; |set_config|^SELECT setval|FOR UPDATE|/\*!|=> E_(NO_LIMIT|LIMIT_TOO_HIGH)`)

// The analyzer's refusal cases, as plain and as prepared statements: a driver must get the code that an agent gets.
func TestRefusalCases(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		gate := inprocess.Start(t, inprocess.Options{
			DB: server.Create(t, shop(t, server.Engine)...), User: servers.Admin, Console: inprocess.Unattended{}, Rules: shopRules,
			Settings: "tier = \"admin\"\nreferences = true\nmasked_reads = 'refuse'\nlimits.tickets_per_window = 300",
		})
		gate.SetSwitches(proxy.Switches{Auto: true})
		conn, err := gate.Native(t).Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()

		cases, refused := 0, 0
		for _, line := range linesFor(t, server.Engine, "cases/*.txt") {
			at := strings.LastIndex(line, " => E_")
			if at < 0 || line[0] == '{' || ownToDrivers.MatchString(line) { // options need a profile of their own
				continue
			}
			statement, code := line[:at], line[at+len(" => "):]
			cases++
			// A few cases rest on the analyzer's own test rules.
			err := rpc.Call(t.Context(), gate.Client, "", rpc.MethodQuery, rpc.QueryParams{PlanParams: rpc.PlanParams{SQL: statement}}, func(rpc.Answer) error { return nil })
			if !strings.Contains(fmt.Sprint(err), "["+code+"]") {
				continue
			}
			refused++
			for way, err := range send(t, conn, statement) {
				if !strings.Contains(fmt.Sprint(err), code) {
					t.Errorf("%s, %s: got %v, want %s", statement, way, err, code)
				}
			}
		}
		if t.Logf("%d of %d cases were sent", refused, cases); refused == 0 || refused < cases*9/10 {
			t.Error("too few of the cases are refused under these rules")
		}
	})
}

func send(t *testing.T, conn *sql.Conn, statement string) map[string]error {
	_, plain := conn.ExecContext(t.Context(), statement)
	prepared, err := conn.PrepareContext(t.Context(), statement)
	if err == nil {
		defer prepared.Close()
		_, err = prepared.ExecContext(t.Context())
	}
	return map[string]error{"plain": plain, "prepared": err}
}

func shop(t *testing.T, engine catalog.Engine) (script []string) {
	key := map[catalog.Engine]string{catalog.Postgres: "serial", catalog.MySQL: "integer AUTO_INCREMENT", catalog.MariaDB: "integer AUTO_INCREMENT", catalog.SQLite: "INTEGER"}
	for _, line := range linesFor(t, engine, "shop.sql") {
		script = append(script, strings.ReplaceAll(line, "SERIAL_KEY", key[engine]+" PRIMARY KEY"))
	}
	return script
}

func linesFor(t *testing.T, engine catalog.Engine, pattern string) (lines []string) {
	paths, _ := filepath.Glob(analyzerData + pattern)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.SplitSeq(string(text), "\n") {
			if engines, rest, _ := strings.Cut(line, " "); strings.HasPrefix(engines, "@") {
				if slices.Contains(strings.Split(engines[1:], ","), string(engine)) {
					lines = append(lines, rest)
				}
			} else if line != "" && !strings.HasPrefix(line, "-- ") {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
