package placeholder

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
	maxResults = 50
	maxCells   = 1 << 16
	// maxValue is the longest value that a reference can stand for, in bytes.
	maxValue = 256
)

// References holds the masked cells of recent results. Its limit counts cells and
// not bytes, so that what it forgets does not tell how long values are.
type References struct {
	lastResult atomic.Int64

	mu      sync.Mutex
	results []*Result
}

// Result collects the masked cells of one result.
type Result struct {
	id    int64
	cells map[Reference]cell
	// probed holds the cells that statements have filtered on alone.
	probed map[Reference]bool
}

// Reference names a cell, counting from 1.
type Reference struct{ result, row, column int64 }

type cell struct {
	value string
	// usable is false for a value that no string literal can stand for. The agent
	// gets its reference all the same, or it would learn that much of the value.
	usable bool
}

func (r Reference) String() string { return fmt.Sprintf("r%d.%d.%d", r.result, r.row, r.column) }

func parseReference(name string) (r Reference, ok bool) {
	_, err := fmt.Sscanf(name, "r%d.%d.%d", &r.result, &r.row, &r.column)
	return r, err == nil
}

// NewResult numbers a result. Its cells can be referred to once it has been given to Remember.
func (s *References) NewResult() *Result {
	return &Result{id: s.lastResult.Add(1), cells: map[Reference]cell{}, probed: map[Reference]bool{}}
}

// Reference names one of the result's cells.
func (r *Result) Reference(row int64, column int) Reference {
	return Reference{result: r.id, row: row, column: int64(column)}
}

// Add keeps a cell's stored value.
func (r *Result) Add(name Reference, stored wire.Cell) {
	if len(r.cells) == maxCells {
		return
	}
	data := stored.Data
	if len(data) > maxValue || stored.Kind == catalog.KindBinary || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		r.cells[name] = cell{}
		return
	}
	r.cells[name] = cell{value: string(data), usable: true}
}

// Remember adds a finished result, and forgets the oldest ones beyond the limits.
func (s *References) Remember(result *Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = append(s.results, result)
	cells := 0
	for _, kept := range s.results {
		cells += len(kept.cells)
	}
	for len(s.results) > maxResults || cells > maxCells {
		cells -= len(s.results[0].cells)
		s.results = slices.Delete(s.results, 0, 1)
	}
}

func (s *References) lookup(name Reference) (cell, *Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, result := range s.results {
		if found, known := result.cells[name]; known {
			return found, result, nil
		}
	}
	return cell{}, nil, refusal.New(refusal.Placeholder, "the cell %s is unknown, or too old", name).
		WithHint("select the column again, and use a reference from that result")
}

// noteProbe notes a filter on one cell, and warns once a result is gone through cell by cell.
func (s *References) noteProbe(name Reference, limit int) (warnings []string) {
	_, result, err := s.lookup(name)
	if err != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	result.probed[name] = true
	if len(result.probed) <= limit {
		return nil
	}
	return []string{fmt.Sprintf(
		"%d cells of result r%d have been filtered on one by one: the agent may be probing for who they are",
		len(result.probed), result.id)}
}

func errUnusableCell(name Reference) error {
	return refusal.New(refusal.Placeholder,
		"the cell %s is binary or longer than %d bytes, and a reference cannot stand for it", name, maxValue).
		WithHint("filter on an unmasked key of that row")
}
