package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// A table's surroundings are what a write to it sets off, and its own definition does not
// show: its triggers, other tables' foreign keys, and whether the account would see those.

// maxSearchedTables bounds the search for foreign keys from other databases on MariaDB, which opens every table for it.
const maxSearchedTables = 2000

var inUserSchemas = "TABLE_SCHEMA NOT IN ('" + strings.Join(systemSchemas, "', '") + "')"

// addSurroundings completes a catalog whose relations the describers have read.
func (c *conn) addSurroundings(found *catalog.Catalog, describers []*describer) error {
	var served []string
	for _, d := range describers {
		served = append(served, d.schema)
	}
	shown, err := c.addTriggers(describers)
	if err != nil {
		return err
	}
	crossings, complete, err := c.findCrossings()
	if err != nil {
		return err
	}
	found.HidesKeys = !complete || !shown.allTables
	found.Outside, err = c.readForeignKeys(c.referringSchemas(served, crossings)[len(served):])
	return err
}

// addTriggers gives the describers' relations their triggers, and returns what the account is shown.
func (c *conn) addTriggers(describers []*describer) (visibility, error) {
	shown, err := c.readVisibility()
	if err != nil {
		return shown, err
	}
	var triggers []*request
	for _, d := range describers {
		triggers = append(triggers, d.triggerQuery())
		for _, relation := range d.relations {
			relation.HidesTriggers = !shown.triggersOf(relation.Name)
		}
	}
	return shown, c.run(triggers...)
}

func (d *describer) triggerQuery() *request {
	sql := "SELECT EVENT_OBJECT_TABLE, TRIGGER_NAME, EVENT_MANIPULATION, ACTION_TIMING, ACTION_STATEMENT" +
		" FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = " + quoteText(d.schema)
	if d.table != "" {
		sql += " AND EVENT_OBJECT_TABLE = " + quoteText(d.table)
	}
	return &request{sql: sql + " ORDER BY TRIGGER_NAME", width: 5, each: func(r row) {
		relation := d.relation(r.text(0))
		if relation != nil {
			relation.Triggers = append(relation.Triggers, catalog.Trigger{
				Name: r.text(1), Events: catalog.EventsNamed(r.text(2)), Fingerprint: digest(r.text(3), r.text(4)),
			})
		}
	}}
}

// crossing says that a table of one database has a foreign key into another.
type crossing struct{ from, to string }

// findCrossings searches the whole server, unless that would be too much work for it.
func (c *conn) findCrossings() (crossings []crossing, complete bool, err error) {
	tables := 0
	if c.flavour == mariadbFlavour {
		count := "SELECT COUNT(TABLE_NAME) FROM information_schema.TABLES WHERE " + inUserSchemas
		err = c.run(&request{sql: count, each: func(r row) { tables = r.number(0) }})
	}
	if err != nil || tables > maxSearchedTables {
		return nil, false, err
	}
	err = c.run(&request{
		sql: "SELECT DISTINCT TABLE_SCHEMA, REFERENCED_TABLE_SCHEMA FROM information_schema.KEY_COLUMN_USAGE" +
			" WHERE REFERENCED_TABLE_SCHEMA <> TABLE_SCHEMA AND " + inUserSchemas + " ORDER BY 1, 2",
		width: 2, each: func(r row) { crossings = append(crossings, crossing{r.text(0), r.text(1)}) },
	})
	return crossings, true, err
}

// referringSchemas adds to some databases all those whose foreign keys lead into them.
func (c *conn) referringSchemas(schemas []string, crossings []crossing) []string {
	schemas = slices.Clone(schemas)
	for i := 0; i < len(schemas); i++ {
		for _, key := range crossings {
			if c.sameName(key.to, schemas[i]) && !slices.Contains(schemas, key.from) {
				schemas = append(schemas, key.from)
			}
		}
	}
	return schemas
}

// readForeignKeys gives the tables that have foreign keys, and nothing else of them.
func (c *conn) readForeignKeys(schemas []string) (tables []*catalog.Relation, err error) {
	for _, schema := range schemas {
		d := c.describer(schema, "")
		d.sparse = true
		if err := c.run(d.foreignKeyQueries()...); err != nil {
			return nil, err
		}
		tables = append(tables, d.finish()...)
	}
	return tables, nil
}

// interest says whose triggers matter, and which tables' referring keys.
type interest struct{ triggers, keys func(catalog.Name) bool }

var everything = interest{func(catalog.Name) bool { return true }, func(catalog.Name) bool { return true }}

// surroundingsOf lists what is of interest in a catalog, in a form to compare.
func surroundingsOf(known *catalog.Catalog, wanted interest) (facts []string) {
	for _, relation := range slices.Concat(known.Relations, known.Outside) {
		if wanted.triggers(relation.Name) && (relation.HidesTriggers || relation.Triggers != nil) {
			facts = append(facts, fmt.Sprint(relation.Name, relation.HidesTriggers, relation.Triggers))
		}
		for _, key := range relation.ForeignKeys {
			if wanted.keys(key.Target) {
				facts = append(facts, fmt.Sprint(relation.Name, key))
			}
		}
	}
	slices.Sort(facts)
	return facts
}

