package scan

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// minTenants is how many schemas must repeat a table for them to count as tenants.
const minTenants = 3

// subject says how near a table's rows are to people.
type subject uint8

const (
	// unrelated is a table of things or a look-up table with no tie to people, or any table where there are none.
	unrelated subject = iota
	// undecided has shown neither a tie to people nor that it has none.
	undecided
	// refersToPeople has a key to a person, or to a table that has, or holds some personal column.
	refersToPeople
	aboutPeople
)

// table is a stored table, or the same one in each tenant's schema, which are judged as one.
type table struct {
	copies  []*catalog.Relation
	name    *name
	subject subject
	columns []*column
	// isOwnerless marks a table of things that has no key to a person.
	isOwnerless bool
	// referrers are the tables that have a key to this one.
	referrers []*table
	// sampled is set once its values have been read, long if it has firstRows or more, and partly if some were left out.
	sampled, long, partly bool
}

// column is a stored column, or one path of a JSON column.
type column struct {
	*catalog.Column
	table *table
	name  *name
	// kind is the declared one, even where SQLite does not enforce it.
	kind catalog.TypeKind
	// isKey marks the primary key, and target is the table that a foreign key or the name points to.
	isKey  bool
	target *table
	values *profile

	// judged columns get a finding. Masked is why another one is hidden already, if it is.
	judged bool
	masked Reason
	// vouched says that the human wrote a plain rule for it, and disputable that an earlier scan did.
	vouched, disputable bool
	// problem says why it could not be sampled.
	problem Problem
	finding Finding
}

// isThing reports whether the table's name says that its rows are products, places or the like.
func (t *table) isThing() bool { return t.name.head.is(thingWord) && !t.name.head.is(personWord) }

// listsKinds reports whether the table's name is like order_status or customer_segments.
func (t *table) listsKinds() bool { return t.name.head.is(kindWord) && !t.name.head.is(recordWord) }

// keepsSecrets reports whether the table is one of sessions, tokens, invitations or one-time codes.
func (t *table) keepsSecrets() bool {
	namesSecret := t.name.others.is(secretTableWord) || t.name.reason == Secret || t.name.reason == Password
	return t.name.head.is(secretTableWord) || namesSecret && !t.name.head.is(personWord|thingWord|recordWord)
}

// readTables describes the stored tables by their names and keys alone.
func readTables(schema *catalog.Catalog, names nameReader) (tables []*table) {
	alike := map[string][]*catalog.Relation{}
	var layouts []string
	for _, relation := range schema.Relations {
		if !relation.IsScanned() {
			continue
		}
		var layout strings.Builder
		layout.WriteString(relation.Table)
		for i := range relation.Columns {
			layout.WriteString("\x00" + relation.Columns[i].Name)
		}
		if alike[layout.String()] == nil {
			layouts = append(layouts, layout.String())
		}
		alike[layout.String()] = append(alike[layout.String()], relation)
	}
	for _, layout := range layouts {
		together := len(alike[layout])
		if together < minTenants {
			together = 1
		}
		for copies := range slices.Chunk(alike[layout], together) {
			tables = append(tables, newTable(copies, names))
		}
	}
	linkTables(tables)
	spreadSubjects(tables)
	for _, t := range tables {
		t.isOwnerless = t.isThing() && t.subject == unrelated
	}
	return tables
}

func newTable(copies []*catalog.Relation, names nameReader) *table {
	relation := copies[0]
	t := &table{copies: copies, name: names.read(relation.Table, relation.Comment)}
	words := t.name.words
	if len(words) > 1 && t.name.head.is(descriptionWord) && t.name.owner.is(personWord|thingWord) {
		t.name = names.read(words[len(words)-2], "") // user_details is about users.
	}
	for i := range relation.Columns {
		stored := &relation.Columns[i]
		c := &column{Column: stored, table: t, name: names.read(stored.Name, stored.Comment), values: &profile{}}
		c.kind, c.isKey = declaredKind(stored), slices.Equal(relation.PrimaryKey(), []string{stored.Name})
		t.columns = append(t.columns, c)
	}
	hasOwn := func(c *column) bool {
		describesPerson := slices.Contains([]Reason{PersonName, Email, BirthDate, Gender}, c.name.reason)
		return describesPerson && !c.name.doubtful && c.name.owner == 0 && c.name.fits(c.kind)
	}
	isContact := !t.name.doubtful && slices.Contains([]Reason{Street, Email, Phone, Identity, Account}, t.name.reason)
	switch {
	case t.name.head.is(personWord), isContact && t.name.endsInTerm && !t.name.belongsToThing():
		t.subject = aboutPeople
	case !t.name.head.is(thingWord|recordWord|kindWord) && slices.ContainsFunc(t.columns, hasOwn):
		t.subject = aboutPeople
	case t.name.others.is(personWord) && !t.isThing() && !t.listsKinds():
		t.subject = refersToPeople
	}
	return t
}

