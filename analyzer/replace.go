package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/syntax"
)

func isLiteralReplace(e *syntax.Expr) bool {
	return e.Kind == syntax.Call && e.Name == "replace" && len(e.Args) == 3 && e.Args[0].Kind != syntax.String &&
		e.Args[1].Kind == syntax.String && e.Args[1].Name != "" && e.Args[2].Kind == syntax.String
}

// replacedSize bounds replace(replace(x, …), …) as one step, since the factors of
// two calls multiply only where one can match what the other put in.
func (w *walker) replacedSize(e *syntax.Expr, inner size) size {
	before := int32(w.chainFactor(e.Args[0]))
	part := func(n int32) int32 { return (n + before - 1) / before }
	return size{part(inner.bytes), inner.columns, part(inner.stretch), part(inner.carried)}.times(w.chainFactor(e))
}

// chainFactor is the most bytes that one byte can become under nested replacements of literals.
func (w *walker) chainFactor(e *syntax.Expr) int64 {
	var becomes [256]int32
	for i := range becomes {
		becomes[i] = 1
	}
	for ; isLiteralReplace(e); e = e.Args[0] {
		pattern, piece := e.Args[1].Name, e.Args[2].Name
		w.spend(1 + (len(pattern)+len(piece))/8)
		total := int64(0)
		for _, c := range []byte(piece) {
			total += int64(becomes[c])
		}
		// The bytes of a match share what it becomes.
		share := saturate((total + int64(len(pattern)) - 1) / int64(len(pattern)))
		for _, c := range []byte(pattern) {
			becomes[c] = max(becomes[c], share)
		}
	}
	return int64(min(slices.Max(becomes[:]), maxBuilt+1))
}
