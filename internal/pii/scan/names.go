package scan

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/locksql/locksql/analyzer/catalog"
)

// maxName is how much of a name is read, in bytes.
const maxName = 128

// name is what the words of a column's, a table's or a key's name say.
type name struct {
	// words leaves out the neutral ones.
	words []string
	// head is the meaning of the word that says what the column is, and others that of the rest.
	head, others meaning
	// term is the personal data that it names, if any.
	term
	// owner is the meaning of the word next to the term or the head: the customer of customer_name.
	owner meaning
	// qualified says that there are words besides the term, and endsInTerm that none follows it.
	qualified, endsInTerm bool
}

func (n *name) belongsToPerson() bool { return n.owner.is(personWord | partyWord) }

func (n *name) belongsToThing() bool {
	return !n.belongsToPerson() && n.owner.is(thingWord|recordWord|kindWord|measureWord)
}

// nameReader remembers its answers, as a schema repeats few names many times.
type nameReader map[[2]string]*name

// read goes by a name, or by the start of its comment where that says more: xm may be commented 姓名.
func (r nameReader) read(text, comment string) *name {
	key := [2]string{text, comment}
	if r[key] == nil {
		r[key] = readName(text)
		caption := comment[:strings.IndexAny(comment+":", ":：,，;；(（.。-")]
		commented := readName(caption)
		isSure := commented.reason != "" && !commented.doubtful && commented.reason != anyName
		saysMore := r[key].head == 0 || isSure && r[key].head.is(codeWord|valueWord)
		if r[key].reason == "" && len(commented.words) > 0 && len(commented.words) <= 3 && saysMore {
			r[key] = commented
		}
	}
	return r[key]
}

func readName(text string) *name {
	all := splitName(text)
	n := &name{words: withoutNeutral(all)}
	if len(n.words) == 0 {
		return n
	}
	last := len(n.words) - 1
	n.head = meaningOf(n.words[last])
	for _, word := range n.words[:last] {
		n.owner = meaningOf(word)
		n.others |= n.owner
	}
	first := meaningOf(n.words[0])
	idAt := slices.Index(n.words, "id")
	switch {
	case last == 0:
	case first.is(leadingWord):
		n.head = kindWord
	case first.is(idWord) && !n.head.is(codeWord), first.is(freeTextWord) &&
		!n.head.is(idWord|kindWord|measureWord|codeWord):
		// Some languages put the head first: id_cliente, notas_pedido.
		n.head, n.owner = first, n.head
	case idAt > 0 && idAt < last && (n.head == 0 || n.head.is(personWord|partyWord)):
		n.head, n.owner = idWord, meaningOf(n.words[idAt-1]) // A role can follow: personIDTutor.
	case n.head.is(titleWord) && n.owner.is(descriptionWord):
		n.head = descriptionWord // A file's name is whatever its author typed.
	}
	n.readTerm(all, first.is(leadingWord))
	return n
}

func (n *name) readTerm(words []string, isFact bool) {
	found, before, after := findTerm(words)
	before, after = withoutNeutral(before), withoutNeutral(after)
	if found.reason == "" || isFact && found.reason != Sensitive ||
		slices.ContainsFunc(after, func(word string) bool { return found.isCancelledBy(meaningOf(word)) }) {
		return
	}
	n.term, n.owner, n.qualified, n.endsInTerm = found, 0, len(before)+len(after) > 0,
		len(strings.Join(after, "")) <= len("es")
	if len(before) > 0 {
		n.owner = meaningOf(before[len(before)-1])
	} else if len(after) > 0 {
		n.owner = meaningOf(after[0]) &^ (kindWord | measureWord)
	}
}

// isCancelledBy reports whether a later word makes the column a fact about the data, as in email_verified.
func (t term) isCancelledBy(later meaning) bool {
	switch t.reason {
	case BirthDate:
		return later.is(aboutWord) && !later.is(thingWord)
	case Pay:
		return later.is(aboutWord | kindWord | idWord)
	case Sensitive:
		return later.is(measureWord) || t.doubtful && later.is(idWord)
	case Identity, Email, UserName:
		return later.is(aboutWord | kindWord | measureWord)
	default:
		return later.is(aboutWord | kindWord | measureWord | idWord)
	}
}

// fits reports whether a column of this kind can hold what the name says.
func (n *name) fits(kind catalog.TypeKind) bool {
	switch kind {
	case catalog.KindBoolean:
		return n.reason == Gender || n.reason == Sensitive
	case catalog.KindTemporal:
		return n.reason == BirthDate
	case catalog.KindUUID:
		return n.reason == Secret || n.reason == Password || n.reason == Device
	case catalog.KindInteger, catalog.KindDecimal, catalog.KindFloat:
		isHouseNumber := n.reason == Street && n.head.is(codeWord)
		return isHouseNumber || !slices.Contains([]Reason{Email, PersonName, anyName, Street, Picture}, n.reason)
	default:
		return true
	}
}

