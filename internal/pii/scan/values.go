package scan

import (
	"bytes"
	"net/netip"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/wire"
)

// detected names what each detector finds.
var detected = map[pii.Detector]category{
	pii.Email: emailAddress, pii.Phone: phoneNumber, pii.PhoneLoose: phoneNumber, pii.IBAN: account, pii.Card: account,
	pii.Secret: secret, pii.BelgianID: identity, pii.FrenchID: identity, pii.DutchID: identity, pii.USSSN: identity,
}

// profile counts the traits of a column's sampled values. Blank ones are left out.
type profile struct {
	count int
	// hits counts the values that a detector matched.
	hits int
	// shapes counts the values that look like each category.
	shapes map[category]int
	// givenNames counts the values that are a given name and no more.
	givenNames int
	// keyed is what a key inside a value names, and named what a value itself does.
	keyed, named category
	// longest is in bytes, and mostWords is of one value.
	longest, words, mostWords             int
	sentences, structured, binary, opaque int
}

// reader looks at the values of one sample, and ends with it.
type reader struct {
	detectors pii.Detectors
	// keys remembers what a key names, as most rows repeat the same ones.
	keys map[string]category
}

func newReader(detectors pii.Detectors) *reader {
	return &reader{detectors: detectors, keys: map[string]category{}}
}

func (p *profile) add(r *reader, cell wire.Cell, isKey bool) {
	value := bytes.TrimSpace(cell.Data[:min(len(cell.Data), sampleChars)])
	if len(value) == 0 {
		return
	}
	p.count++
	p.longest = max(p.longest, len(value))
	var room [256]byte
	if _, hits := r.detectors.Append(room[:0], value, cell.Kind, false, 0); hits.Any() {
		p.hits++
		p.resembles(detected[hits.Names()[0]])
	} else if isIdentityNumber(value) {
		p.resembles(identity)
	}
	switch {
	case isNumeric(cell.Kind):
	case cell.Kind == catalog.KindBinary || bytes.IndexByte(value, 0) >= 0:
		p.binary++
	case isStructured(value):
		p.structured++
		if p.keyed == "" {
			p.keyed = r.personalKey(value)
		}
	default:
		p.addText(value)
		if isKey && p.named == "" && p.mostWords <= 3 {
			p.named = r.keyCategory(value)
		}
	}
}

func (p *profile) resembles(c category) {
	if p.shapes == nil {
		p.shapes = map[category]int{}
	}
	p.shapes[c]++
}

func (p *profile) addText(value []byte) {
	words, capitalised, numbers := 0, 0, 0
	for word := range bytes.FieldsSeq(value) {
		first, _ := utf8.DecodeRune(word)
		if words++; unicode.IsUpper(first) {
			capitalised++
		} else if unicode.IsDigit(first) {
			numbers++
		}
	}
	p.words, p.mostWords = p.words+words, max(p.mostWords, words)
	if last := value[len(value)-1]; words >= 4 && capitalised*2 <= words && (last == '.' || last == '!' || last == '?') {
		p.sentences++
	}
	l := lexicon()
	switch {
	case words == 1 && isIPAddress(value):
		p.resembles(deviceAddress)
	case words == 1 && isOpaque(value):
		p.opaque++
	case words == 1 && l.givenNames.holds(value):
		p.givenNames++
	case words <= 4 && numbers == 0 && capitalised >= 2 && l.givenNames.holds(givenNameOf(value)):
		p.resembles(personName)
	case words >= 3 && words <= 12 && numbers > 0 && capitalised > 0 && slices.ContainsFunc(bytes.Fields(value), isStreetWord):
		p.resembles(streetAddress)
	}
}

// holds looks a word of a value up, whatever its case, its accents and the marks after it.
func (s wordSet) holds(word []byte) bool {
	var room [24]byte
	if word = bytes.TrimRight(word, ".,"); len(word) > len(room) {
		return false
	}
	for i, c := range word {
		if c >= utf8.RuneSelf {
			parts := splitName(string(word))
			return len(parts) == 1 && s[parts[0]]
		}
		room[i] = c | 0x20
	}
	return s[string(room[:len(word)])]
}

// givenNameOf returns the word that would be the given name: "Ann Lee", "Lee, Ann", "Dr. Ann Lee".
func givenNameOf(value []byte) []byte {
	first, rest, _ := bytes.Cut(value, []byte(" "))
	if bytes.HasSuffix(first, []byte(",")) || bytes.HasSuffix(first, []byte(".")) {
		first, _, _ = bytes.Cut(rest, []byte(" "))
	}
	first, _, _ = bytes.Cut(first, []byte("-"))
	return first
}

func isStreetWord(word []byte) bool {
	word = bytes.TrimRight(word, ".,")
	return lexicon().streetWords.holds(word) || slices.ContainsFunc([]string{"straat", "laan", "weg", "straße", "strasse", "gasse"},
		func(ending string) bool { return bytes.HasSuffix(word, []byte(ending)) })
}

func isIPAddress(value []byte) bool {
	if len(value) > 64 || bytes.Count(value, []byte(".")) != 3 && bytes.Count(value, []byte(":")) < 2 {
		return false
	}
	host, _, _ := bytes.Cut(value, []byte("/"))
	_, err := netip.ParseAddr(string(host))
	return err == nil
}

// checkedIDs have a checksum strong enough to tell a column by, whether or not the profile turns them on.
var checkedIDs = sync.OnceValue(func() pii.Detectors {
	set, _ := pii.NewDetectors([]pii.Detector{pii.BelgianID, pii.FrenchID, pii.DutchID}) // The names are valid.
	return set
})

func isIdentityNumber(value []byte) bool {
	socialSecurity := len(value) == 11 && value[3] == '-' && value[6] == '-' && len(bytes.Trim(value, "0123456789-")) == 0
	return socialSecurity || len(value) >= 9 && len(value) <= 21 && checkedIDs().Find(value).Any()
}

// isOpaque reports whether a word could be a hash or a token: it holds a long
// stretch that keeps changing between digits, capitals and small letters.
func isOpaque(word []byte) bool {
	const shortest = 16
	length, changes, last := 0, 0, 0
	for _, c := range word {
		var class int
		switch {
		case c >= '0' && c <= '9':
			class = 1
		case c >= 'a' && c <= 'z':
			class = 2
		case c >= 'A' && c <= 'Z':
			class = 3
		default:
			length, changes, last = 0, 0, 0
			continue
		}
		// A capital before small letters is how words are written.
		if length++; last != 0 && class != last && (last != 3 || class != 2) {
			changes++
		}
		if last = class; length >= shortest && changes*4 > length {
			return true
		}
	}
	return false
}
