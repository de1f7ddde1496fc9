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
	mask      catalog.MaskMode
	generated bool
	// finding is the one that hides most, and scanned the column that it is of.
	finding catalog.Finding
	scanned catalog.ColumnName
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
			// A partition has a finding of its own only once a detector has hit in it.
			finding := a.config.Finding(name)
			counts := member.IsScanned() || finding.State != catalog.Unscanned
			if counts && (shared.scanned.Column == "" || finding.HidesMoreThan(shared.finding)) {
				shared.finding, shared.scanned = finding, name
			}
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
		if ruling.Label && t.Kind == catalog.Table && c.Generated == "" {
			ruling.Plain, ruling.Starred = true, true
		}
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
			ruling.Starred = ruling.Starred || above.Starred
			ruling.Paths = slices.Concat(ruling.Paths, above.Paths)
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
		v.traits = throughView | derived.traits&(underMaskRule|computedByView|maskedByView)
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
	isStored := !isView && !derived.is(untraced)
	a.addFinding(self, t, c, isStored)
	state, isNamed := self.finding.State, (ruling.Plain || ruling.AllowWildcard) && !ruling.Starred
	switch {
	case ruling.AllowExact:
		self.allowed = true
	case ruling.Mask != "" || derived.masked():
		self.class, self.ruled = catalog.Masked, ruling.Mask != ""
		v.mask = stricter(ruling.Mask, derived.mask)
		v.traits |= derived.traits & underMaskRule
		if self.ruled {
			v.traits |= underMaskRule
		} else {
			self.unseen = !derived.is(underMaskRule)
		}
		if isView && self.ruled {
			v.traits |= maskedByView
		}
		if isView && derived.masked() {
			v.sources = derived.sources
		} else if isView {
			v.sources = append(v.sources, derived.sources...)
		}
	case state == catalog.Disputed || isStored && !isNamed && (state == catalog.Unscanned || state == catalog.Suspected):
		self.class, self.unseen, v.mask = catalog.Masked, true, catalog.MaskRedact
	case ruling.AllowWildcard:
		self.allowed = true
	case derived.is(untraced):
		self.class, v.mask = catalog.Masked, catalog.MaskRedact
		v.traits |= underMaskRule
	// A rule with a star does not vouch for what a view or a generated column takes from an unvetted one.
	case ruling.Plain && state != catalog.Matched && (isNamed || !derived.is(unvetted)):
	case isView && !ruling.Plain:
		v.sources = derived.sources
		v.traits |= derived.traits & (unvetted | pastDetectors)
	case derived.is(unvetted):
		self.class = catalog.Unvetted
		v.traits |= unvetted | pastDetectors
	case a.config.Detectors && (!self.numeric || state == catalog.Matched):
		self.class = catalog.Unvetted
		v.traits |= unvetted
	}
	if len(ruling.Paths) > 0 && self.class != catalog.Plain && !isView {
		self.paths = ruling.Paths
		self.inPaths = &column{name: self.name, class: catalog.Plain, origins: []*column{self}}
		self.inPaths.finding.State = catalog.Scanned
		if state == catalog.Matched && a.config.Detectors {
			self.inPaths.class, self.inPaths.finding.State = catalog.Unvetted, state
		}
	}
	return v
}

// addFinding notes what the scan knows of a column, or of any table in its family.
func (a *Analyzer) addFinding(self *column, t *table, c *catalog.Column, isStored bool) {
	self.finding, self.scanned = a.config.Finding(self.name), self.name
	if f := a.familyOf(t); f != nil {
		self.finding, self.scanned = f.columns[c.Name].finding, f.columns[c.Name].scanned
	}
	if !isStored && self.finding.State == catalog.Unscanned {
		self.finding.State = catalog.Scanned // No scan will come: lineage decides.
	}
	self.typed = c.Kind.HoldsNoText() || c.GeneratedKey
	self.numeric = self.typed || self.finding.State == catalog.Harmless
}

// needsScan reports whether a scan could tell more of the column than is known.
func (c *column) needsScan() bool {
	return !c.ruled && !c.allowed && (c.finding.State == catalog.Unscanned || c.finding.Empty)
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
	return !builtin.PostgresType(element) && a.catalog.Types[element] != catalog.KindEnum &&
		a.catalog.Extensions["::"+element[strings.LastIndexByte(element, '.')+1:]] == ""
}
