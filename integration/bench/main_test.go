package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

var (
	parts   = flag.String("parts", "", "what to time, with commas: all, or some of "+strings.Join(partNames, ", "))
	engines = flag.String("engines", "all", "where, with commas: all, or some of postgres, mysql, mariadb, sqlite")

	partNames = []string{"mcp", "shapes", "cli", "native", "lox", "schema", "log"}
)

func TestMain(m *testing.M) { drive.Main(m) }

// choose reads a flag's list.
func choose[T ~string](t *testing.T, list string, all []T) (chosen []T) {
	if list == "all" {
		return all
	}
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		if chosen = append(chosen, T(strings.TrimSpace(name))); !slices.Contains(all, chosen[len(chosen)-1]) {
			t.Fatalf("%q is not one of %v", name, all)
		}
	}
	return chosen
}

// TestSpeed fails on a wrong answer, never on a time.
func TestSpeed(t *testing.T) {
	if *parts == "" {
		t.Skip("needs -parts; see `make bench`")
	}
	chosen := choose(t, *parts, partNames)
	run := func(t *testing.T, name string, part func(*testing.T)) {
		if slices.Contains(chosen, name) {
			t.Run(name, part)
		}
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		var shop *servers.Database
		onShop := func(name string, part func(*testing.T, *servers.Database)) {
			if shop == nil && slices.Contains(chosen, name) {
				shop = loadShop(t, server)
			}
			run(t, name, func(t *testing.T) { part(t, shop) })
		}
		onShop("mcp", timeMCP)
		onShop("shapes", timeShapes)
		onShop("cli", timeCLI)
		if server.Engine != catalog.SQLite {
			onShop("native", timeNative)
		}
		onShop("lox", timeLox)
		run(t, "schema", func(t *testing.T) { timeSchema(t, server) })
	}, choose(t, *engines, servers.Engines)...)
	run(t, "log", timeLog)
}

// table is printed when its test ends.
type table struct{ *tabwriter.Writer }

func newTable(t *testing.T, title string, columns ...string) table {
	out := table{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	t.Cleanup(func() {
		fmt.Printf("\n%s: %s\n", strings.TrimPrefix(t.Name(), "TestSpeed/"), title)
		testkit.NoError(t, out.Flush())
	})
	out.row("", columns...)
	return out
}

func (out table) row(name string, cells ...string) {
	_, _ = fmt.Fprintln(out, name+"\t"+strings.Join(cells, "\t"))
}

// figure keeps three digits, or all of a large number's.
func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%#.3g", value)
}

// against gives a figure, and how it stands to its goal unless that is zero.
func against(value, goal float64) string {
	switch {
	case goal == 0:
		return figure(value)
	case value > goal:
		return fmt.Sprintf("%s  MISSES %g", figure(value), goal)
	}
	return fmt.Sprintf("%s  meets %g", figure(value), goal)
}
