package scan

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/locksql/locksql/analyzer/catalog"
)

// maxName is how much of a name is read, in bytes.
const maxName = 128

// subject is what a table's rows, or a column's values, belong to.
type subject uint8

const (
	unknown subject = iota
	people
	things
)

// hint is what a column's name and type suggest.
type hint struct {
	category category
	// certain hints stand without the table or the values to bear them out.
	certain bool
	// owner is whom the name itself points to, as in customer_name.
	owner subject
	// qualified says that the name has words of unknown meaning besides.
	qualified bool
	// isKey and isValue mark the halves of a key-value table.
	isKey, isValue bool
}

// splitName returns the words of a name in snake, camel or any other case, without accents or digits.
func splitName(name string) []string {
	var spaced []rune
	runes := []rune(norm.NFD.String(strings.ReplaceAll(name[:min(len(name), maxName)], "ß", "ss")))
	runes = slices.DeleteFunc(runes, unicode.IsMark)
	for i, r := range runes {
		if !unicode.IsLetter(r) {
			r = ' '
		} else if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			spaced = append(spaced, ' ')
		}
		spaced = append(spaced, unicode.ToLower(r))
	}
	return strings.Fields(string(spaced))
}

// findTerm returns the most telling term in a name, and the words that are left.
func findTerm(words []string) (best term, rest []string) {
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
			if rank := found.rank(end - start); rank > bestRank {
				best, from, to, bestRank = found, start, end, rank
			}
			if found.category == innocent {
				start = end - 1
			}
			break
		}
	}
	at = 0
	for _, word := range words {
		rest = append(rest, joined[min(at, from):min(at+len(word), from)], joined[max(at, to):max(at+len(word), to)])
		at += len(word)
	}
	return best, slices.DeleteFunc(rest, func(word string) bool { return word == "" })
}

// rank prefers a sure term, then a specific one (email_address is no street address), then a long one.
func (t term) rank(length int) int {
	switch {
	case t.category == innocent:
		return 0
	case t.category == anyName || t.category == freeText:
		return length
	case t.doubtful:
		return maxName + length
	case t.category == streetAddress:
		return 2*maxName + length
	}
	return 3*maxName + length
}

func readName(name string, kind catalog.TypeKind) (h hint) {
	l := lexicon()
	words := splitName(name)
	if len(words) == 0 {
		return h
	}
	h.isKey, h.isValue = l.key[words[len(words)-1]], l.value[words[len(words)-1]]
	found, rest := findTerm(words)
	if !found.category.fits(kind) {
		return h
	}
	for _, word := range rest {
		switch {
		case found.category.includes(word):
		case l.about[word] && found.category != anyName:
			return h
		case l.thing.hasNoun(word) || l.about[word] && found.category == anyName:
			h.owner = things
		case l.person.endsWithNoun(word):
			h.owner = max(h.owner, people)
		case len(word) > 2 && !l.neutral[word]:
			h.qualified = true
		}
	}
	h.category = found.category
	h.certain = !found.doubtful && !slices.Contains([]category{anyName, location, freeText}, found.category)
	return h
}

// includes reports whether a word that usually speaks about the data is here part of it.
func (c category) includes(word string) bool {
	switch word {
	case "date", "dt", "datum", "fecha", "at", "on", "time":
		return c == birthDate
	case "status":
		return c == sensitive
	case "id":
		return c == identity || c == emailAddress
	}
	return false
}

// fits reports whether a column of this kind can hold the category.
func (c category) fits(kind catalog.TypeKind) bool {
	switch kind {
	case catalog.KindBoolean:
		return c == gender
	case catalog.KindTemporal:
		return c == birthDate
	case catalog.KindUUID:
		return c == secret
	case catalog.KindEnum:
		return c == gender || c == sensitive
	case catalog.KindInteger, catalog.KindDecimal, catalog.KindFloat:
		return c.isQuasi() || slices.Contains([]category{phoneNumber, location, deviceAddress, identity, account, password, pay}, c)
	default:
		return c != ""
	}
}

// subjectOf goes by a table's name, and failing that by the company its columns keep.
func subjectOf(relation *catalog.Relation) subject {
	l := lexicon()
	words := splitName(relation.Table)
	if last := len(words) - 1; last > 0 && l.tableSuffix[words[last]] {
		words = words[:last]
	}
	if len(words) > 0 {
		switch last := words[len(words)-1]; {
		case l.person.endsWithNoun(last):
			return people
		case l.thing.endsWithNoun(last):
			return things
		}
	}
	for _, stored := range relation.Columns {
		h := readName(stored.Name, declaredKind(stored))
		if h.certain && h.owner == unknown && !h.qualified && slices.Contains([]category{personName, emailAddress, birthDate, gender}, h.category) {
			return people
		}
	}
	return unknown
}
