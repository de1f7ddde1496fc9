package analyzer

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// redactionMarker matches what a masked cell or a detector's match reads as, also when JSON, HTML or a URL has
// escaped its brackets, or a format puts them on.
var redactionMarker = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)(<|\\u003c|&lt;|%3c)redacted(>|\\u003e|&gt;|%3e|(:|%3a)r\d)|<%s>.*redacted`)
})

// refuseMarker stops a write from storing the marker over the value that it stood for. It joins all the
// statement's literals, so that the marker is also found in pieces. This guards against a mistake, not an attack.
func (w *walker) refuseMarker() {
	var joined []byte
	inCharCall, end := false, 0
	for literal := range w.statement.Literals() {
		before := lowerASCII(strings.TrimSpace(w.sql[end:literal.Span.Start]))
		inCharCall = inCharCall && before == "," || strings.HasSuffix(before, "chr(") || strings.HasSuffix(before, "char(")
		end = literal.Span.End
		if literal.Kind != syntax.TokenNumber {
			joined = appendDecoded(joined, literal.Text)
		} else if code, err := strconv.ParseUint(literal.Text, 10, 7); inCharCall && err == nil {
			joined = append(joined, byte(code))
		}
	}
	if redactionMarker().Match(joined) {
		panic(refusal.New(refusal.MaskedWrite,
			"a literal holds the marker that stands for a hidden value, and storing it would destroy that value").
			WithHint("leave the column alone, or change only a part of it with replace(); " +
				"to blank a value, write NULL or other text"))
	}
}

// appendDecoded appends a literal's text, or its bytes if it is written in hexadecimal.
func appendDecoded(joined []byte, literal string) []byte {
	digits := strings.Trim(strings.TrimPrefix(literal, "0x"), `\xX'`)
	decoded, err := hex.AppendDecode(joined, []byte(digits))
	// A short piece, such as the "ed" of the marker, is text even though it could be read as digits.
	if err != nil || digits == literal && len(digits) < len("redacted") {
		return append(joined, literal...)
	}
	return decoded
}
