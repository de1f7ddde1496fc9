package syntax

import (
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

func (p *parser) expr() *Expr { return p.exprAt(levelOr) }

func (p *parser) exprList() []*Expr { return p.separated((*parser).expr) }

// exprAfter reads a clause of one expression, if its keyword comes next.
func (p *parser) exprAfter(key string) *Expr {
	if !p.accept(key) {
		return nil
	}
	return p.expr()
}

// exprAt reads an expression whose operators bind at least as tightly as least.
func (p *parser) exprAt(least level) *Expr {
	siblings := p.descend()
	left := p.prefixed()
	for at := p.infixLevel(); at >= least; at = p.infixLevel() {
		left = p.infix(left, at)
		p.grow()
		if at == levelPredicate && p.has(loosePredicates) && p.infixLevel() == at {
			panic(p.refuse(refusal.UnsupportedSyntax, "the servers differ on which of two tests in a row comes first").
				WithHint("put one in brackets"))
		}
	}
	p.ascend(siblings)
	return left
}

func (p *parser) prefixed() *Expr {
	start, key := p.here(), p.tok.key
	at := prefixLevels(key).in(p.dialect)
	if at == 0 {
		return p.primary()
	}
	// PostgreSQL would read @total as an absolute value, which is rarely what was meant.
	if key[0] == '@' && p.peek(1).start == p.tok.end && p.peek(1).kind == TokenWord {
		p.refuseParameter()
	}
	p.advance()
	if key == "NOT" || key == "!" {
		return p.node(Not, start, "", p.nested(at))
	}
	return p.node(Operator, start, key, p.nested(at))
}

func (p *parser) infix(left *Expr, at level) *Expr {
	if at == levelOr || at == levelAnd {
		return p.chain(left, at)
	}
	start, not := left.Span.Start, ""
	if p.accept("NOT") {
		not = "NOT "
	}
	name := operatorName(p.tok.key)
	p.advance()
	switch name {
	case "IS":
		return p.test(left, at)
	case "ISNULL":
		return p.node(Operator, start, "IS NULL", left)
	case "NOTNULL", "NULL":
		return p.node(Operator, start, "IS NOT NULL", left)
	case "IN":
		return p.in(left, not+name)
	case "BETWEEN":
		return p.between(left, not+name, at)
	case "SIMILAR":
		p.expect("TO")
		name = "SIMILAR TO"
	case "SOUNDS", "MEMBER":
		name += " " + p.expectAny("LIKE OF")
	case "AT":
		if p.accept("LOCAL") {
			return p.node(Operator, start, "AT LOCAL", left)
		}
		p.expect("TIME", "ZONE")
		name = "AT TIME ZONE"
	case "COLLATE":
		return p.node(Collate, start, p.pathFrom(p.anyName()).Last().Text, left)
	case "::":
		return p.cast(start, left, p.typeName())
	case "[":
		return p.subscript(left)
	case "OPERATOR":
		name = p.qualifiedOperator()
	}
	return p.binary(left, not+name, at)
}

func (p *parser) chain(first *Expr, at level) *Expr {
	mark, kind := len(p.pending), And
	if at == levelOr {
		kind = Or
	}
	for p.push(first); p.infixLevel() == at; p.push(p.exprAt(at + 1)) {
		p.advance()
	}
	e := p.node(kind, first.Span.Start, "")
	e.Args = p.popTo(mark)
	return e
}

func (p *parser) binary(left *Expr, name string, at level) *Expr {
	start := left.Span.Start
	key := p.tok.key
	if (key == "ANY" || key == "SOME" || key == "ALL") && p.has(quantifiers) && p.peek(1).key == "(" {
		return p.quantified(left, name)
	}
	right := p.exprAt(at + 1)
	if p.is("ESCAPE") && (strings.HasSuffix(name, "LIKE") || strings.HasSuffix(name, "SIMILAR TO")) {
		p.advance()
		return p.node(Operator, start, name, left, right, p.exprAt(at+1))
	}
	return p.node(Operator, start, name, left, right)
}

func (p *parser) quantified(left *Expr, name string) *Expr {
	kind := Any
	if p.is("ALL") {
		kind = All
	}
	p.advance()
	if p.atQuery() || !p.has(arrays) {
		return p.withQuery(kind, left.Span.Start, name, left)
	}
	return p.node(kind, left.Span.Start, name, left, bracketed(p, (*parser).expr))
}

// withQuery reads a bracketed query into a new node.
func (p *parser) withQuery(kind Kind, start int, name string, args ...*Expr) *Expr {
	query := p.subquery()
	e := p.node(kind, start, name, args...)
	e.Query = query
	return e
}

func (p *parser) in(left *Expr, name string) *Expr {
	if p.atQuery() {
		return p.withQuery(In, left.Span.Start, name, left)
	}
	if p.has(inTables) && p.atName() {
		query := p.wholeTable(p.here())
		e := p.node(In, left.Span.Start, name, left)
		e.Query = query
		return e
	}
	mark := len(p.pending)
	p.push(left)
	p.expect("(")
	for more := !p.has(inTables) || !p.is(")"); more; more = p.accept(",") {
		p.push(p.expr())
	}
	p.expect(")")
	e := p.node(In, left.Span.Start, name)
	e.Args = p.popTo(mark)
	return e
}

func (p *parser) between(left *Expr, name string, at level) *Expr {
	if p.has(symmetricBetween) {
		p.acceptAny("SYMMETRIC ASYMMETRIC")
	}
	low := p.nested(levelIs)
	p.expect("AND")
	if !p.has(loosePredicates) {
		at++
	}
	return p.node(Operator, left.Span.Start, name, left, low, p.nested(at))
}

// test reads what follows IS.
func (p *parser) test(left *Expr, at level) *Expr {
	start, name, opposite := left.Span.Start, "IS ", "IS NOT "
	if p.accept("NOT") {
		name, opposite = opposite, name
	}
	switch {
	case p.acceptAll("DISTINCT", "FROM"):
		return p.node(Operator, start, name+"DISTINCT FROM", left, p.exprAt(at+1))
	case p.has(isCompares):
		// Here IS compares any two values.
		right := p.exprAt(at + 1)
		if right.Kind != Null {
			return p.node(Operator, start, opposite+"DISTINCT FROM", left, right)
		}
		name += "NULL"
	case p.has(isFormTests) && p.accept("JSON"):
		p.acceptAny("VALUE SCALAR ARRAY OBJECT")
		p.uniqueKeys()
		name += "JSON"
	case p.has(isFormTests) && (p.acceptAny(normalForms) || p.is("NORMALIZED")):
		name += p.expectAny("NORMALIZED")
	default:
		name += p.expectAny("NULL TRUE FALSE UNKNOWN")
	}
	return p.node(Operator, start, name, left)
}

func (p *parser) subscript(array *Expr) *Expr {
	args := []*Expr{array}
	if !p.is(":") {
		args = append(args, p.expr())
	}
	slice := ""
	if p.accept(":") {
		slice = ":"
		if !p.is("]") {
			args = append(args, p.expr())
		}
	}
	p.expect("]")
	return p.fields(p.node(Subscript, array.Span.Start, slice, args...))
}

// fields reads PostgreSQL's .name after a closing bracket.
func (p *parser) fields(e *Expr) *Expr {
	for p.has(qualifiedCollations) && p.accept(".") {
		name := "*"
		if !p.accept("*") {
			name = p.label().Text
		}
		e = p.node(Field, e.Span.Start, name, e)
		p.grow()
	}
	return e
}

func (p *parser) qualifiedOperator() string {
	p.expect("(")
	if p.tok.kind.isName() {
		if p.raw(p.tok) != `"pg_catalog"` && !p.is("PG_CATALOG") {
			panic(p.refuse(refusal.Function, "an operator outside pg_catalog runs code that cannot be checked"))
		}
		p.advance()
		p.expect(".")
	}
	if p.infixLevel() == 0 {
		p.unexpected("an operator")
	}
	name := operatorName(p.expectKind(TokenSign, "an operator"))
	p.expect(")")
	return name
}
