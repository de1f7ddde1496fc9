package analyzer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Definitions and other sessions' SQL are scrubbed on their way out, which works only on the whole text. Where a
// statement filters, sorts or computes on such text, it is walked again, with the expression that names the text
// wrapped in SQL that scrubs it inside the engine, more coarsely. What the statement then works on is plain.
// Text that no expression names, as under DISTINCT *, is wrapped in a subquery that stands for its relation.
// SQLite has no such SQL, so there the statement is a probe.

// site is a place where a statement names text. All in a grouped SELECT share one, since an engine
// matches its items with its keys by their spelling.
type site struct {
	at   int
	name catalog.ColumnName
	// inFrom says that no expression has named it yet.
	inFrom bool
}

// systemClass is the class of all the hidden sources, if they are the server's and nothing was computed from them.
func (v *value) systemClass() (class builtin.Class) {
	for _, source := range v.sources {
		switch {
		case source.class == catalog.Plain:
		case !source.isSystem || v.is(computed) || class != "" && class != source.system:
			return ""
		default:
			class = source.system
		}
	}
	return class
}

// systemRead is the value of a column or a call, given that of all that it may mean.
func (w *walker) systemRead(s *scope, e *syntax.Expr, v value) value {
	class := v.systemClass()
	unnamed := slices.IndexFunc(v.sources, func(c *column) bool { return c.system == class && c.site.inFrom })
	if unnamed < 0 || !class.Scrubbed() && class != builtin.Options {
		return v
	}
	at := site{at: e.Span.Start, name: v.sources[unnamed].name}
	if s.block != nil && (s.block.node.GroupBy != nil || s.block.node.Distinct) {
		at.at = s.block.node.Span.Start
	}
	before, after, canWrap := w.wrapper(v.sources[unnamed])
	if !canWrap || class != builtin.Options && !w.system.steered.has(at) {
		v.sources = slices.Clone(v.sources)
		v.sources[unnamed] = w.systemValue(at, class).sources[0]
		return v
	}
	w.edit(s, insertion(e.Span.Start, " "+w.filled(before)), insertion(e.Span.End, w.filled(after)))
	return value{size: v.size}
}

// wrapper is the SQL to put around a source so that the engine scrubs it.
func (w *walker) wrapper(source *column) (before, after string, exists bool) {
	own := builtin.Fact(w.catalog.Engine, string(source.system)+":"+source.name.Column)
	return strings.Cut(cmp.Or(own.SQL, builtin.Fact(w.catalog.Engine, string(source.system)).SQL), "{}")
}

// scrubbedList is the select list of a subquery that scrubs those of a relation's fields that steer, or else *.
func (w *walker) scrubbedList(fields []field) string {
	items, scrubs := make([]string, len(fields)), false
	for i := range fields {
		source := fields[i].sources[0]
		items[i] = w.dialect.QuoteName(fields[i].name)
		before, after, canWrap := w.wrapper(source)
		if canWrap && w.system.steered.has(source.site) {
			items[i] = w.filled(before) + items[i] + w.filled(after) + " AS " + items[i]
			fields[i].value, scrubs = value{size: oneColumn}, true
		}
	}
	if !scrubs {
		return "*"
	}
	return strings.Join(items, ", ")
}

// readSystemColumns notes the classes of the server's columns among a value's sources.
func (w *walker) readSystemColumns(v *value) {
	for _, source := range v.sources {
		if source.isSystem {
			w.readSystem(source.system, source.String())
		}
	}
}

// dropSchema shortens schema.table.column, which MariaDB does not find once a subquery stands for the table.
// In a nested query the shorter name could mean another table.
func (w *walker) dropSchema(s *scope, e *syntax.Expr) {
	if len(e.Path) == 3 && s.outer == nil && w.does(foldsInformationSchema) && builtin.SystemSchema(w.dialect, e.Path[0].Text) {
		w.edit(s, edit{syntax.Span{Start: e.Path[0].Span.Start, End: e.Path[1].Span.Start}, ""})
	}
}

func (w *walker) edit(s *scope, edits ...edit) {
	w.system.edits.add(edits...)
	for ; s != nil; s = s.outer {
		if s.block != nil {
			w.system.edited.add(s.block.node)
		}
	}
}