// effects lists a write's surroundings, inside its transaction.
func (c *conn) effects(statement wire.Statement) ([]string, error) {
	return c.checkSurroundings(statement, false)
}

// checkSurroundings lists a write's surroundings, and fails with ErrStale unless they are those of its
// catalog. Without search, it reads only the databases that are known to have keys into the target's.
func (c *conn) checkSurroundings(statement wire.Statement, search bool) ([]string, error) {
	known := statement.Catalog
	if statement.Tier != syntax.TierWrite || statement.Target == nil || known == nil {
		return nil, nil
	}
	// Rows that a cascade changes fire no triggers, so only the target's matter.
	d := c.describer(statement.Target.Schema, statement.Target.Table)
	d.sparse = true
	target := d.relation(d.table)
	_, err := c.addTriggers([]*describer{d})
	if err != nil {
		return nil, err
	}
	live := &catalog.Catalog{Relations: []*catalog.Relation{target}}

	reached := map[catalog.Name]bool{}
	if statement.Cascade {
		for _, relation := range slices.Concat(reliedOn(statement), known.Outside) {
			reached[c.folded(relation.Name)] = true
		}
		crossings := knownCrossings(known)
		if search {
			found, _, err := c.findCrossings()
			if err != nil {
				return nil, err
			}
			crossings = append(crossings, found...)
		}
		if live.Outside, err = c.readForeignKeys(c.referringSchemas([]string{target.Schema}, crossings)); err != nil {
			return nil, err
		}
	}
	wanted := interest{
		triggers: func(name catalog.Name) bool { return name == target.Name },
		keys:     func(name catalog.Name) bool { return reached[c.folded(name)] },
	}
	facts := surroundingsOf(live, wanted)
	if !slices.Equal(facts, surroundingsOf(known, wanted)) {
		return nil, wire.ErrStale
	}
	return facts, nil
}

func (s *session) folded(name catalog.Name) catalog.Name {
	if s.foldsNames {
		return catalog.Name{Schema: strings.ToLower(name.Schema), Table: strings.ToLower(name.Table)}
	}
	return name
}

func knownCrossings(known *catalog.Catalog) (crossings []crossing) {
	for _, relation := range slices.Concat(known.Relations, known.Outside) {
		for _, key := range relation.ForeignKeys {
			if key.Target.Schema != relation.Schema {
				crossings = append(crossings, crossing{relation.Schema, key.Target.Schema})
			}
		}
	}
	return crossings
}

// visibility is what the account's grants let it see. A grant that is not understood shows nothing.
type visibility struct {
	allTables, allTriggers bool
	// triggers holds the tables with the TRIGGER privilege; the table is empty for a whole database.
	triggers map[catalog.Name]bool
}

func (v visibility) triggersOf(table catalog.Name) bool {
	return v.allTriggers || v.triggers[table] || v.triggers[catalog.Name{Schema: table.Schema}]
}

var grantPatternUnescaper = strings.NewReplacer(`\\`, `\`, `\_`, `_`, `\%`, `%`)

func (c *conn) readVisibility() (visibility, error) {
	v := visibility{triggers: map[catalog.Name]bool{}}
	revoked := false
	err := c.run(&request{sql: "SHOW GRANTS", each: func(r row) {
		tokens := slices.Collect(syntax.Tokens(syntax.MySQL, r.text(0)))
		on := slices.IndexFunc(tokens, func(t syntax.Token) bool { return t.Kind == syntax.TokenWord && t.Text == "ON" })
		if on < 1 || on+3 >= len(tokens) || tokens[on+2].Text != "." {
			return
		}
		revoked = revoked || tokens[0].Text == "REVOKE"
		names, schema, table := privilegeNames(tokens[1:on]), tokens[on+1], tokens[on+3]
		has := func(name string) bool {
			return slices.Contains(names, name) || slices.Contains(names, "ALL PRIVILEGES")
		}
		switch {
		case schema.Kind == syntax.TokenSign:
			v.allTables, v.allTriggers = v.allTables || has("SELECT"), v.allTriggers || has("TRIGGER")
		case has("TRIGGER") && table.Kind == syntax.TokenSign:
			v.triggers[catalog.Name{Schema: grantPatternUnescaper.Replace(schema.Text)}] = true
		case has("TRIGGER"):
			v.triggers[catalog.Name{Schema: schema.Text, Table: table.Text}] = true
		}
	}})
	if revoked {
		v = visibility{}
	}
	v.allTriggers = v.allTriggers || c.flavour == mariadbFlavour && namesTriggersToWriters(c.version)
	return v, err
}

// namesTriggersToWriters reports whether a version of MariaDB has the fix for MDEV-37474, and so
// lists a table's triggers to any account that may write to it.
func namesTriggersToWriters(version int) bool {
	firstOfSeries := []int{101116, 110410, 110806, 120202}
	return version >= 120301 ||
		slices.ContainsFunc(firstOfSeries, func(first int) bool { return version/100 == first/100 && version >= first })
}
