package scan

import (
	_ "embed"
	"strings"
	"sync"
)

// category is a kind of personal data, in the words shown to the human. Most
// are sections of the lexicon.
type category string

const (
	emailAddress  category = "e-mail address"
	phoneNumber   category = "phone number"
	personName    category = "person's name"
	anyName       category = "name"
	userName      category = "user name"
	streetAddress category = "street address"
	location      category = "location"
	deviceAddress category = "network or device address"
	identity      category = "identity number"
	account       category = "bank account or card"
	password      category = "password"
	secret        category = "secret"
	pay           category = "pay"
	sensitive     category = "health, belief or origin"
	picture       category = "picture"
	birthDate     category = "birth date"
	postalCode    category = "postal code"
	gender        category = "gender"
	freeText      category = "free text"
	innocent      category = "innocent"
	linked        category = "foreign key shared with a masked column"
)

func (c category) isQuasi() bool { return c == birthDate || c == postalCode || c == gender }

//go:embed lexicon.txt
var lexiconText string

type term struct {
	category         category
	inside, doubtful bool
}

type wordSet map[string]bool

type wordLists struct {
	terms map[string]term
	// longest is the length of the longest term.
	longest                                                                         int
	about, person, thing, neutral, tableSuffix, key, value, streetWords, givenNames wordSet
}

var lexicon = sync.OnceValue(func() *wordLists {
	l := &wordLists{terms: map[string]term{}}
	sets := map[string]*wordSet{
		"about": &l.about, "person": &l.person, "thing": &l.thing, "neutral": &l.neutral, "table suffix": &l.tableSuffix,
		"key": &l.key, "value": &l.value, "street word": &l.streetWords, "given name": &l.givenNames,
	}
	for _, set := range sets {
		*set = wordSet{}
	}
	section := ""
	for line := range strings.Lines(lexiconText) {
		if line[0] == '[' {
			section = strings.Trim(line, "[]\r\n")
		}
		if line[0] == '[' || line[0] == '#' {
			continue
		}
		for entry := range strings.FieldsSeq(line) {
			word := strings.Trim(entry, "*?")
			if set := sets[section]; set != nil {
				(*set)[word] = true
				continue
			}
			inside := entry[0] == '*' || category(section) == innocent
			l.terms[word] = term{category(section), inside, strings.HasSuffix(entry, "?")}
			l.longest = max(l.longest, len(word))
		}
	}
	return l
})

// hasNoun reports whether the set holds the word or its singular.
func (s wordSet) hasNoun(word string) bool {
	for _, plural := range [...][2]string{{"", ""}, {"s", ""}, {"es", ""}, {"ies", "y"}, {"en", ""}, {"n", ""}} {
		if stem, found := strings.CutSuffix(word, plural[0]); found && s[stem+plural[1]] {
			return true
		}
	}
	return false
}

// endsWithNoun also finds a noun that a prefix is glued to, as in tblcustomer.
func (s wordSet) endsWithNoun(word string) bool {
	const shortestGlued = 6
	for at := 1; at+shortestGlued <= len(word); at++ {
		if s.hasNoun(word[at:]) {
			return true
		}
	}
	return s.hasNoun(word)
}
