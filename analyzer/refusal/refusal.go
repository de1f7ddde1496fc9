// Package refusal holds the stable codes that tell an agent why a statement
// does not run and what it may do next.
package refusal

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Refusal is a reason not to run a statement. Its text is ours: it never quotes
// the database, a literal, or a value that the agent could not see.
type Refusal struct {
	Code    Code   `json:"code"`
	Message string `json:"-"`
	Retry   Retry  `json:"retry"`
	Hint    string `json:"hint,omitempty"`
	Span    *Place `json:"span,omitempty"`
}

// Place is where a check stopped. Line and Col count from 1, Col in characters.
type Place struct {
	Line  int    `json:"line"`
	Col   int    `json:"col"`
	Token string `json:"token,omitempty"`
}

// New returns a refusal with the code's retry rule and usual hint.
func New(code Code, format string, args ...any) *Refusal {
	rule := rules[code]
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...), Retry: rule.retry, Hint: rule.hint}
}

// WithHint replaces the usual hint with one for this statement.
func (r *Refusal) WithHint(format string, args ...any) *Refusal {
	r.Hint = fmt.Sprintf(format, args...)
	return r
}

// At places the refusal at a byte offset of sql. The token is a keyword, a sign
// or a name; pass "" for a literal.
func (r *Refusal) At(sql string, offset int, token string) *Refusal {
	before := sql[:min(offset, len(sql))]
	r.Span = &Place{
		Line:  strings.Count(before, "\n") + 1,
		Col:   utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1,
		Token: token,
	}
	return r
}

func (r *Refusal) Error() string { return fmt.Sprintf("refused [%s]: %s", r.Code, r.Message) }

// Explain renders the whole refusal for a reader: message, place, hint and retry rule.
func (r *Refusal) Explain() string {
	var text strings.Builder
	text.WriteString(r.Error())
	if r.Span != nil {
		fmt.Fprintf(&text, "\nat line %d, column %d", r.Span.Line, r.Span.Col)
		if r.Span.Token != "" {
			fmt.Fprintf(&text, " (%s)", r.Span.Token)
		}
	}
	if r.Hint != "" {
		text.WriteString("\nhint: " + r.Hint)
	}
	fmt.Fprintf(&text, "\nretry: %s (%s)", r.Retry, retryMeanings[r.Retry])
	return text.String()
}
