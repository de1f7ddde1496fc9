package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
)

// MaxIntent bounds the agent's account of its purpose, and MaxReason longer free text, in bytes.
const (
	MaxIntent = 200
	MaxReason = 500
)

const redactedLiteral = "'" + pii.Redacted + "'"

// Detectors returns the detectors of a profile that is in force, whose names are known to be valid.
func Detectors(profile *policy.Profile) pii.Detectors {
	set, _ := pii.NewDetectors(profile.Detectors)
	return set
}

// Scrub passes free text through the detectors, so that it can be stored or shown to the agent.
func (r *Reporter) Scrub(text string) string {
	if text == "" {
		return ""
	}
	scrubbed, _ := Detectors(r.Profile()).Append(nil, []byte(text), catalog.KindText, false, 0)
	return string(scrubbed)
}

// MaskPersonalLiterals masks the literals that overlap a sensitive span or that a detector
// matches. It also returns the detectors that matched.
func MaskPersonalLiterals(
	statement *syntax.Statement, sensitive []syntax.Span, detectors pii.Detectors,
) (masked string, hits pii.Detectors) {
	var spare [64]byte
	masked = statement.MaskLiterals(func(span syntax.Span, value string) (string, bool) {
		_, found := detectors.Append(spare[:0], []byte(value), catalog.KindText, false, 0)
		hits |= found
		overlaps := func(other syntax.Span) bool { return other.Start < span.End && span.Start < other.End }
		return redactedLiteral, found.Any() || slices.ContainsFunc(sensitive, overlaps)
	})
	return masked, hits
}

// MaskAllLiterals leaves a statement's shape and names, and none of its values.
func MaskAllLiterals(dialect syntax.Dialect, sql string) string {
	return syntax.MaskLiterals(dialect, sql, func(span syntax.Span, _ string) (string, bool) {
		first := sql[span.Start]
		if first == '.' || '0' <= first && first <= '9' {
			return "***", true
		}
		return "'***'", true
	})
}

func maskQuotedNames(dialect syntax.Dialect, sql string) string {
	var spans []syntax.Span
	for token := range syntax.Tokens(dialect, sql) {
		if token.Kind == syntax.TokenQuotedName {
			spans = append(spans, token.Span)
		}
	}
	return syntax.Replace(sql, spans, func(int) string { return dialect.QuoteName("?") })
}

// OneLine fits an agent's free text into a line of at most limit bytes.
func OneLine(text string, limit int) string {
	if text == "" {
		return ""
	}
	return terminal.Head(strings.Join(strings.Fields(terminal.Head(text, 4*limit)), " "), limit)
}

// Names lists items with commas between them.
func Names[T fmt.Stringer](items []T) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return strings.Join(names, ", ")
}
