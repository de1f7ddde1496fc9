package scan

import (
	"bytes"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/locksql/locksql/internal/pii"
)

// shape is the form of one value.
type shape uint8

const (
	numberShape shape = iota
	// momentShape is a date or a time.
	momentShape
	uuidShape
	// keywordShape is one word that starts in lower case: active, orders:read, jsmith.
	keywordShape
	// codeShape is one word with digits, or a few capitals: HM-204-B, EUR.
	codeShape
	linkShape
	// nameShape is up to four words with no digit, none of which the script would write in lower case.
	nameShape
	// labelShape is any other short text.
	labelShape
	proseShape
	// markupShape is XML, YAML, hstore, key=value pairs and the like.
	markupShape
	jsonShape
	binaryShape
	shapeCount
)

const uuidLayout = "ffffffff-ffff-ffff-ffff-ffffffffffff"

func shapeOf(value []byte) shape {
	const longestLabel, longestCode = 8, 5
	switch {
	case pii.IsNumber(value):
		return numberShape
	case yearOf(value) > 0 && len(value) <= 35 && !bytes.ContainsFunc(value[10:], isNotInTime),
		hasLayout(value, "99:99") && !bytes.ContainsFunc(value, isNotInTime):
		return momentShape
	case len(value) == len(uuidLayout) && hasLayout(value, uuidLayout):
		return uuidShape
	case isBinary(value):
		return binaryShape
	case isMarkup(value):
		return markupShape
	}
	count := countLetters(value)
	last, _ := utf8.DecodeLastRune(value)
	endsSentence := last == '.' || last == '!' || last == '?' || last == '。' || last == '！'
	// Two letters of an unspaced script are about one word.
	words := count.words + count.unspaced/2
	switch {
	case count.words == 1 && (value[0] == '/' || bytes.Contains(value, []byte("://"))):
		return linkShape
	case words > longestLabel || endsSentence && words >= 4 && count.capitalised*2 <= words ||
		bytes.ContainsRune(value, '\n'):
		return proseShape
	case count.words == 1 && count.unspaced == 0 && count.digits > 0 && count.firstLowerRun < 6,
		count.words == 1 && count.upper == len(value) && len(value) <= longestCode:
		return codeShape
	case count.words == 1 && count.firstLowerRun > 0:
		return keywordShape
	case count.words <= 4 && count.digits == 0 && count.capitalised >= count.words-count.words/3:
		return nameShape
	}
	return labelShape
}

// letterCount describes the characters of a text.
type letterCount struct {
	// capitalised counts the words that start with a letter that is not in lower case.
	words, capitalised      int
	digits, upper, unspaced int
	// firstLowerRun is how many small letters the text starts with.
	firstLowerRun int
}

func countLetters(value []byte) (count letterCount) {
	startsWord, inFirstRun := true, true
	for _, r := range string(value) {
		isLower := unicode.IsLower(r) && (r < utf8.RuneSelf || unicode.ToTitle(r) != r) // Georgian has no capitals.
		if startsWord && !unicode.IsSpace(r) {
			count.words++
			if unicode.IsLetter(r) && !isLower {
				count.capitalised++
			}
		}
		startsWord, inFirstRun = unicode.IsSpace(r), inFirstRun && isLower
		switch {
		case inFirstRun:
			count.firstLowerRun++
		case isLower:
		case unicode.IsDigit(r):
			count.digits++
		case unicode.IsUpper(r):
			count.upper++
		case isUnspaced(r):
			count.unspaced++
		}
	}
	return count
}

// hasLayout reports whether a value starts as the layout does, where 9 is a digit and f a hexadecimal one.
func hasLayout(value []byte, layout string) bool {
	if len(value) < len(layout) {
		return false
	}
	for i := range len(layout) {
		c, want := value[i], layout[i]
		isHexLetter := c|0x20 >= 'a' && c|0x20 <= 'f'
		if c != want && (want != '9' && want != 'f' || !isDigit(c)) && (want != 'f' || !isHexLetter) {
			return false
		}
	}
	return true
}

