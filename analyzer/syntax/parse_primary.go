package syntax

import (
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

func (p *parser) primary() *Expr {
	start := p.here()
	switch p.tok.kind {
	case TokenString:
		return p.text()
	case TokenNumber:
		return p.number()
	case TokenBits:
		return p.node(Bits, start, p.expectKind(TokenBits, "a bit string"))
	case TokenVariable:
		return p.node(Setting, start, p.expectKind(TokenVariable, "a setting"))
	case TokenWord:
		e := p.keywordExpr()
		if e != nil {
			return e
		}
	default:
		if p.is("(") {
			return p.fields(p.group())
		}
	}
	if !p.atName() && (p.tok.traits&callable == 0 || p.peek(1).key != "(") {
		p.unexpected("an expression")
	}
	first := p.index
	path := p.pathFrom(p.label())
	if p.is("(") {
		return p.call(first, path)
	}
	kind := Column
	if p.acceptAll(".", "*") {
		kind = Star
	}
	e := p.node(kind, start, "")
	e.Path = path
	return e
}

// text reads a string, which on MySQL takes in those that follow it.
func (p *parser) text() *Expr {
	start, value := p.here(), p.expectKind(TokenString, "a string")
	if p.has(mysqlForms) && p.tok.kind == TokenString {
		parts := []string{value}
		for p.tok.kind == TokenString {
			parts = append(parts, p.expectKind(TokenString, "a string"))
		}
		value = strings.Join(parts, "")
	}
	return p.node(String, start, value)
}

// number spells a number in plain decimal, since ORDER BY 0x2 is a position too.
func (p *parser) number() *Expr {
	start, text := p.here(), strings.ReplaceAll(p.expectKind(TokenNumber, "a number"), "_", "")
	if len(text) > 2 && (text[1] == 'x' || text[1] == 'b') {
		value, err := strconv.ParseInt(text, 0, 64)
		if err != nil {
			p.seek(p.index - 1)
			panic(p.refuse(refusal.UnsupportedSyntax, "the number is too large for this notation").
				WithHint("write it in decimal"))
		}
		text = strconv.FormatInt(value, 10)
	}
	return p.node(Number, start, text)
}

func (p *parser) group() *Expr {
	start := p.here()
	if p.atQuery() {
		return p.withQuery(Subquery, start, "")
	}
	list := bracketed(p, (*parser).exprList)
	if len(list) > 1 {
		return p.node(Row, start, "", list...)
	}
	list[0].Span = p.since(start)
	return list[0]
}

// keywordExpr reads an expression that a keyword opens, or returns nil.
func (p *parser) keywordExpr() *Expr {
	start, key, opens := p.here(), p.tok.key, p.peek(1).key == "("
	switch {
	case p.accept("NULL"):
		return p.node(Null, start, "")
	case (key == "TRUE" || key == "FALSE") && p.peek(1).key != ".":
		p.advance()
		return p.node(Boolean, start, lower(key))
	case p.writing && !opens && p.accept("DEFAULT"):
		return p.node(Default, start, "")
	case p.accept("CASE"):
		return p.caseExpr(start)
	case opens && p.accept("EXISTS"):
		return p.withQuery(Exists, start, "")
	case opens && key == "CAST":
		p.checkCallGap(p.index, p.index)
		p.expect("CAST", "(")
		operand := p.expr()
		p.expect("AS")
		return p.closeCast(start, operand, p.typeName())
	case opens && p.has(rowKeyword) && p.accept("ROW"):
		return p.node(Row, start, "", p.tuple()...)
	case p.tok.traits&bracketless != 0:
		first := p.index
		path := p.pathFrom(p.label())
		if opens {
			return p.call(first, path)
		}
		if len(path) > 1 {
			p.seek(first)
			p.unexpected("a name")
		}
		return p.newCall(start, path)
	case p.has(postgresForms):
		return p.postgresExpr()
	case p.has(mysqlForms):
		return p.mysqlExpr()
	}
	return nil
}

// tuple reads a bracketed list that may be empty.
func (p *parser) tuple() []*Expr {
	if p.acceptAll("(", ")") {
		return nil
	}
	return bracketed(p, (*parser).exprList)
}

func (p *parser) caseExpr(start int) *Expr {
	mark, kind := len(p.pending), Case
	if !p.is("WHEN") {
		kind = SimpleCase
		p.push(p.nested(levelOr))
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		p.push(p.nested(levelOr))
		p.expect("THEN")
		p.push(p.nested(levelOr))
	}
	if p.accept("ELSE") {
		p.push(p.nested(levelOr))
	} else {
		p.push(p.node(Null, p.here(), ""))
	}
	p.expect("END")
	e := p.node(kind, start, "")
	e.Args = p.popTo(mark)
	return e
}

func (p *parser) postgresExpr() *Expr {
	start := p.here()
	if p.accept("ARRAY") {
		if p.is("(") {
			return p.withQuery(Array, start, "")
		}
		return p.array(start)
	}
	if !p.atTypedLiteral() {
		return nil
	}
	target := p.typeName()
	operand := p.text()
	if target.Name == "interval" {
		p.intervalFields()
	}
	return p.cast(start, operand, target)
}

func (p *parser) array(start int) *Expr {
	var members []*Expr
	p.expect("[")
	if !p.is("]") {
		members = p.separated(func(p *parser) *Expr {
			if p.is("[") {
				return p.array(p.here())
			}
			return p.expr()
		})
	}
	p.expect("]")
	return p.node(Array, start, "", members...)
}

// atTypedLiteral looks for a type's name with a string after it.
func (p *parser) atTypedLiteral() bool {
	next := p.index + 1
	if listed(p.tokenAt(next).key, "PRECISION VARYING") {
		next++
	}
	t := p.tokenAt(next)
	if t.key == "(" {
		next = int(t.closer) + 1
	}
	key := p.tokenAt(next).key
	if (key == "WITH" || key == "WITHOUT") && p.tokenAt(next+1).key == "TIME" {
		next += 3
	}
	return p.tokenAt(next).kind == TokenString && p.atName()
}

// introducers are the character sets that both servers know. A server that lacks
// one reads a column and its alias instead.
const introducers = "_UTF8 _UTF8MB3 _UTF8MB4 _LATIN1 _ASCII _BINARY"

const timeUnits = `MICROSECOND SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR SECOND_MICROSECOND MINUTE_MICROSECOND
	MINUTE_SECOND HOUR_MICROSECOND HOUR_SECOND HOUR_MINUTE DAY_MICROSECOND DAY_SECOND DAY_MINUTE DAY_HOUR YEAR_MONTH`

func (p *parser) mysqlExpr() *Expr {
	start, key, next := p.here(), p.tok.key, p.peek(1)
	switch {
	case next.kind == TokenString && (key == "DATE" || key == "TIME" || key == "TIMESTAMP"):
		target := &Type{Span: p.tok.span(), Name: lower(key)}
		p.advance()
		return p.cast(start, p.node(String, p.here(), p.expectKind(TokenString, "a string")), target)
	case (next.kind == TokenString || next.kind == TokenBits) && strings.HasPrefix(key, "_"):
		if !p.stored && !listed(key, introducers) {
			panic(p.refuse(refusal.UnsupportedSyntax, "this could be a character set or a column").
				WithHint("use CONVERT(... USING ...), or put AS before an alias"))
		}
		p.advance()
		e := p.primary()
		e.Span.Start = start
		return e
	case key == "INTERVAL" && (next.key != "(" || !p.holdsComma(p.index+1)):
		return p.interval()
	case key == "CONVERT" && next.key == "(":
		p.expect("CONVERT", "(")
		operand := p.expr()
		if p.accept("USING") {
			return p.closeCast(start, operand, &Type{Span: p.anyName().Span, Name: "char"})
		}
		p.expect(",")
		return p.closeCast(start, operand, p.typeName())
	case key == "MATCH":
		return p.fullText()
	case next.key == "VALUE" && (key == "NEXT" || key == "PREVIOUS") && p.peek(2).key == "FOR":
		p.forbid("using a sequence")
	}
	return nil
}

// holdsComma reports whether the bracket at index open has a comma of its own.
func (p *parser) holdsComma(open int) bool {
	if p.opensQuery(open) {
		return false
	}
	for i := open + 1; i < int(p.tokens[open].closer); i = max(i, int(p.tokens[i].closer)) + 1 {
		if p.tokens[i].key == "," {
			return true
		}
	}
	return false
}

func (p *parser) interval() *Expr {
	start, added := p.here(), listed(p.previous().key, "+ -")
	p.advance()
	amount := p.nested(levelOr)
	target := &Type{Span: p.tok.span(), Name: "interval"}
	p.expectAny(timeUnits)
	e := p.cast(start, amount, target)
	if added || !p.accept("+") {
		return e
	}
	// The servers differ on how far the date after a leading interval reaches.
	e = p.node(Operator, start, "+", e, p.nested(levelAdd))
	if p.infixLevel() != 0 {
		panic(p.refuse(refusal.UnsupportedSyntax, "an operator follows INTERVAL ... + date").
			WithHint("write date + INTERVAL ..."))
	}
	return e
}

func (p *parser) fullText() *Expr {
	start, path := p.here(), Path{p.label()}
	enclosed := p.accept("(")
	args := p.separated(func(p *parser) *Expr { return p.column(p.path()) })
	if enclosed {
		p.expect(")")
	}
	p.expect("AGAINST", "(")
	args = append(args, p.exprAt(levelOther))
	_ = p.acceptAll("IN", "BOOLEAN", "MODE") || p.acceptAll("IN", "NATURAL", "LANGUAGE", "MODE")
	p.acceptAll("WITH", "QUERY", "EXPANSION")
	p.expect(")")
	e := p.newCall(start, path)
	e.Args = args
	return e
}

func (p *parser) column(path Path) *Expr {
	return &Expr{Kind: Column, Span: Span{path[0].Span.Start, path.Last().Span.End}, Path: path}
}
