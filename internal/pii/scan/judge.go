package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// judge gives each sampled column its finding.
type judge struct {
	*Config
	names  nameReader
	masked maskedValues
}

func (j *judge) judgeAll(tables []*table) {
	var columns []*column
	for _, t := range tables {
		columns = append(columns, t.columns...)
	}
	// What a step masks tells more of which tables are near people, and so bears on the next step.
	step := func(test func(c *column) (Reason, *column)) {
		spreadSubjects(tables)
		for _, c := range columns {
			if c.isOpen() {
				c.advise(test(c))
			}
		}
		for _, c := range columns {
			c.bringTableNearPeople()
		}
	}
	personal := func(c *column) (Reason, *column) { return c.personal(), nil }
	for _, c := range columns {
		c.settleKind()
	}
	linkByValues(columns)
	step(personal)
	step(personal)
	for _, c := range columns {
		j.masked.learn(c, c.values, cmp.Or(c.masked, c.finding.Reason))
	}
	j.findCopies(columns)
	step(j.repeats)
	step(personal)
	shareForeignKeys(columns)
	for _, c := range columns {
		if c.isOpen() {
			c.finding.Advice, c.finding.Reason = j.judgeRest(c)
		}
		// Names that were masked only on suspicion can turn up elsewhere too.
		if c.finding.Advice == Mask && c.table.subject != unrelated && c.values.twoWords*2 > c.values.distinct {
			j.masked.learn(c, c.values, PersonName)
		}
	}
	for _, c := range columns {
		if c.judged && c.finding.Advice != Mask && !c.isLabel() && !c.values.all(keywordShape) {
			c.advise(j.repeats(c))
		}
		if c.judged {
			j.complete(c)
		}
	}
}

// isOpen reports whether the column is still to be judged.
func (c *column) isOpen() bool { return c.judged && c.finding.Advice == "" }

// advise proposes a mask, if there is a reason.
func (c *column) advise(reason Reason, source *column) {
	if reason == "" {
		return
	}
	c.finding = Finding{Advice: Mask, Reason: reason}
	if reason == Gender {
		c.finding.Advice = Quasi
	}
	if source != nil {
		c.finding.Source = source.fullName().String()
	}
}

// settleKind lets the values correct a declared type that SQLite does not enforce.
func (c *column) settleKind() {
	isBoolean := c.kind == catalog.KindBoolean && c.values.longest <= len("false")
	if c.Kind == catalog.KindUnknown && c.kind.HoldsNoText() && !c.values.isHarmless() && !isBoolean {
		c.kind = catalog.KindText
	}
}

// bringTableNearPeople counts a personal column as a sign of what its table's other columns may hold.
func (c *column) bringTableNearPeople() {
	reason, t := cmp.Or(c.masked, c.finding.Reason), c.table
	isNameless := c.name.head == 0 && !t.name.head.is(thingWord|recordWord)
	switch reason {
	case "", Ruled, Random, SharedKey, Renamed, Binary, Attributes, Document:
	case Email, Phone, Identity:
		// In a language that the lexicon lacks, the values are all there is to go by.
		if t.subject = max(t.subject, refersToPeople); isNameless {
			t.subject = aboutPeople
		}
	default:
		if !t.isThing() {
			t.subject = max(t.subject, refersToPeople)
		}
		if !t.isThing() && c.name.reason == anyName && !c.name.qualified && c.values.most(nameShape) && c.finding.Advice == Mask {
			t.subject = aboutPeople
		}
	}
}

// repeats finds names in a column, and the values of masked ones.
func (j *judge) repeats(c *column) (Reason, *column) {
	values := c.values
	if values.isHarmless() {
		source := j.masked.copied(values)
		return when(source != nil, Repeats), source
	}
	o := j.masked.overlap(values)
	// Things are often named after people, so their labels need more than one case.
	enough := o.strong > 0 || o.weak*3 >= o.values && o.weak >= min(2, o.values)
	if c.isLabel() || c.table.isThing() && values.most(proseShape) {
		enough = o.strong*10 >= o.values || o.weak*4 > o.values*3 && o.weak >= 4
	}
	switch {
	case enough && o.weak > 0 && o.source != nil:
		return Repeats, o.source
	case enough && o.weak > 0:
		return HoldsNames, nil
	case c.isLabel() || c.table.isThing():
		return "", nil
	}
	return when(values.resembles[Street]+values.resembles[Device] > 0 && !values.all(codeShape), HoldsNames), nil
}

