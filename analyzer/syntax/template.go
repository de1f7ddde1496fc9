package syntax

import (
	"strconv"
	"strings"
)

// maxTemplate is the longest statement that has a template.
const maxTemplate = 8 << 10

// Template is a SELECT apart from the values that its WHERE compares columns with.
type Template struct {
	// SQL has numbered parameters in their place, each of the type that its literal had. MySQL cannot run it.
	SQL    string
	Values []Token
	// Timeless says that SQL holds no string, which like 'now' could mean something else when it runs again.
	Timeless bool
}

// Template returns nil for anything but one SELECT block that starts with that word.
func (s *Statement) Template() *Template {
	if s.Query == nil || s.Query.Select == nil || len(s.SQL) > maxTemplate ||
		!startsWith(strings.TrimSpace(s.SQL), "SELECT") {
		return nil
	}
	t, stringsLeft := &Template{}, 0
	for _, l := range s.literals {
		if l.kind == TokenString {
			stringsLeft++
		}
	}
	var spans []Span
	var texts []string
	for _, value := range comparedValues(nil, s.Query.Select.Where) {
		literal, cast := s.parameterFor(value)
		if literal == nil {
			continue
		}
		token, number := Token{Kind: TokenNumber, Text: literal.Name}, strconv.Itoa(len(t.Values)+1)
		if literal.Kind == String {
			token.Kind = TokenString
			stringsLeft--
		}
		parameter := "(?" + number + ")"
		if s.Dialect == Postgres {
			parameter = "($" + number + cast + ")"
		}
		t.Values, spans, texts = append(t.Values, token), append(spans, literal.Span), append(texts, parameter)
	}
	t.SQL, t.Timeless = Replace(s.SQL, spans, func(i int) string { return texts[i] }), stringsLeft == 0
	return t
}

func startsWith(text, word string) bool {
	return strings.EqualFold(text[:min(len(text), len(word))], word)
}

// comparedValues appends what a condition compares bare columns with.
func comparedValues(values []*Expr, e *Expr) []*Expr {
	switch {
	case e == nil:
	case e.Kind == And || e.Kind == Or || e.Kind == Not:
		for _, part := range e.Args {
			values = comparedValues(values, part)
		}
	case (e.Kind == In || e.Kind == Operator && listed(e.Name, "= <> < <= > >= BETWEEN")) && e.Args[0].Kind == Column:
		return append(values, e.Args[1:]...)
	}
	return values
}

// parameterFor finds the literal of a value, if a parameter with this cast would mean the same.
func (s *Statement) parameterFor(value *Expr) (literal *Expr, cast string) {
	literal = value
	if value.Kind == Cast {
		literal = value.Args[0]
		// DATE '…' takes no parameter, and an interval's fields change how only a literal is read.
		takesAny := literal.Span.Start == value.Span.Start || startsWith(s.SQL[value.Span.Start:], "CAST(")
		if !takesAny || startsWith(value.Type.Name, "interval") {
			return nil, ""
		}
	}
	if literal.Kind == String && s.SQL[literal.Span.Start] == '\'' {
		return literal, ""
	}
	number, err := strconv.ParseInt(literal.Name, 10, 64)
	switch {
	case literal.Kind != Number || err != nil:
		return nil, ""
	case number == int64(int32(number)):
		return literal, "::pg_catalog.int4"
	}
	return literal, "::pg_catalog.int8"
}
