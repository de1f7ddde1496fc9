package syntax

import (
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

func (p *parser) cast(start int, operand *Expr, target *Type) *Expr {
	e := p.node(Cast, start, "", operand)
	e.Type = target
	return e
}

func (p *parser) closeCast(start int, operand *Expr, target *Type) *Expr {
	p.expect(")")
	return p.cast(start, operand, target)
}

func (p *parser) typeName() *Type {
	start, t := p.here(), &Type{}
	switch {
	case p.has(postgresForms):
		p.postgresType(t)
	case p.has(mysqlForms):
		p.mysqlType(t)
	default:
		words := []string{p.name().Text}
		for p.atName() && !p.sees("GENERATED", "ALWAYS") {
			words = append(words, p.name().Text)
		}
		t.Name = lower(strings.Join(words, " "))
		p.typeModifiers(t)
	}
	t.Span = p.since(start)
	return t
}

func (p *parser) postgresType(t *Type) {
	p.accept("NATIONAL")
	key := p.tok.key
	path := p.path()
	t.Name = path.Last().Text
	if len(path) > 1 {
		key, t.Schema = "", path[len(path)-2].Text
	}
	switch {
	case key == "INTERVAL":
		p.intervalFields()
	case key == "DOUBLE" && p.accept("PRECISION"), listed(key, "CHARACTER CHAR NCHAR BIT") && p.accept("VARYING"):
		t.Name += " " + lower(p.previous().key)
	}
	p.typeModifiers(t)
	if key == "TIME" || key == "TIMESTAMP" {
		if p.acceptAll("WITH", "TIME", "ZONE") {
			t.Name += " with time zone"
		} else if p.acceptAll("WITHOUT", "TIME", "ZONE") {
			t.Name += " without time zone"
		}
	}
	for t.Array = p.accept("ARRAY"); p.accept("["); p.expect("]") {
		t.Array = true
		if p.tok.kind == TokenNumber {
			p.advance()
		}
	}
}

func (p *parser) intervalFields() {
	const fields = "YEAR MONTH DAY HOUR MINUTE SECOND"
	if p.acceptAny(fields) && p.accept("TO") {
		p.expectAny(fields)
	}
	if p.previous().key == "SECOND" {
		p.typeModifiers(&Type{})
	}
}

func (p *parser) mysqlType(t *Type) {
	p.accept("NATIONAL")
	key := p.tok.key
	t.Name = lower(p.expectKind(TokenWord, "a type"))
	if key == "SIGNED" || key == "UNSIGNED" {
		p.acceptAny("INT INTEGER")
	} else if p.acceptAny("PRECISION VARYING") {
		t.Name += " " + lower(p.previous().key)
	}
	p.typeModifiers(t)
	for {
		if p.acceptAll("CHARACTER", "SET") || p.acceptAny("CHARSET COLLATE") {
			p.anyName()
		} else if !p.acceptAny("UNSIGNED SIGNED ZEROFILL BINARY ASCII UNICODE") {
			break
		}
	}
	t.Array = p.accept("ARRAY")
}

// typeModifiers reads what follows a type's name in brackets. A word or string
// there, as in geometry(Point) or ENUM('a'), is never a column.
func (p *parser) typeModifiers(t *Type) {
	if !p.accept("(") {
		return
	}
	for more := true; more; more = p.accept(",") {
		if p.tok.kind == TokenWord && p.has(wordModifiers) && listed(t.Name, "geometry geography") ||
			p.tok.kind == TokenString && p.has(stringModifiers) {
			p.advance()
			continue
		}
		negative := p.accept("-")
		value, err := strconv.ParseInt(p.number().Name, 10, 64)
		if err != nil {
			p.seek(p.index - 1)
			panic(p.refuse(refusal.InvalidSQL, "a type's size must be a whole number"))
		}
		if negative {
			value = -value
		}
		t.Modifiers = append(t.Modifiers, value)
	}
	p.expect(")")
}
