package browse

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
)

// Show answers SHOW TABLES, SHOW DATABASES and DESCRIBE from the catalog, as rows.
func (b *Browser) Show(
	ctx context.Context, caller ticket.Requester, db string, asked *syntax.Browse, output mask.Output,
) (api.Result, error) {
	var headings []string
	var rows [][]string
	var summary api.Summary
	switch asked.Kind {
	case syntax.BrowseDatabases:
		headings = []string{"database"}
		for _, name := range b.Schemas.Session.Databases() {
			if LikeMatcher(asked.Like)(name) {
				rows = append(rows, []string{name})
			}
		}
	case syntax.BrowseTables:
		s, err := b.snapshot(ctx, caller, cmp.Or(asked.Database, db), "tables", "")
		if err != nil {
			return nil, err
		}
		headings = []string{"table", "kind"}
		matches := LikeMatcher(asked.Like)
		for _, entry := range list(s.Catalog, func(name catalog.Name) bool { return matches(name.Table) }) {
			rows = append(rows, []string{entry.Name, string(entry.Kind)})
		}
	default:
		description, err := b.Describe(ctx, caller, api.DescribeRequest{DB: db, Table: asked.Table})
		if err != nil {
			return nil, err
		}
		headings, summary.RowSecurity = api.ColumnHeadings(), description.RowSecurity
		for _, column := range description.Columns {
			rows = append(rows, column.Cells())
		}
	}
	err := mask.WriteText(output, headings, rows, b.Report.Profile().Limits.MaxOutputBytes)
	if errors.Is(err, mask.ErrFull) {
		summary.Truncated, err = true, nil
	}
	return summary, err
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
	return regexp.QuoteMeta(terminal.Head(pattern, maxPattern))
}

// matcher ignores letter case.
func matcher(expression string) func(string) bool {
	return regexp.MustCompile("(?is)" + expression).MatchString
}
