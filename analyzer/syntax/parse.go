package syntax

import (
	"sync"

	"github.com/locksql/locksql/analyzer/refusal"
)

// The limits on a statement.
const (
	// MaxLength is the longest statement, in bytes.
	MaxLength = 1 << 20
	// maxDepth bounds nested brackets, and nested CASE and prefix operators.
	maxDepth = 128
	// maxHeight bounds the tree, which a + b + c makes taller without any nesting.
	maxHeight = 1000
)

// Parse reads one statement. Its error, like every error here, is a *refusal.Refusal.
// The tree is at most about 1,000 nodes high, so it can be walked recursively.
func Parse(d Dialect, sql string) (*Statement, error) {
	return run(d, sql, false, (*parser).statement)
}

// ParseName reads a table's name, qualified or not, quoted or not.
func ParseName(d Dialect, name string) (Path, error) {
	// Alone, a name cannot be taken for a keyword.
	return run(d, name, false, func(p *parser) Path { return p.pathFrom(p.label()) })
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// maxPooledTokens keeps one huge statement from pinning its memory.
const maxPooledTokens = 4096

// run applies one rule of the grammar to the whole text. Rules refuse by panicking.
func run[T any](d Dialect, sql string, stored bool, rule func(*parser) T) (result T, err error) {
	if len(sql) > MaxLength {
		return result, refusal.New(refusal.TooComplex, "the statement is longer than %d bytes", MaxLength).
			WithHint("send a shorter statement")
	}
	p := parsers.Get().(*parser)
	p.dialect, p.sql, p.stored = d, sql, stored
	defer func() {
		if cap(p.tokens) <= maxPooledTokens {
			clear(p.tokens)
			clear(p.pending)
			*p = parser{tokens: p.tokens[:0], pending: p.pending[:0]}
			parsers.Put(p)
		}
		switch thrown := recover().(type) {
		case nil:
		case *refusal.Refusal:
			err = thrown
		default:
			panic(thrown)
		}
	}()
	p.scan()
	whole := rule(p)
	if p.tok.kind != endOfText {
		p.unexpected("the end of the statement")
	}
	return whole, nil
}
