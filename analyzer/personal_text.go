package analyzer

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/locksql/locksql/analyzer/syntax"
)

// A definition that names a masked column, or inserts into its table, hides every telling literal that does not plainly
// belong to something else. Definitions can be prose or in any language, so regular expressions find the literals.

const (
	// inString ends a string. MySQL's information_schema puts a backslash before each quote of an expression.
	inString   = `(?:[^'\\]|''|\\.)*\\?'`
	anyLiteral = `(?:\w*\\?'` + inString + `|[\d.]+)`
	// piece is a comment, what only looks like the start of a string, or else a literal, which is its group.
	piece = `(?s)--[^\n]*|/\*.*?\*/|\$(?:function|procedure)\$|\b\pL+\pL'(?:s|t)\s|\x60[^\x60]*\x60|` +
		`(\w*\\'(?:[^'\\]|\\\\\\.|\\[^'])*\\'|\w*'(?:[^'\\]|''|\\.)*'|\$\w*\$.*?\$\w*\$|\b\d[\w.]*`
	// plainColumn is a name that stands alone as an operand, but for brackets and a cast.
	plainColumn = `(?:^|[(,]|\w\s)\s*(?:\([\pL\w."]*?([\pL\w]+)"?\)|[\pL\w."\x60]*?([\pL\w]+)["\x60]?)` + cast + `\s*`
	cast        = `(?:::\w+(?: varying| precision| with(?:out)? time zone)?)?`
	// operator has a group that is set for one with a list, and one for BETWEEN.
	operator = `(?:<=>|[<>!]?=|<>?|>|!?~~?\*?|\sis\s+(?:not\s+)?(?:distinct\s+from)?|\s(?:not\s+)?(?:i?like|regexp|glob)|` +
		`(\s(?:not\s+)?in\s*\(|(?:=|<>)\s*(?:any|all)[\s(]*(?:array\[)?)|(\s(?:not\s+)?between))[\s(]*`
	// longestOperand is how far before a literal its column is looked for, and longestCase how far after it.
	longestOperand, longestCase = 200, 2000
)

func compiled(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	standardPieces = compiled(piece + `)|"[^"]*"`)
	mysqlPieces    = compiled(piece + `|"(?:[^"\\]|""|\\.)*")|#[^\n]*`)
	startsOperand  = compiled(`(?i)` + plainColumn + operator + `$`)
	continuesList  = compiled(`(?i)^` + cast + `(?:\)::\w+)?\s*,[\s(]*$`)
	continuesRange = compiled(`(?i)^` + cast + `\s+and\s+$`)
	startsResult   = compiled(`(?i)\b(?:then|else)\s+$`)
	// endsResult reaches from a result of a CASE to its END. Its group is the alias that follows, if there is one.
	endsResult = compiled(`(?is)^` + cast + `(?:\s+(?:when|else)\b.*?)??\s+end\b(?:\)?\s+as\s+["\x60]?([\pL\w]+))?`)
	// isNoValue is the length of a type, or a column's comment, with what stands before it.
	isNoValue = compiled(`(?i)(?:(?:char|varying|binary|vector)\(\d|\bcomment ')$`)
	// commentMarks blanks what starts a comment, and keeps the offsets.
	commentMarks = strings.NewReplacer("--", "  ", "/*", "  ", "#", " ")
	// tellingPattern leaves out what singles out nobody: '', '%@%' and small numbers.
	tellingPattern = compiled(`(?s)['"$].*[\pL\pN]|^\d{4}|^0x`)
	createsTable   = compiled(`(?i)^CREATE TABLE [^(]*\(`)
)

// foundLiteral is one in a definition, with the name in lower case that it is compared with or set for, if there is one.
type foundLiteral struct {
	syntax.Span
	text, column string
	// output is the name of the CASE that it is a result of.
	output string
}

