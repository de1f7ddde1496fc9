package undo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

const (
	format = 1
	// Life is how long a change is kept. Past maxChanges or maxStored bytes, the oldest go earlier.
	Life       = 7 * 24 * time.Hour
	maxChanges = 10_000
	maxStored  = 256 << 20
	// A change's file has the first suffix from before its commit until that is known to have succeeded.
	unconfirmed, confirmed = ".unconfirmed", ".json"
)

// Change is a committed change with its rows.
type Change struct {
	Version int `json:"version"`
	ticket.Change
	// Settings are those of a native client, under which the rows were read.
	Settings []wire.Setting `json:"settings,omitempty"`
	Steps    []Step         `json:"-"`

	size int64
}

// Store holds recent changes. The zero value holds them in memory. It is safe for concurrent use.
type Store struct {
	dir *files.Path

	mu sync.Mutex
	// changes is in order of age. With a dir, their Steps are on disk.
	changes []*Change
	size    int64
}

// OpenStore returns a store in a folder of this account's own. An error names the files that it has left alone.
func OpenStore(dir files.Path) (s *Store, err error) {
	s = &Store{dir: &dir}
	entries, _ := os.ReadDir(dir.String()) // the first change makes it
	for _, entry := range entries {
		suffix, change := filepath.Ext(entry.Name()), &Change{}
		path := filepath.Join(dir.String(), entry.Name())
		if suffix != confirmed && suffix != unconfirmed {
			_ = os.Remove(path) // a crash cut it short, before the commit
		} else if failure := read(path, change, false); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, failure))
		} else {
			change.Unconfirmed = suffix == unconfirmed
			s.changes, s.size = append(s.changes, change), s.size+change.size
		}
	}
	slices.SortStableFunc(s.changes, func(a, b *Change) int { return a.Time.Compare(b.Time) })
	s.prune()
	return s, err
}

func read(path string, change *Change, withRows bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	var head json.RawMessage
	if err := decoder.Decode(&head); err != nil {
		return err
	}
	if err := files.DecodeState(head, format, change); err != nil {
		return err
	}
	if withRows {
		return decoder.Decode(&change.Steps)
	}
	change.size, err = file.Seek(0, io.SeekEnd)
	return err
}

// Lasts reports whether changes outlive the console.
func (s *Store) Lasts() bool { return s.dir != nil }

func (s *Store) path(change *Change) files.Path {
	path, suffix := *s.dir, confirmed
	if change.Unconfirmed {
		suffix = unconfirmed
	}
	path.Name, path.Streamed = filepath.Join(path.Name, change.ID+suffix), true
	return path
}

// Keep saves a change and then commits it, so that no crash between the two loses its rows.
func (s *Store) Keep(change Change, commit func() error) error {
	change.Version, change.Time, change.Unconfirmed = format, time.Now().UTC(), true
	if err := s.save(&change); err != nil {
		return fmt.Errorf("%w: %w", ErrNotSaved, err)
	}
	err := commit()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case errors.Is(err, wire.ErrOutcomeUnknown), errors.Is(err, wire.ErrPartlyDone):
	case err != nil:
		s.remove(&change)
		return err
	case s.Lasts():
		from := s.path(&change).String()
		change.Unconfirmed = os.Rename(from, strings.TrimSuffix(from, unconfirmed)+confirmed) != nil
	default:
		change.Unconfirmed = false
	}
	s.changes, s.size = append(s.changes, &change), s.size+change.size
	s.prune()
	return err
}

// ErrNotSaved stops a change before its commit.
var ErrNotSaved = errors.New("nothing was changed, since the rows for undo cannot be saved")

func (s *Store) save(change *Change) error {
	if !s.Lasts() {
		for _, t := range slices.Concat(change.Steps...) {
			for _, edit := range t.Edits {
				change.size += int64(len(edit.Old) + len(edit.New))
			}
		}
		return nil
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	if err := errors.Join(encoder.Encode(change), encoder.Encode(change.Steps)); err != nil {
		return err
	}
	change.Steps, change.size = nil, int64(data.Len())
	return s.path(change).Write(data.Bytes(), 0o600)
}

func (s *Store) remove(change *Change) {
	if s.Lasts() {
		_ = os.Remove(s.path(change).String()) // the next start tries again
	}
}

func (s *Store) prune() {
	for len(s.changes) > 0 && (len(s.changes) > maxChanges || s.size > maxStored || time.Since(s.changes[0].Time) > Life) {
		s.remove(s.changes[0])
		s.size -= s.changes[0].size
		s.changes[0], s.changes = nil, s.changes[1:]
	}
}

// List returns the changes, newest first.
func (s *Store) List() (list []ticket.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prune()
	undoneBy := map[string]string{}
	for _, change := range slices.Backward(s.changes) {
		change.UndoneBy = undoneBy[change.ID]
		list = append(list, change.Change)
		if !change.Unconfirmed {
			undoneBy[change.Undoes] = change.ID
		}
	}
	return list
}

// Load returns a change with its rows.
func (s *Store) Load(id string) (*Change, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.changes, func(change *Change) bool { return change.ID == id })
	if at < 0 {
		return nil, refused("its rows are no longer kept")
	}
	change := *s.changes[at]
	if s.Lasts() && read(s.path(&change).String(), &change, true) != nil {
		return nil, refused("the file with its rows cannot be read")
	}
	return &change, nil
}
