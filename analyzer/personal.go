package analyzer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// A literal in a definition is personal if it may be a masked column's value: it stands beside the column
// (personal_text.go), or is its default, one of its labels or a bound of its partitions.

const (
	// ownSetting is how a function's definition sets a parameter of the application's, which may be a secret.
	ownSetting = `SET "[^"]+" TO '` + inString
	redacted   = "<redacted>"
	// literalStart is where a literal other than '' may start, or where one may have been cut.
	literalStart = `(?<!')'(?!'(?!'))|\$(?!function\$|procedure\$)\w*\$|(?<!\w)(?:\d{4}|0x)|` + redacted
)

var (
	literalPattern    = compiled(`(?s)` + anyLiteral)
	ownSettingPattern = compiled(ownSetting)
)

// personalLiterals is what the schema and the rules say of personal literals.
type personalLiterals struct {
	// masked and unmasked list, by a column's name, the relations that have it so. All are in lower case.
	masked, unmasked map[string][]string
	// harmless holds each unmasked column's name with the literals beside it in its table's own definitions.
	harmless map[[2]string]bool
	// inserts matches an INSERT into a table with a masked column. It is nil if there is none.
	inserts *regexp.Regexp
	dialect syntax.Dialect
	pieces  *regexp.Regexp
	// hidesLabels says that a masked column is an enum.
	hidesLabels bool
	// known matches the literals of the definitions in the catalog, wherever they appear. It is nil if there are none.
	known *regexp.Regexp
	// inEngine matches those, and all that a detector might. An engine cannot tell which literal belongs to what,
	// so cutInEngine matches a whole text that may hide one. Its group is what stands before the first literal.
	inEngine, cutInEngine string
}

func (a *Analyzer) findPersonalLiterals() *personalLiterals {
	p := &personalLiterals{
		masked: map[string][]string{}, unmasked: map[string][]string{}, harmless: map[[2]string]bool{},
		dialect: a.dialect, pieces: standardPieces(),
	}
	start := literalStart
	if a.dialect == syntax.MySQL {
		p.pieces, start = mysqlPieces(), start+`|"`
	}
	var names, tables, literals orderedSet[string]
	indexes := map[string]string{}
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
				tables.add(regexp.QuoteMeta(t.Table))
				literals.add(a.valuesOf(t, c)...)
			} else {
				p.unmasked[name] = append(p.unmasked[name], strings.ToLower(t.Table))
			}
		}
		for _, check := range t.Checks {
			texts = append(texts, check.Expression)
		}
		for _, index := range t.Indexes {
			text := strings.Join(index.Columns, ", ") + " WHERE " + index.Predicate
			texts = append(texts, text)
			if len(isMasked) > 0 && strings.Contains(text, "'") {
				indexes[index.Name] += t.Table + " " + text + ";"
			}
		}
		for _, text := range texts {
			found, code := p.tellingLiterals(text)
			for _, l := range found {
				if isMasked[l.column] {
					literals.add(l.text)
				}
				for _, name := range wordsOf(strings.ToLower(code)) {
					p.harmless[[2]string{name, textOf(l.text)}] = !isMasked[name]
				}
			}
		}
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
	// A name that is a whole string, as in DEFAULT 'email', is no column's. What inEngine took out may have been one.
	signs, exact := `(?<!')`+redacted, []string{`enum\(`, `set\(`}
	if len(names.items) > 0 {
		inserts := `(?:into|insert|replace|ignore)\s+(?:[^\s.]+\.)?\W?(?:` + strings.Join(tables.items, "|") + `)`
		p.inserts = regexp.MustCompile(`(?i)` + inserts)
		signs += `|` + inserts + `|(?<!\w)(?!(?<=')\w+\\?')(?:` + strings.Join(names.items, "|") + `)(?!\w)`
	}
	// ORMs compute on the definitions of indexes, so those that hide nothing are named.
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		if p.scrub(indexes[name]) == indexes[name] {
			exact = append(exact, `CREATE (?:UNIQUE )?INDEX "?`+regexp.QuoteMeta(name)+`"? ON `)
		}
	}
	p.inEngine = strings.Join(inEngine, "|")
	p.cutInEngine = `^(?!` + strings.Join(exact, "|") + `)(?=.*(?:` + signs + `))(.*?)(?:` + start + `).*$`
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

func (p *personalLiterals) scrub(text string) string {
	parts, whole := p.parts(text), strings.ToLower(text)
	for i := range parts {
		parts[i] = p.hide(parts[i], whole)
	}
	text = strings.Join(parts, "")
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