// findCopies masks the new columns that take the place of a masked one, or copy it under its name.
func (j *judge) findCopies(columns []*column) {
	if len(j.Known)+len(j.Gone) == 0 {
		return
	}
	ruled := map[string][]*column{}
	for _, c := range columns {
		if c.masked == Ruled {
			ruled[c.Name] = append(ruled[c.Name], c)
		}
	}
	// A renamed table keeps its columns' names, and a renamed column its table.
	replaced := map[[2]string]catalog.ColumnName{}
	for name, finding := range j.Gone {
		if j.Rules.Ruling(name).Mask != "" || finding.Advice == Mask && !finding.Answered {
			replaced[[2]string{name.Column, finding.Type}] = name
			replaced[[2]string{name.Schema + "." + name.Table, finding.Type}] = name
		}
	}
	for _, c := range columns {
		if !c.isOpen() {
			continue
		}
		_, isKnown := j.Known[c.fullName()]
		old := cmp.Or(replaced[[2]string{c.Name, c.Type}], replaced[[2]string{c.table.copies[0].String(), c.Type}])
		if !isKnown && old.Column != "" {
			c.finding = Finding{Advice: Mask, Reason: Renamed, Source: old.String()}
		}
		for _, source := range ruled[c.Name] {
			isOwn := func(value uint64) bool { return !slices.Contains(source.values.values, value) }
			if len(slices.DeleteFunc(slices.Clone(c.values.values), isOwn))*2 > len(c.values.values) {
				c.advise(Repeats, source)
			}
		}
	}
}

// shareForeignKeys masks both ends of a foreign key if either is, since they hold the same values.
func shareForeignKeys(columns []*column) {
	links := map[*column][]*column{}
	for _, c := range columns {
		if other := c.referenced(); other != nil {
			links[c], links[other] = append(links[c], other), append(links[other], c)
		}
	}
	var spread func(from *column)
	spread = func(from *column) {
		for _, c := range links[from] {
			if c.isOpen() {
				c.advise(SharedKey, from)
				spread(c)
			}
		}
	}
	for _, c := range columns {
		if c.masked != "" || c.finding.Advice == Mask {
			spread(c)
		}
	}
}

// referenced returns the column that a foreign key points to, or for a key by name alone the primary key.
func (c *column) referenced() *column {
	if c.target == nil {
		return nil
	}
	wanted := func(other *column) bool { return other.isKey && other.kind == c.kind }
	for _, key := range c.table.copies[0].ForeignKeys {
		if at := slices.Index(key.Columns, c.Name); at >= 0 && at < len(key.TargetColumns) {
			wanted = func(other *column) bool { return other.Name == key.TargetColumns[at] }
		}
	}
	if at := slices.IndexFunc(c.target.columns, wanted); at >= 0 {
		return c.target.columns[at]
	}
	return nil
}

// isLabel reports whether the name says that the column holds a kind, a place, or the name of a thing.
func (c *column) isLabel() bool {
	n := c.name
	if n.head.is(titleWord) {
		isJobTitle := c.table.subject == aboutPeople && slices.Equal(n.words, []string{"title"})
		return n.belongsToThing() || c.table.isThing() || isJobTitle
	}
	return n.head.is(kindWord|thingWord|recordWord|measureWord|productCodeWord) && !n.head.is(personWord|freeTextWord) ||
		n.head.is(codeWord) && (n.belongsToThing() || c.table.isThing())
}

