package analyzer

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
)

// table is a relation of any kind, with what has been worked out about it.
type table struct {
	*catalog.Relation
	parents, children []*table
	// references are the foreign keys that point here.
	references []reference
	lineage    atomic.Pointer[lineage]
	// tracing and family are guarded by Analyzer.tracing.
	tracing bool
	family  *family
}

// lineage is what reading a relation gives. It never changes once published.
type lineage struct {
	fields []field
	readFacts
	// relatives are the tables that share rows with this one, whose rules it relies on.
	relatives []*catalog.Relation
	orders    []hiddenOrder
	// quotesText says that a definition could not be read for text in double quotes.
	quotesText bool
	// rowID is what SQLite's rowid names. Its ref is the column that stands for it, if one does.
	rowID *field
	// opaque says that the relation may have columns that the catalog does not list.
	opaque bool
}

// family is the tables joined by partitioning or inheritance. A column masked in
// one is masked in all, since each shows the others' rows or shares their origin.
type family struct {
	members []*catalog.Relation
	columns map[string]familyColumn
}

type familyColumn struct {
	mask            catalog.MaskMode
	seen, generated bool
}

func (a *Analyzer) familyOf(t *table) *family {
	if t.family != nil || len(t.parents)+len(t.children) == 0 {
		return t.family
	}
	f := &family{columns: map[string]familyColumn{}}
	t.family = f
	for queue := []*table{t}; len(queue) > 0; queue = queue[1:] {
		member := queue[0]
		f.members = append(f.members, member.Relation)
		for _, c := range member.Columns {
			name, shared := member.ColumnName(c.Name), f.columns[c.Name]
			ruling := a.config.Ruling(name)
			if !ruling.AllowExact {
				shared.mask = stricter(shared.mask, ruling.Mask)
			}
			shared.seen = shared.seen || a.config.Seen(name)
			shared.generated = shared.generated || c.Generated != ""
			f.columns[c.Name] = shared
		}
		for _, next := range slices.Concat(member.parents, member.children) {
			if next.family == nil {
				next.family = f
				queue = append(queue, next)
			}
		}
	}
	return f
}

// stricter combines two masks: where they disagree, nothing is shown.
func stricter(a, b catalog.MaskMode) catalog.MaskMode {
	switch {
	case a == "":
		return b
	case b == "" || a == b:
		return a
	}
	return catalog.MaskRedact
}

// ruling is what the rules say of a column, with the masks of its family and the
// allow and plain rules of its ancestors.
func (a *Analyzer) ruling(t *table, c *catalog.Column) catalog.Ruling {
	ruling := a.config.Ruling(t.ColumnName(c.Name))
	f := a.familyOf(t)
	if f == nil {
		return ruling
	}
	shared := f.columns[c.Name]
	ruling.Mask = stricter(ruling.Mask, shared.mask)
	if shared.generated && c.Generated == "" && len(t.children) > 0 {
		// A child computes this column, from who knows what.
		ruling.Mask = catalog.MaskRedact
	}
	for _, ancestor := range ancestors(t) {
		if slices.ContainsFunc(ancestor.Columns, func(other catalog.Column) bool { return other.Name == c.Name }) {
			above := a.config.Ruling(ancestor.ColumnName(c.Name))
			ruling.AllowWildcard = ruling.AllowWildcard || above.AllowExact || above.AllowWildcard
			ruling.Plain = ruling.Plain || above.Plain
			ruling.Blanket = ruling.Blanket || above.Blanket
		}
	}
	return ruling
}

func ancestors(t *table) []*table {
	var found orderedSet[*table]
	found.add(t.parents...)
	for i := 0; i < len(found.items); i++ {
		found.add(found.items[i].parents...)
	}
	return found.items
}