func withoutNeutral(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		return len(word) <= 1 && len(words) > 1 || word == "" || lexicon().meanings[word].is(neutralWord)
	})
}

func withoutAccents(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if unicode.IsMark(r) {
			return -1
		}
		return r
	}, norm.NFKD.String(plainLetters.Replace(text))))
}

// plainLetters spells out the letters that Unicode does not take apart.
var plainLetters = strings.NewReplacer("ß", "ss", "ł", "l", "Ł", "L", "ø", "o", "Ø", "O", "ı", "i", "đ", "d", "Đ",
	"D", "ς", "σ")

// isUnspaced reports whether a letter is of a script that runs its words together.
func isUnspaced(r rune) bool {
	return r >= 0xE00 && (unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai) || r == 'ー')
}

// splitName returns the words of a name in snake, camel or any other case, without accents or digits.
func splitName(text string) (words []string) {
	var spaced []rune
	runes := []rune(withoutAccents(text[:min(len(text), maxName)]))
	for i, r := range runes {
		switch {
		case !unicode.IsLetter(r):
			r = ' '
		case i == 0:
		case isUnspaced(r) != isUnspaced(runes[i-1]),
			unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) || i+2 < len(runes) && unicode.IsLower(runes[i+1])):
			spaced = append(spaced, ' ')
		}
		spaced = append(spaced, unicode.ToLower(r))
	}
	for word := range strings.FieldsSeq(string(spaced)) {
		words = append(words, splitCompound(word)...)
	}
	return words
}

// splitCompound takes known words off the end of an unknown one: journalname, kundennummer, 客户姓名.
func splitCompound(word string) []string {
	if meaningOf(word) != 0 {
		return []string{word}
	}
	first, _ := utf8.DecodeRuneInString(word)
	for at := range word {
		start, end := word[:at], word[at:]
		found, before := meaningOf(end), utf8.RuneCountInString(start)
		// Words turn up inside others by chance, as lname does in journalname, and nation in destination.
		isTelling := found&^(termWord|thingWord|recordWord) != 0 || meaningOf(start) != 0
		isLong := utf8.RuneCountInString(end) >= 4 && (before >= 3 || before == 2 && found.is(personWord))
		afterNoun := meaningOf(start).is(personWord | thingWord | recordWord)
		if at > 0 && found != 0 && (isLong && isTelling || afterNoun || isUnspaced(first)) {
			return append(splitCompound(start), end)
		}
	}
	_, size := utf8.DecodeLastRuneInString(word)
	if isUnspaced(first) && size < len(word) {
		return append(splitCompound(word[:len(word)-size]), word[len(word)-size:])
	}
	// Arabic joins its article to the noun.
	noun, found := strings.CutPrefix(word, "ال")
	if found && meaningOf(noun) != 0 {
		return []string{noun}
	}
	return []string{word}
}

// findTerm returns the most telling term in a name, and the words on each side of it.
func findTerm(words []string) (best term, before, after []string) {
	l := lexicon()
	joined := strings.Join(words, "")
	breaks := make([]bool, len(joined)+1)
	at := 0
	for _, word := range words {
		breaks[at], breaks[at+len(word)] = true, true
		at += len(word)
	}
	var from, to, bestRank int
	for start := 0; start < len(joined); start++ {
		for end := min(len(joined), start+l.longest); end > start; end-- {
			found, known := l.terms[joined[start:end]]
			whole := breaks[start] && breaks[end]
			// A term that starts inside a word cannot run on into the next: base_mail holds no email.
			inside := found.inside && (breaks[start] || !slices.Contains(breaks[start+1:end], true))
			if !known || !whole && !inside {
				continue
			}
			if found.rank(end-start) > bestRank {
				best, from, to, bestRank = found, start, end, found.rank(end-start)
			}
			if found.reason == innocent {
				start = end - 1
			}
			break
		}
	}
	at = 0
	for _, word := range words {
		before = append(before, joined[min(at, from):min(at+len(word), from)])
		after = append(after, joined[max(at, to):max(at+len(word), to)])
		at += len(word)
	}
	return best, before, after
}

// rank prefers a sure term, then a specific one (email_address is no street address), then a long one.
func (t term) rank(length int) int {
	switch {
	case t.reason == innocent:
		return 0
	case t.reason == anyName:
		return length
	case t.doubtful:
		return maxName + length
	case t.reason == Street:
		return 2*maxName + length
	}
	return 3*maxName + length
}