// judgeRest decides on a column in which nothing personal has been found. Near people, that is not enough to show it.
func (j *judge) judgeRest(c *column) (Advice, Reason) {
	values, n, t := c.values, c.name, c.table
	near := t.subject != unrelated
	isFreeText := n.head.is(freeTextWord) && !c.kind.HoldsNoText() && c.kind != catalog.KindEnum
	isProse := values.having(proseShape)*4 > values.distinct && !(n.head.is(titleWord) && values.longest <= 256) ||
		values.longest > 256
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

func (c *column) judgeShortText() (Advice, Reason) {
	values, n, t := c.values, c.name, c.table
	near := t.subject != unrelated
	isCodes := values.all(numberShape, momentShape, uuidShape, codeShape)
	isLabel := c.isLabel() && !(near && values.most(linkShape))
	// A handful of staff can fill a column such as approved_by, so repeats prove little of names.
	isFew := values.distinct <= 8 && values.count >= 4*values.distinct
	mayBeNames := near && values.most(nameShape, labelShape) && !n.head.is(titleWord|descriptionWord) &&
		(!isFew || t.subject == aboutPeople && (values.twoWords+values.having(labelShape))*4 > values.distinct*3)
	switch {
	case near && !isLabel && !c.isReference() && !c.isBusinessCode() && values.longest > 1 &&
		!values.all(keywordShape) && t.isAboutPatients():
		return Mask, Clinical
	case n.head.is(personWord) && !isCodes && values.mayHoldNames():
		return Mask, PersonName
	case c.kind == catalog.KindEnum || values.isVocabulary() && (isLabel || !mayBeNames):
		return Plain, Vocabulary
	case isLabel:
		return Plain, Label
	case isCodes && t.subject == aboutPeople && values.longest > 4 && !c.isReference() && !c.isBusinessCode() && !c.numbersRows():
		return Mask, PersonCode
	case isCodes:
		return Plain, Code
	case c.isReference() && values.most(keywordShape) && values.random == 0 && t.subject == aboutPeople && c.target == nil:
		return Mask, UserName
	case c.isReference() && values.all(numberShape, uuidShape, codeShape, keywordShape, nameShape) && values.twoWords == 0:
		return Plain, Code
	case !near && n.head == 0 && !t.isThing() && values.twoWords*10 >= values.distinct*9:
		return Mask, HoldsNames
	case !near, t.isThing() && (!n.head.is(descriptionWord|valueWord) || values.all(linkShape)):
		return Plain, Label
	case t.subject == refersToPeople && !values.most(linkShape) && (n.reason == anyName || n.head.is(codeWord) && len(n.words) == 1):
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

// complete adds what the gate needs to know of the values, whatever the advice.
func (j *judge) complete(c *column) {
	f := &c.finding
	// Text that is proposed for a mask stays behind the detectors if the human skips it.
	f.Harmless = c.isHarmless() && (f.Advice != Mask || c.kind.HoldsNoText())
	f.Empty = c.values.count == 0 && c.needsValues() && f.Advice != Mask && c.kind != catalog.KindBoolean
	f.Matched = c.values.hits > 0 && f.Advice != Mask && j.Detectors.Any()
	switch f.Reason {
	case Document:
		f.Paths = j.plainPaths(c, aboutPeople)
	case Prose:
		f.Paths = j.plainPaths(c, c.table.subject)
	default:
	}
}

// leaf presents the values under a JSON path as a column of the same table.
func (j *judge) leaf(c *column, path catalog.JSONPath) *column {
	keys := strings.Split(c.Name+"."+string(path), ".")
	key, parent := keys[len(keys)-1], keys[len(keys)-2]
	leaf := &column{Column: &catalog.Column{Name: key}, table: c.table, name: j.names.read(key, ""), values: c.values.leaves[path]}
	// The key around it says whose a name or a line is: shipping.name, address.line1.
	outer := j.names.read(parent, "")
	if leaf.name.reason == anyName || outer.reason != "" && outer.reason != anyName && leaf.name.reason == "" {
		leaf.name = j.names.read(parent+"_"+key, "")
	}
	switch values := leaf.values; {
	case !slices.ContainsFunc(values.values, func(value uint64) bool { return !slices.Contains(booleans, value) }):
		leaf.kind = catalog.KindBoolean
	case values.all(numberShape) && values.longest < 8:
		leaf.kind = catalog.KindDecimal
	}
	return leaf
}

func (j *judge) isPersonal(leaf *column) bool {
	repeated, _ := j.repeats(leaf)
	return leaf.personal() != "" || repeated != "" || leaf.values.hits > 0
}

func (j *judge) hasPersonalLeaf(c *column) bool {
	for path := range c.values.leaves {
		if j.isPersonal(j.leaf(c, path)) {
			return true
		}
	}
	return false
}

// plainPaths returns the paths of a JSON column that would be plain as columns of a table with this subject.
func (j *judge) plainPaths(c *column, as subject) (open []catalog.JSONPath) {
	inTable, moved := *c.table, *c
	inTable.subject, moved.table = as, &inTable
	paths := slices.Sorted(maps.Keys(c.values.leaves))
	for _, path := range paths {
		leaf := j.leaf(&moved, path)
		// A rule shows its keys, so they must be the application's own, and not data.
		var keys profile
		keys.addWords([]byte(path), keywordShape)
		isData := strings.Contains(string(path), anyKey) || j.masked.overlap(&keys).weak > 0 ||
			leaf.values.count < min(2, c.values.count)
		isObject := slices.ContainsFunc(paths, func(other catalog.JSONPath) bool { return other != path && path.Contains(other) })
		if isData || isObject || leaf.values.count == 0 || j.isPersonal(leaf) {
			continue
		}
		if advice, _ := j.judgeRest(leaf); advice == Plain || advice == "" && leaf.isHarmless() {
			open = append(open, path)
		}
	}
	return open
}
