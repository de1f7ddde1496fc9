package analyzer

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// maxPlaceholders bounds what one statement can have the human type, or look up.
const maxPlaceholders = 200

var (
	placeholderName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`) })
	// placeholderInText matches a quoted literal that holds a placeholder and more.
	placeholderInText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)'.+\$\{[\w.]+\}|\$\{[\w.]+\}.+'`)
	})
	referenceName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^r\d{1,9}\.\d{1,9}\.\d{1,9}$`) })
)

type placeholder struct {
	Placeholder
	// bound says that it is compared with a masked column or stored in one, which is all that it may do.
	bound bool
}

// findPlaceholders lists every literal of the shape '${...}', wherever it stands.
func (w *walker) findPlaceholders() {
	for token := range w.statement.Literals() {
		if token.Kind != syntax.TokenString || !strings.HasPrefix(token.Text, "${") ||
			!strings.HasSuffix(token.Text, "}") {
			continue
		}
		name := token.Text[2 : len(token.Text)-1]
		isReference := referenceName().MatchString(name)
		switch {
		case w.text(token.Span) != "'"+token.Text+"'" || !isReference && !placeholderName().MatchString(name):
			panic(w.refusal(refusal.Placeholder, token.Span, "the placeholder is malformed").
				WithHint("write '${name}' with letters, digits and _, or a cell's reference such as '${r1.2.3}'"))
		case isReference && !w.config.References:
			panic(w.refusal(refusal.Placeholder, token.Span, "cell references are off in this profile").
				WithHint("filter on an unmasked key, or write '${name}' for the user to type the value"))
		case len(w.placeholders) == maxPlaceholders:
			panic(w.refusal(refusal.Placeholder, token.Span, "a statement may hold %d placeholders at most",
				maxPlaceholders).WithHint("use fewer at a time"))
		}
		w.placeholders = append(w.placeholders, placeholder{Placeholder: Placeholder{Name: name, Span: token.Span}})
	}
}

// bindPlaceholder accepts a constant that is compared with a masked column, and
// reports whether it is a placeholder.
func (w *walker) bindPlaceholder(constant *syntax.Expr) bool {
	if isLowerOf(constant, syntax.String) {
		constant = constant.Args[0]
	}
	if constant.Kind != syntax.String {
		return false
	}
	for i := range w.placeholders {
		p := &w.placeholders[i]
		if p.Span == w.unbracketed(constant) {
			p.bound = true
			return true
		}
	}
	return false
}

// bindPattern accepts the placeholders in a pattern that a masked value is matched against.
func (w *walker) bindPattern(e *syntax.Expr) {
	w.bindPlaceholder(e)
	if e.Kind != syntax.String && slices.Contains([]string{"||", "concat", "lower", "upper"}, e.Name) {
		for _, part := range e.Args {
			w.bindPattern(part)
		}
	}
}

func (w *walker) checkPlaceholders() {
	for _, span := range w.result.Sensitive {
		// Left as it is, such a literal would silently match no row, or overwrite a value with the placeholder's name.
		text := w.text(span)
		if strings.Contains(text, "${") && placeholderInText().MatchString(text) {
			panic(w.refusal(refusal.Placeholder, span, "a placeholder must be a whole literal").
				WithHint("write concat('%%', '${name}', '%%') for a pattern, or to_jsonb('${name}'::text) for " +
					"PostgreSQL's JSON; for the text itself, write concat('$', '{name}')"))
		}
	}
	references := false
	for _, p := range w.placeholders {
		if !p.bound {
			panic(w.refusal(refusal.Placeholder, p.Span, "a placeholder can only be compared with a masked column, or stored in one"))
		}
		references = references || strings.Contains(p.Name, ".")
		w.result.Placeholders = append(w.result.Placeholders, p.Placeholder)
	}
	if !references {
		return
	}
	if w.keyFilter != nil {
		w.warn("a cell reference is combined with a filter on the unique key " + w.keyFilter.String() +
			": the answer tells whether that one row holds the value")
	}
	if len(w.result.Outputs) > 0 && !slices.ContainsFunc(w.result.Outputs, func(out Output) bool {
		return out.Mask == "" && len(out.Sources) > 0
	}) {
		w.warn("a cell reference is used and no output is an unmasked column: the statement only tests for a match")
	}
}