// yearOf returns the year of the date that a value starts with, or zero.
func yearOf(value []byte) (year int) {
	for _, layout := range [...]string{"9999-99-99", "9999/99/99", "99/99/9999", "99.99.9999", "99-99-9999"} {
		if hasLayout(value, layout) {
			year, _ = strconv.Atoi(string(value[strings.Index(layout, "9999"):][:4]))
			return max(year, 1) // MySQL has a year zero.
		}
	}
	return 0
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isNotInTime(r rune) bool { return !bytes.ContainsRune([]byte("0123456789:.+- TZUC"), r) }

// isBinary forgives a last character that the sample has cut in two.
func isBinary(value []byte) bool {
	whole := value
	for len(value) >= sampleChars && len(whole) > len(value)-utf8.UTFMax && !utf8.Valid(whole) {
		whole = whole[:len(whole)-1]
	}
	return !utf8.Valid(whole) || bytes.IndexByte(value, 0) >= 0
}

func isMarkup(value []byte) bool {
	key, rest, _ := bytes.Cut(value, []byte("="))
	isPair := len(bytes.Trim(rest, "=")) > 0 && len(key) > 0 && keyStart(key) == 0
	isSerialisedPHP := hasLayout(value, "a:9") || hasLayout(value, "O:9")
	isSearchVector := value[0] == '\'' && bytes.Count(value, []byte("'")) >= 2
	return isPair || isSerialisedPHP || isSearchVector || bytes.HasPrefix(value, []byte("---")) ||
		bytes.Contains(value, []byte(`"=>`)) || (value[0] == '<' || value[0] == '{') && bytes.ContainsAny(value, ">}")
}

// keyStart returns where the name that text ends with begins.
func keyStart(text []byte) int {
	return 1 + bytes.LastIndexAny(text, "\"\\{}[]<>,;:&?/= \t\r\n")
}

// randomLength returns the length of the longest stretch that could be part of a token or a hash:
// it keeps changing between digits, capitals and small letters, or has too few vowels to be said.
func randomLength(value []byte) (longest int) {
	const shortest, shortestUnspeakable = 8, 12
	length, changes, vowels, letters, last := 0, 0, 0, 0, byte(0)
	for i := 0; i <= len(value); i++ {
		var class byte
		switch {
		case i == len(value):
		case isDigit(value[i]):
			class = '9'
		case value[i]|0x20 >= 'a' && value[i]|0x20 <= 'z':
			class = 'A' | value[i]&0x20
			letters++
			if bytes.IndexByte([]byte("aeiouy"), value[i]|0x20) >= 0 {
				vowels++
			}
		}
		if length == 0 && class != 0 && hasLayout(value[i:], uuidLayout) {
			longest = max(longest, len(uuidLayout))
		}
		if class != 0 {
			// A capital before small letters is how words are written.
			length++
			if last != 0 && class != last && (last != 'A' || class != 'a') {
				changes++
			}
			last = class
			continue
		}
		if length >= shortest && changes >= 3 && changes*4 >= length ||
			letters >= shortestUnspeakable && vowels*4 < letters {
			longest = max(longest, length)
		}
		length, changes, vowels, letters, last = 0, 0, 0, 0, 0
	}
	return longest
}

// holdsAddress reports whether any word of a value is an IP or a MAC address.
func holdsAddress(value []byte) bool {
	if bytes.Count(value, []byte(".")) < 3 && bytes.Count(value, []byte(":")) < 2 {
		return false
	}
	for word := range bytes.FieldsFuncSeq(value,
		func(r rune) bool { return bytes.ContainsRune([]byte(` ,;="'()[]/`), r) }) {
		word = bytes.TrimRight(word, ".")
		if len(word) < len("1.1.1.1") || len(word) > 45 || !bytes.ContainsAny(word, "0123456789") {
			continue
		}
		_, err := netip.ParseAddr(string(word))
		_, portErr := netip.ParseAddrPort(string(word))
		if err == nil || portErr == nil || hasLayout(word, "ff:ff:ff:ff:ff:ff") {
			return true
		}
	}
	return false
}

// checkedIDs have a checksum strong enough to tell a column by, whether or not the profile turns them on.
var checkedIDs = sync.OnceValue(func() pii.Detectors {
	set, _ := pii.NewDetectors([]pii.Detector{pii.BelgianID, pii.FrenchID, pii.DutchID}) // The names are valid.
	return set
})

func isIdentityNumber(value []byte) bool {
	return len(value) == 11 && hasLayout(value, "999-99-9999") || len(value) == 14 && hasLayout(value, "999.999.999-99") ||
		len(value) >= 9 && len(value) <= 21 && isDigit(value[0]) && checkedIDs().Find(value).Any()
}

// isCoordinate reports whether a value is a number of degrees that is precise to a few metres.
func isCoordinate(value []byte) bool {
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(value, []byte("-")), []byte("."))
	return pii.IsNumber(value) && len(whole) <= 3 && whole[0] != '0' && len(bytes.TrimRight(fraction, "0")) >= 4
}

// isPosition reports whether a value is a latitude and a longitude.
func isPosition(value []byte) bool {
	first, second, found := bytes.Cut(bytes.Trim(value, "()"), []byte(","))
	return found && isCoordinate(first) && isCoordinate(bytes.TrimSpace(second))
}