// linkTables finds what each column points to: by its foreign key, or else by its name, as Rails writes them.
func linkTables(tables []*table) {
	byName, byNoun := map[catalog.Name]*table{}, map[string]*table{}
	for _, t := range tables {
		for _, relation := range t.copies {
			byName[relation.Name] = t
		}
		for _, noun := range lastNoun(t.name.words) {
			// Of orders and archived_orders, the shorter is meant.
			if byNoun[noun] == nil || len(t.name.words) < len(byNoun[noun].name.words) {
				byNoun[noun] = t
			}
		}
	}
	for _, t := range tables {
		for _, c := range t.columns {
			if c.name.head.is(idWord) || c.kind == catalog.KindUUID {
				nouns := slices.DeleteFunc(slices.Clone(c.name.words),
					func(word string) bool { return meaningOf(word).is(idWord) })
				for _, noun := range lastNoun(nouns) {
					if byNoun[noun] != nil && byNoun[noun] != t {
						c.target = byNoun[noun]
					}
				}
			}
			for _, key := range t.copies[0].ForeignKeys {
				if slices.Contains(key.Columns, c.Name) {
					c.target = byName[key.Target]
				}
			}
			t.follow(c)
		}
	}
}

func lastNoun(words []string) []string {
	if len(words) == 0 {
		return nil
	}
	return singulars(words[len(words)-1])
}

func (t *table) follow(c *column) {
	// Who last edited a product does not make it personal.
	if t.isThing() && (c.name.others | c.name.head).is(auditWord) {
		return
	}
	if c.target != nil {
		c.target.referrers = append(c.target.referrers, t)
	}
	namesPerson := c.name.head.is(personWord) && c.kind.HoldsNoText() && c.kind != catalog.KindBoolean ||
		c.name.head.is(idWord) && c.name.owner.is(personWord)
	if namesPerson {
		t.subject = max(t.subject, refersToPeople)
	}
}

// spreadSubjects marks every table that refers to people through others. The trail ends
// at a table of things: an order line is not personal because its product has a seller.
func spreadSubjects(tables []*table) {
	var visit func(t *table)
	visit = func(t *table) {
		for _, referrer := range t.referrers {
			if t.subject >= refersToPeople && !t.isThing() && referrer.subject < refersToPeople {
				referrer.subject = refersToPeople
				visit(referrer)
			}
		}
	}
	for _, t := range tables {
		visit(t)
	}
}

// presumeNearPeople has each table of a database with people in it earn being far from them: by its
// name, or as a short list that others refer to. A key that leads nowhere known may lead to a person.
func presumeNearPeople(tables []*table) {
	if !slices.ContainsFunc(tables, func(t *table) bool { return t.subject == aboutPeople }) {
		return
	}
	isLooseKey := func(c *column) bool {
		return c.name.head.is(idWord) && c.target == nil && !c.name.owner.is(thingWord|kindWord|partyWord) &&
			c != c.table.columns[0] && !c.isKey
	}
	for _, t := range tables {
		switch {
		case t.isThing():
		case slices.ContainsFunc(t.columns, isLooseKey):
			t.subject = max(t.subject, refersToPeople)
		case t.long || len(t.referrers) == 0 && !t.listsKinds():
			t.subject = max(t.subject, undecided)
		}
	}
}

// isAboutPatients reports whether the rows are patients, or have a key to one, or the table is named for health or the like.
func (t *table) isAboutPatients() bool {
	isNamed := (t.name.head | t.name.others).is(patientWord) || t.name.reason == Sensitive && !t.isThing()
	return isNamed || slices.ContainsFunc(t.columns, func(c *column) bool {
		return c.name.head.is(idWord) && c.name.owner.is(patientWord) ||
			c.target != nil && c.target.name.head.is(patientWord)
	})
}

// attributeColumn returns the keys' column of a key-value table, or nil.
func (t *table) attributeColumn() *column {
	if !slices.ContainsFunc(t.columns, (*column).holdsAttributes) {
		return nil
	}
	for _, c := range t.columns {
		if c.name.head.is(attributeWord) && !c.kind.HoldsNoText() {
			return c
		}
	}
	return nil
}

func (c *column) holdsAttributes() bool {
	return (c.name.head | c.name.owner).is(valueWord) && !c.name.head.is(kindWord|idWord) && !c.kind.HoldsNoText()
}

// declaredKinds is in the order of SQLite's own rules for a type's name.
var declaredKinds = []struct {
	word string
	kind catalog.TypeKind
}{
	{"bool", catalog.KindBoolean}, {"json", catalog.KindJSON}, {"char", catalog.KindText}, {"text", catalog.KindText},
	{"clob", catalog.KindText}, {"blob", catalog.KindBinary}, {"date", catalog.KindTemporal},
	{"time", catalog.KindTemporal}, {"interval", catalog.KindTemporal}, {"int", catalog.KindInteger},
	{"real", catalog.KindFloat}, {"floa", catalog.KindFloat}, {"double", catalog.KindFloat},
	{"dec", catalog.KindDecimal}, {"num", catalog.KindDecimal}, {"uuid", catalog.KindUUID},
}

// declaredKind says what a column is meant for, where the engine does not hold it to that.
func declaredKind(stored *catalog.Column) catalog.TypeKind {
	if stored.Kind != catalog.KindUnknown {
		return stored.Kind
	}
	declared := strings.ToLower(stored.Type)
	isCompound := strings.ContainsAny(declared, `[."_`) || isGeometry(stored) || strings.Contains(declared, "range")
	for _, entry := range declaredKinds {
		if !isCompound && strings.Contains(declared, entry.word) {
			return entry.kind
		}
	}
	return catalog.KindUnknown
}

func isGeometry(stored *catalog.Column) bool {
	declared := strings.ToLower(stored.Type)
	return strings.HasPrefix(declared, "point") || strings.Contains(declared, "geometry") ||
		strings.Contains(declared, "geography")
}
