package scan

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/locksql/locksql/analyzer/catalog"
)

const seenFormat = 1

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

type seenFile struct {
	Version int `json:"version"`
	// Empty goes by schema, table and column.
	Empty map[string]map[string]map[string]bool `json:"columns"`
}

// MarshalJSON writes names only.
func (s *Seen) MarshalJSON() ([]byte, error) {
	file := seenFile{Version: seenFormat, Empty: map[string]map[string]map[string]bool{}}
	for name, empty := range s.all() {
		if file.Empty[name.Schema] == nil {
			file.Empty[name.Schema] = map[string]map[string]bool{}
		}
		tables := file.Empty[name.Schema]
		if tables[name.Table] == nil {
			tables[name.Table] = map[string]bool{}
		}
		tables[name.Table][name.Column] = empty
	}
	return json.Marshal(file)
}

// UnmarshalJSON refuses any format but its own.
func (s *Seen) UnmarshalJSON(data []byte) error {
	var file seenFile
	if err := json.Unmarshal(data, &file); err != nil {
		return fmt.Errorf("the list of scanned columns is damaged: %w", err)
	}
	if file.Version != seenFormat {
		return fmt.Errorf("the list of scanned columns is in format %d, and this locksql reads format %d", file.Version, seenFormat)
	}
	s.columns = map[catalog.ColumnName]bool{}
	for schema, tables := range file.Empty {
		for table, columns := range tables {
			for column, empty := range columns {
				s.columns[catalog.ColumnName{Schema: schema, Table: table, Column: column}] = empty
			}
		}
	}
	return nil
}
