package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// maxNesting bounds how many definitions deep lineage goes; what lies deeper is opaque.
const maxNesting = 64

// lineage returns what reading t gives, working it out on first use.
func (a *Analyzer) lineage(t *table) *lineage {
	known := t.lineage.Load()
	if known != nil {
		return known
	}
	a.tracing.Lock()
	defer a.tracing.Unlock()
	return a.trace(t, 1)
}

// open returns the lineage of a relation that is read, and takes on its effects.
func (w *walker) open(t *table) *lineage {
	var l *lineage
	switch {
	case w.owner == nil:
		l = w.lineage(t)
		w.named.add(t.Relation)
		if l.opaque && len(t.Columns) == 0 && t.Kind == catalog.View {
			panic(brokenView(t, l))
		}
	case w.nesting >= maxNesting || t.tracing:
		panic(refusal.New(refusal.TooComplex, "the definition of %s is circular or too deep", t.Table))
	default:
		l = w.trace(t, w.nesting+1)
	}
	w.takeOn(&l.readFacts)
	w.quotesText = w.quotesText || l.quotesText
	w.spend(len(l.relatives))
	w.relations.add(l.relatives...)
	return l
}

// brokenView refuses a view for which the engine itself can list no columns.
func brokenView(t *table, l *lineage) *refusal.Refusal {
	if l.quotesText {
		return refusal.New(refusal.InvalidSQL,
			"view %s cannot be read: a definition has text in double quotes, which are for names", t.Table).
			WithHint("read its tables instead, or ask the user to create it again with the text in single quotes")
	}
	return refusal.New(refusal.InvalidSQL, "view %s cannot be read: the database finds its definition broken", t.Table).
		WithHint("read its tables instead, or ask the user to repair it")
}

// trace works out a relation's lineage. The caller holds a.tracing.
func (a *Analyzer) trace(t *table, nesting int) *lineage {
	known := t.lineage.Load()
	if known != nil {
		return known
	}
	t.tracing = true
	defer func() { t.tracing = false }()
	w := &walker{binder: binder{Analyzer: a, owner: t}, nesting: nesting, result: &Analysis{}}
	w.relations.add(t.Relation)
	l := &lineage{fields: make([]field, len(t.Columns))}
	var derived []field
	if t.Kind != catalog.Table {
		derived = w.viewFields()
		l.opaque = derived == nil
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		var from *value
		if l.opaque {
			from = &value{traits: untraced}
		} else if derived != nil {
			from = &derived[i].value
		}
		l.fields[i] = field{name: c.Name, storedName: true, invisible: c.Invisible, value: a.classify(t, c, from)}
		w.noteOrigins(&l.fields[i].value, c.Name, from)
	}
	if l.opaque {
		w.addCause(Untraced, t.Table+" (its rows cannot be traced)")
	} else {
		w.generatedColumns(l)
		l.orders = w.hiddenOrders(l)
	}
	w.hiddenFilters(l)
	f := a.familyOf(t)
	if f != nil {
		l.relatives = f.members
	}
	l.readFacts, l.quotesText, l.rowID = w.readFacts, w.quotesText, w.rowID(l)
	t.lineage.Store(l)
	return l
}

// rowID returns the field that rowid names in the owner, or nil. Some tables have none, so its name is a guess.
func (w *walker) rowID(l *lineage) *field {
	t, id := w.owner, &field{name: "rowid", guessed: true, value: value{size: fixedSize}}
	key := slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return c.GeneratedKey })
	switch {
	case !w.does(hasRowID) || t.Kind == catalog.View:
		return nil
	case t.Kind == catalog.Foreign:
		// It may be the key of any table, so it is masked until a rule allows it.
		id.value = w.classify(t, &catalog.Column{Name: "rowid"}, &value{traits: untraced})
	case key >= 0:
		id.name, id.value, id.ref = l.fields[key].name, l.fields[key].value, &l.fields[key]
	}
	return id
}

// viewFields traces the owner's definition, or returns nil if that cannot be done.
func (w *walker) viewFields() (fields []field) {
	t := w.owner
	if t.Kind == catalog.Foreign || t.Definition == "" {
		return nil
	}
	query, err := syntax.ParseView(w.dialect, t.Definition)
	if err != nil {
		return nil
	}
	w.sql, w.precomputed = t.Definition, t.Kind == catalog.MaterializedView
	if catchRefusal(func() { fields = w.query(scope{exempt: true}, query) }) != nil || len(fields) != len(t.Columns) {
		return nil
	}
	w.intricate = w.intricate || !w.isSimpleView(query)
	return fields
}

// storedExpr traces an expression over the owner's own columns.
func (w *walker) storedExpr(l *lineage, text string) value {
	v := value{traits: untraced}
	e, err := syntax.ParseExpr(w.dialect, text)
	if err != nil {
		return v
	}
	w.sql = text
	s := &scope{exempt: true, clause: inDDL, rows: tableRows(w.owner, l, w.owner.Table)}
	_ = catchRefusal(func() { v = w.expr(s, e) }) // a refusal leaves the value untraced
	return v
}

// generatedColumns passes classes on to generated columns, which may be built on one another.
func (w *walker) generatedColumns(l *lineage) {
	t := w.owner
	// Computing one is no effect of reading the table.
	apart := w.keyReader(t)
	apart.nesting = w.nesting
	for range len(t.Columns) {
		changed := false
		for i := range t.Columns {
			c := &t.Columns[i]
			if c.Generated != "" {
				from := apart.storedExpr(l, c.Generated)
				v, old := w.classify(t, c, &from), &l.fields[i].value
				w.noteOrigins(&v, c.Name, &from)
				changed = changed || v.mask != old.mask || v.traits != old.traits
				*old = v
			}
		}
		if !changed {
			return
		}
	}
}

// hiddenFilters follows what picks a table's rows without being written in the
// statement: row policies, and the keys that put rows in this partition.
func (w *walker) hiddenFilters(l *lineage) {
	t := w.owner
	w.precomputed = true
	for _, policy := range t.RowPolicies {
		v := w.storedExpr(l, policy)
		w.steer(&v, "row policy")
	}
	if t.IsPartition {
		var keys []string
		for _, ancestor := range ancestors(t) {
			keys = append(keys, ancestor.PartitionKey...)
		}
		w.partitionKeys(l, keys)
	}
}

func (w *walker) partitionKeys(l *lineage, keys []string) {
	if len(keys) == 0 && slices.ContainsFunc(l.fields, isHidden) {
		w.addCause(Untraced, w.owner.Table+" (its partition key is unknown)")
	}
	for _, key := range keys {
		v := w.storedExpr(l, key)
		w.steer(&v, "partition key")
	}
}

// namedPartitions follows MySQL's PARTITION (p0), which filters on the table's own key.
func (w *walker) namedPartitions(t *table, l *lineage) {
	keys := w.keyReader(t)
	keys.partitionKeys(l, t.PartitionKey)
	w.takeOn(&keys.readFacts)
}

// keyReader returns a walker for the expressions of t's keys. At the greatest
// nesting it traces no other relation, and so needs no lock.
func (a *Analyzer) keyReader(t *table) *walker {
	return &walker{binder: binder{Analyzer: a, owner: t}, nesting: maxNesting, result: &Analysis{}, precomputed: true}
}
