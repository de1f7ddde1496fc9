package proxy

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/wire"
)

const (
	maxReferencedResults = 50
	maxReferencedCells   = 1 << 16
	// maxReferencedValue is the longest value that a reference can stand for, in bytes.
	maxReferencedValue = 256
)

// references holds, in memory only, the masked cells of recent results. It counts
// cells and not bytes, so that what it forgets does not tell how long values are.
type references struct {
	lastResult atomic.Int64

	mu      sync.Mutex
	results []*referencedResult
}

type referencedResult struct {
	id    int64
	cells map[reference]referencedCell
	// probed is the cells that statements have filtered on alone.
	probed map[reference]bool
}

// reference names a cell, counting from 1.
type reference struct{ result, row, column int64 }

type referencedCell struct {
	value string
	// usable is false for a value that no string literal can stand for. The agent
	// gets its reference all the same, or it would learn that much of the value.
	usable bool
}

func (r reference) String() string { return fmt.Sprintf("r%d.%d.%d", r.result, r.row, r.column) }

func parseReference(name string) (r reference, ok bool) {
	_, err := fmt.Sscanf(name, "r%d.%d.%d", &r.result, &r.row, &r.column)
	return r, err == nil
}

func (r *referencedResult) add(name reference, stored wire.Cell) {
	if len(r.cells) == maxReferencedCells {
		return
	}
	var cell referencedCell
	if data := stored.Data; len(data) <= maxReferencedValue && stored.Kind != catalog.KindBinary && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		cell = referencedCell{value: string(data), usable: true}
	}
	r.cells[name] = cell
}

func (s *references) remember(result *referencedResult) {
	if result == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = append(s.results, result)
	cells := 0
	for _, kept := range s.results {
		cells += len(kept.cells)
	}
	for len(s.results) > maxReferencedResults || cells > maxReferencedCells {
		cells -= len(s.results[0].cells)
		s.results = slices.Delete(s.results, 0, 1)
	}
}

func (s *references) lookup(name reference) (referencedCell, *referencedResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, result := range s.results {
		if cell, known := result.cells[name]; known {
			return cell, result, nil
		}
	}
	return referencedCell{}, nil, refusal.New(refusal.Placeholder, "the cell %s is unknown, or too old", name).
		WithHint("select the column again, and use a reference from that result")
}

// probe notes a filter on one cell, and warns once a result is gone through cell by cell.
func (s *references) probe(result *referencedResult, name reference, limit int) (warnings []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if result.probed == nil {
		result.probed = map[reference]bool{}
	}
	if result.probed[name] = true; len(result.probed) > limit {
		return []string{fmt.Sprintf("%d cells of result r%d have been filtered on one by one: the agent may be probing for who they are", len(result.probed), result.id)}
	}
	return nil
}

func (s *references) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = nil
}

func errUnusableCell(name reference) error {
	return refusal.New(refusal.Placeholder, "the cell %s is binary or longer than %d bytes, and a reference cannot stand for it", name, maxReferencedValue).
		WithHint("filter on an unmasked key of that row")
}
