package scan

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file finds the columns that repeat people's names, or the values of masked
// columns: slugs, URLs, search vectors, copies, and names inside text.

// maxWords bounds the words that are kept of one column.
const maxWords = 8192

// word is the hash of a word of a value, with flags in its low bits.
type word uint64

const (
	// mayBeName is no ordinary word, and is not in lower case in the middle of prose.
	mayBeName word = 1 << iota
	// isKnownName is in the list of common names.
	isKnownName
	// isRare is long or mixed enough that meeting it again is no chance.
	isRare
	// isLetter is one letter of an unspaced script.
	isLetter
	endsValue
	wordFlags = endsValue<<1 - 1
)

func (w word) hash() word { return w &^ wordFlags }

// splitWords yields the runs of letters and digits, and each letter of an unspaced script.
func splitWords(value []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start := 0
		for at, r := range string(value) {
			isInWord := unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
			if isInWord && !isUnspaced(r) {
				continue
			}
			end := min(len(value), at+utf8.RuneLen(r))
			if start < at && !yield(value[start:at]) || isInWord && !yield(value[at:end]) {
				return
			}
			start = end
		}
		if start < len(value) {
			yield(value[start:])
		}
	}
}

// addWords keeps the hashes of a value's words, and notes a street address among them.
func (p *profile) addWords(value []byte, form shape) {
	local, _, found := bytes.Cut(value, []byte("@"))
	if found && len(local) > 0 && !bytes.ContainsAny(value, " /") {
		value = local
	}
	const near = 3
	start, sinceNumber, sinceStreet, isStreet := len(p.words), near+1, near+1, false
	for text := range splitWords(value) {
		w, found := readWord(text, form)
		sinceNumber, sinceStreet = sinceNumber+1, sinceStreet+1
		if isDigit(text[0]) && len(text) <= 5 {
			sinceNumber = 0
		} else if found.is(streetWord) {
			sinceStreet = 0
		}
		isStreet = isStreet || sinceNumber <= near && sinceStreet <= near
		if len(p.words) < maxWords {
			p.words = append(p.words, w)
		}
	}
	if isStreet && form != codeShape && form != keywordShape {
		p.resemble(Street)
	}
	if len(p.words) == start {
		return
	}
	p.words[len(p.words)-1] |= endsValue
	if form == nameShape && startsWithFamilyName(value) {
		p.words[start] |= isKnownName
	}
}

var streetEndings = []string{"straat", "laan", "weg", "strasse", "gasse", "gatan", "vagen", "veien", "katu"}

func readWord(text []byte, form shape) (w word, found meaning) {
	var room [64]byte
	folded, digits := append(room[:0], text...), 0
	first, size := utf8.DecodeRune(text)
	for i, c := range text {
		if c >= utf8.RuneSelf {
			folded = append(room[:0], strings.ToLower(withoutAccents(string(text)))...)
			break
		}
		folded[i] |= 0x20
		if isDigit(c) {
			digits++
		}
	}
	w, found = word(maphash.Bytes(seed, folded)).hash(), lexicon().meanings[string(folded)]
	isOrdinary := found&^(knownName|familyName) != 0 && !found.is(knownName)
	if form == proseShape && unicode.IsLower(first) {
		found, isOrdinary = 0, true
	}
	switch {
	case size == len(text) && isUnspaced(first):
		w |= isLetter
	case found.is(knownName):
		w |= mayBeName | isKnownName
	case !isOrdinary && digits == 0 && len(folded) >= 3:
		w |= mayBeName
	}
	if found == 0 && (len(folded) >= 8 || len(folded) >= 6 && digits > 0 && digits < len(folded)) {
		w |= isRare
	}
	if len(folded) > 6 && slices.ContainsFunc(streetEndings,
		func(end string) bool { return bytes.HasSuffix(folded, []byte(end)) }) {
		found |= streetWord
	}
	return w, found
}

