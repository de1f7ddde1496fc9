package scan

import (
	_ "embed"
	"strings"
	"sync"
)

var (
	//go:embed lexicon.txt
	lexiconText string
	//go:embed people.txt
	peopleText string
)

// meaning is the set of the lexicon's sections that hold a word. The lexicon explains each.
type meaning uint32

const (
	personWord meaning = 1 << iota
	partyWord
	thingWord
	recordWord
	kindWord
	measureWord
	aboutWord
	leadingWord
	idWord
	codeWord
	productCodeWord
	digestWord
	titleWord
	descriptionWord
	freeTextWord
	valueWord
	attributeWord
	secretTableWord
	auditWord
	patientWord
	neutralWord
	streetWord
	commonWord
	knownName
	familyName
	// termWord is any term for personal data.
	termWord
)

var sections = map[string]meaning{
	"person": personWord, "party": partyWord, "thing": thingWord, "record": recordWord, "kind": kindWord,
	"measure": measureWord, "about": aboutWord, "leading": leadingWord, "id": idWord, "code": codeWord,
	"product code": productCodeWord, "digest": digestWord, "title": titleWord, "description": descriptionWord,
	"free text": freeTextWord, "value": valueWord, "attribute": attributeWord, "secret table": secretTableWord,
	"audit": auditWord, "neutral": neutralWord, "street word": streetWord, "common": commonWord,
	"patient": patientWord, "known name": knownName, "family name": familyName,
}

// is reports whether the word has any of these meanings.
func (m meaning) is(any meaning) bool { return m&any != 0 }

// Two sections of terms are no reason to mask by themselves.
const (
	anyName  Reason = "name"
	innocent Reason = "innocent"
)

// term is a word, or several run together, for one kind of personal data.
type term struct {
	reason Reason
	// inside terms also match within a longer word, and doubtful ones only near people.
	inside, doubtful bool
}

type wordLists struct {
	terms    map[string]term
	meanings map[string]meaning
	// longest is the length in bytes of the longest entry.
	longest int
}

var lexicon = sync.OnceValue(func() *wordLists {
	l := &wordLists{terms: map[string]term{}, meanings: map[string]meaning{}}
	section := ""
	for line := range strings.Lines(lexiconText + peopleText) {
		if line[0] == '[' {
			section = strings.Trim(line, "[]\r\n")
		}
		if line[0] == '[' || line[0] == '#' {
			continue
		}
		for entry := range strings.FieldsSeq(line) {
			l.add(section, entry)
		}
	}
	return l
})

func (l *wordLists) add(section, entry string) {
	word := strings.ToLower(withoutAccents(strings.Trim(entry, "*?")))
	l.longest = max(l.longest, len(word))
	if sections[section] != 0 {
		l.meanings[word] |= sections[section]
		return
	}
	reason := Reason(section)
	l.terms[word] = term{reason, entry[0] == '*' || reason == innocent, strings.HasSuffix(entry, "?")}
	l.meanings[word] |= termWord
	if reason == anyName {
		l.meanings[word] |= titleWord
	}
}

// meaningOf looks up a word of a name, and its singular.
func meaningOf(word string) (found meaning) {
	for _, form := range singulars(word) {
		found |= lexicon().meanings[form]
	}
	return found &^ (knownName | familyName | commonWord | streetWord)
}

// singulars returns a word, and each word that it could be the plural of.
func singulars(word string) []string {
	forms := []string{word}
	for _, ending := range [...][2]string{{"s", ""}, {"es", ""}, {"ies", "y"}, {"en", ""}, {"en", "e"}} {
		stem, found := strings.CutSuffix(word, ending[0])
		if found && len(stem) >= 3 {
			forms = append(forms, stem+ending[1])
		}
	}
	return forms
}
