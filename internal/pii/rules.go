// Package pii hides personal data and secrets: rule sets that name columns, the
// mask modes, and detectors that find values inside any other cell. It does no I/O.
package pii

import (
	"cmp"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Rules is a rule set. ParseRules and With return it sorted and free of
// repeats, so that equal sets have equal JSON.
type Rules struct {
	Masks []Mask `json:"masks,omitempty"`
	// Allows turn masks and detectors off.
	Allows []Pattern `json:"allows,omitempty"`
	// Plains may steer a read that no human sees; the detectors stay on.
	Plains []Pattern `json:"plains,omitempty"`
	// Paths are plain parts of JSON columns, even of masked ones.
	Paths []PlainPath `json:"paths,omitempty"`
}

// Mask hides the columns that its pattern names.
type Mask struct {
	Column Pattern          `json:"column"`
	Mode   catalog.MaskMode `json:"mode"`
}

// Len is the number of rules.
func (r Rules) Len() int { return len(r.Masks) + len(r.Allows) + len(r.Plains) + len(r.Paths) }

// Equal reports whether both sets hold the same rules, in any order.
func (r Rules) Equal(other Rules) bool {
	r, other = r.With(Rules{}), other.With(Rules{})
	return slices.Equal(r.Masks, other.Masks) && slices.Equal(r.Allows, other.Allows) &&
		slices.Equal(r.Plains, other.Plains) && slices.Equal(r.Paths, other.Paths)
}

// With returns the rules of both sets and changes neither. A pattern that is
// masked in no mode, or in two, is redacted.
func (r Rules) With(more Rules) Rules {
	masks := slices.Concat(r.Masks, more.Masks)
	slices.SortFunc(masks, func(a, b Mask) int { return cmp.Compare(a.Column, b.Column) })
	merged := masks[:0]
	for _, mask := range masks {
		mask.Mode = cmp.Or(mask.Mode, catalog.MaskRedact)
		last := len(merged) - 1
		if last >= 0 && merged[last].Column == mask.Column {
			merged[last].Mode = combine(merged[last].Mode, mask.Mode)
		} else {
			merged = append(merged, mask)
		}
	}
	paths := slices.Concat(r.Paths, more.Paths)
	slices.SortFunc(paths, func(a, b PlainPath) int {
		return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Path, b.Path))
	})
	return Rules{
		Masks:  orNil(merged),
		Allows: union(r.Allows, more.Allows),
		Plains: union(r.Plains, more.Plains),
		Paths:  orNil(slices.Compact(paths)),
	}
}

// Without returns the rules that other lacks. A mask in another mode counts as lacking.
func (r Rules) Without(other Rules) Rules {
	r, other = r.With(Rules{}), other.With(Rules{})
	return Rules{
		Masks:  subtract(r.Masks, other.Masks),
		Allows: subtract(r.Allows, other.Allows),
		Plains: subtract(r.Plains, other.Plains),
		Paths:  subtract(r.Paths, other.Paths),
	}
}

// combine returns the mode of a column that is under both modes, of which the first may be empty.
func combine(a, b catalog.MaskMode) catalog.MaskMode {
	if a == "" || a == b {
		return b
	}
	return catalog.MaskRedact
}

func union(a, b []Pattern) []Pattern {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return orNil(slices.Compact(all))
}

func subtract[T comparable](from, drop []T) []T {
	dropped := make(map[T]bool, len(drop))
	for _, rule := range drop {
		dropped[rule] = true
	}
	return orNil(slices.DeleteFunc(from, func(rule T) bool { return dropped[rule] }))
}

func orNil[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}
