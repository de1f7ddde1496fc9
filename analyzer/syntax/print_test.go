package syntax

import (
	"cmp"
	"strings"
)

// printer writes a tree as the case files spell it, and notes the expressions in it.
type printer struct {
	parts []string
	seen  []*Expr
}

func (p *printer) String() string {
	return strings.NewReplacer("( ", "(", " )", ")", " \x00", "", "\x00 ", "", "\n", `\n`).Replace(strings.Join(p.parts, " "))
}

// put adds words; a NUL at one end of a word joins it to its neighbour.
func (p *printer) put(words ...string) {
	for _, word := range words {
		if word != "" {
			p.parts = append(p.parts, word)
		}
	}
}

func (p *printer) flag(set bool, word string) {
	if set {
		p.put(word)
	}
}

func dotted(path Path) string {
	var parts []string
	for _, part := range path {
		parts = append(parts, part.Text)
	}
	return strings.Join(parts, ".")
}

func (p *printer) names(names ...Ident) {
	for _, name := range names {
		p.put(name.Text)
	}
}

func (p *printer) alias(name Ident) { p.flag(name.Text != "", "\x00:"+name.Text) }

func (p *printer) clause(label string, exprs ...*Expr) {
	for _, e := range exprs {
		if e != nil {
			p.put(label)
			p.expr(e)
			label = ""
		}
	}
}

var kindNames = map[Kind]string{
	Null: "null", Default: "default", And: "and", Or: "or", Not: "not", Any: "any", All: "all", Cast: "cast", Case: "case",
	SimpleCase: "simplecase", Row: "row", Array: "array", Subscript: "subscript", Subquery: "subquery", Exists: "exists",
}

func (p *printer) expr(e *Expr) {
	p.seen = append(p.seen, e)
	switch e.Kind {
	case Column:
		p.put(dotted(e.Path))
	case Star:
		p.put(strings.TrimPrefix(dotted(e.Path)+".*", "."))
	case String:
		p.put("'" + e.Name + "'")
	case Word:
		p.put("<" + e.Name + ">")
	case Number, Bits, Boolean, Null, Default:
		p.put(cmp.Or(e.Name, kindNames[e.Kind]))
	default:
		if p.put("(", kindNames[e.Kind], e.Name); e.Kind == Cast {
			p.put(e.Type.Name)
		}
		for operand := range e.Operands() {
			p.expr(operand)
		}
		p.query(e.Query)
		p.put(")")
	}
}

func (p *printer) with(with *With) {
	if with != nil {
		p.put("with")
		for _, cte := range with.CTEs {
			p.put(cte.Name.Text + "=\x00")
			p.query(cte.Query)
		}
	}
}

func (p *printer) query(q *Query) {
	if q == nil {
		return
	}
	p.with(q.With)
	p.put("(", string(q.Op))
	p.flag(q.All, "ALL")
	for _, arm := range q.Arms {
		p.query(arm)
	}
	p.flag(q.Values != nil, "values")
	for i, row := range q.Values {
		p.flag(i > 0, "\x00;")
		p.clause("", row...)
	}
	if s := q.Select; s != nil {
		p.clause("on", s.DistinctOn...)
		p.items("select", s.Items)
		p.from(s.From)
		p.clause("where", s.Where)
		p.clause("group", s.GroupBy...)
		p.clause("having", s.Having)
		for _, w := range s.Windows {
			p.expr(&Expr{Kind: Call, Name: "window", Span: w.Name.Span, Clauses: &Clauses{Over: w}})
		}
	}
	p.put(")")
	p.clause("order", q.OrderBy...)
	p.clause("limit", q.Limit)
	p.clause("offset", q.Offset)
}

func (p *printer) items(label string, items []Item) {
	p.flag(items != nil, label)
	for _, item := range items {
		p.expr(item.Expr)
		p.alias(item.Alias)
	}
}

func (p *printer) from(sources []*Source) {
	p.flag(sources != nil, "from")
	for _, s := range sources {
		p.source(s)
	}
}

func (p *printer) source(s *Source) {
	if s.Kind == FromJoin {
		p.put("(", []string{"inner", "left", "right", "full"}[s.Join])
		p.source(s.Left)
		p.source(s.Right)
		p.clause("", s.On)
		for _, name := range s.Using {
			p.expr(&Expr{Kind: Column, Span: name.Span, Path: Path{name}})
		}
		p.put(")")
	}
	p.put(dotted(s.Name))
	p.query(s.Query)
	p.clause("", s.Calls...)
	p.alias(s.Alias)
	p.clause("sample", s.Sample)
}

func (p *printer) set(assignments []Assignment) {
	p.flag(assignments != nil, "set")
	for _, a := range assignments {
		for i, column := range a.Columns {
			p.flag(i > 0, "\x00,\x00")
			p.put(dotted(column))
		}
		p.clause("", a.Subscripts...)
		p.clause("\x00=\x00", a.Value)
	}
}

func (p *printer) write(w *Write) {
	p.with(w.With)
	if p.flag(w.Replace, "replace"); w.Target != nil {
		p.source(w.Target)
	}
	for _, table := range w.Deleted {
		p.put(dotted(table))
	}
	p.names(w.Columns...)
	p.query(w.Rows)
	for _, u := range w.Upserts {
		p.put("(", "upsert")
		p.clause("", append(u.Keys, u.KeysWhere)...)
		p.set(u.Set)
		p.clause("where", u.Where)
		p.put(")")
	}
	p.set(w.Set)
	p.from(w.From)
	p.clause("where", w.Where)
	for _, b := range w.Branches {
		p.put("(", [...]string{Matched: "matched", OnlyInSource: "source", OnlyInTarget: "target"}[b.When], b.Verb)
		p.clause("and", b.Condition)
		p.write(&b.Action)
		p.put(")")
	}
	p.clause("order", w.OrderBy...)
	p.clause("limit", w.Limit)
	p.items("returning", w.Returning)
}

var changeNames = map[ChangeKind]string{
	AddColumn: "add", DropColumn: "drop", RenameColumn: "rename", RetypeColumn: "retype", ComputeColumn: "compute", DefaultColumn: "default",
	Constrain: "constrain", Reference: "reference", RenameRelation: "move", Link: "link", Unlink: "unlink", CopyShape: "like",
}

func (p *printer) command(c *Command) {
	p.put(c.Object)
	for _, relation := range c.Relations {
		p.put(dotted(relation))
	}
	p.names(c.Columns...)
	p.query(c.Query)
	for _, change := range c.Changes {
		p.put("(", changeNames[change.Kind], change.Column.Text, change.NewName.Text)
		p.clause("", change.Exprs...)
		p.put(dotted(change.Other))
		p.names(change.OtherColumns...)
		p.put(")")
	}
	p.flag(c.Routine, "routine")
	p.flag(c.Cascade, "cascade")
}

func printed(s *Statement) *printer {
	p := &printer{}
	if p.flag(s.Explain, "explain"); s.Tier != TierRead {
		p.put(s.Tier.String(), s.Verb)
	}
	switch {
	case s.Write != nil:
		p.write(s.Write)
	case s.Command != nil:
		p.command(s.Command)
	default:
		p.query(s.Query)
	}
	return p
}
