package syntax

import "github.com/locksql/locksql/analyzer/refusal"

func (p *parser) atName() bool { return p.tok.kind.isName() && p.tok.traits&reserved == 0 }

func (p *parser) name() Ident {
	if !p.atName() {
		p.unexpected("a name")
	}
	return p.label()
}

// label reads a name where even a reserved word is one.
func (p *parser) label() Ident {
	if !p.tok.kind.isName() {
		p.unexpected("a name")
	}
	return p.ident()
}

func (p *parser) ident() Ident {
	id := Ident{Text: p.dialect.decode(p.tok.kind, p.raw(p.tok)), Quoted: p.tok.kind != TokenWord, Span: p.tok.span()}
	if id.Text == "" {
		panic(p.refuse(refusal.UnsupportedSyntax, "a name is empty").
			WithHint("give it a name, or write an empty string as ''"))
	}
	if p.has(foldedNames) {
		id.Text = clip(id.Text)
		if !id.Quoted {
			id.Text = lower(id.Text)
		}
	}
	p.advance()
	return id
}

func (p *parser) path() Path { return p.pathFrom(p.name()) }

// pathFrom reads the rest of a dotted name, stopping before any ".*".
func (p *parser) pathFrom(first Ident) Path {
	parts := 1
	for p.peek(2*parts-2).key == "." && p.peek(2*parts-1).key != "*" {
		parts++
		if parts > 4 {
			panic(p.refuse(refusal.InvalidSQL, "a name has too many parts"))
		}
	}
	path := cut(&p.idents, parts, p.batch)
	path[0] = first
	for i := 1; i < parts; i++ {
		p.advance()
		path[i] = p.label()
	}
	return path
}

// commaList reads one or more elements with commas between them.
func commaList[T any](p *parser, element func(*parser) T) []T {
	list := []T{element(p)}
	for p.accept(",") {
		list = append(list, element(p))
	}
	return list
}

func bracketed[T any](p *parser, inner func(*parser) T) T {
	p.expect("(")
	result := inner(p)
	p.expect(")")
	return result
}

func (p *parser) names() []Ident { return commaList(p, (*parser).name) }

// optionalNames reads (a, b) if a bracket comes next.
func (p *parser) optionalNames() []Ident {
	if !p.is("(") {
		return nil
	}
	return bracketed(p, (*parser).names)
}

// alias reads [AS] name, if there is one. MySQL and SQLite take a string too.
func (p *parser) alias() Ident {
	explicit := p.accept("AS")
	switch {
	case p.tok.kind == TokenString && p.has(stringAliases):
		return p.ident()
	case explicit && p.has(keywordAliases):
		return p.label()
	case explicit, p.atName() && p.tok.traits&startsClause == 0:
		return p.name()
	}
	return Ident{}
}

// anyName reads a name that may be written as a string, such as a character set's.
func (p *parser) anyName() Ident {
	if p.tok.kind == TokenString {
		return p.ident()
	}
	return p.label()
}