// filled completes a piece of SQL from a system file.
func (w *walker) filled(sql string) string {
	personal := &personalLiterals{} // which takes the lineage of every relation
	if strings.Contains(sql, "{personal}") {
		personal = w.personal()
	}
	settings := strings.Join(builtin.Fact(w.catalog.Engine, "settings").Words, "|")
	return strings.NewReplacer(
		"{personal}", w.dialect.QuoteString(personal.inEngine),
		"{cut}", w.dialect.QuoteString(personal.cutInEngine),
		"{settings}", "'^("+strings.NewReplacer(".", "[.]", "*", "[a-z0-9_]*").Replace(settings)+")$'",
		"{literals}", w.dialect.QuoteString(builtin.Fact(w.catalog.Engine, "literals").SQL),
	).Replace(sql)
}

// systemEdits returns the edits, and aliases that keep the labels which they would change.
func (w *walker) systemEdits() []edit {
	edits := slices.Clip(w.system.edits.items)
	for _, node := range w.system.edited.items {
		for _, item := range node.Items {
			e := item.Expr
			w.spend(len(w.system.edits.items))
			isEdited := slices.ContainsFunc(w.system.edits.items, func(edit edit) bool {
				return e.Span.Start <= edit.span.Start && edit.span.Start < e.Span.End
			})
			if item.Alias.Text != "" || !isEdited && (e.Kind != syntax.Column || !w.does(relabelsSubqueries)) {
				continue
			}
			label, _ := w.itemName(e, nil)
			if e.Kind == syntax.Column && w.does(labelsAsStored) {
				label = strings.ToUpper(label)
			}
			edits = append(edits, w.alias(e.Span.End, label))
		}
	}
	return edits
}

// passOn is combine for an expression that only chooses among texts of the server's, such as a CASE.
// Its result is still one whole text, and so can be scrubbed exactly.
func (w *walker) passOn(s *scope, e *syntax.Expr, op operation, operands []value) (v value, passes bool) {
	var tests []value
	v.shape = nullShape
	for i := range operands {
		if !isChoice(e, i) {
			tests = append(tests, operands[i])
		} else {
			v = w.either(v, operands[i])
		}
	}
	// With no shape, the text may be converted to a type that cuts it.
	if v.systemClass() == "" || v.shape == "" || op.traits != 0 || e.Kind == syntax.Cast && v.shape != textShape {
		return v, false
	}
	for i := range tests {
		w.use(s, &tests[i], inSelect, e.Span)
		if tests[i].systemClass() == "" && tests[i].hidden() {
			return v, false
		}
	}
	v.traits |= mixed
	return v, true
}

// isChoice reports whether an operand does nothing but perhaps become the result.
func isChoice(e *syntax.Expr, i int) bool {
	isLast := i == len(e.Args)-1
	switch e.Kind {
	case syntax.Case:
		return i%2 == 1 || isLast
	case syntax.SimpleCase:
		return i > 0 && i%2 == 0 || isLast
	case syntax.Cast:
		return e.Type.Name == "text" && !e.Type.Array
	default:
		return e.Kind == syntax.Call && (e.Name == "coalesce" || e.Name == "ifnull" || e.Name == "if" && i > 0)
	}
}

// scrubOutput says how an output that holds the server's text is shown.
func scrubOutput(v *value, out *Output) {
	out.Null = v.systemClass() == builtin.Statistic
	for _, source := range v.sources {
		if source.class == scrubbed && out.Scrub != builtin.Statement {
			out.Scrub = source.system
		}
	}
	if out.Scrub != "" && v.is(computed) {
		out.Mask = catalog.MaskRedact
	}
}

// LabelledOutput describes a column of a result that has no Outputs: a plan's, or that of a SHOW.
func (a *Analysis) LabelledOutput(label string, kind catalog.TypeKind) Output {
	if a.Explain {
		return Output{Scrub: a.planScrub}
	}
	label, _, _ = strings.Cut(label, " (") // MySQL adds the pattern of a LIKE
	v := classedValue(site{}, a.Labelled.Column(label, kind))
	out := Output{Mask: v.mask, Allowed: !v.hidden()}
	scrubOutput(&v, &out)
	return out
}
