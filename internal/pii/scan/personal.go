package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
)

// personal returns why a column is personal or secret by itself, or "". A sample never overrules its name.
func (c *column) personal() Reason {
	if c.GeneratedKey && c.kind == catalog.KindInteger {
		return ""
	}
	named := c.personalByName()
	if named != "" && named != Gender {
		return named
	}
	return cmp.Or(c.personalByValues(), c.secretByTable(), named, c.identifierByShape())
}

func when(condition bool, reason Reason) Reason {
	if condition {
		return reason
	}
	return ""
}

func (c *column) personalByName() Reason {
	t, n := c.table, c.name
	if isGeometry(c.Column) {
		return when(!c.isBusinessPlace(), Location)
	}
	// The number of a table of phones is a phone number.
	isGeneric := len(n.words) == 1 && n.head.is(codeWord|valueWord) && n.reason == ""
	if isGeneric && t.name.endsInTerm && !t.name.doubtful && t.name.reason != anyName {
		n = t.name
	}
	isFlag := (c.kind.HoldsNoText() || c.kind == catalog.KindEnum) && c.values.count > 0 && c.values.longest < 3
	isReference := c.target != nil && c.name.head.is(idWord)
	if n.reason == "" || !n.fits(c.kind) || isReference && n.reason != Sensitive {
		return ""
	}
	ofPerson := n.belongsToPerson() || t.subject == aboutPeople && !n.belongsToThing()
	switch n.reason {
	case anyName:
		hasContact := !t.isThing() && slices.ContainsFunc(t.columns, func(other *column) bool {
			return (other.name.reason == Email || other.name.reason == Phone) && other.name.owner == 0 &&
				other.name.fits(other.kind)
		})
		// The parent_name of a category is nobody's.
		namesOwner := n.owner.is(personWord) || n.owner.is(partyWord) && !t.isThing()
		return when(namesOwner || (ofPerson || hasContact) && n.owner == 0 && !n.qualified, PersonName)
	case Street, PostalCode, Location:
		return when(!c.isBusinessPlace() && (!n.doubtful || ofPerson && !n.qualified), n.reason)
	case Sensitive, Pay, Gender, BirthDate:
	default:
		if isFlag || n.reason == Secret && c.kind == catalog.KindInteger && n.doubtful {
			return ""
		}
	}
	// A doubtful term must end the name: first_seen is no first name.
	isNear := ofPerson || t.subject == refersToPeople && !t.isThing() && !n.belongsToThing() && n.reason != PersonName
	endsName := n.endsInTerm || n.head.is(codeWord) || slices.Contains([]Reason{Sensitive, Password, Picture}, n.reason)
	return when(!n.doubtful || isNear && endsName, n.reason)
}

// isBusinessPlace reports whether an address or a position would be that of a shop, an airport or the like.
func (c *column) isBusinessPlace() bool {
	if c.name.belongsToPerson() {
		return false
	}
	return c.name.owner.is(thingWord) || c.table.isOwnerless
}

// personalByValues returns what most of a column's values look like.
func (c *column) personalByValues() Reason {
	values := c.values
	if values.most(proseShape, markupShape) {
		return ""
	}
	for _, reason := range slices.Sorted(maps.Keys(values.resembles)) {
		count := values.resembles[reason]
		enough := count*2 > values.distinct
		switch {
		case values.most(numberShape):
			// One number in ten passes a checksum by chance, and a padded invoice number looks like a phone's.
			enough = count*5 >= values.distinct*4 && (count >= 3 || reason != Identity) && !c.isBusinessCode()
		case reason == Street:
			enough = count*3 >= values.distinct && !c.isBusinessPlace() && !c.isLabel()
		case reason == Location:
			enough = enough && !c.isBusinessPlace()
		case reason == Device:
			enough = enough && !c.name.head.is(productCodeWord)
		}
		if enough {
			return reason
		}
	}
	return ""
}

// isBusinessCode reports whether the name says that this numbers an invoice, a product or the like.
func (c *column) isBusinessCode() bool {
	n := c.name
	inOwnTable := len(n.words) == 1 && c.table.name.head.is(thingWord|recordWord)
	return (n.head | n.others).is(productCodeWord) || n.head.is(recordWord) ||
		n.head.is(codeWord|idWord) && (n.belongsToThing() && n.owner.is(thingWord|recordWord) || inOwnTable)
}

// isReference reports whether the column is something to join on. Text such as stripe_customer_id, or
// student_id beside a person's own key, is what some other system knows them by.
func (c *column) isReference() bool {
	t, n, isTyped := c.table, c.name, c.kind.HoldsNoText()
	isForeign := !isTyped && (len(n.words) > 2 || t.subject == aboutPeople && len(t.copies[0].PrimaryKey()) == 1)
	return c.isKey || c.referenced() != nil || c.target != nil && isTyped ||
		n.head.is(idWord) && !isForeign && (len(n.words) == 1 || n.belongsToPerson())
}

