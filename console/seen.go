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
	// unseen counts, by scope, the columns that wait for a scan. It leaves out the
	// unreadable ones, which would wait for ever.
	unseen     map[string]int
	unreadable map[string]*scan.Seen
	// counted is the latest catalog of each database.
	counted map[string]*catalog.Catalog
}

type seenFile struct {
	Version int `json:"version"`
	// Target keeps the scan of one server from vouching for another.
	Target string                `json:"target"`
	Scopes map[string]*scan.Seen `json:"databases"`
}

// loadSeen returns an empty set with its error, which only means more to scan.
func loadSeen(project files.Project, profile *policy.Profile) (*seenColumns, error) {
	s := &seenColumns{
		name:       []string{"seen", project.StateID() + "-" + profile.Name + ".json"},
		oneCatalog: profile.Database == "" && profile.Engine.Dialect() == syntax.MySQL,
		file:       seenFile{Version: seenFormat, Target: targetOf(profile), Scopes: map[string]*scan.Seen{}},
		unseen:     map[string]int{},
		unreadable: map[string]*scan.Seen{},
		counted:    map[string]*catalog.Catalog{},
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
	switch err := files.DecodeState(data, seenFormat, &stored); {
	case err != nil:
		return s, fmt.Errorf("%s cannot be read: %w", path, err)
	case stored.Target == s.file.Target && stored.Scopes != nil:
		s.file = stored
	}
	return s, nil
}

// targetOf includes the route, since every server is localhost to its own bastion.
func targetOf(profile *policy.Profile) string {
	switch {
	case profile.UsesSSH():
		return fmt.Sprintf("%s via %s port %d", profile.Address(), profile.SSH.Host, profile.SSH.Port)
	case profile.ProxyCommand != nil:
		return fmt.Sprintf("%s via %q", profile.Address(), profile.ProxyCommand)
	}
	return profile.Address()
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

// forget makes columns new again, which redacts them.
func (s *seenColumns) forget(db string, findings []scan.Finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file.Scopes[s.scope(db)] = s.file.Scopes[s.scope(db)].Without(findings)
}

// add takes in the outcome of a scan: the columns that it settled, and those it cannot.
func (s *seenColumns) add(db string, schema *catalog.Catalog, unreadable []scan.Finding, settled ...[]scan.Finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	scope := s.scope(db)
	s.file.Scopes[scope] = s.file.Scopes[scope].With(settled...)
	s.unreadable[scope] = new(scan.Seen).With(unreadable)
	s.recount(db, schema)
}

// countNew returns how many more columns wait than at the last call.
func (s *seenColumns) countNew(schemas map[string]*catalog.Catalog) (more int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.total()
	for db, schema := range schemas {
		if s.counted[db] != schema {
			s.recount(db, schema)
		}
	}
	return s.total() - before
}

// recount also forgets dropped columns, so that one which comes back under its old name is new.
func (s *seenColumns) recount(db string, schema *catalog.Catalog) {
	scope := s.scope(db)
	seen, unseen := s.file.Scopes[scope].Within(schema), 0
	for _, relation := range schema.Relations {
		for _, column := range relation.Columns {
			if name := relation.ColumnName(column.Name); !seen.Has(name) && !s.unreadable[scope].Has(name) {
				unseen++
			}
		}
	}
	s.file.Scopes[scope], s.unseen[scope], s.counted[db] = seen, unseen, schema
}

// waiting is the number of columns that no scan has settled.
func (s *seenColumns) waiting() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.total()
}

func (s *seenColumns) total() (total int) {
	for _, count := range s.unseen {
		total += count
	}
	return total
}
