package proxy

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
)

// browse answers SHOW TABLES, SHOW DATABASES and DESCRIBE from the catalog, as rows.
func (g *Gate) browse(ctx context.Context, call Call, db string, asked *syntax.Browse) (api.Result, error) {
	var headings []string
	var rows [][]string
	switch asked.Kind {
	case syntax.BrowseDatabases:
		headings = []string{"database"}
		for _, name := range g.config.Session.Databases() {
			if LikeMatcher(asked.Like)(name) {
				rows = append(rows, []string{name})
			}
		}
	case syntax.BrowseTables:
		l, err := g.catalogLens(ctx, call.Caller, cmp.Or(asked.Database, db), "tables", "")
		if err != nil {
			return nil, err
		}
		headings = []string{"table", "kind"}
		matches := LikeMatcher(asked.Like)
		for _, entry := range l.list(func(name catalog.Name) bool { return matches(name.Table) }) {
			rows = append(rows, []string{entry.Name, string(entry.Kind)})
		}
	default:
		description, err := g.Describe(ctx, call.Caller, api.DescribeRequest{DB: db, Table: asked.Table})
		if err != nil {
			return nil, err
		}
		headings = api.ColumnHeadings()
		for _, column := range description.Columns {
			rows = append(rows, column.Cells())
		}
	}
	return api.Summary{Truncated: !WriteText(call.Output, headings, rows, g.Profile().Limits.MaxOutputBytes)}, nil
}

// WriteText writes a result of our own making, and reports whether it fitted in limit bytes.
func WriteText(output Output, headings []string, rows [][]string, limit int) bool {
	columns, cells := make([]Column, len(headings)), make([]Cell, len(headings))
	for i, heading := range headings {
		columns[i] = Column{Name: heading, Kind: catalog.KindText}
	}
	output.Columns(columns)
	for _, row := range rows {
		for i, text := range row {
			cells[i] = Cell{Data: []byte(text), Kind: catalog.KindText}
		}
		if !output.Row(cells, limit) {
			return false
		}
	}
	return true
}

// LikeMatcher matches whole names, with SQL's wildcards; an empty pattern matches all.
func LikeMatcher(pattern string) func(string) bool {
	wildcards := strings.NewReplacer(`\\%`, "%", `\\_`, "_", "%", ".*", "_", ".")
	return matcher("^" + wildcards.Replace(quotePattern(cmp.Or(pattern, "%"))) + "$")
}

// nameMatcher matches a whole name if the pattern has * or %, and else any part of one.
func nameMatcher(pattern string) func(catalog.Name) bool {
	expression := quotePattern(strings.TrimSpace(pattern))
	if strings.ContainsAny(pattern, "*%") {
		expression = "^" + strings.NewReplacer(`\*`, ".*", "%", ".*").Replace(expression) + "$"
	}
	matches := matcher(expression)
	return func(name catalog.Name) bool {
		return matches(name.Table) || strings.Contains(pattern, ".") && matches(name.String())
	}
}

func quotePattern(pattern string) string {
	return regexp.QuoteMeta(terminal.Head(pattern, maxIntent))
}

// matcher ignores letter case.
func matcher(expression string) func(string) bool {
	return regexp.MustCompile("(?is)" + expression).MatchString
}
