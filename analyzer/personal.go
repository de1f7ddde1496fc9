package analyzer

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// A literal in a definition is personal if it may be a masked column's value: it is compared with the column, or is
// its default, one of its labels or a bound of its partitions. Definitions can be in any language, and engines must
// find the same literals as we do, so this is done by regular expressions that all of them read alike.

const (
	// inString ends a string. MySQL's information_schema puts a backslash before each quote of an expression.
	inString   = `(?:[^'\\]|''|\\.)*\\?'`
	anyLiteral = `(?:\w*\\?'` + inString + `|[\d.]+)`
	// tellingLiteral leaves out what singles out nobody: '', '%@%' and small numbers.
	tellingLiteral = `(?:\w*\\?'[^'\w]*[^\s'!-/:-@\[-\x60\{-~]` + inString + `|\d{4,}[\d.]*)`
	closing        = `(?:["\x60)\]\s]|::[a-z ]+)*`
	nextInList     = closing + `(?:,|and)[\s(]*`
	operator       = `(?:<=>|[<>!:]?=|<>?|>|!?~~?\*?|is\s+(?:not\s+)?(?:distinct\s+from)?|when|` +
		`(?:not\s+)?(?:i?like|in|between|regexp|glob))`
	// comparison is what follows a column's name when it is compared with literals, or set to one. COALESCE may come first.
	comparison = closing + `(?:,\s*\w*''` + closing + `)?` + operator + `\s*(?:(?:any|all)[\s(]*(?:array\[)?)?` +
		`[\s(]*(?:` + anyLiteral + nextInList + `)*` + tellingLiteral + `(?:` + nextInList + anyLiteral + `)*`
	// ownSetting is how a function's definition sets a parameter of the application's, which may be a secret.
	ownSetting = `SET "[^"]+" TO '` + inString
	redacted   = "<redacted>"
)

var (
	comparisonPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?is)([\pL\w]+)(` + comparison + `)`) })
	literalPattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)` + anyLiteral) })
	ownSettingPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(ownSetting) })
	tellingPattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^` + tellingLiteral) })
)

// personalLiterals is what the schema and the rules say of personal literals.
type personalLiterals struct {
	// masked and unmasked list, by a column's name, the relations that have it so. All are in lower case.
	masked, unmasked map[string][]string
	// harmless holds the literals that a table's own definitions compare with an unmasked column.
	harmless map[string]bool
	// hidesLabels says that a masked column is an enum.
	hidesLabels bool
	// known matches the literals of the definitions in the catalog, wherever they appear. It is nil if there are none.
	known *regexp.Regexp
	// inEngine matches those, every comparison with a masked column's name, and all that a detector might.
	inEngine string
}

func (a *Analyzer) findPersonalLiterals() *personalLiterals {
	p := &personalLiterals{masked: map[string][]string{}, unmasked: map[string][]string{}, harmless: map[string]bool{}}
	var names, literals orderedSet[string]
	for _, relation := range a.catalog.Relations {
		t := a.table(relation.Name)
		texts, isMasked := slices.Clone(t.RowPolicies), map[string]bool{}
		for i, f := range a.lineage(t).fields {
			c, name := &t.Columns[i], strings.ToLower(f.name)
			texts = append(texts, c.Generated)
			if f.is(underMaskRule) || f.masked() && f.maskedSource().finding.State >= catalog.Suspected {
				p.masked[name], isMasked[name] = append(p.masked[name], strings.ToLower(t.Table)), true
				p.hidesLabels = p.hidesLabels || c.Labels != nil
				names.add(regexp.QuoteMeta(name))
				literals.add(a.valuesOf(t, c)...)
			} else {
				p.unmasked[name] = append(p.unmasked[name], strings.ToLower(t.Table))
			}
		}
		for _, check := range t.Checks {
			texts = append(texts, check.Expression)
		}
		for _, index := range t.Indexes {
			texts = append(append(texts, index.Predicate), index.Columns...)
		}
		replaceCompared(strings.Join(texts, ";"), func(name, literal string) string {
			if isMasked[name] {
				literals.add(literal)
			} else {
				p.harmless[textOf(literal)] = true
			}
			return literal
		})
	}
	known, inEngine := []string{}, []string{suspect, ownSetting}
	if a.does(bracesCodePoints) {
		inEngine[0] = regexp.MustCompile(`\\u(\w{4})`).ReplaceAllString(suspect, `\x{$1}`)
	}
	for _, literal := range literals.items {
		if !tellingPattern().MatchString(literal) {
			continue
		}
		// MySQL prints a number in quotes, and a default's text with none.
		text := textOf(literal)
		pattern := strings.NewReplacer(`\\'`, `\\*'+`, `''`, `\\*'+`).Replace(regexp.QuoteMeta(text))
		switch {
		case strings.Trim(text, "0123456789.") != "":
			known = append(known, `(^|')`+pattern+`(\\?'|$)`)
			inEngine = append(inEngine, `(?<![^'])`+pattern+`(?![^'\\])`)
		case tellingPattern().MatchString(text):
			known = append(known, `\b`+pattern+`\b`)
			inEngine = append(inEngine, `(?<!\w)`+pattern+`(?!\w)`)
		}
	}
	if len(known) > 0 {
		p.known = regexp.MustCompile(strings.Join(known, "|"))
	}
	if len(names.items) > 0 {
		inEngine = append(inEngine, `(?<!\w)(?:`+strings.Join(names.items, "|")+`)`+comparison)
	}
	p.inEngine = strings.Join(inEngine, "|")
	return p
}

