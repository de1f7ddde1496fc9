package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
)

// column is a place that values come from: a stored column, or a view's column
// that has a rule of its own or cannot be traced.
type column struct {
	name  catalog.ColumnName
	class catalog.Class
	// allowed turns the detectors off.
	allowed bool
	// ruled is under a mask rule. Unseen is masked only until a scan has passed it, or the human has answered.
	ruled, unseen bool
	// finding is the scan's, of the column named scanned: this one, or for a partition its table's.
	finding catalog.Finding
	scanned catalog.ColumnName
	// numeric holds numbers, dates or UUIDs, and typed is held to that by its type.
	numeric, typed bool
	// paths are the plain parts of a hidden JSON column, and inPaths stands for what is extracted from them.
	paths   []catalog.JSONPath
	inPaths *column
	// unique identifies a row by itself.
	unique bool
	// origins are the columns behind a view's own column, or behind a generated one.
	origins []*column
	// isSystem marks a column of the server's own, which has the class system. Site is where the statement names it.
	isSystem bool
	system   builtin.Class
	site     site
}

func (c *column) String() string { return c.name.Table + "." + c.name.Column }

// traits say what has happened to a value on its way from its sources.
type traits uint16

const (
	// unvetted has an unvetted source.
	unvetted traits = 1 << iota
	// computed is the result of an operator or a function.
	computed
	// mixed may be something other than a cell of a masked column: an aggregate,
	// a subquery's result, or the other arm of a union. It cannot be compared.
	mixed
	// doubtful comes from a name that may mean several columns.
	doubtful
	// tested went through a comparison or a logical operator, which a planner may find that it can skip.
	tested
	// pastDetectors was computed from unvetted values by a definition, out of the
	// detectors' sight, so that even showing it is a probe.
	pastDetectors
	// throughView came through a view.
	throughView
	// computedByView is a view's computed column: no table stores it.
	computedByView
	// underMaskRule is under a mask rule, so that the agent may not choose what is stored there.
	underMaskRule
	// untraced came from code that may have read anything.
	untraced
	// fromTrustedCode came from code that the profile trusts.
	fromTrustedCode
	// composite may be, or hold, a row, which a function in FROM spreads over columns.
	composite
	// zeroIsNull is a MySQL date that cannot be NULL, where IS NULL finds 0000-00-00.
	zeroIsNull
	// builtJSON is JSON that a constructor has just built.
	builtJSON
	// maskedByView is under a view's own mask rule, which its source's plain paths do not open.
	maskedByView
	// tellsOfMasked is shown by a reviewed read although masked values decide it, as they do a count or an EXISTS.
	tellsOfMasked
)

// shape names the types between which a union converts nothing. It is empty when unknown.
type shape string

const (
	textShape shape = "text"
	nullShape shape = "null"
	// arrayShape is a computed array of any type.
	arrayShape shape = "[]"
)

// value is all that the analysis knows of an expression.
type value struct {
	// sources is shared and never changed in place.
	sources []*column
	// mask is set when a masked column is among the sources.
	mask  catalog.MaskMode
	shape shape
	size
	traits traits
}

func (v *value) masked() bool       { return v.mask != "" }
func (v *value) hidden() bool       { return v.masked() || v.is(unvetted) }
func (v *value) is(any traits) bool { return v.traits&any != 0 }

func (v *value) isArray() bool {
	return strings.HasSuffix(string(v.shape), "[]") && !strings.HasPrefix(string(v.shape), rowPrefix)
}

// comparable reports whether every value is a cell of a masked column.
func (v *value) comparable() bool {
	return v.masked() && !v.is(computed|mixed|untraced|fromTrustedCode)
}

// isStored reports whether nothing has been computed from the sources, here or in a view.
func (v *value) isStored() bool {
	return !v.is(computed | mixed | untraced | fromTrustedCode | computedByView | pastDetectors)
}

// maskedSource names a masked source, for a message.
func (v *value) maskedSource() *column {
	for _, source := range v.sources {
		if source.class == catalog.Masked {
			return source
		}
	}
	return &column{}
}

// absorb adds other's lineage to v.
func (w *walker) absorb(v, other *value) {
	v.traits |= other.traits
	if other.masked() && v.mask != other.mask {
		if v.masked() {
			v.mask = catalog.MaskRedact
		} else {
			v.mask = other.mask
		}
	}
	if len(v.sources) == 0 {
		v.sources = other.sources
		return
	}
	w.spend(len(v.sources) * (1 + len(other.sources)) / 16)
	known := slices.Clip(v.sources)
	v.sources = known
	for _, source := range other.sources {
		if !slices.Contains(known, source) {
			v.sources = append(v.sources, source)
		}
	}
}

// either returns what is known of a value that is a or b.
func (w *walker) either(a, b value) value {
	if a.masked() != b.masked() {
		a.mask = catalog.MaskRedact
		a.traits |= mixed
	}
	w.absorb(&a, &b)
	a.size = a.widest(b.size)
	switch {
	case a.shape == nullShape:
		a.shape = b.shape
	case a.shape != b.shape && b.shape != nullShape:
		a.shape = ""
	}
	return a
}