// mayBeCredential reports whether a random id serves no join, and so may be there to be unguessable:
// the key of rows that expire, or a second id beside the key.
func (c *column) mayBeCredential() bool {
	t := c.table
	joinsOnIt := func(other *column) bool { return other.target == t && (c.isKey || other.values.areRandom()) }
	isJoined := slices.ContainsFunc(t.referrers, func(r *table) bool { return slices.ContainsFunc(r.columns, joinsOnIt) })
	switch {
	case isJoined || c.target != nil || t.subject == unrelated || t.isThing():
		return false
	case !c.isKey:
		// With a subject_type beside it, subject_id points to a row of any table.
		isTypeOfIt := func(other *column) bool { return other.Name == strings.TrimSuffix(c.Name, "id")+"type" }
		return c.name.head.is(idWord) && c.name.owner == 0 && c.values.rarelyRepeat() &&
			len(t.copies[0].PrimaryKey()) == 1 && !slices.ContainsFunc(t.columns, isTypeOfIt)
	}
	expires := func(other *column) bool { return strings.Contains(strings.ToLower(other.Name), "expir") }
	return !t.name.head.is(recordWord|personWord) && slices.ContainsFunc(t.columns, expires)
}

// secretByTable finds the key or the code in a table of sessions, tokens, invitations and the like.
func (c *column) secretByTable() Reason {
	values, n := c.values, c.name
	isSmallNumber := c.kind.HoldsNoText() && c.kind != catalog.KindUUID && values.longest < 8
	switch {
	case !c.table.keepsSecrets() || c.target != nil || c.kind == catalog.KindBoolean || c.kind == catalog.KindTemporal:
		return ""
	case n.head.is(codeWord|valueWord|secretTableWord) && (n.owner == 0 || n.owner.is(secretTableWord)),
		n.head == 0 && n.owner.is(secretTableWord):
		return Secret
	case c.isKey || n.head.is(idWord) && (n.owner == 0 || n.owner.is(secretTableWord)):
		return when(!isSmallNumber, Secret)
	}
	isUnexplained := !n.head.is(idWord|kindWord|measureWord|thingWord|personWord) && !values.isVocabulary() &&
		!values.areTimestamps()
	return when(isUnexplained && values.shortest >= 4 && values.most(numberShape, codeShape, keywordShape, uuidShape),
		Secret)
}

// identifierByShape finds tokens, and the numbers, dates and positions of people, under names that say nothing.
func (c *column) identifierByShape() Reason {
	values, n, t := c.values, c.name, c.table
	isUnexplained := !(n.head | n.others).is(measureWord) && !n.head.is(kindWord) && !c.isBusinessCode() &&
		!c.isReference()
	switch {
	case values.distinct == 0:
		return ""
	case values.areRandom() && c.mayBeCredential():
		return Random
	case values.most(uuidShape):
		return when(!c.isReference() && !n.head.is(idWord|personWord|thingWord|recordWord), Random)
	case values.random*2 >= values.distinct || values.tokens*10 >= values.distinct && !values.most(proseShape):
		isPictureOfThing := n.reason == Picture && (t.isThing() || n.belongsToThing())
		isDigest := (n.head | n.others).is(digestWord)
		isCode := (values.tokens == 0 || n.head.is(idWord)) && c.isBusinessCode() || (n.head | n.others).is(productCodeWord)
		return when(!isDigest && !isCode && !c.isReference() && !isPictureOfThing, Random)
	case t.isOwnerless:
		return ""
	case values.coordinates*2 > values.distinct:
		// A latitude comes with a longitude beside it.
		at := slices.Index(t.columns, c)
		isPaired := at >= 0 && slices.ContainsFunc(t.columns[max(0, at-1):min(at+2, len(t.columns))],
			func(other *column) bool {
				return other != c && other.values.coordinates*2 > other.values.distinct
			})
		return when(isUnexplained && !n.head.is(thingWord) && isPaired, Location)
	case t.subject == unrelated, values.areTimestamps():
		return ""
	case values.numbers.count*10 >= values.distinct*9,
		t.subject == aboutPeople && n.head == 0 && values.numbers.count*4 >= values.distinct:
		return when(isUnexplained && c.mayIdentify(), PersonCode)
	case values.dates*2 > values.distinct && !n.others.is(recordWord|auditWord):
		// Some births lie long ago or, in a school, all of them some years ago.
		const childhood = 3
		areAdults := values.oldDates*4 >= values.distinct && !(n.head & n.others).is(measureWord) // hire_date explains them.
		areChildren := t.subject == aboutPeople && n.head|n.others == 0 && values.lastYear < time.Now().Year()-childhood
		return when(!t.isThing() && (areAdults || areChildren), BirthDate)
	}
	return ""
}

// mayIdentify reports whether a column's digits could be a phone or a document number, a PIN or a salary.
// They must show that they are a key, a counter, a count or an amount.
func (c *column) mayIdentify() bool {
	digits, n := &c.values.numbers, c.name
	spare, isOwn := digits.mostDigits-digits.fewestDigits, c.table.subject == aboutPeople
	// A number that leads to no table, and is each person's own, is their id in some other system.
	isExternal := isOwn && n.owner == 0 && c.values.rarelyRepeat()
	isTypedKey := n.head.is(idWord) && c.kind.HoldsNoText() && !isExternal
	if c.values.most(numberShape) && digits.fewestDigits >= 8 && spare <= 2 {
		return isOwn || !isTypedKey
	}
	// A plural, such as followers, counts something.
	words := strings.Join(n.words, " ")
	isCount := !n.head.is(codeWord|valueWord) && strings.HasSuffix(words, "s") && !strings.HasSuffix(words, "ss")
	isAmount := c.kind.HoldsNoText() && (isCount || !isOwn && (spare > 0 || c.kind != catalog.KindInteger))
	return !isTypedKey && !isAmount && !digits.isCounter() && !c.numbersRows() && (isOwn || !c.values.isVocabulary())
}
