package effect

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Cost is what DDL, or one action of an ALTER TABLE, asks of the database and its other sessions.
type Cost struct {
	// Does completes "it ...", and is empty if there is nothing to say. Safer names another way, if there is one.
	Does, Safer string
	// Long says that its time grows with the table, and Alone that it cannot run in a transaction.
	Long, Alone bool

	pattern *regexp.Regexp
}

//go:embed ddl.txt
var costsText string

var costs = sync.OnceValue(func() map[catalog.Engine][]Cost {
	byEngine := map[catalog.Engine][]Cost{}
	for line := range strings.Lines(costsText) {
		fields := strings.Split(strings.ReplaceAll(line, " |\n", " | "), " | ")
		if line[0] == '#' || len(fields) == 1 {
			continue
		}
		cost := Cost{
			pattern: regexp.MustCompile("^(" + fields[1] + ") "), Does: fields[3], Safer: strings.TrimSpace(fields[4]),
			Long: strings.Contains(fields[2], "long"), Alone: strings.Contains(fields[2], "alone"),
		}
		for _, engine := range strings.Fields(fields[0]) {
			byEngine[catalog.Engine(engine)] = append(byEngine[catalog.Engine(engine)], cost)
		}
	}
	return byEngine
})

var alteredTable = regexp.MustCompile(`^ALTER (ONLINE )?TABLE (IF EXISTS )?(ONLY )?(\S+ \. )*\S+ `)

// Costs tells the costs of a DDL or admin statement, each one once.
func Costs(engine catalog.Engine, sql string) (found []Cost) {
	text := outline(engine.Dialect(), sql)
	actions, start := []string{text}, alteredTable.FindString(text)
	if start != "" {
		actions = mapped(strings.Split(text[len(start):], ", "), func(action string) string { return "ALTER TABLE " + action })
	}
	for _, action := range actions {
		at := slices.IndexFunc(costs()[engine], func(cost Cost) bool { return cost.pattern.MatchString(action) })
		if at < 0 {
			continue
		}
		cost := costs()[engine][at]
		if strings.Contains(text, " ALGORITHM ") {
			cost.Safer = ""
		}
		if !slices.Contains(found, cost) {
			found = append(found, cost)
		}
	}
	return found
}

// outline is a statement as the patterns of ddl.txt see it.
func outline(dialect syntax.Dialect, sql string) string {
	var text strings.Builder
	depth := 0
	for token := range syntax.Tokens(dialect, sql) {
		word := map[syntax.TokenKind]string{syntax.TokenString: "'", syntax.TokenQuotedName: "NAME"}[token.Kind]
		if word == "" {
			word = strings.ToUpper(token.Text)
		}
		depth -= strings.Count(word, ")")
		if depth == 0 {
			text.WriteString(word + " ")
		}
		depth += strings.Count(word, "(")
	}
	return text.String()
}
