package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// inKeys is the category of a column that holds personal data under keys.
const inKeys category = "keys"

// judge sets the category of each personal column.
func (t *table) judge() {
	var attribute category
	for _, c := range t.columns {
		attribute = cmp.Or(attribute, c.values.named)
	}
	for _, c := range t.columns {
		named, shaped := t.byName(c), t.byValues(c)
		switch {
		case named != "" && !named.isQuasi():
			c.category, c.reason = named, string(named)
		case shaped != "" && (named == "" || c.values.hits == 0 || shaped != phoneNumber): // 01310-1000 is a postal code.
			c.category, c.reason = shaped, string(shaped)+", by its values"
		case c.values.keyed != "":
			c.category, c.reason = inKeys, string(c.values.keyed)+", by its keys"
		case c.hint.isValue && attribute != "" && !c.harmless:
			c.category, c.reason = inKeys, string(attribute)+", by its keys"
		default:
			c.category, c.reason = named, string(named)
		}
	}
}

// byName weighs a column's name against its table and its values.
func (t *table) byName(c *column) category {
	h, values := c.hint, &c.values
	owner := cmp.Or(h.owner, t.subject)
	blind := values.count == 0
	switch h.category {
	case "":
		return when(t.keepsSecretIn(c), secret)
	case freeText:
		return ""
	case sensitive:
		if t.pointsTo(isPatient) {
			return sensitive
		}
	case anyName:
		inPeople := t.subject == people && h.owner == unknown && !h.qualified
		return when(h.owner == people || inPeople || owner != things && values.givenNames*2 > values.count, personName)
	case streetAddress:
		// The line1 of a table of addresses.
		inAddresses := !h.qualified && readName(t.Table, catalog.KindText).category == streetAddress
		return when(owner != things && (h.certain || inAddresses), streetAddress)
	case location:
		return when(owner == people || owner == unknown && t.locatesPeople(), location)
	case secret:
		// A uuid is taken for a token only by name: session_id is a key to join on.
		random := values.opaque > 0 || values.longest >= 20 && values.mostWords == 1 && !t.isKey(c)
		return when(h.certain || random || blind && !t.isKey(c), secret)
	case phoneNumber, identity, account, deviceAddress:
		// A flag or a counter: mobile = 1.
		if !blind && values.longest < 3 {
			return ""
		}
	case postalCode:
		return when(owner != things && (h.certain || owner == people), postalCode)
	default:
	}
	return when(h.certain || owner == people && (!h.qualified || h.category == identity), h.category)
}

func when(condition bool, c category) category {
	if condition {
		return c
	}
	return ""
}

// isKey reports whether a column is named or declared as something to join on.
func (t *table) isKey(c *column) bool {
	words := splitName(c.name.Column)
	return words[len(words)-1] == "id" || slices.ContainsFunc(t.ForeignKeys, func(key catalog.ForeignKey) bool {
		return slices.Contains(key.Columns, c.name.Column)
	})
}

// keepsSecretIn reports whether a column is the key of a table such as api_keys.
func (t *table) keepsSecretIn(c *column) bool {
	words := splitName(c.name.Column)
	isOther := func(word string) bool { return !slices.Contains([]string{"key", "hash", "hashed", "digest"}, word) }
	return len(words) > 0 && !slices.ContainsFunc(words, isOther) && secret.fits(c.kind) &&
		readName(strings.TrimSuffix(t.Table, "s"), catalog.KindText).category == secret
}

// locatesPeople reports whether a table has a street address, or a column that points to a person.
func (t *table) locatesPeople() bool {
	return t.pointsTo(lexicon().person.hasNoun) || slices.ContainsFunc(t.Columns, func(stored catalog.Column) bool {
		return readName(stored.Name, declaredKind(stored)).category == streetAddress
	})
}

// pointsTo reports whether a table has a column such as NOUN_id.
func (t *table) pointsTo(isNoun func(string) bool) bool {
	return slices.ContainsFunc(t.Columns, func(stored catalog.Column) bool {
		words := splitName(stored.Name)
		return len(words) == 2 && slices.Contains(words, "id") && slices.ContainsFunc(words, isNoun)
	})
}

func isPatient(word string) bool {
	return word == "patient" || word == "paciente" || word == "paziente"
}

// byValues returns the category that most of a column's values look like.
func (t *table) byValues(c *column) category {
	values := &c.values
	if values.isProse() {
		return "" // The detectors hide what they find, and the rest stays readable.
	}
	for _, shape := range slices.Sorted(maps.Keys(values.shapes)) {
		count := values.shapes[shape]
		enough := count*2 > values.count
		switch shape {
		case personName:
			// The list of given names is short, so a third is a lot; a column that is called a name needs less.
			enough = count*3 >= values.count
			if c.hint.category == anyName {
				enough = count*6 >= values.count && cmp.Or(c.hint.owner, t.subject) != things
			}
			enough = enough && count >= 2
		case streetAddress:
			enough = enough && cmp.Or(c.hint.owner, t.subject) != things
		case identity, account:
			// One number in ten passes a checksum by chance.
			enough = enough && (values.count >= 3 || values.hits > 0)
		default:
		}
		if enough {
			return shape
		}
	}
	return ""
}

func (p *profile) isProse() bool {
	const wordsOnAverage, wordsAtMost, longestLine = 8, 24, 256
	return p.words > wordsOnAverage*p.count || p.mostWords > wordsAtMost || p.sentences*2 > p.count ||
		p.hits > 0 && p.words >= 3*p.count && p.longest > 48 || p.longest > longestLine && p.mostWords > 1
}

// isPlain reports whether the sample shows a column to be ordinary, short data.
func (c *column) isPlain() bool {
	values := &c.values
	freeForm := c.hint.category == freeText && !isNumeric(c.kind) || c.kind == catalog.KindJSON || values.isProse() || values.longest > 256
	suspect := values.hits + values.structured + values.binary + values.opaque + values.shapes[deviceAddress]
	return values.count > 0 && suspect == 0 && !freeForm
}
