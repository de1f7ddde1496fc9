package scan

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
)

// This file decides whether a column in which nothing personal was found has earned being shown.

// isLabel reports whether the name says that the column holds a kind, a place, or the name of a thing.
func (c *column) isLabel() bool {
	n := c.name
	if n.head.is(titleWord) {
		isJobTitle := c.table.subject == aboutPeople && slices.Equal(n.words, []string{"title"})
		return n.belongsToThing() || c.table.isThing() || c.table.listsKinds() || isJobTitle
	}
	// A person's field7 or job may hold anything.
	isRecord := n.head.is(recordWord) && c.table.subject != aboutPeople
	return (isRecord || n.head.is(kindWord|thingWord|measureWord|productCodeWord)) &&
		!n.head.is(personWord|freeTextWord|descriptionWord) ||
		n.head.is(codeWord) && (n.belongsToThing() || c.table.isThing())
}

// judgeRest decides on a column in which nothing personal has been found. Near people, that is not enough to show it.
func (j *judge) judgeRest(c *column) (Advice, Reason) {
	values, n, t := c.values, c.name, c.table
	near := t.subject != unrelated
	isFreeText := n.head.is(freeTextWord) && !c.kind.HoldsNoText() && c.kind != catalog.KindEnum
	isProse := values.having(proseShape)*4 > values.distinct && !n.head.is(titleWord) || values.longest > longestShort
	hide := func(reason Reason) (Advice, Reason) {
		if near || values.tokens > 0 && !t.isThing() {
			return Mask, reason
		}
		return "", Prose
	}
	switch {
	case c.mayHideRareAttribute():
		return Mask, Attributes
	case values.personalKey && values.having(markupShape) > 0 || j.hasPersonalLeaf(c):
		return Mask, Document
	case c.isHarmless():
		return "", ""
	case values.count == 0 && c.kind == catalog.KindJSON || values.having(jsonShape, markupShape) > 0:
		near = near || !t.isThing() && (t.partly || len(j.plainPaths(c, aboutPeople)) < len(values.leaves))
		return hide(Document)
	case values.having(binaryShape) > 0:
		near = !t.isThing()
		return hide(Binary)
	case isFreeText || isProse || values.hits > 0:
		return hide(FreeText)
	case values.distinct == 0 && (c.kind == catalog.KindEnum || n.head.is(kindWord|idWord|productCodeWord) || c.isLabel()):
		return Plain, Label
	case values.distinct == 0:
		return "", ""
	}
	return c.judgeShortText()
}

// mayHideRareAttribute reports whether these are the values of a key-value table, in which one key
// among hundreds may be a password. They are shown only if every key was read, and gave no doubt.
func (c *column) mayHideRareAttribute() bool {
	if !c.holdsAttributes() || c.values.count == 0 || !slices.Contains(c.table.columns, c) {
		return false
	}
	t, values, keys := c.table, c.values, c.table.attributeColumn()
	isOrdinary := (t.name.head | t.name.others).is(thingWord) || values.isVocabulary() || values.isHarmless()
	return keys != nil && (keys.values.personalKey || t.partly || !isOrdinary ||
		values.hits+values.random+values.tokens+len(values.resembles) > 0)
}

// isHarmless reports whether the column holds only numbers, booleans, dates or UUIDs.
func (c *column) isHarmless() bool {
	isOpenEnded := c.name.head.is(freeTextWord | descriptionWord | valueWord)
	return c.kind.HoldsNoText() || c.values.distinct > 0 && c.values.isHarmless() && !isOpenEnded
}

// judgeShortText looks for positive evidence: a closed vocabulary, a code, or the label of a thing.
func (c *column) judgeShortText() (Advice, Reason) {
	values, n, t := c.values, c.name, c.table
	near := t.subject != unrelated
	isCodes := values.all(numberShape, momentShape, uuidShape, codeShape)
	isLabel := c.isLabel() && (!near || !values.most(linkShape))
	isExplained := c.isReference() || c.isBusinessCode() || n.head.is(digestWord)
	// A handful of staff can fill a column such as approved_by, and a person's faith or origin is one of a few words.
	isOwnFact := t.subject == aboutPeople || t.name.others.is(personWord) && n.head == 0
	isFew := values.distinct <= 8 && values.twoWords*2 <= values.distinct
	mayBePersonal := near && values.most(nameShape, labelShape) && values.mayHoldNames() && (isOwnFact || !isFew)
	switch {
	// A diagnosis or a blood group is a closed vocabulary too.
	case near && (!isLabel || t.name.reason == Sensitive) && !isExplained && values.longest > 1 &&
		!values.all(keywordShape) && t.isAboutPatients():
		return Mask, Clinical
	case n.head.is(personWord) && !isCodes && values.mayHoldNames():
		return Mask, PersonName
	case c.kind == catalog.KindEnum || values.isVocabulary() && !mayBePersonal:
		return Plain, Vocabulary
	case isLabel, c == t.attributeColumn() && values.all(keywordShape, codeShape) && values.random == 0:
		return Plain, Label
	case isCodes && near && values.longest > 4 && !isExplained && !c.numbersRows() &&
		(t.subject == aboutPeople || !values.numbers.isCounter()):
		return Mask, PersonCode
	case isCodes:
		return Plain, Code
	// A person's key that is a word is their login.
	case c.isReference() && values.most(keywordShape) && values.random == 0 && t.subject == aboutPeople && c.target == nil:
		return Mask, UserName
	case c.isReference() && values.all(numberShape, uuidShape, codeShape, keywordShape, nameShape) && values.twoWords == 0:
		return Plain, Code
	// Nothing says what these are, and nearly all look like a first and a last name.
	case !near && n.head == 0 && !t.isThing() && values.twoWords*10 >= values.distinct*9:
		return Mask, HoldsNames
	case !near, t.subject == undecided && (n.head.is(titleWord) || values.all(keywordShape, linkShape) && values.random == 0):
		return Plain, Label
	case !values.mayHoldNames():
		return Plain, Vocabulary
	}
	return Mask, OpenText
}

// numbersRows reports whether the name is like customer_no, which stands for the person as a key does.
func (c *column) numbersRows() bool {
	return c.name.head.is(codeWord) && c.name.owner.is(personWord) && c.values.random == 0 && c.values.longest <= 12
}

// mayHoldNames is false if every word is an ordinary one, as in "system" or "customer".
func (p *profile) mayHoldNames() bool {
	return slices.ContainsFunc(p.words, func(w word) bool { return w&(mayBeName|isRare|isLetter) != 0 })
}
