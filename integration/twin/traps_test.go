package twin

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
)

const trapRules = `
[[mask]]
column = "*.*.email"
[[mask]]
column = "*.*.salary"
[[plain]]
columns = ["*.*.id", "*.*.country", "*.*.total", "*.*.doubled"]
`

var eitherValue = regexp.MustCompile(`\{([^{|]*)\|([^}]*)\}`)

// Constraints, keys and triggers let a write learn of columns that it does not name.
func TestTraps(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		schema := strings.Join(readLines(t, "traps.sql", server.Engine), ";\n")
		first, second := server.Create(t, eitherValue.ReplaceAllString(schema, "$1")), server.Create(t, eitherValue.ReplaceAllString(schema, "$2"))
		serve := func(how setup) twins {
			return twins{newSide(t, first, original, how), newSide(t, second, unrelated, how), how}
		}
		guarded := serve(setup{writing: true, rules: trapRules})
		waived := serve(setup{writing: true, rules: trapRules, settings: `auto.probe = "auto"`})
		var checks []func()
		for _, line := range readLines(t, "traps.txt", server.Engine) {
			script, verdict, _ := strings.Cut(line, " => ")
			want, afterwards := cmp.Or(map[string]string{"leaks": expired, "runs": "ok"}[verdict], verdict), guarded.play(script)
			checks = append(checks, func() {
				if outcome, same := afterwards(); outcome != want || !same {
					t.Errorf("%s: got %s, and the twins agree: %t", line, outcome, same)
				}
			})
			if verdict == "leaks" {
				unguarded := waived.play(script)
				checks = append(checks, func() {
					if outcome, same := unguarded(); same {
						t.Errorf("%s: this is no trap, since both twins answer %s", line, outcome)
					}
				})
			}
		}
		for _, check := range checks {
			check()
		}
	})
}

// play sends a script to both twins. It gives the first statement's outcome, and whether all answers were the same.
func (p twins) play(script string) (await func() (outcome string, same bool)) {
	var a, b []func() answer
	for sql := range strings.SplitSeq(script, "; ") {
		a, b = append(a, p.a.send(sql)), append(b, p.b.send(sql))
	}
	return func() (string, bool) {
		show := func(await func() answer) string { return await().String() }
		return a[0]().outcome, joinEach(a, show) == joinEach(b, show)
	}
}
