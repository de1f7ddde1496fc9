package scan

import (
	"cmp"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
)

// judge gives each sampled column its finding.
type judge struct {
	*Config
	names  nameReader
	masked maskedValues
}

func (j *judge) judgeAll(tables []*table) {
	j.masked = maskedValues{phrases: map[word]bool{}, names: map[word]bool{}, whole: map[uint64]bool{}}
	var columns []*column
	for _, t := range tables {
		columns = append(columns, t.columns...)
	}
	// What a step masks tells more of which tables are near people, and so bears on the next step.
	step := func(test func(c *column) Reason) {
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
	step((*column).personal)
	presumeNearPeople(tables)
	step((*column).personal)
	for _, c := range columns {
		j.masked.learn(c.values, cmp.Or(c.masked, c.finding.Reason))
	}
	j.findCopies(columns)
	step(j.repeats)
	step((*column).personal)
	shareForeignKeys(columns)
	for _, c := range columns {
		if c.isOpen() {
			c.finding.Advice, c.finding.Reason = j.judgeRest(c)
		}
		// Names that were masked only on suspicion can turn up elsewhere too.
		if c.finding.Advice == Mask && c.table.subject != unrelated && c.values.twoWords*2 > c.values.distinct {
			j.masked.learn(c.values, PersonName)
		}
	}
	for _, c := range columns {
		if c.judged && c.finding.Advice != Mask && !c.isLabel() && !c.values.all(keywordShape) {
			c.advise(j.repeats(c))
		}
		j.complete(c)
	}
}

// isOpen reports whether the column is still to be judged.
func (c *column) isOpen() bool { return c.judged && c.finding.Advice == "" }

// advise proposes a mask, if there is a reason.
func (c *column) advise(reason Reason) {
	if reason == Gender {
		c.finding = Finding{Advice: Quasi, Reason: reason}
	} else if reason != "" {
		c.finding = Finding{Advice: Mask, Reason: reason}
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
	case "", Ruled, SharedKey, Renamed, Binary, Attributes, Document:
	case Email, Phone, Identity:
		// In a language that the lexicon lacks, the values are all there is to go by.
		t.subject = max(t.subject, refersToPeople)
		if isNameless {
			t.subject = aboutPeople
		}
	default:
		if !t.isThing() {
			t.subject = max(t.subject, refersToPeople)
		}
		if !t.isThing() && c.name.reason == anyName && !c.name.qualified && c.values.most(nameShape) &&
			c.finding.Advice == Mask {
			t.subject = aboutPeople
		}
	}
}

// repeats finds names in a column, and the values of masked ones.
func (j *judge) repeats(c *column) Reason {
	values, t := c.values, c.table
	if values.isHarmless() {
		return when(j.masked.isCopied(values), Repeats)
	}
	o := j.masked.overlap(values)
	// Things are often named after people, so their labels need more than one case.
	enough := o.strong > 0 || o.weak*3 >= o.values && o.weak >= min(2, o.values)
	if c.isLabel() || t.isThing() && values.most(proseShape) {
		enough = o.strong*10 >= o.values || o.weak*4 > o.values*3 && o.weak >= 4
	}
	// Near people, it is they who type the titles, but for those of other things, such as city_name.
	isOwnTitle := c.name.head.is(titleWord) && (!c.name.owner.is(thingWord) || t.isThing())
	enough = enough || t.subject != unrelated && o.quoting > 0 && !c.name.head.is(thingWord) ||
		t.subject >= refersToPeople && isOwnTitle && o.weak*20 >= o.values
	switch {
	case enough && o.weak > 0:
		return cmp.Or(when(o.metMasked, Repeats), HoldsNames)
	case c.isLabel() || t.isThing():
		return ""
	}
	return when(values.resembles[Street]+values.resembles[Device] > 0 && !values.all(codeShape), HoldsNames)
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
	replaced := map[[2]string]bool{}
	for name, finding := range j.Gone {
		if j.Rules.Ruling(name).Mask != "" || finding.Advice == Mask && !finding.Answered {
			replaced[[2]string{name.Column, finding.Type}] = true
			replaced[[2]string{name.Schema + "." + name.Table, finding.Type}] = true
		}
	}
	for _, c := range columns {
		if !c.isOpen() {
			continue
		}
		_, isKnown := j.Known[c.table.copies[0].ColumnName(c.Name)]
		replaces := replaced[[2]string{c.Name, c.Type}] || replaced[[2]string{c.table.copies[0].String(), c.Type}]
		c.advise(when(replaces && !isKnown, Renamed))
		for _, source := range ruled[c.Name] {
			isOwn := func(value uint64) bool { return !slices.Contains(source.values.values, value) }
			if len(slices.DeleteFunc(slices.Clone(c.values.values), isOwn))*2 > len(c.values.values) {
				c.advise(Repeats)
			}
		}
	}
}

// shareForeignKeys masks both ends of a foreign key if either is, since they hold the same values.
func shareForeignKeys(columns []*column) {
	links := map[*column][]*column{}
	for _, c := range columns {
		other := c.referenced()
		if other != nil {
			links[c], links[other] = append(links[c], other), append(links[other], c)
		}
	}
	var spread func(from *column)
	spread = func(from *column) {
		for _, c := range links[from] {
			if c.isOpen() {
				c.advise(SharedKey)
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
		at := slices.Index(key.Columns, c.Name)
		if at >= 0 && at < len(key.TargetColumns) {
			wanted = func(other *column) bool { return other.Name == key.TargetColumns[at] }
		}
	}
	at := slices.IndexFunc(c.target.columns, wanted)
	if at >= 0 {
		return c.target.columns[at]
	}
	return nil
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
