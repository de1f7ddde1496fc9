package syntax

import (
	"strings"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/refusal"
)

type token struct {
	// key is a word in upper case or a sign, and empty for all else.
	key        string
	start, end int32
	// closer is the index of an opening bracket's partner.
	closer int32
	kind   TokenKind
	traits trait
}

func (t *token) span() Span { return Span{int(t.start), int(t.end)} }

// parser is a cursor over the tokens of one text.
type parser struct {
	dialect Dialect
	sql     string
	// stored marks text that an engine printed or kept, rather than an agent's.
	stored bool
	// writing allows DEFAULT as a value; upserting makes MySQL's VALUES a function.
	writing, upserting bool
	// gaps, when set, collects the blanks before calls' brackets in place of refusing them.
	gaps *[]Span

	tokens []token
	index  int
	tok    *token
	// literals is at least the number of literals among the tokens.
	literals int

	depth int
	// height is that of the tallest tree finished since the last descend.
	height int

	// Nodes are cut from batches, so that a short statement costs few allocations.
	batch   int
	exprs   []Expr
	lists   []*Expr
	idents  []Ident
	pending []*Expr
}

const maxBatch = 128

func cut[T any](free *[]T, n, batch int) []T {
	if len(*free) < n {
		*free = make([]T, max(n, batch))
	}
	part := (*free)[:n:n]
	*free = (*free)[n:]
	return part
}

// node returns an expression that reaches from start to the last token read.
func (p *parser) node(kind Kind, start int, name string, args ...*Expr) *Expr {
	if len(p.exprs) == 0 {
		// No more nodes are likely than there are tokens left.
		p.exprs = make([]Expr, min(p.batch, len(p.tokens)-p.index+1))
	}
	e := &cut(&p.exprs, 1, 1)[0]
	e.Kind, e.Span, e.Name, e.Args = kind, p.since(start), name, p.list(args...)
	return e
}

func (p *parser) list(exprs ...*Expr) []*Expr {
	if len(exprs) == 0 {
		return nil
	}
	list := cut(&p.lists, len(exprs), p.batch)
	copy(list, exprs)
	return list
}

// separated reads one or more expressions with commas between them.
func (p *parser) separated(element func(*parser) *Expr) []*Expr {
	mark := len(p.pending)
	for more := true; more; more = p.accept(",") {
		p.push(element(p))
	}
	return p.popTo(mark)
}

func (p *parser) push(e *Expr) { p.pending = append(p.pending, e) }

func (p *parser) popTo(mark int) []*Expr {
	list := p.list(p.pending[mark:]...)
	clear(p.pending[mark:])
	p.pending = p.pending[:mark]
	return list
}

func (p *parser) seek(index int) {
	p.index = min(index, len(p.tokens)-1)
	p.tok = &p.tokens[p.index]
}

func (p *parser) advance() { p.seek(p.index + 1) }

func (p *parser) tokenAt(index int) *token { return &p.tokens[min(index, len(p.tokens)-1)] }

func (p *parser) peek(n int) *token { return p.tokenAt(p.index + n) }

func (p *parser) previous() *token { return &p.tokens[max(p.index-1, 0)] }

func (p *parser) raw(t *token) string { return p.sql[t.start:t.end] }

func (p *parser) here() int { return int(p.tok.start) }

func (p *parser) since(start int) Span { return Span{start, max(start, int(p.previous().end))} }

func (p *parser) is(key string) bool { return p.tok.key == key }

func (p *parser) accept(key string) bool {
	if p.tok.key != key {
		return false
	}
	p.advance()
	return true
}

// sees reports whether these keys come next.
func (p *parser) sees(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	return true
}

// acceptAll reads all of the keys, or none.
func (p *parser) acceptAll(keys ...string) bool {
	if !p.sees(keys...) {
		return false
	}
	p.seek(p.index + len(keys))
	return true
}

// acceptAny reads one of the keys in a blank-separated list.
func (p *parser) acceptAny(list string) bool { return listed(p.tok.key, list) && p.accept(p.tok.key) }

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.accept(key) {
			p.unexpected(key)
		}
	}
}

func (p *parser) expectAny(list string) string {
	if !p.acceptAny(list) {
		p.unexpected("one of " + strings.Join(strings.Fields(list), ", "))
	}
	return p.previous().key
}

func (p *parser) expectKind(kind TokenKind, wanted string) string {
	if p.tok.kind != kind {
		p.unexpected(wanted)
	}
	p.advance()
	return p.dialect.decode(kind, p.raw(p.previous()))
}

func (p *parser) checkDepth(depth int) {
	// Engines print a bracket around every operator and join.
	if depth > maxDepth && (!p.stored || depth > maxHeight) {
		panic(p.refuse(refusal.TooComplex, "the statement nests more than %d levels deep", maxDepth))
	}
}

// nested reads an operand that recursion reaches without a bracket.
func (p *parser) nested(least level) *Expr {
	p.depth++
	p.checkDepth(p.depth)
	e := p.exprAt(least)
	p.depth--
	return e
}

// descend starts measuring a subtree; ascend takes its result.
func (p *parser) descend() (siblings int) {
	siblings, p.height = p.height, 0
	return siblings
}

func (p *parser) ascend(siblings int) {
	p.grow()
	p.height = max(p.height, siblings)
}

func (p *parser) grow() {
	p.height++
	if p.height > maxHeight {
		panic(p.refuse(refusal.TooComplex, "more than %d operators or joins build on each other", maxHeight).
			WithHint("shorten the chain, or split it with brackets"))
	}
}

// maxName is PostgreSQL's longest name; it also bounds a name quoted in a refusal.
const maxName = 63

func clip(name string) string {
	if len(name) <= maxName {
		return name
	}
	end := maxName
	for end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end]
}

// shown is the current token as a refusal may quote it. A quoted name could be a
// mistaken string, and is left out like one.
func (p *parser) shown() string {
	if p.tok.kind == TokenWord || p.tok.kind == TokenSign {
		return clip(p.raw(p.tok))
	}
	return ""
}

// refuse returns a refusal placed at the current token.
func (p *parser) refuse(code refusal.Code, format string, args ...any) *refusal.Refusal {
	return refusal.New(code, format, args...).At(p.sql, p.here(), p.shown())
}

func (p *parser) forbid(what string) { panic(p.forbidden(what)) }

func (p *parser) forbidden(what string) *refusal.Refusal {
	return p.refuse(refusal.Forbidden, "%s is refused at every tier", what)
}
