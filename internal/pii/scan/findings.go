package scan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
)

// Advice is the kind of rule that the scan proposes for a column, if any.
type Advice string

// The kinds of advice.
const (
	Mask  Advice = "mask"
	Plain Advice = "plain"
	// Quasi is for a quasi-identifier, which the human masks or makes plain.
	Quasi Advice = "quasi"
)

// Finding is what the scan concluded about one column. It holds no sampled value.
type Finding struct {
	// Type is the column's declared type. Under another type it is a new column.
	Type   string `json:"type"`
	Advice Advice `json:"advice,omitempty"`
	Reason Reason `json:"reason,omitempty"`
	// Paths are the parts of a JSON column that are proposed as plain.
	Paths []catalog.JSONPath `json:"paths,omitempty"`
	// Harmless says that the values are numbers, dates or UUIDs, and Empty that there were none.
	Harmless bool `json:"harmless,omitempty"`
	Empty    bool `json:"empty,omitempty"`
	// Matched says that a detector has hit in the column. No later scan clears it.
	Matched bool `json:"matched,omitempty"`
	// Disputed says that the mask is proposed against a plain rule from an earlier scan.
	Disputed bool `json:"disputed,omitempty"`
	// Answered says that the human has accepted or skipped the advice.
	Answered bool `json:"answered,omitempty"`
}

// Findings holds the findings of one database. It is never changed once shared. Store it as JSON.
type Findings map[catalog.ColumnName]Finding

// Effect is what the analyzer needs to know of a column.
func (f Findings) Effect(name catalog.ColumnName) catalog.Finding {
	finding, found := f[name]
	effect := catalog.Finding{State: catalog.Scanned, Empty: finding.Empty}
	switch suspected := finding.Advice == Mask && !finding.Answered; {
	case suspected && finding.Disputed:
		effect.State = catalog.Disputed
	case suspected:
		effect.State = catalog.Suspected
	case finding.Matched:
		effect.State = catalog.Matched
	case !found || finding.Reason == Ruled:
		effect.State = catalog.Unscanned
	case finding.Harmless:
		effect.State = catalog.Harmless
	}
	if finding.Advice == Mask {
		effect.Why = reasonForAgent(name)
	}
	return effect
}

// reasonForAgent goes by names alone, since the scan's own reason would tell what the hidden values look like.
func reasonForAgent(column catalog.ColumnName) string {
	n := readName(column.Column)
	switch {
	case n.reason != "" && n.reason != anyName && !n.doubtful:
		return "its name suggests: " + n.reason.Text()
	case readName(column.Table).head.is(personWord):
		return "its table is about people"
	}
	return "it may hold personal data or a secret"
}

// With returns these findings, and newer ones in place of the older.
func (f Findings) With(newer Findings) Findings {
	if len(newer) == 0 && f != nil {
		return f
	}
	all := make(Findings, max(len(f), len(newer)))
	maps.Copy(all, f)
	for name, finding := range newer {
		finding.Matched = finding.Matched || f[name].Matched
		all[name] = finding
	}
	return all
}

// Split parts the findings that still hold in a catalog from those whose column is gone or has another type.
func (f Findings) Split(schema *catalog.Catalog) (current, gone Findings) {
	current, gone = make(Findings, len(f)), maps.Clone(f)
	for _, relation := range schema.Relations {
		for _, column := range relation.Columns {
			name := relation.ColumnName(column.Name)
			finding, found := f[name]
			// A view's column has a finding only for a detector's hit, and that has no type.
			if found && (isSameType(finding.Type, column.Type) || !relation.IsScanned() && finding.Type == "" && finding.Matched) {
				current[name] = finding
				delete(gone, name)
			}
		}
	}
	return current, gone
}

// isSameType allows for the schema that PostgreSQL prints before a type that is off the search path.
func isSameType(a, b string) bool {
	return a == b || strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a)
}

// NeedsScan reports whether a relation has a column that is new or, with orEmpty, one that was empty.
func (f Findings) NeedsScan(relation *catalog.Relation, rules *pii.Matcher, orEmpty bool) bool {
	return relation.IsScanned() && slices.ContainsFunc(relation.Columns, func(column catalog.Column) bool {
		name := relation.ColumnName(column.Name)
		finding, found := f[name]
		if finding.Reason != Ruled {
			return !found || finding.Empty && orEmpty
		}
		ruling := rules.Ruling(name)
		return ruling.Mask == "" && !ruling.AllowExact
	})
}

// storedFindings goes by schema, table and column.
type storedFindings map[string]map[string]map[string]Finding

// MarshalJSON nests the findings by schema and table.
func (f Findings) MarshalJSON() ([]byte, error) {
	stored := storedFindings{}
	for name, finding := range f {
		if stored[name.Schema] == nil {
			stored[name.Schema] = map[string]map[string]Finding{}
		}
		tables := stored[name.Schema]
		if tables[name.Table] == nil {
			tables[name.Table] = map[string]Finding{}
		}
		tables[name.Table][name.Column] = finding
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote. The file around it has the version.
func (f *Findings) UnmarshalJSON(data []byte) error {
	var stored storedFindings
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*f = Findings{}
	for schema, tables := range stored {
		for table, columns := range tables {
			for column, finding := range columns {
				(*f)[catalog.ColumnName{Schema: schema, Table: table, Column: column}] = finding
			}
		}
	}
	return nil
}
