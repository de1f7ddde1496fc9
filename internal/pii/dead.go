package pii

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
)

const (
	maxSuggestions = 3
	// maxSuggestedRules bounds the work when a rule set meets the wrong database.
	maxSuggestedRules = 100
)

// DeadRule is a rule that names no column.
type DeadRule struct {
	Rule
	// Suggestions are the columns that it may have meant.
	Suggestions []Pattern `json:"suggestions,omitempty"`
}

// Dead returns the rules that name no column of any of the catalogs.
func (m *Matcher) Dead(catalogs ...*catalog.Catalog) []DeadRule {
	live := make([]bool, len(m.rules))
	var relations []*catalog.Relation
	for _, schema := range catalogs {
		relations = append(relations, schema.Relations...)
	}
	for _, relation := range relations {
		for _, column := range relation.Columns {
			m.visit(relation.ColumnName(column.Name), func(leaf *node) {
				for _, i := range leaf.rules {
					live[i] = true
				}
			})
		}
	}
	var dead []DeadRule
	for i, rule := range m.rules {
		if !live[i] {
			dead = append(dead, DeadRule{Rule: rule})
		}
	}
	if len(dead) > 0 {
		tables := indexTables(relations)
		for i := range dead[:min(len(dead), maxSuggestedRules)] {
			dead[i].Suggestions = tables.suggest(dead[i].Column)
		}
	}
	return dead
}

// CheckMask validates the pattern of a mask that is about to be added. One that
// names no column is an error, or only a warning if it has a star.
func CheckMask(text string, catalogs ...*catalog.Catalog) (pattern Pattern, warning string, err error) {
	if pattern, err = ParsePattern(text); err != nil {
		// The commonest slip is to leave the schema out.
		if short, shortErr := ParsePattern(`"".` + text); shortErr == nil {
			for _, dead := range (Rules{Masks: []Mask{{Column: short}}}).Compile().Dead(catalogs...) {
				err = fmt.Errorf("%w%s", err, dead.Hint())
			}
		}
		return "", "", err
	}
	dead := Rules{Masks: []Mask{{Column: pattern}}}.Compile().Dead(catalogs...)
	if len(dead) == 0 {
		return pattern, "", nil
	}
	if parts, _ := splitPattern(string(pattern)); parts.wild() {
		return pattern, fmt.Sprintf("%s matches no column yet%s", pattern, dead[0].Hint()), nil
	}
	return "", "", fmt.Errorf("%s matches no column%s", pattern, dead[0].Hint())
}

// Hint is empty, or "; did you mean a or b?" to end a sentence with.
func (d DeadRule) Hint() string {
	if len(d.Suggestions) == 0 {
		return ""
	}
	names := make([]string, len(d.Suggestions))
	for i, suggestion := range d.Suggestions {
		names[i] = string(suggestion)
	}
	return "; did you mean " + strings.Join(names, " or ") + "?"
}

// tableIndex finds relations by their folded name, whatever the schema.
type tableIndex map[string][]*catalog.Relation

func indexTables(relations []*catalog.Relation) tableIndex {
	tables := tableIndex{}
	for _, relation := range relations {
		name := fold(relation.Table)
		tables[name] = append(tables[name], relation)
	}
	return tables
}

// suggest keeps the pattern's stars, and mends its schema, its letter case and its spelling.
func (t tableIndex) suggest(pattern Pattern) (suggestions []Pattern) {
	parts, err := splitPattern(string(pattern))
	if err != nil || parts[1].wild() {
		return nil
	}
	relations := t[fold(parts[1].text)]
	if relations == nil {
		relations = t[refusal.Closest(parts[1].text, maps.Keys(t))]
	}
	for _, relation := range relations {
		mended := segments{{text: relation.Schema}, {text: relation.Table}, parts[2]}
		if !parts[2].wild() {
			mended[2].text = refusal.Closest(parts[2].text, func(yield func(string) bool) {
				_ = slices.ContainsFunc(relation.Columns, func(column catalog.Column) bool { return !yield(column.Name) })
			})
		}
		suggestion := mended.pattern()
		if mended[2] != (segment{}) && suggestion != pattern && !slices.Contains(suggestions, suggestion) {
			suggestions = append(suggestions, suggestion)
		}
		if len(suggestions) == maxSuggestions {
			break
		}
	}
	return suggestions
}
