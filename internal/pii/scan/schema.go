package scan

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// declaredKinds is in the order of SQLite's own rules for a type's name.
var declaredKinds = []struct {
	word string
	kind catalog.TypeKind
}{
	{"bool", catalog.KindBoolean}, {"json", catalog.KindJSON}, {"char", catalog.KindText}, {"text", catalog.KindText},
	{"clob", catalog.KindText}, {"blob", catalog.KindBinary}, {"date", catalog.KindTemporal}, {"time", catalog.KindTemporal},
	{"int", catalog.KindInteger}, {"real", catalog.KindFloat}, {"floa", catalog.KindFloat}, {"double", catalog.KindFloat},
	{"dec", catalog.KindDecimal}, {"num", catalog.KindDecimal},
}

// declaredKind says what a column is meant for, where the engine does not hold it to that.
func declaredKind(stored catalog.Column) catalog.TypeKind {
	declared := strings.ToLower(stored.Type)
	compound := strings.ContainsAny(declared, `[."_`) || strings.Contains(declared, "point") || strings.Contains(declared, "range")
	if stored.Kind == catalog.KindUnknown && !compound {
		for _, entry := range declaredKinds {
			if strings.Contains(declared, entry.word) {
				return entry.kind
			}
		}
	}
	return stored.Kind
}

func isPoint(stored catalog.Column) bool {
	declared := strings.ToLower(stored.Type)
	return strings.HasPrefix(declared, "point") || strings.Contains(declared, "geometry") || strings.Contains(declared, "geography")
}

func isNumeric(kind catalog.TypeKind) bool {
	return kind == catalog.KindInteger || kind == catalog.KindDecimal || kind == catalog.KindFloat
}

func generatedKeys(schema *catalog.Catalog) map[catalog.ColumnName]bool {
	keys := map[catalog.ColumnName]bool{}
	for _, relation := range schema.Relations {
		for _, stored := range relation.Columns {
			if stored.GeneratedKey {
				keys[relation.ColumnName(stored.Name)] = true
			}
		}
	}
	return keys
}

func isHarmless(relation *catalog.Relation, stored catalog.Column, generated map[catalog.ColumnName]bool) bool {
	switch stored.Kind {
	case catalog.KindBoolean, catalog.KindTemporal, catalog.KindUUID:
		return true
	case catalog.KindInteger:
		return stored.GeneratedKey || slices.ContainsFunc(relation.ForeignKeys, func(key catalog.ForeignKey) bool {
			return len(key.Columns) == 1 && len(key.TargetColumns) == 1 && key.Columns[0] == stored.Name && generated[target(key, 0)]
		})
	default:
		return stored.GeneratedKey
	}
}

func target(key catalog.ForeignKey, part int) catalog.ColumnName {
	return catalog.ColumnName{Schema: key.Target.Schema, Table: key.Target.Table, Column: key.TargetColumns[part]}
}

// followForeignKeys proposes a mask at both ends of a foreign key, since they hold the same values.
func followForeignKeys(config Config, columns []*column) {
	open := make(map[catalog.ColumnName]*column, len(columns))
	for _, c := range columns {
		open[c.name] = c
	}
	isMasked := func(name catalog.ColumnName) bool {
		if c := open[name]; c != nil {
			return c.category != "" && !c.category.isQuasi()
		}
		ruling := config.Rules.Ruling(name)
		return ruling.Mask != "" && !ruling.AllowExact
	}
	links := map[catalog.ColumnName][]catalog.ColumnName{}
	for _, relation := range config.Catalog.Relations {
		for _, key := range relation.ForeignKeys {
			for i := range min(len(key.Columns), len(key.TargetColumns)) {
				from, to := relation.ColumnName(key.Columns[i]), target(key, i)
				links[from], links[to] = append(links[from], to), append(links[to], from)
			}
		}
	}
	var spread func(from catalog.ColumnName)
	spread = func(from catalog.ColumnName) {
		for _, name := range links[from] {
			if c := open[name]; c != nil && !isMasked(name) {
				c.category, c.reason = linked, string(linked)
				spread(name)
			}
		}
	}
	for name := range links {
		if isMasked(name) {
			spread(name)
		}
	}
}
