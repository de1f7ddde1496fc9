package analyzer

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// The bounds on what a statement can build.
const (
	// maxBuilt is the bytes that literals and size functions may put in one value.
	maxBuilt = 65536
	// maxColumns is how many stored values one value may hold.
	maxColumns = 64
	// maxStretch is by how much replacing and encoding may multiply a stored value.
	maxStretch = 4096
	// maxPiece is the bytes of a replacement, or of what an aggregate adds for each row.
	maxPiece = 1024
	// maxSeries is the rows of a series whose bounds are literals.
	maxSeries = 10_000_000
)

// size bounds a value: bytes of the statement's own making, plus columns stored
// values, each stretched by a factor. In a recursion it also holds so many carried
// copies of values that have been growing.
type size struct{ bytes, columns, stretch, carried int32 }

var (
	oneColumn = size{columns: 1, stretch: 1}
	// fixedSize counts a number or a date as a short literal, so that doubling it is still growth.
	fixedSize = size{bytes: 4}
)

func saturate(n int64) int32 { return int32(min(max(n, 0), math.MaxInt32)) }

func (a size) widest(b size) size {
	return size{max(a.bytes, b.bytes), max(a.columns, b.columns), max(a.stretch, b.stretch), max(a.carried, b.carried)}
}

func (a size) plus(b size) size {
	add := func(a, b int32) int32 { return saturate(int64(a) + int64(b)) }
	return size{add(a.bytes, b.bytes), add(a.columns, b.columns), max(a.stretch, b.stretch), add(a.carried, b.carried)}
}

func (a size) times(factor int64) size {
	factor = int64(saturate(factor))
	return size{saturate(int64(a.bytes) * factor), a.columns, saturate(int64(a.stretch) * factor),
		saturate(int64(a.carried) * factor)}
}

func (a size) copies(n int) size {
	return size{saturate(int64(a.bytes) * int64(n)), saturate(int64(a.columns) * int64(n)), a.stretch,
		saturate(int64(a.carried) * int64(n))}
}

// appenders hold each argument once at most, whatever its value.
var appenders = []string{"||", "concat", "concat_ws", "insert", "array_append", "array_prepend", "array_cat", "format",
	"printf"}

// bounded refuses a value that could be too large. A definition's values are the schema's affair.
func (w *walker) bounded(e *syntax.Expr, v size) size {
	switch {
	case w.owner != nil:
	case v.bytes > maxBuilt:
		panic(w.refusal(refusal.Size, e.Span, "this could build a value of more than %d bytes", maxBuilt))
	case v.columns > maxColumns:
		panic(w.refusal(refusal.Size, e.Span, "this joins more than %d columns into one value", maxColumns))
	case v.stretch > maxStretch:
		panic(w.refusal(refusal.Size, e.Span, "this could make a value more than %d times as long", maxStretch))
	}
	return v
}

// mayCut reports whether a value is better bounded by the length that it is cut to.
// Inside a recursion that is always so, as the length is what stops the growth.
func (w *walker) mayCut(v, length size) bool {
	return w.reading != nil && w.reading.recursed || v.columns == 0 && v.bytes > length.bytes
}

func (w *walker) resultSize(e *syntax.Expr, growth builtin.Growth, operands []value) size {
	if growth == builtin.Fixed || len(operands) == 0 {
		return fixedSize
	}
	var widest, sum size
	for i := range operands {
		widest = widest.widest(operands[i].size)
		if growth == builtin.Nested && !operands[i].is(builtJSON) && !isLiteral(argument(e, i)) {
			sum = sum.plus(operands[i].times(2))
		} else {
			sum = sum.plus(operands[i].size)
		}
	}
	if sum.carried > 0 && !slices.Contains(appenders, e.Name) {
		sum.carried = math.MaxInt32
	}
	switch growth {
	case builtin.Widest:
		return widest
	case builtin.Cut:
		last := len(e.Args) - 1
		n, literal := wholeNumber(e.Args[last])
		if literal && n <= maxBuilt && (last == 2 || e.Name == "left" || e.Name == "right") {
			length := (size{bytes: int32(n)})
			if w.mayCut(operands[0].size, length) {
				return length
			}
		}
		return operands[0].size
	case builtin.Joined:
		return w.bounded(e, sum)
	case builtin.Nested:
		return w.bounded(e, sum.plus(size{bytes: 2}))
	case builtin.Separated:
		return w.bounded(e, sum.plus(operands[0].copies(max(0, len(operands)-3))))
	case builtin.Encoded:
		return w.bounded(e, sum.times(2).plus(size{bytes: 2}))
	case builtin.Dated:
		format := operands[min(1, len(operands)-1)].size
		if e.Name == "strftime" {
			format = operands[0].size
		}
		return w.bounded(e, format.times(2).plus(size{bytes: 2}))
	case builtin.Collected:
		if sum.bytes > maxPiece && w.owner == nil {
			panic(w.refusal(refusal.Size, e.Span, "%s would add more than %d bytes of literals for each row", e.Name,
				maxPiece))
		}
		return sum.plus(size{bytes: 1}).widest(oneColumn)
	case builtin.Series:
		w.checkSeries(e)
		return fixedSize
	}
	if w.owner != nil {
		return oneColumn
	}
	return w.bounded(e, w.builtSize(e, growth, operands, widest, sum))
}

