package syntax

import (
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

const normalForms = "NFC NFD NFKC NFKD"

func (p *parser) newCall(start int, path Path) *Expr {
	last := path.Last()
	name := last.Text
	if !p.has(foldedNames) {
		name = lower(name)
	}
	// MySQL prints only stored functions quoted: such a name must match no built-in.
	if last.Quoted && p.has(storedLookalikes) {
		name = MySQL.QuoteName(name)
	}
	e := p.node(Call, start, name)
	e.Path = path
	return e
}

// checkCallGap refuses the spellings by which a built-in's name, in the tokens
// from first to last, can reach a stored function.
func (p *parser) checkCallGap(first, last int) {
	name := &p.tokens[last]
	switch {
	case p.stored:
	case name.kind == TokenQuotedName:
		p.seek(first)
		panic(p.refuse(refusal.Function, "a function's name may not be quoted").WithHint("write the name without quotes"))
	case p.has(storedLookalikes) && name.end != p.tokens[last+1].start && name.traits&reserved == 0:
		if p.gaps != nil {
			*p.gaps = append(*p.gaps, Span{int(name.end), int(p.tokens[last+1].end)})
			return
		}
		p.seek(first)
		panic(p.refuse(refusal.Function, "with a gap before its bracket, the name could call a stored function").
			WithHint("write %s( with no space, or use query, which does", clip(p.raw(name))))
	}
}

// call reads from the bracket after a function's name, which starts at token first.
func (p *parser) call(first int, path Path) *Expr {
	p.checkCallGap(first, p.index-1)
	e, form := p.newCall(path[0].Span.Start, path), ""
	if len(path) == 1 && p.has(keywordCalls) {
		form = p.tokens[first].key
	}
	mark := len(p.pending)
	p.expect("(")
	if !p.keywordArguments(form) && !p.accept("*") && !p.is(")") {
		p.arguments(e, form)
	}
	e.Args = p.popTo(mark)
	p.expect(")")
	p.callClauses(e)
	e.Span = p.since(e.Span.Start)
	return e
}

func (e *Expr) clauses() *Clauses {
	if e.Clauses == nil {
		e.Clauses = &Clauses{}
	}
	return e.Clauses
}

func (p *parser) arguments(e *Expr, form string) {
	if p.accept("DISTINCT") {
		e.clauses().Distinct = true
	} else {
		p.accept("ALL")
	}
	json := strings.HasPrefix(form, "JSON")
	for more := true; more; more = p.accept(",") || json && (p.accept(":") || p.accept("VALUE")) {
		if p.has(namedArguments) {
			if p.accept("VARIADIC") {
				e.clauses().NamedArgs = true
			}
			if p.peek(1).key == "=>" {
				e.clauses().NamedArgs = true
				p.name()
				p.advance()
			}
		}
		p.push(p.expr())
		if json {
			p.acceptAll("FORMAT", "JSON")
		}
	}
	if p.is("ORDER") {
		e.clauses().OrderBy = p.orderBy()
	}
	switch {
	case json:
		p.jsonOptions()
	case !p.has(mysqlForms):
	case form == "CHAR" && p.accept("USING"):
		p.anyName()
	case form == "GROUP_CONCAT":
		if p.accept("SEPARATOR") {
			p.push(p.text())
		}
		if p.accept("LIMIT") {
			p.separated((*parser).number)
		}
	}
}

func (p *parser) word() *Expr { return p.node(Word, p.here(), lower(p.anyName().Text)) }

// keywordArguments pushes the operands of a call that keywords punctuate, and
// reports whether form is one.
func (p *parser) keywordArguments(form string) bool {
	switch {
	case form == "EXTRACT":
		p.push(p.word())
		p.expect("FROM")
		p.push(p.expr())
	case form == "POSITION":
		p.push(p.exprAt(levelOther))
		p.expect("IN")
		p.push(p.expr())
	case form == "TRIM":
		p.trimArguments()
	case form == "SUBSTRING", form == "SUBSTR", form == "MID", form == "OVERLAY":
		p.substringArguments()
	case form == "NORMALIZE" && p.has(postgresForms):
		p.push(p.expr())
		if p.accept(",") {
			p.push(p.node(Word, p.here(), lower(p.expectAny(normalForms))))
		}
	case p.has(mysqlForms) && (form == "TIMESTAMPDIFF" || form == "TIMESTAMPADD" || form == "GET_FORMAT"):
		p.push(p.node(Word, p.here(), lower(p.expectKind(TokenWord, "a unit"))))
		for p.accept(",") {
			p.push(p.expr())
		}
	default:
		return false
	}
	return true
}

func (p *parser) trimArguments() {
	var side, characters *Expr
	if listed(p.tok.key, "BOTH LEADING TRAILING") {
		side = p.word()
	}
	if !p.is("FROM") {
		characters = p.expr()
	}
	if p.accept("FROM") {
		p.push(p.expr())
	}
	if characters != nil {
		p.push(characters)
	}
	for p.accept(",") {
		p.push(p.expr())
	}
	if side != nil {
		p.push(side)
	}
}

func (p *parser) substringArguments() {
	p.push(p.exprAt(levelOther))
	if p.accept("FOR") {
		length := p.expr()
		from := p.exprAfter("FROM")
		if from == nil {
			from = p.node(Number, p.here(), "1")
		}
		p.push(from)
		p.push(length)
	}
	for p.acceptAny(", FROM FOR PLACING SIMILAR ESCAPE") {
		p.push(p.expr())
	}
}

// jsonOptions reads the SQL/JSON clauses, pushing every value in them. A type
// after RETURNING is a cast, so it is pushed as the cast of a NULL.
func (p *parser) jsonOptions() {
	for {
		switch start := p.here(); {
		case p.accept("PASSING"):
			for more := true; more; more = p.accept(",") {
				p.push(p.expr())
				p.expect("AS")
				p.label()
			}
		case p.accept("RETURNING"):
			p.push(p.cast(start, p.node(Null, start, ""), p.typeName()))
		case p.accept("DEFAULT"):
			p.push(p.expr())
		case p.accept("ON"):
			p.expectAny("NULL EMPTY ERROR SCALAR")
		case !p.acceptAny(`NULL ABSENT ERROR EMPTY TRUE FALSE UNKNOWN ARRAY OBJECT WITH WITHOUT CONDITIONAL UNCONDITIONAL
			WRAPPER KEEP OMIT QUOTES STRING UNIQUE KEYS FORMAT JSON`):
			return
		}
	}
}

func (p *parser) uniqueKeys() {
	if p.acceptAll("WITH", "UNIQUE") || p.acceptAll("WITHOUT", "UNIQUE") {
		p.accept("KEYS")
	}
}

func (p *parser) callClauses(e *Expr) {
	if p.acceptAll("WITHIN", "GROUP") {
		c := e.clauses()
		c.OrderBy, c.WithinGroup = append(c.OrderBy, bracketed(p, (*parser).orderBy)...), true
	}
	if p.acceptAll("FILTER", "(", "WHERE") {
		e.clauses().Filter = p.expr()
		p.expect(")")
	}
	if p.peek(2).key == "OVER" || p.peek(4).key == "OVER" {
		if p.has(mysqlForms) && e.Name == "nth_value" {
			p.acceptAll("FROM", "FIRST")
		}
		_ = p.acceptAll("RESPECT", "NULLS") || p.acceptAll("IGNORE", "NULLS")
	}
	if p.sees("OVER", "(") {
		p.advance()
		e.clauses().Over = bracketed(p, (*parser).window)
	} else if p.is("OVER") && p.peek(1).kind.isName() && p.peek(1).traits&reserved == 0 {
		p.advance()
		e.clauses().Over = &Window{Base: p.name()}
	}
}

func (p *parser) window() *Window {
	const frameUnits = "ROWS RANGE GROUPS"
	w := &Window{}
	if p.atName() && !p.is("PARTITION") && !listed(p.tok.key, frameUnits) {
		w.Base = p.name()
	}
	if p.acceptAll("PARTITION", "BY") {
		// MySQL prints a direction here.
		w.PartitionBy = p.separated((*parser).sortKey)
	}
	w.OrderBy = p.orderBy()
	if !p.acceptAny(frameUnits) {
		return w
	}
	if p.accept("BETWEEN") {
		p.frameBound(w)
		p.expect("AND")
	}
	p.frameBound(w)
	if p.accept("EXCLUDE") && !p.acceptAll("CURRENT", "ROW") && !p.acceptAll("NO", "OTHERS") {
		p.expectAny("GROUP TIES")
	}
	return w
}

func (p *parser) frameBound(w *Window) {
	if p.acceptAll("CURRENT", "ROW") {
		return
	}
	if !p.accept("UNBOUNDED") {
		w.Frame = append(w.Frame, p.exprAt(levelNot))
	}
	p.expectAny("PRECEDING FOLLOWING")
}
