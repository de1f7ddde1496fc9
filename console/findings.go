package console

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/internal/policy"
)

// findingsFormat 1 listed only the names of the columns that a weaker scan had
// looked at. Such a file gives no findings, so every column is scanned again.
const findingsFormat = 2

// findingStore keeps what the scan has found from one session to the next. It is safe for concurrent use.
type findingStore struct {
	path []string
	// oneCatalog says that every database of the server is in the catalog of each.
	oneCatalog bool

	mu   sync.Mutex
	file findingsFile
	// latest is the last catalog of each database that the findings were compared with.
	latest map[string]*catalog.Catalog
}

type findingsFile struct {
	Version int `json:"version"`
	// Target keeps the scan of one server from vouching for another.
	Target  string                   `json:"target"`
	Current map[string]scan.Findings `json:"findings"`
	// Gone has the columns that were dropped or renamed since the last full scan.
	Gone map[string]scan.Findings `json:"gone"`
}

// loadFindings returns an empty store with its error, which only means more to scan.
func loadFindings(project files.Project, profile *policy.Profile) (*findingStore, error) {
	s := &findingStore{
		path:       []string{"seen", project.StateID() + "-" + profile.Name + ".json"},
		oneCatalog: profile.Database == "" && profile.Engine.Dialect() == syntax.MySQL,
		file: findingsFile{findingsFormat, targetOf(profile), map[string]scan.Findings{},
			map[string]scan.Findings{}},
		latest: map[string]*catalog.Catalog{},
	}
	path, err := files.StateFile(s.path...)
	if err != nil {
		return s, err
	}
	data, present, err := path.ReadIfPresent()
	if !present || err != nil {
		return s, err
	}
	var stored findingsFile
	if err := files.DecodeState(data, findingsFormat, &stored); err != nil {
		return s, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	if stored.Target == s.file.Target {
		maps.Copy(s.file.Current, stored.Current)
		maps.Copy(s.file.Gone, stored.Gone)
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

func (s *findingStore) save() error {
	path, err := files.StateFile(s.path...)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	data, err := json.Marshal(s.file)
	if err != nil {
		return err
	}
	return path.Write(data, 0o600)
}

// scope names the catalog that a database belongs to.
func (s *findingStore) scope(db string) string {
	if s.oneCatalog {
		return "*"
	}
	return db
}

// in returns a database's findings. The first time that it meets a catalog it sets aside
// those of missing columns, so that one which comes back under its old name is new.
func (s *findingStore) in(db string, schema *catalog.Catalog) (current, gone scan.Findings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	scope := s.scope(db)
	if s.latest[db] != schema {
		s.latest[db] = schema
		s.file.Current[scope], gone = s.file.Current[scope].Split(schema)
		s.file.Gone[scope] = s.file.Gone[scope].With(gone)
	}
	return s.file.Current[scope], s.file.Gone[scope]
}

// update replaces some of a database's findings by what newer makes of them.
func (s *findingStore) update(db string, newer func(scan.Findings) scan.Findings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.file.Current[s.scope(db)]
	s.file.Current[s.scope(db)] = current.With(newer(current))
}

// forgetGone is for when every column that could have replaced a missing one has been scanned.
func (s *findingStore) forgetGone(db string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.file.Gone, s.scope(db))
}

// of returns the findings of these databases.
func (s *findingStore) of(databases []string) []scan.Findings {
	s.mu.Lock()
	defer s.mu.Unlock()
	byScope := map[string]scan.Findings{}
	for _, db := range databases {
		byScope[s.scope(db)] = s.file.Current[s.scope(db)]
	}
	return slices.Collect(maps.Values(byScope))
}
