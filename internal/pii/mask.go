package pii

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Redacted stands for a hidden value.
const Redacted = "<redacted>"

// AppendMask appends the text that is shown for a masked cell that is not NULL.
// A value that is only the start of a longer one (cut) is always redacted, as
// is one that the mode does not fit.
func AppendMask(dst []byte, mode catalog.MaskMode, value []byte, kind catalog.TypeKind, cut bool) []byte {
	switch {
	case cut:
	case mode == catalog.MaskPartial && kind == catalog.KindBinary:
		dst = strconv.AppendInt(append(dst, "<masked bytes:"...), int64(len(value)), 10)
		return append(dst, '>')
	case mode == catalog.MaskPartial && kind != catalog.KindBoolean:
		dst = append(appendInitial(dst, value), '(')
		return append(strconv.AppendInt(dst, int64(utf8.RuneCount(value)), 10), ')')
	case mode == catalog.MaskEmail && kind != catalog.KindBinary:
		// Whatever follows the domain could be anything, a second address included.
		local, domain, _ := bytes.Cut(bytes.TrimRight(value, " "), []byte("@"))
		if len(local) > 0 && isDomain(domain) {
			return append(append(appendInitial(dst, local), '@'), domain...)
		}
	}
	return append(dst, Redacted...)
}

// appendInitial shows the first character, unless that is the whole value.
func appendInitial(dst, value []byte) []byte {
	first, size := utf8.DecodeRune(value)
	if size < len(value) {
		dst = utf8.AppendRune(dst, first)
	}
	return append(dst, "***"...)
}

func isDomain(text []byte) bool {
	const longest = 255
	return len(text) > 0 && len(text) <= longest && !bytes.ContainsFunc(text, func(r rune) bool {
		return r != '.' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}