func startsWithFamilyName(value []byte) bool {
	const letter, longest = 3, 5 * 3 // These letters take three bytes.
	if len(value) < 2*letter || len(value) > longest+1 {
		return false
	}
	meanings := lexicon().meanings
	return meanings[string(value[:letter])].is(familyName) && len(value) <= 3*letter ||
		meanings[string(value[:2*letter])].is(familyName)
}

// eachValue yields the words of each value.
func (p *profile) eachValue() iter.Seq[[]word] {
	return func(yield func([]word) bool) {
		start := 0
		for i, w := range p.words {
			if w&endsValue != 0 {
				if !yield(p.words[start : i+1]) {
					return
				}
				start = i + 1
			}
		}
	}
}

// phraseAt returns the start of these words that is looked for in other columns: three words, or six unspaced letters.
func phraseAt(words []word) []word {
	if words[0]&isLetter != 0 {
		return words[:min(len(words), 6)]
	}
	return words[:min(len(words), 3)]
}

func extend(phrase, next word) word { return (phrase*0x9E3779B97F4A7C15 + next.hash()).hash() }

// maskedValues knows the sampled values of masked columns.
type maskedValues struct {
	// phrases are the starts of values, names the words of people's names, and whole numbers, dates and UUIDs.
	phrases, names map[word]bool
	whole          map[uint64]bool
}

func (m *maskedValues) learn(p *profile, reason Reason) {
	isName := reason == PersonName || reason == UserName || reason == Email || reason == Ruled && p.most(nameShape)
	identifies := slices.Contains([]Reason{Street, Phone, Identity, Account, Secret, Device, BirthDate, Location,
		Pay}, reason)
	if !isName && !identifies && (reason != Ruled || p.isVocabulary()) ||
		p.most(proseShape, markupShape, linkShape) && reason != Street {
		return
	}
	if p.isHarmless() && p.shortest >= 5 {
		for _, value := range p.values {
			m.whole[value] = true
		}
	}
	for words := range p.eachValue() {
		var phrase, flags word
		for _, w := range phraseAt(words) {
			phrase, flags = extend(phrase, w), flags|w
		}
		if flags&isRare != 0 || len(words) > 1 && flags&(mayBeName|isLetter) != 0 {
			m.phrases[phrase] = true
		}
		for _, w := range words {
			if isName && w&mayBeName != 0 {
				m.names[w.hash()] = true
			}
		}
	}
}

// overlap counts a column's values that hold a masked value or a whole name (strong), or at least part of a name (weak).
type overlap struct {
	values, strong, weak int
	// quoting counts the values of several words in which a masked value or a masked person's whole name stands.
	quoting int
	// metMasked is false if only the list of common names was met.
	metMasked bool
}

func (m *maskedValues) overlap(p *profile) (o overlap) {
	for words := range p.eachValue() {
		var quotes, strong, weak, afterName, afterMasked bool
		for i, w := range words {
			var phrase word
			for _, next := range phraseAt(words[i:]) {
				phrase = extend(phrase, next)
				quotes = quotes || m.phrases[phrase]
			}
			isMasked := w&mayBeName != 0 && m.names[w.hash()]
			isName := isMasked || w&isKnownName != 0
			quotes, o.metMasked = quotes || isMasked && afterMasked, o.metMasked || quotes || isMasked
			strong, weak = strong || quotes || isName && afterName, weak || quotes || isName
			afterName, afterMasked = isName, isMasked
		}
		o.values++
		if quotes && len(words) > 1 {
			o.quoting++
		}
		if strong {
			o.strong++
		}
		if weak {
			o.weak++
		}
	}
	return o
}

// isCopied reports whether nearly all of these numbers, dates or UUIDs come from masked columns.
func (m *maskedValues) isCopied(p *profile) bool {
	found := slices.DeleteFunc(slices.Clone(p.values), func(value uint64) bool { return !m.whole[value] })
	return len(found) > 0 && len(found)*5 >= len(p.values)*4
}
