package scan

import (
	"encoding/json"
	"maps"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Seen is the set of one database's columns that a scan has looked at. It never
// changes and is shared freely; nil is the empty set. Store it as JSON.
type Seen struct {
	// columns holds true for one that had no values then.
	columns map[catalog.ColumnName]bool
}

// Has reports whether a scan has looked at the column.
func (s *Seen) Has(name catalog.ColumnName) bool {
	_, seen := s.all()[name]
	return seen
}

func (s *Seen) wasEmpty(name catalog.ColumnName) bool { return s.all()[name] }

func (s *Seen) all() map[catalog.ColumnName]bool {
	if s == nil {
		return nil
	}
	return s.columns
}

// With returns a set that also holds these columns.
func (s *Seen) With(lists ...[]Finding) *Seen {
	grown := &Seen{columns: make(map[catalog.ColumnName]bool, len(s.all()))}
	maps.Copy(grown.columns, s.all())
	for _, findings := range lists {
		for _, finding := range findings {
			grown.columns[finding.Column] = finding.empty
		}
	}
	return grown
}

// Without returns the set less these columns.
func (s *Seen) Without(findings []Finding) *Seen {
	rest := s.With()
	for _, finding := range findings {
		delete(rest.columns, finding.Column)
	}
	return rest
}

// Within returns the set less the columns that the catalog no longer has, so
// that a column which comes back under an old name is scanned as new.
func (s *Seen) Within(schema *catalog.Catalog) *Seen {
	kept := &Seen{columns: make(map[catalog.ColumnName]bool, len(s.all()))}
	for _, relation := range schema.Relations {
		for _, column := range relation.Columns {
			if name := relation.ColumnName(column.Name); s.Has(name) {
				kept.columns[name] = s.wasEmpty(name)
			}
		}
	}
	return kept
}

// storedSeen goes by schema, table and column, and holds true for one that had no values.
type storedSeen map[string]map[string]map[string]bool

// MarshalJSON writes names only.
func (s *Seen) MarshalJSON() ([]byte, error) {
	stored := storedSeen{}
	for name, empty := range s.all() {
		if stored[name.Schema] == nil {
			stored[name.Schema] = map[string]map[string]bool{}
		}
		tables := stored[name.Schema]
		if tables[name.Table] == nil {
			tables[name.Table] = map[string]bool{}
		}
		tables[name.Table][name.Column] = empty
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote. The file around it has the version.
func (s *Seen) UnmarshalJSON(data []byte) error {
	var stored storedSeen
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	s.columns = map[catalog.ColumnName]bool{}
	for schema, tables := range stored {
		for table, columns := range tables {
			for column, empty := range columns {
				s.columns[catalog.ColumnName{Schema: schema, Table: table, Column: column}] = empty
			}
		}
	}
	return nil
}
