package effect_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// Each file in testdata makes a schema, and then has cases: "SQL => reach". A line that starts with
// @engines is for those alone. The engine itself must agree with every write that can be counted.
func TestCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no case files")
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		for _, file := range files {
			schema, cases := readCases(t, file, server.Engine)
			if cases == nil {
				continue
			}
			t.Run(filepath.Base(file), func(t *testing.T) {
				w := newWorld(t, server.Create(t, schema...))
				for _, line := range cases {
					sql, want, _ := strings.Cut(line, " =>")
					sql, needs15 := strings.CutPrefix(sql, "{pg15} ")
					if !needs15 || w.catalog.Version >= 150000 {
						w.checkCase(t, sql, strings.TrimSpace(want))
					}
				}
			})
		}
	})
}

func readCases(t *testing.T, file string, engine catalog.Engine) (schema, cases []string) {
	for line := range strings.Lines(string(testkit.Get(os.ReadFile(file))(t))) {
		line = strings.TrimSpace(line)
		if engines, rest, _ := strings.Cut(line, " "); strings.HasPrefix(engines, "@") {
			if line = rest; !slices.Contains(strings.Split(engines[1:], ","), string(engine)) {
				continue
			}
		}
		if strings.Contains(line, " =>") {
			cases = append(cases, line)
		} else if !strings.HasPrefix(line, "-- ") {
			schema = append(schema, line)
		}
	}
	return schema, cases
}

var (
	events = map[catalog.Event]string{
		catalog.Insert: "insert", catalog.Update: "update", catalog.Delete: "delete",
		catalog.Truncate: "empty", catalog.Drop: "drop", catalog.Alter: "alter",
	}
	causes = map[effect.Cause]string{effect.Conflict: "conflict ", effect.Cascade: "cascade "}
)

// checkCase writes each change as "cascade delete 3 orders+heir", with ≤ for at most and ? for
// uncounted, and leaves out a cascade to no rows.
func (w *world) checkCase(t *testing.T, sql, want string) {
	reach := w.reach(t, sql)
	var got []string
	runnable := len(reach.Triggers)+len(reach.Opaque) == 0
	for _, c := range reach.Changes {
		count := fmt.Sprint(w.count(t, c))
		switch {
		case c.Uncounted != "":
			count = "?"
		case c.Cause == effect.Cascade && count == "0":
			continue
		case c.AtMost:
			count = "≤" + count
		}
		runnable = runnable && c.Uncounted == "" && c.Event < catalog.Truncate
		text := causes[c.Cause] + events[c.Event] + " " + count + " " + c.Table.Table
		for _, below := range c.Below {
			text += "+" + below.Table
		}
		got = append(got, text)
	}
	for _, trigger := range reach.Triggers {
		got = append(got, "fires "+trigger.Name)
	}
	for _, relation := range reach.Opaque {
		got = append(got, "opaque "+relation.Table)
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("%s\n got %s\nwant %s", sql, strings.Join(got, ", "), want)
	}
	if runnable && got != nil {
		if err := w.verify(t, sql, reach); err != nil {
			t.Errorf("%s: %v", sql, err)
		}
	}
}