// valuesOf lists the literals that are a column's default, its labels, and its table's bounds if it is their key.
func (a *Analyzer) valuesOf(t *table, c *catalog.Column) (literals []string) {
	value := strings.TrimLeft(c.Default, "(-")
	first := literalPattern().FindStringIndex(value)
	if a.does(printsBareDefaults) && !strings.Contains(value, "(") && !strings.HasPrefix(value, "CURRENT_") {
		literals = append(literals, syntax.SQLite.QuoteString(c.Default))
	} else if first != nil && first[0] == 0 {
		literals = append(literals, value[:first[1]])
	}
	for _, label := range c.Labels {
		literals = append(literals, syntax.SQLite.QuoteString(label))
	}
	if strings.Contains(c.Type, "('") {
		literals = append(literals, literalPattern().FindAllString(c.Type, -1)...)
	}
	keys := slices.Clone(t.PartitionKey)
	for _, parent := range t.parents {
		keys = append(keys, parent.PartitionKey...)
	}
	for token := range syntax.Tokens(a.dialect, strings.Join(keys, ",")) {
		if a.sameColumn(token.Text, c.Name) {
			literals = append(literals, literalPattern().FindAllString(t.Bounds, -1)...)
		}
	}
	return literals
}

func textOf(literal string) string {
	return strings.TrimRight(literal[strings.IndexByte(literal, '\'')+1:], `\'`)
}

// replaceCompared replaces each literal that text compares with a name, which is given in lower case.
func replaceCompared(text string, replace func(name, literal string) string) string {
	if !strings.ContainsAny(text, "'0123456789") {
		return text
	}
	var done strings.Builder
	for at := comparisonPattern().FindStringSubmatchIndex(text); at != nil; at = comparisonPattern().FindStringSubmatchIndex(text) {
		name, compared := strings.ToLower(text[at[2]:at[3]]), text[at[4]:at[5]]
		replaced := literalPattern().ReplaceAllStringFunc(compared, func(literal string) string { return replace(name, literal) })
		if replaced == compared {
			// It may have been the end of a string, as in 'admin', and so have taken the next comparison for a literal.
			replaced, at[5] = "", at[3]
		}
		done.WriteString(text[:at[3]] + replaced)
		text = text[at[5]:]
	}
	return done.String() + text
}

// scrub takes a name for the masked column's, unless the text or the catalog shows that it is a namesake's.
func (p *personalLiterals) scrub(text string) string {
	lower := strings.ToLower(text)
	words := strings.FieldsFunc(lower, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	isIn := func(table string) bool { return strings.Contains(lower, table) }
	isWordIn := func(table string) bool { return slices.Contains(words, table) }
	text = replaceCompared(text, func(name, literal string) string {
		isNamesake := !slices.ContainsFunc(p.masked[name], isIn) &&
			(p.masked[name] == nil || p.harmless[textOf(literal)] || slices.ContainsFunc(p.unmasked[name], isWordIn))
		if isNamesake || !tellingPattern().MatchString(literal) {
			return literal
		}
		return "'" + redacted + "'"
	})
	text = ownSettingPattern().ReplaceAllStringFunc(text, func(found string) string {
		return found[:strings.IndexByte(found, '\'')] + "'" + redacted + "'"
	})
	if p.known == nil {
		return text
	}
	return p.known.ReplaceAllStringFunc(text, func(found string) string {
		return strings.Replace(found, strings.Trim(found, `\'`), redacted, 1)
	})
}

// Scrub returns text of a class without the literals that the class hides. The detectors have yet to read it.
func (a *Analyzer) Scrub(class builtin.Class, text string) string {
	switch class {
	case builtin.Statement:
		return a.maskStatement(text)
	case planWithValues:
		return maskPlan(text)
	default:
		return a.personal().scrub(text)
	}
}

// maskStatement ends the text where another session may have read its quotes otherwise than we do: at a backslash,
// and where MySQL's sys has cut out the middle.
func (a *Analyzer) maskStatement(text string) string {
	for _, mark := range []string{`\'`, `\"`, " ... "} {
		before, _, found := strings.Cut(text, mark)
		if found {
			text = before + " …"
		}
	}
	return syntax.MaskLiterals(a.dialect, text, func(syntax.Span, string) (string, bool) { return "?", true })
}
