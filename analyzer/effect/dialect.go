package effect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// dialect holds what differs between the engines, in what they do and in how it is asked for.
type dialect struct {
	syntax.Dialect
	// differs tests whether a column differs from a value, as strictly as a foreign key does.
	differs string
	// row starts a row of VALUES.
	row string
	// readsRecursionOnce says that a recursive CTE may name itself in one place only.
	readsRecursionOnce bool
	// silentCascades fire no triggers.
	silentCascades bool
	// countsConflicts says that the rows in a write's way add to its count of affected rows.
	countsConflicts bool
	// printsBareDefaults says that the catalog gives a literal default with no quotes.
	printsBareDefaults bool
}

const mysqlDiffers = "NOT (CAST(%s AS BINARY) <=> CAST((%s) AS BINARY))"

var dialects = map[catalog.Engine]dialect{
	catalog.Postgres: {
		Dialect: syntax.Postgres, differs: `CAST(%s AS text) COLLATE "C" IS DISTINCT FROM CAST((%s) AS text)`,
		readsRecursionOnce: true,
	},
	catalog.MySQL: {
		Dialect: syntax.MySQL, differs: mysqlDiffers, silentCascades: true, countsConflicts: true, row: "ROW",
		printsBareDefaults: true,
	},
	catalog.MariaDB: {Dialect: syntax.MySQL, differs: mysqlDiffers, silentCascades: true, countsConflicts: true},
	catalog.SQLite:  {Dialect: syntax.SQLite, differs: "%s IS NOT (%s)"},
}

func (d dialect) tableName(t *catalog.Relation) string {
	return d.QuoteQualified(t.Schema, t.Table)
}

func (d dialect) list(columns []string) string {
	return strings.Join(mapped(columns, d.QuoteName), ", ")
}

// collated makes a value compare as it does in a key.
func (d dialect) collated(value string, how catalog.Comparison) string {
	if how.Collation == "" {
		return value
	}
	if d.Dialect == syntax.MySQL {
		characterSet, _, _ := strings.Cut(how.Collation, "_")
		value = fmt.Sprintf("CONVERT(%s USING %s)", value, d.QuoteName(characterSet))
	}
	return "(" + value + ") COLLATE " + d.QuoteName(how.Collation)
}

// mentions reports whether some SQL holds one of the names, in any role and any letter case.
func (d dialect) mentions(sql string, names ...string) bool {
	if len(names) == 0 {
		return false
	}
	wanted := make(map[string]bool, len(names))
	for _, name := range names {
		wanted[strings.ToLower(name)] = true
	}
	for token := range syntax.Tokens(d.Dialect, sql) {
		if (token.Kind == syntax.TokenWord || token.Kind == syntax.TokenQuotedName) && wanted[strings.ToLower(token.Text)] {
			return true
		}
	}
	return false
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

func within(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(name string) bool { return !slices.Contains(whole, name) })
}

// allOf joins the conditions that are not empty.
func allOf(conditions ...string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(condition string) bool { return condition == "" })
	if len(conditions) == 0 {
		return "1 = 1"
	}
	return "(" + strings.Join(conditions, ") AND (") + ")"
}
