package console

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/internal/policy"
)

const seenFormat = 1

// seenColumns remembers, from one session to the next, the columns that a scan has looked at.
type seenColumns struct {
	name []string
	// oneCatalog says that every database of the server is in the catalog of each.
	oneCatalog bool

	mu   sync.RWMutex
	file seenFile
	// unseen counts, by scope, the columns that wait in the latest catalog.
	unseen map[string]tally
}

type seenFile struct {
	Version int `json:"version"`
	// Target keeps the scan of one server from vouching for another.
	Target string                `json:"target"`
	Scopes map[string]*scan.Seen `json:"databases"`
}

type tally struct {
	schema *catalog.Catalog
	count  int
}

// loadSeen returns an empty set with its error, which only means more to scan.
func loadSeen(project files.Project, profile *policy.Profile) (*seenColumns, error) {
	s := &seenColumns{
		name:       []string{"seen", project.StateID() + "-" + profile.Name + ".json"},
		oneCatalog: profile.Database == "" && profile.Engine.Dialect() == syntax.MySQL,
		file:       seenFile{Version: seenFormat, Target: profile.Address(), Scopes: map[string]*scan.Seen{}},
		unseen:     map[string]tally{},
	}
	path, err := files.StateFile(s.name...)
	if err != nil {
		return s, err
	}
	data, present, err := path.ReadIfPresent()
	if !present || err != nil {
		return s, err
	}
	var stored seenFile
	switch err := json.Unmarshal(data, &stored); {
	case err != nil:
		return s, fmt.Errorf("%s cannot be read: %w", path, err)
	case stored.Version != seenFormat:
		return s, fmt.Errorf("%s is in format %d, and this locksql reads format %d", path, stored.Version, seenFormat)
	case stored.Target == s.file.Target && stored.Scopes != nil:
		s.file = stored
	}
	return s, nil
}

func (s *seenColumns) save() error {
	path, err := files.StateFile(s.name...)
	if err != nil {
		return err
	}
	s.mu.RLock()
	data, err := json.Marshal(s.file)
	s.mu.RUnlock()
	if err != nil {
		return err
	}
	return path.Write(data, 0o600)
}

// scope names the catalog that a database belongs to.
func (s *seenColumns) scope(db string) string {
	if s.oneCatalog {
		return "*"
	}
	return db
}

func (s *seenColumns) of(db string) *scan.Seen {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.file.Scopes[s.scope(db)]
}

func (s *seenColumns) has(db string, column catalog.ColumnName) bool { return s.of(db).Has(column) }

// add takes in the outcome of a scan of schema.
func (s *seenColumns) add(db string, schema *catalog.Catalog, looked ...[]scan.Finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	scope := s.scope(db)
	seen := s.file.Scopes[scope].Within(schema).With(looked...)
	s.file.Scopes[scope], s.unseen[db] = seen, count(schema, seen)
}

// countNew returns how many more columns wait than at the last call.
func (s *seenColumns) countNew(schemas map[string]*catalog.Catalog) (more int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.total()
	for db, schema := range schemas {
		if s.unseen[db].schema != schema {
			s.unseen[db] = count(schema, s.file.Scopes[s.scope(db)])
		}
	}
	return s.total() - before
}

// waiting is the number of columns that no scan has settled.
func (s *seenColumns) waiting() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.total()
}

func (s *seenColumns) total() (total int) {
	for _, t := range s.unseen {
		if s.oneCatalog {
			total = max(total, t.count)
		} else {
			total += t.count
		}
	}
	return total
}

func count(schema *catalog.Catalog, seen *scan.Seen) tally {
	t := tally{schema: schema}
	for _, relation := range schema.Relations {
		for _, column := range relation.Columns {
			if !seen.Has(relation.ColumnName(column.Name)) {
				t.count++
			}
		}
	}
	return t
}
