package analyzer

import (
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// change applies the rules to one effect of DDL.
func (w *walker) change(on *subject, change *syntax.Change, moved map[catalog.Name]*subject) {
	w.spend(len(on.fields) / 8)
	s := &scope{denylist: true, clause: inDDL, rows: rowsOf(source{name: on.name.Table, fields: on.fields})}
	switch change.Kind {
	case syntax.AddColumn, syntax.DropColumn:
	case syntax.CopyShape:
		w.resolve(change.Other)
	case syntax.RenameColumn:
		f := w.changed(s, change.Column)
		w.keepsRule(f, on.name, change.NewName.Text, change.Span)
		f.name = change.NewName.Text
	case syntax.RenameRelation:
		w.renameRelation(on, change)
		moved[w.tableKey(on.name)] = on
	case syntax.RetypeColumn:
		f := w.changed(s, change.Column)
		if w.isGenerated(on, f.name) {
			w.keepsRule(f, on.name, f.name, change.Span)
		}
		w.steer(&f.value, "converted")
	case syntax.ComputeColumn, syntax.DefaultColumn:
		w.fill(s.in(inStore), on, change)
	case syntax.Constrain:
		for _, e := range change.Exprs {
			w.constrain(s, e)
		}
	case syntax.Reference:
		w.reference(s, on, change)
	case syntax.Link, syntax.Unlink:
		w.relink(on, change)
	default:
		panic(w.refusal(refusal.UnsupportedSyntax, change.Span, "this change is not understood"))
	}
}

func (w *walker) changed(s *scope, name syntax.Ident) *field {
	f := w.fieldNamed(s.rows.columns[0], name.Text)
	if f != nil {
		return f
	}
	panic(w.unknownColumn(s, &syntax.Expr{Kind: syntax.Column, Span: name.Span, Path: syntax.Path{name}}))
}

func (w *walker) isGenerated(on *subject, name string) bool {
	if on.table == nil {
		return false
	}
	for _, c := range on.table.Columns {
		if c.Name == name {
			return c.Generated != ""
		}
	}
	return false
}

// keepsRule checks that a column's values stay as hidden under another name, with no help from lineage.
func (w *walker) keepsRule(f *field, relation catalog.Name, name string, at syntax.Span) {
	ruling := w.rulingOf(relation, name)
	loose := ruling.AllowExact || ruling.Mask == "" && (ruling.AllowWildcard || ruling.Plain || ruling.Label)
	masked := ruling.Mask != "" && !ruling.AllowExact
	full := catalog.ColumnName{Schema: relation.Schema, Table: relation.Table, Column: name}
	switch {
	case f.masked() && f.is(underMaskRule) && (!masked || ruling.Mask != f.mask && ruling.Mask != catalog.MaskRedact),
		f.masked() && !masked && (loose || w.config.Finding(full).State != catalog.Unscanned),
		f.masked() && len(ruling.Paths) > 0:
		panic(w.misuse(&f.value, refusal.MaskedWrite, at, "leave its rule behind as "+full.String()).
			WithHint("add a mask rule for %s first, with pii add", full))
	case masked && !f.is(underMaskRule):
		w.warnChosen(relation.Table + "." + name)
	case loose || len(ruling.Paths) > 0:
		w.steer(&f.value, "renamed to a plain name")
	}
}

// showUnder makes a probe of showing an unvetted column in a relation where a rule lets it steer.
func (w *walker) showUnder(relation catalog.Name, f *field) {
	ruling := w.rulingOf(relation, f.name)
	if !f.masked() && (ruling.AllowExact || ruling.AllowWildcard || ruling.Plain || len(ruling.Paths) > 0) {
		w.steer(&f.value, "shown under a plain name")
	}
}

func (w *walker) renameRelation(on *subject, change *syntax.Change) {
	schemas := []string{on.name.Schema}
	if w.does(renamesIntoCurrentSchema) {
		schemas = w.catalog.SearchPath
	}
	w.find(change.Other)
	to := w.newName(change.Other, schemas)
	for i := range on.fields {
		f := &on.fields[i]
		// Lineage follows a view to its new name; only its own rules stay behind.
		if f.is(throughView) && w.rulingOf(on.name, f.name).Mask == "" && !w.rulingOf(to, f.name).AllowExact &&
			len(f.sources) > 0 && f.sources[0].name.Table != on.name.Table {
			w.showUnder(to, f)
			continue
		}
		w.keepsRule(f, to, f.name, change.Span)
	}
	on.name = to
}

// fill is a default, a generated column or USING: values that land in a column.
func (w *walker) fill(s *scope, on *subject, change *syntax.Change) {
	column := w.changed(s, change.Column)
	ruling := w.rulingOf(on.name, column.name)
	isGuarded := column.is(underMaskRule) || ruling.Mask != "" && !ruling.AllowExact
	for _, e := range change.Exprs {
		v := w.expr(s, e)
		w.copied(s, &v, e.Span)
		if !isGuarded || v.shape == nullShape || e.Kind == syntax.String && e.Name == "" {
			continue
		}
		w.noteSensitive(e)
		if !w.config.MaskedWriteLiterals {
			panic(w.refusal(refusal.MaskedWrite, e.Span, "%s.%s is masked, so it cannot be given values", on.name.Table,
				column.name))
		}
		w.warnChosen(on.name.Table + "." + column.name)
	}
}

// constrain allows a key or an index on a masked column, but no test of its values:
// whether a CHECK holds would answer any question.
func (w *walker) constrain(s *scope, e *syntax.Expr) {
	for e.Kind == syntax.Collate ||
		e.Kind == syntax.Call && e.Name == "lower" && len(e.Path) == 1 && len(e.Args) == 1 && !w.overloaded("lower", 1) {
		e = e.Args[0]
	}
	if e.Kind == syntax.Column {
		v := w.expr(s, e)
		w.steer(&v, "key")
		return
	}
	w.useExpr(s, e)
}

// reference is a foreign key, which compares two columns at every later write.
func (w *walker) reference(s *scope, on *subject, change *syntax.Change) {
	other := on.fields
	var keys []string
	t := w.find(change.Other)
	if t != nil {
		other = w.lineage(t).fields
		w.relations.add(t.Relation)
		keys = t.PrimaryKey()
	} else if !w.sameTable(change.Other.Last().Text, on.name.Table) {
		w.resolve(change.Other)
	}
	if len(change.OtherColumns) > 0 {
		keys = nil
		for _, name := range change.OtherColumns {
			keys = append(keys, w.changed(&scope{rows: rowsOf(source{fields: other})}, name).name)
		}
	}
	for i, e := range change.Exprs {
		own := w.expr(s, e)
		w.steer(&own, "foreign key")
		if i >= len(keys) {
			continue
		}
		key := w.fieldNamed(other, keys[i])
		if key == nil {
			continue
		}
		w.steer(&key.value, "foreign key")
		ownGuarded := own.is(underMaskRule) ||
			e.Kind == syntax.Column && w.rulingOf(on.name, e.Path.Last().Text).Mask != ""
		if ownGuarded != key.is(underMaskRule) {
			panic(w.refusal(refusal.MaskedFilter, e.Span, "the foreign key compares a masked column with one that is not").
				WithHint("refer to an unmasked key, or add a mask rule for the other column"))
		}
	}
}

// relink checks tables that start or stop sharing rows.
func (w *walker) relink(on *subject, change *syntax.Change) {
	other := w.subject(change.Other, nil)
	if other.table == nil {
		w.resolve(change.Other)
	}
	for _, pair := range [...][2]*subject{{on, other}, {other, on}} {
		from, to := pair[0], pair[1]
		for i := range from.fields {
			f := &from.fields[i]
			switch {
			case !f.hidden():
			case change.Kind == syntax.Unlink:
				if f.is(underMaskRule) || w.rulingOf(from.name, f.name).Label {
					w.keepsRule(f, from.name, f.name, change.Span)
				}
			case !w.does(sharesLinkedRows):
				w.keepsRule(f, to.name, f.name, change.Span) // the rows move
			case f.masked() && w.rulingOf(to.name, f.name).AllowExact:
				panic(w.misuse(&f.value, refusal.MaskedWrite, change.Span,
					"be shown by "+to.name.Table+", where it is allowed"))
			case on.table != nil:
				w.steer(&f.value, "rows shared with "+to.name.Table)
			default:
				w.showUnder(to.name, f)
			}
		}
	}
}