// classify gives a column its class. Derived is what a view or a generated column
// computes it from, and nil for a column that is just stored.
func (a *Analyzer) classify(t *table, c *catalog.Column, derived *value) value {
	self := &column{name: t.ColumnName(c.Name), class: catalog.Plain, unique: isUnique(t.Relation, c.Name)}
	v := value{sources: []*column{self}, shape: a.shapeOf(c), size: oneColumn}
	isView := t.Kind == catalog.View || t.Kind == catalog.MaterializedView
	if derived == nil {
		derived = &value{}
	}
	if isView {
		v.traits = throughView | derived.traits&(underMaskRule|computedByView)
		if derived.is(computed | mixed) {
			v.traits |= computedByView
		}
	}
	if a.mayBeComposite(c) {
		v.traits |= composite
	}
	if a.does(zeroDatesAreNull) && !c.Nullable && strings.HasPrefix(c.Type, "date") || derived.is(zeroIsNull) {
		v.traits |= zeroIsNull
	}
	ruling := a.ruling(t, c)
	switch {
	case ruling.AllowExact:
		self.allowed = true
	case ruling.Mask != "" || derived.masked():
		self.class = catalog.Masked
		v.mask = stricter(ruling.Mask, derived.mask)
		v.traits |= derived.traits & underMaskRule
		if ruling.Mask != "" {
			v.traits |= underMaskRule
		} else {
			self.unseen = !derived.is(underMaskRule)
		}
		if isView && derived.masked() {
			v.sources = derived.sources
		} else if isView {
			v.sources = append(v.sources, derived.sources...)
		}
	case ruling.Blanket && !isView && !derived.is(untraced) && !a.harmless(t, c) && !a.seen(t, c):
		self.class, self.unseen, v.mask = catalog.Masked, true, catalog.MaskRedact
	case ruling.AllowWildcard:
		self.allowed = true
	case derived.is(untraced):
		self.class, v.mask = catalog.Masked, catalog.MaskRedact
		v.traits |= underMaskRule
	case ruling.Plain:
	case isView:
		v.sources = derived.sources
		v.traits |= derived.traits & (unvetted | pastDetectors)
	case derived.is(unvetted):
		self.class = catalog.Unvetted
		v.traits |= unvetted | pastDetectors
	case a.harmless(t, c):
	case !a.seen(t, c):
		self.class, self.unseen, v.mask = catalog.Masked, true, catalog.MaskRedact
	case a.config.Detectors:
		self.class = catalog.Unvetted
		v.traits |= unvetted
	}
	return v
}

func (a *Analyzer) seen(t *table, c *catalog.Column) bool {
	f := a.familyOf(t)
	if f != nil {
		return f.columns[c.Name].seen
	}
	return a.config.Seen(t.ColumnName(c.Name))
}

// harmless reports whether no detector could match a column's values.
func (a *Analyzer) harmless(t *table, c *catalog.Column) bool {
	switch c.Kind {
	case catalog.KindTemporal, catalog.KindBoolean, catalog.KindUUID:
		return true
	case catalog.KindInteger, catalog.KindDecimal, catalog.KindFloat:
		if !a.config.DigitDetectors {
			return true
		}
	default:
	}
	if c.GeneratedKey {
		return true
	}
	return slices.ContainsFunc(t.ForeignKeys, func(key catalog.ForeignKey) bool {
		return len(key.Columns) == 1 && a.sameColumn(key.Columns[0], c.Name) && a.pointsAtGeneratedKey(key)
	})
}

func (a *Analyzer) pointsAtGeneratedKey(key catalog.ForeignKey) bool {
	target := a.table(key.Target)
	if target == nil {
		return false
	}
	return slices.ContainsFunc(target.Columns, func(c catalog.Column) bool {
		if !c.GeneratedKey || len(key.TargetColumns) > 0 && !a.sameColumn(key.TargetColumns[0], c.Name) {
			return false
		}
		ruling := a.ruling(target, &c)
		return ruling.Mask == "" || ruling.AllowExact
	})
}

func isUnique(relation *catalog.Relation, name string) bool {
	return slices.ContainsFunc(relation.Indexes, func(index catalog.Index) bool {
		return (index.Unique || index.Primary) && len(index.Columns) == 1 && index.Columns[0] == name
	}) || slices.ContainsFunc(relation.Columns, func(c catalog.Column) bool { return c.GeneratedKey && c.Name == name })
}

func (a *Analyzer) shapeOf(c *catalog.Column) shape {
	declared := strings.ToLower(c.Type)
	isText := c.Kind == catalog.KindText
	if a.does(typesByAffinity) {
		// SQLite's own rule for text affinity.
		isText = !strings.Contains(declared, "int") &&
			(strings.Contains(declared, "char") || strings.Contains(declared, "clob") ||
				strings.Contains(declared, "text"))
	}
	// PostgreSQL cuts a value that it converts to name or "char".
	if isText && declared != "name" && declared != `"char"` {
		return textShape
	}
	return shape("type " + declared)
}

// mayBeComposite reports whether a column may hold rows, or arrays of them.
func (a *Analyzer) mayBeComposite(c *catalog.Column) bool {
	if !a.does(hasUserTypes) || c.Kind != catalog.KindUnknown {
		return false
	}
	element := c.Type[:strings.IndexAny(c.Type+" ", " ([")]
	return !builtin.PostgresType(element) && a.catalog.Types[element] != catalog.KindEnum
}