// tellingLiterals finds those of a text, and returns with them the code around them.
func (p *personalLiterals) tellingLiterals(text string) (found []foundLiteral, code string) {
	var last foundLiteral
	var continues *regexp.Regexp
	var around strings.Builder
	copied := 0
	for _, at := range p.pieces.FindAllStringSubmatchIndex(text, -1) {
		start, end := at[0], at[1]
		if strings.Contains("-/#", text[start:start+1]) {
			// A comment can hold code, and its quotes need not come in pairs.
			inner, _ := p.tellingLiterals(commentMarks.Replace(text[start:end]))
			for _, l := range inner {
				l.Start, l.End = start+l.Start, start+l.End
				found = append(found, l)
			}
		}
		if at[2] < 0 {
			continue
		}
		next, before := foundLiteral{Span: syntax.Span{Start: start, End: end}, text: text[start:end]}, text[max(start-longestOperand, 0):start]
		switch operand := startsOperand().FindStringSubmatch(before); {
		case continues != nil && continues.MatchString(text[last.End:start]):
			next.column = last.column
			if continues == continuesRange() {
				continues = nil
			}
		case operand != nil:
			next.column, continues = strings.ToLower(operand[1]+operand[2]), nil
			if operand[3] != "" {
				continues = continuesList()
			} else if operand[4] != "" {
				continues = continuesRange()
			}
		default:
			continues = nil
		}
		if startsResult().MatchString(before) {
			alias := endsResult().FindStringSubmatch(text[end:min(end+longestCase, len(text))])
			if alias != nil {
				next.output = strings.ToLower(alias[1])
			}
		}
		namesObject := strings.HasPrefix(text[end:], "::reg")
		if tellingPattern().MatchString(next.text) && !namesObject && !isNoValue().MatchString(before+next.text[:1]) {
			found = append(found, next)
		}
		// A string that compares is taken for SQL that a routine runs.
		if last = next; !strings.Contains(next.text, "=") && !strings.Contains(next.text, " ''") {
			around.WriteString(text[copied:start] + " ")
			copied = end
		}
	}
	return found, around.String() + text[copied:]
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// hide applies the rule to a part of a definition. The whole, in lower case, may show that a name is a namesake's.
func (p *personalLiterals) hide(part, whole string) string {
	literals, code := p.tellingLiterals(part)
	if literals == nil {
		return part
	}
	code = strings.ToLower(code)
	named, words := []string{}, wordsOf(code)
	for name := range p.masked {
		if strings.Contains(code, name) && (slices.Contains(words, name) || !slices.Equal(wordsOf(name), []string{name})) {
			named = append(named, name)
		}
	}
	inserts, allWords := p.inserts != nil && p.inserts.MatchString(part), wordsOf(whole)
	// A masked column may go under an unmasked one's name.
	var aliases []string
	for i := 2; i < len(words); i++ {
		if words[i-1] == "as" && p.masked[words[i-2]] != nil {
			aliases = append(aliases, words[i])
		}
	}
	var hidden []syntax.Span
	for _, l := range literals {
		isMasked := func(name string) bool {
			isNamesake := p.harmless[[2]string{name, textOf(l.text)}] ||
				slices.ContainsFunc(p.unmasked[name], func(table string) bool { return slices.Contains(allWords, table) })
			return p.masked[name] != nil && !isNamesake ||
				slices.ContainsFunc(p.masked[name], func(table string) bool { return strings.Contains(whole, table) })
		}
		isAnothers := p.unmasked[l.column] != nil && !isMasked(l.column) && !slices.Contains(aliases, l.column) ||
			p.unmasked[l.output] != nil && p.masked[l.output] == nil && !inserts
		if (inserts || slices.ContainsFunc(named, isMasked)) && !isAnothers {
			hidden = append(hidden, l.Span)
		}
	}
	return syntax.Replace(part, hidden, func(int) string { return "'" + redacted + "'" })
}

// parts cuts a CREATE TABLE into its columns and constraints, each of which is a definition by itself.
func (p *personalLiterals) parts(text string) (parts []string) {
	start, depth := 0, 0
	if createsTable().MatchString(text) {
		for token := range syntax.Tokens(p.dialect, text) {
			if token.Kind != syntax.TokenSign {
				continue
			}
			depth += strings.Count(token.Text, "(") - strings.Count(token.Text, ")")
			// What follows the list, such as its partitions, is one part.
			if depth == 0 && token.Text == ")" {
				return append(parts, text[start:token.Span.End], text[token.Span.End:])
			} else if depth == 1 && token.Text == "," {
				parts, start = append(parts, text[start:token.Span.End]), token.Span.End
			}
		}
	}
	return append(parts, text[start:])
}