// argument is the expression behind an operand; those of a subquery have none of their own.
func argument(e *syntax.Expr, i int) *syntax.Expr {
	if i < len(e.Args) {
		return e.Args[i]
	}
	return e
}

// builtSize bounds the functions whose arguments say how much to build.
func (w *walker) builtSize(e *syntax.Expr, growth builtin.Growth, operands []value, widest, sum size) size {
	switch growth {
	case builtin.Replaced, builtin.Rewritten, builtin.Interleaved:
		at := 2
		if growth == builtin.Interleaved {
			at = 1
		}
		if len(operands) <= at {
			return widest
		}
		piece := operands[at].size
		if growth == builtin.Interleaved && len(operands) > 2 {
			piece = piece.plus(operands[2].size)
		}
		template, pattern := e.Args[0], e.Args[1]
		knownPattern := e.Name == "replace" && pattern.Kind == syntax.String && pattern.Name != ""
		if knownPattern && template.Kind == syntax.String {
			return operands[0].plus(piece.copies(strings.Count(template.Name, pattern.Name)))
		}
		if piece.columns > 0 || piece.bytes > maxPiece {
			panic(w.refusal(refusal.Size, e.Span, "what %s puts in must be a literal of at most %d bytes", e.Name,
				maxPiece).
				WithHint("build the text with concat and substr"))
		}
		if isLiteralReplace(e) {
			return w.replacedSize(e, operands[0].size)
		}
		factor := int64(piece.bytes)
		put := e.Args[at]
		if !isConstant(put) && put.Name != "chr" && put.Name != "char" {
			factor *= 16 // it may hold digests, which count as short
		}
		if knownPattern {
			factor = (factor + int64(len(pattern.Name)) - 1) / int64(len(pattern.Name))
		} else if e.Name == "translate" {
			factor = 1
		} else if growth == builtin.Rewritten && (e.Args[2].Kind != syntax.String || e.Args[2].Name != "") {
			factor++ // a pattern can match between characters
		}
		return operands[0].times(max(1, factor))
	case builtin.Padded:
		return size{bytes: w.length(e, 1)}
	case builtin.Filled:
		return size{bytes: w.length(e, 0)}
	case builtin.Repeated:
		if operands[0].columns > 0 {
			panic(w.refusal(refusal.Size, e.Span, "repeat takes a literal to repeat").
				WithHint("name the column several times in concat"))
		}
		return operands[0].times(int64(w.length(e, 1)))
	default:
		return w.formattedSize(e, widest, sum)
	}
}

func (w *walker) length(e *syntax.Expr, at int) int32 {
	if at < len(e.Args) {
		n, literal := wholeNumber(e.Args[at])
		if literal {
			return saturate(n)
		}
	}
	panic(w.refusal(refusal.Size, e.Span, "%s takes its length as a literal of at most %d", e.Name, maxBuilt).
		WithHint("write the length in digits, and cut the result to a computed one, as in substr(repeat('*', 100), 1, n)"))
}

// formattedSize adds up the widths and precisions of a printf-like format.
func (w *walker) formattedSize(e *syntax.Expr, widest, sum size) size {
	format := e.Args[0]
	if format.Kind != syntax.String {
		panic(w.refusal(refusal.Size, e.Span, "the format of %s must be a literal", e.Name).
			WithHint("write the format in place"))
	}
	for rest := format.Name; ; {
		_, after, found := strings.Cut(rest, "%")
		if !found {
			return sum
		}
		rest = strings.TrimLeft(after, "0123456789$*.,-+ #!l")
		specification := after[:len(after)-len(rest)]
		if strings.Contains(specification, "*") {
			panic(w.refusal(refusal.Size, e.Span, "the format of %s takes a width from its arguments", e.Name).
				WithHint("write the width in digits"))
		}
		if strings.Contains(specification, "$") {
			sum = sum.plus(widest)
		}
		for digits := range strings.FieldsFuncSeq(specification, func(r rune) bool { return r < '0' || r > '9' }) {
			n, _ := strconv.ParseInt(digits, 10, 64) // out of range gives the largest value
			sum = sum.plus(size{bytes: saturate(n)})
		}
		if rest != "" {
			if strings.IndexByte("LIqQw", rest[0]) >= 0 {
				sum = sum.widest(widest.times(2))
			}
			rest = rest[1:]
		}
	}
}

// checkSeries bounds a series of numbers between literals. The planner's estimate
// and the statement timeout bound any other.
func (w *walker) checkSeries(e *syntax.Expr) {
	bounds := [3]float64{2: 1}
	for i, bound := range e.Args[:min(len(e.Args), len(bounds))] {
		sign := 1.0
		for bound.Kind == syntax.Cast || bound.Kind == syntax.Operator && bound.Name == "-" && len(bound.Args) == 1 {
			if bound.Kind == syntax.Operator {
				sign = -sign
			}
			bound = bound.Args[0]
		}
		n, err := strconv.ParseFloat(bound.Name, 64)
		if err != nil || !isLiteral(bound) {
			return
		}
		bounds[i] = sign * n
	}
	if w.owner == nil && bounds[2] != 0 && (bounds[1]-bounds[0])/bounds[2] > maxSeries {
		panic(w.refusal(refusal.Size, e.Span, "the series has more than %d rows", maxSeries).
			WithHint("use nearer bounds or a longer step"))
	}
}
