package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

const (
	maxTypedValues      = 256
	maxPlaceholders     = 64
	maxReferencedResult = 50
	maxReferencedBytes  = 16 << 20
	// cellOverhead is about what a kept cell costs beside its text.
	cellOverhead = 48
)

// values holds, in memory only, what placeholders stand for: values that the
// human typed, and the masked cells of recent results.
type values struct {
	lastResult atomic.Int64
	// typing keeps two tickets from asking for one name.
	typing sync.Mutex

	mu      sync.Mutex
	typed   map[string]string
	results []*referencedResult
}

type referencedResult struct {
	id    int64
	cells map[cellPlace]string
	// size counts every cell alike, so that what is forgotten does not tell how long values are.
	size int
	// probed is the cells that statements have filtered on alone.
	probed map[cellPlace]bool
}

type cellPlace struct{ row, column int64 }

// maxReferencedValue is the longest value that a reference can stand for.
const maxReferencedValue = 256 - cellOverhead

func (r *referencedResult) add(place cellPlace, value wire.Cell) {
	if r.size >= maxReferencedBytes {
		return
	}
	r.size += maxReferencedValue + cellOverhead
	r.cells[place] = ""
	if len(value.Data) <= maxReferencedValue && value.Kind != catalog.KindBinary {
		r.cells[place] = string(value.Data)
	}
}

func parseReference(name string) (result int64, place cellPlace, ok bool) {
	_, err := fmt.Sscanf(name, "r%d.%d.%d", &result, &place.row, &place.column)
	return result, place, err == nil
}

func (v *values) remember(result *referencedResult) {
	if result == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.results = append(v.results, result)
	size := 0
	for _, kept := range v.results {
		size += kept.size
	}
	for len(v.results) > maxReferencedResult || size > maxReferencedBytes {
		size -= v.results[0].size
		v.results = slices.Delete(v.results, 0, 1)
	}
}

// lookup returns what a name stands for. The caller holds mu.
func (v *values) lookup(name string) (value string, from *referencedResult, known bool) {
	id, place, ok := parseReference(name)
	if !ok {
		value, known = v.typed[name]
		return value, nil, known
	}
	for _, result := range v.results {
		if result.id == id {
			value, known = result.cells[place]
			return value, result, known
		}
	}
	return "", nil, false
}

// checkReferences refuses a reference to a cell that is not kept.
func (v *values) checkReferences(placeholders []analyzer.Placeholder) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	typed := map[string]bool{}
	for _, placeholder := range placeholders {
		if !isReference(placeholder.Name) {
			typed[placeholder.Name] = true
		} else if _, _, known := v.lookup(placeholder.Name); !known {
			return refusal.New(refusal.Placeholder, "the cell %s is unknown, or too old", placeholder.Name).
				WithHint("select the column again, and use a reference from that result")
		}
	}
	if len(typed) > maxPlaceholders {
		return refusal.New(refusal.Placeholder, "the human would have to type more than %d values", maxPlaceholders)
	}
	return nil
}

// fillPlaceholders finds the value of each placeholder, asking the human for new names.
func (g *Gate) fillPlaceholders(ctx context.Context, p *plan) error {
	placeholders := p.analysis.Placeholders
	if len(placeholders) == 0 {
		return nil
	}
	v := &g.values
	p.typed = map[string]string{}
	for _, placeholder := range placeholders {
		v.mu.Lock()
		value, from, known := v.lookup(placeholder.Name)
		if known && from != nil && len(placeholders) == 1 {
			p.referenceWarnings = from.probe(placeholder.Name, p.lens.limits().ReferenceProbe)
		}
		v.mu.Unlock()
		if !known {
			var err error
			if value, err = g.askValue(ctx, p, placeholder); err != nil {
				return err
			}
		}
		p.typed[placeholder.Name] = value
	}
	return nil
}

// probe notes a filter on one cell, and warns once a result is gone through cell by cell.
func (r *referencedResult) probe(name string, limit int) (warnings []string) {
	_, place, _ := parseReference(name)
	if r.probed == nil {
		r.probed = map[cellPlace]bool{}
	}
	if r.probed[place] = true; len(r.probed) > limit {
		return []string{fmt.Sprintf("%d cells of result r%d have been filtered on one by one: the agent may be probing for who they are", len(r.probed), r.id)}
	}
	return nil
}

func (g *Gate) askValue(ctx context.Context, p *plan, placeholder analyzer.Placeholder) (string, error) {
	v := &g.values
	if err := v.checkReferences([]analyzer.Placeholder{placeholder}); err != nil {
		return "", err
	}
	v.typing.Lock()
	defer v.typing.Unlock()
	v.mu.Lock()
	value, _, known := v.lookup(placeholder.Name)
	v.mu.Unlock()
	if known {
		return value, nil
	}
	g.config.Human.Say(ticket.Normal, "The agent needs a value that it will not see, for: "+oneLine(p.sql, maxChange))
	answer, err := g.config.Human.AskSecret(ctx, fmt.Sprintf("Value for ${%s}:", placeholder.Name))
	if err != nil {
		return "", err
	}
	defer answer.Wipe()
	value = strings.TrimSpace(string(answer.Reveal()))
	if value == "" {
		return "", fmt.Errorf("the human gave no value for ${%s}", placeholder.Name)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.typed == nil || len(v.typed) == maxTypedValues {
		v.typed = map[string]string{}
	}
	v.typed[placeholder.Name] = value
	return value, nil
}

func (v *values) forget(placeholders []analyzer.Placeholder) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, placeholder := range placeholders {
		delete(v.typed, placeholder.Name)
	}
}

func (v *values) forgetAll() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.typed, v.results = nil, nil
}

// bind puts the placeholders' values into the statement, or into a query made from it, as literals.
func (p *plan) bind(sql string) string {
	if len(p.typed) == 0 {
		return sql
	}
	dialect := p.lens.dialect()
	return syntax.MaskLiterals(dialect, sql, func(_ syntax.Span, literal string) (string, bool) {
		name, opens := strings.CutPrefix(literal, "${")
		name, closes := strings.CutSuffix(name, "}")
		value, known := p.typed[name]
		return dialect.QuoteString(value), opens && closes && known
	})
}

func isReference(name string) bool {
	_, _, ok := parseReference(name)
	return ok
}
