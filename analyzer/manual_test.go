package analyzer_test

import (
	"os"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

func TestManualExamples(t *testing.T) {
	text, err := os.ReadFile("../docs/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	manual := string(text)
	for _, code := range refusal.Codes() {
		if row := "| " + string(code) + " | " + string(refusal.New(code, "").Retry) + " |"; !strings.Contains(manual, row) {
			t.Errorf("the manual lacks %s", row)
		}
	}
	a, inExamples, examples := analyzer.New(shopOn(t, catalog.Postgres), shopConfig()), false, 0
	for line := range strings.Lines(manual) {
		inExamples = strings.HasPrefix(line, "| example |") || inExamples && strings.HasPrefix(line, "|")
		if sql, rest, found := strings.Cut(strings.TrimPrefix(line, "| `"), "` | "); inExamples && found && strings.HasPrefix(line, "| `") {
			examples++
			got := verdict(a.Analyze(syntax.Tidy(syntax.Postgres, sql, 5).SQL, false))
			if want := strings.Fields(rest)[0]; strings.Fields(got)[0] != want {
				t.Errorf("%s: got %s, want %s", sql, got, want)
			}
		}
	}
	if examples < 50 {
		t.Errorf("only %d examples were found", examples)
	}
}
