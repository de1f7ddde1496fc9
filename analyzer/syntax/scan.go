package syntax

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/refusal"
)

// scan reads all tokens and pairs the brackets, refusing what no statement may hold.
func (p *parser) scan() {
	p.checkEncoding()
	l := lexer{dialect: p.dialect, sql: p.sql}
	capitals, traits := upper(p.sql), wordTraits()[p.dialect]
	open := make([]int32, 0, 16)
	operands, semicolons := 0, false
	for kind := l.next(); kind != endOfText; kind = l.next() {
		if kind == TokenInvalid {
			panic(l.refusal())
		}
		if kind == TokenComment && p.stored {
			continue
		}
		p.tokens = append(p.tokens, token{kind: kind, start: int32(l.start), end: int32(l.pos)})
		p.seek(len(p.tokens) - 1)
		switch kind {
		case TokenWord:
			p.checkWord(l.raw())
			// In MySQL a word that touches a dot is a name, whatever it spells.
			if !p.has(dottedKeywords) || l.at(0) != '.' || !isNamePart(l.at(1)) {
				p.tok.key = capitals[l.start:l.pos]
				p.tok.traits = traits[p.tok.key]
			}
		case TokenSign:
			p.tok.key = l.raw()
			open = p.pair(open)
			semicolons = semicolons || p.is(";")
		default:
			p.checkToken()
			p.literals++
		}
		if kind != TokenSign && p.tok.traits&reserved == 0 {
			operands++
		}
	}
	if len(open) > 0 {
		p.seek(int(open[len(open)-1]))
		panic(p.refuse(refusal.UnsupportedSyntax, "a bracket is never closed").WithHint("balance the brackets"))
	}
	last := len(p.tokens) - 1
	if last >= 0 && p.tokens[last].key == ";" {
		p.tokens = p.tokens[:last]
	}
	p.tokens = append(p.tokens, token{start: int32(len(p.sql)), end: int32(len(p.sql))})
	p.batch = min(operands+1, maxBatch)
	if semicolons {
		p.checkSemicolons()
	}
	p.seek(0)
}

func (p *parser) pair(open []int32) []int32 {
	switch p.tok.key {
	case "(", "[":
		p.checkDepth(len(open) + 1)
		return append(open, int32(p.index))
	case ")", "]":
		last := len(open) - 1
		if last < 0 || (p.tokens[open[last]].key == "(") != p.is(")") {
			panic(p.refuse(refusal.UnsupportedSyntax, "a bracket closes nothing").WithHint("balance the brackets"))
		}
		p.tokens[open[last]].closer = int32(p.index)
		return open[:last]
	case ":=":
		panic(p.refuse(refusal.ForbiddenToken, "assignments with := are not accepted"))
	}
	return open
}

func (p *parser) checkEncoding() {
	i := strings.IndexByte(p.sql, 0)
	if i >= 0 {
		panic(refusal.New(refusal.ForbiddenToken, "the statement holds a NUL character").WithHint("remove it").
			At(p.sql, i, ""))
	}
	if !p.stored && !utf8.ValidString(p.sql) {
		panic(refusal.New(refusal.ForbiddenToken, "the statement is not valid UTF-8").
			WithHint("send UTF-8, with binary values in hexadecimal"))
	}
}

// smartQuotes are what a word processor or a keyboard for another script puts in place of ' and ".
const smartQuotes = "‘’‚‛“”„‟«»‹›´′″＇＂"

const plainQuotesHint = "write text between plain apostrophes, as in 'text', and quote names with plain quotes too"

// checkWord refuses the characters that look like a gap or a quote, but that engines read as part of a name.
func (p *parser) checkWord(word string) {
	for i, r := range word {
		if r >= utf8.RuneSelf && !p.stored && strings.ContainsRune(smartQuotes, r) {
			panic(refusal.New(refusal.ForbiddenToken, "the smart quote %c is no quote in SQL", r).
				WithHint(plainQuotesHint).At(p.sql, int(p.tok.start)+i, ""))
		}
		if r >= utf8.RuneSelf && unicode.In(r, unicode.Z, unicode.Cc, unicode.Cf) {
			panic(refusal.New(refusal.ForbiddenToken, "the invisible character %U stands outside quotes", r).
				WithHint("write a plain space").At(p.sql, int(p.tok.start)+i, ""))
		}
	}
}

func (p *parser) checkToken() {
	switch p.tok.kind {
	case TokenComment:
		panic(p.refuse(refusal.ForbiddenToken, "comments are not accepted").
			WithHint("remove the comment, or use query, which does"))
	case TokenParameter:
		p.refuseParameter()
	case TokenVariable:
		if p.has(showForms) && strings.HasPrefix(p.raw(p.tok), "@@") && !listed(p.tokens[0].key, "SET CREATE ALTER") {
			return
		}
		// The host of an account, as in GRANT ... TO app@localhost, lexes as a variable.
		if !p.has(accountHosts) || p.previous().end != p.tok.start ||
			!listed(p.tokens[0].key, "GRANT REVOKE CREATE ALTER DROP") {
			p.refuseParameter()
		}
	case TokenString:
		// Where only an alias can stand, a string and a name mean the same.
		if p.sql[p.tok.start] == '"' && !p.comparesInCatalog() &&
			(!listed(p.previous().key, "AS )") || strings.Contains(p.raw(p.tok), `\`)) {
			panic(p.refuse(refusal.UnsupportedSyntax, "double quotes mean different things on different MySQL servers").
				WithHint("write a string as 'text' and a name as `name`"))
		}
	default:
	}
}

// comparesInCatalog finds where mysqldump and other tools write a name as a string in double quotes.
func (p *parser) comparesInCatalog() bool {
	return listed(p.previous().key, "= LIKE") && slices.ContainsFunc(p.tokens[:min(p.index, 256)], func(t token) bool {
		return t.key == "SHOW" || strings.EqualFold(p.raw(&t), "information_schema")
	})
}

func (p *parser) refuseParameter() {
	panic(p.refuse(refusal.ForbiddenToken, "variables and bind parameters are not accepted"))
}

// checkSemicolons allows one only inside the block that is a routine's body.
func (p *parser) checkSemicolons() {
	blocks, last := 0, 0
	for p.seek(0); p.tok.kind != endOfText; p.advance() {
		switch before := p.previous().key; {
		case p.is(";"):
			last = p.index
			if blocks <= 0 || p.tokens[0].key != "CREATE" {
				p.refuseSemicolon()
			}
		case before == ".":
		case !p.has(nestedBodies):
			// These bodies do not nest, and end at the first "; END".
			if p.is("BEGIN") && (p.has(bareBegin) || p.peek(1).key == "ATOMIC") {
				blocks = 1
			} else if p.is("END") && before == ";" {
				p.advance()
				if p.tok.kind != endOfText {
					p.refuseSemicolon()
				}
				return
			}
		case p.is("BEGIN"), p.is("CASE") && before != "END":
			blocks++
		case p.is("END") && !listed(p.peek(1).key, "IF LOOP WHILE REPEAT FOR"):
			blocks--
		}
	}
	p.seek(last)
	if blocks > 0 && last > 0 {
		p.refuseSemicolon()
	}
}

func (p *parser) refuseSemicolon() {
	panic(p.refuse(refusal.MultiStatement, "the text holds more than one statement"))
}
