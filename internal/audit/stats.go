package audit

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/terminal"
)

const (
	statsFormat = 1
	uncoded     = "uncoded"
	// other counts the new kinds that are met once a tally is full.
	other          = "(other)"
	maxDistinct    = 20_000
	maxTallied     = 2 << 10
	exportedShapes = 100
)

// Stats counts the refusals of a log, most frequent first.
type Stats struct {
	Format     int     `json:"locksql_stats_format"`
	Refusals   int64   `json:"refusals"`
	Codes      []Count `json:"by_code"`
	Constructs []Count `json:"by_construct"`
	Shapes     []Count `json:"shapes,omitempty"`
}

// Count is how often one kind of refusal was met.
type Count struct {
	Kind
	Count int64 `json:"count"`
}

// Kind is a code, alone or with the token or the statement shape that it was given for.
type Kind struct {
	Code      string         `json:"code"`
	Construct string         `json:"construct,omitempty"`
	Engine    catalog.Engine `json:"engine,omitempty"`
	Shape     string         `json:"shape,omitempty"`
}

// refused is the part of a record that statistics read.
type refused struct {
	Engine catalog.Engine `json:"engine"`
	SQL    string         `json:"sql"`
	Code   refusal.Code   `json:"code"`
	Span   refusal.Place  `json:"span"`
}

// CountRefusals counts by code, and by code and token as the agent wrote it.
func CountRefusals(path string) (*Stats, error) {
	return countRefusals(path, func(r *refused) (construct, shape string) { return r.Span.Token, "" })
}

// ExportRefusals is CountRefusals with nothing of the user's in it, and with
// the most frequent statement shapes. knownFunction names the functions that may show.
func ExportRefusals(path string, knownFunction func(string) bool) (*Stats, error) {
	return countRefusals(path, func(r *refused) (construct, shape string) {
		dialect := r.Engine.Dialect()
		if dialect == 0 {
			return "", ""
		}
		if r.Span.Token != "" {
			construct = syntax.ShapeToken(dialect, r.Span.Token, knownFunction)
		}
		return construct, syntax.Shape(dialect, r.SQL, knownFunction)
	})
}

func countRefusals(path string, describe func(*refused) (construct, shape string)) (*Stats, error) {
	stats := &Stats{Format: statsFormat}
	codes, constructs, shapes := tally{}, tally{}, tally{}
	known := refusal.Codes()
	_, err := Select(path, Filter{Events: []Event{Refused}}, func(line []byte) error {
		var record refused
		code := uncoded
		if json.Unmarshal(line, &record) == nil && slices.Contains(known, record.Code) {
			code = string(record.Code)
		}
		stats.Refusals++
		codes.add(Kind{Code: code})
		construct, shape := describe(&record)
		if construct != "" {
			constructs.add(Kind{Code: code, Construct: terminal.Cut(construct, maxTallied)})
		}
		if shape != "" {
			shapes.add(Kind{Code: code, Engine: record.Engine, Shape: terminal.Cut(shape, maxTallied)})
		}
		return nil
	})
	stats.Codes, stats.Constructs, stats.Shapes = codes.ranked(), constructs.ranked(), shapes.ranked()
	stats.Shapes = stats.Shapes[:min(len(stats.Shapes), exportedShapes)]
	return stats, err
}

type tally map[Kind]int64

func (t tally) add(kind Kind) {
	if len(t) >= maxDistinct && t[kind] == 0 {
		kind.Construct, kind.Shape = onlyIf(kind.Construct != "", other), onlyIf(kind.Shape != "", other)
	}
	t[kind]++
}

func (t tally) ranked() []Count {
	counts := make([]Count, 0, len(t))
	for kind, count := range t {
		counts = append(counts, Count{kind, count})
	}
	slices.SortFunc(counts, func(a, b Count) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Construct, b.Construct),
			cmp.Compare(a.Engine, b.Engine), cmp.Compare(a.Shape, b.Shape))
	})
	return counts
}
