package sqlite

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// unread is a schema version that no file has.
const unread = -1 << 40

// schema is sqlite_schema as of one version. Its maps are keyed by folded name.
type schema struct {
	version     int64
	fingerprint string
	// objects are sorted by name, and leave out SQLite's own tables.
	objects                      []*object
	relations, indexes, triggers map[string]*object
	// byRoot finds the table or index that is stored at a page.
	byRoot map[int32]*object
	// byVirtualTable finds a virtual table by the address that bytecode knows it by.
	byVirtualTable map[uintptr]*object
}

type object struct {
	kind, name, sql, fingerprint string
	// table is the name of the table that an index or a trigger belongs to, and otherwise the object's own.
	table string
	// A shadow table holds a virtual table's data under other column names, out of reach of its mask rules.
	virtual, shadow bool
}

// shadowSuffixes are those of the full-text and R-tree modules. SQLite's own
// marking would miss FTS3 and FTS4, which this build lacks.
var shadowSuffixes = []string{"config", "content", "data", "docsize", "idx", "node", "parent", "rowid", "segdir", "segments", "stat"}

// pinSchema starts a read transaction, which c.version.reset ends, and brings c.schema up to date.
func (c *conn) pinSchema() error {
	if _, err := c.version.step(); err != nil {
		return err
	}
	version := c.version.integer(0)
	if version == c.schema.version && !c.file.touched {
		return nil
	}
	s, err := c.readSchema(version)
	if err != nil {
		return err
	}
	if c.file.touched {
		if s.equal(c.schema) {
			c.file.touched = false
			return nil
		}
		// SQLite reads the schema again by itself only if the version differs.
		c.schema.version = unread
		if err := c.exec("PRAGMA writable_schema = RESET"); err != nil {
			return err
		}
		c.file.touched = false
	}
	for _, o := range s.objects {
		if o.virtual {
			c.adoptVirtual(s, o)
		}
	}
	// A virtual table compiles statements of its own at its first use, which the authorizer would deny.
	_ = c.exec("SELECT 1 FROM json_each('[]'), json_tree('[]'), jsonb_each('[]'), jsonb_tree('[]')")
	if err := c.call.Err(); err != nil {
		return err
	}
	c.schema, c.sizes = s, sizes{}
	return nil
}

func (c *conn) readSchema(version int64) (*schema, error) {
	s := &schema{
		version: version, byRoot: map[int32]*object{}, byVirtualTable: map[uintptr]*object{},
		relations: map[string]*object{}, indexes: map[string]*object{}, triggers: map[string]*object{},
	}
	byKind := map[string]map[string]*object{"table": s.relations, "view": s.relations, "index": s.indexes, "trigger": s.triggers}
	err := c.each(`SELECT type, name, tbl_name, sql, rootpage FROM main.sqlite_schema
		WHERE tbl_name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name, type`, func(row cursor) {
		o := &object{kind: row.text(0), name: row.text(1), table: row.text(2), sql: row.text(3)}
		root := int32(row.integer(4))
		o.fingerprint, o.virtual = digest(o.name, o.sql), o.kind == "table" && root == 0
		if names := byKind[o.kind]; names != nil {
			s.objects, names[fold(o.name)], s.byRoot[root] = append(s.objects, o), o, o
		}
	})
	for _, o := range s.objects {
		for name, definition := range o.addsTo() {
			if table := s.relations[name]; table != nil {
				table.fingerprint = digest(table.fingerprint, o.name, definition)
			}
		}
	}
	s.fingerprint = digestObjects(s.objects)
	return s, err
}

// addsTo gives what this object adds to the definitions of tables, by folded name. An index decides
// the order of a table's rows, and triggers and other tables' keys what a write to it sets off.
func (o *object) addsTo() map[string]string {
	if o.kind == "index" || o.kind == "trigger" {
		return map[string]string{fold(o.table): o.sql}
	}
	if o.kind != "table" || !strings.Contains(fold(o.sql), "references") {
		return nil
	}
	actions, target, previous := map[string]string{}, "", ""
	for token := range syntax.Tokens(syntax.SQLite, o.sql) {
		word := fold(token.Text)
		if previous == "references" {
			target = word
		} else if target != "" && (previous == "delete" || previous == "update") {
			actions[target] += " " + previous + " " + word
		}
		previous = word
	}
	return actions
}

// equal reports whether the same objects are stored at the same pages.
func (s *schema) equal(other *schema) bool {
	return s.version == other.version && s.fingerprint == other.fingerprint &&
		maps.EqualFunc(s.byRoot, other.byRoot, func(a, b *object) bool { return a.fingerprint == b.fingerprint })
}

func (c *conn) adoptVirtual(s *schema, table *object) {
	for _, suffix := range shadowSuffixes {
		if shadow := s.relations[fold(table.name)+"_"+suffix]; shadow != nil && shadow.kind == "table" && !shadow.virtual {
			shadow.shadow = true
		}
	}
	// This fails where the module is absent, as any use of the table will.
	query, err := c.prepare("SELECT 1 FROM main." + quote(table.name))
	if err != nil {
		return
	}
	defer query.finalize()
	code := query.program()
	if open := code.before(len(code), lib.OP_VOpen); open != nowhere {
		s.byVirtualTable[operand(&code[open])] = table
	}
}

// checkCurrent fails if the statement was analysed against definitions that have changed.
func (s *schema) checkCurrent(statement *wire.Statement) error {
	if statement.Catalog == nil || statement.Catalog.Fingerprint == s.fingerprint {
		return nil
	}
	changed := func(relation *catalog.Relation) bool {
		o := s.relations[fold(relation.Table)]
		return o == nil || o.shadow || o.fingerprint != relation.Fingerprint
	}
	if slices.ContainsFunc(statement.Relations, changed) || statement.Target != nil && changed(statement.Target) {
		return wire.ErrStale
	}
	return nil
}

func (c *conn) Changed(ctx context.Context, known *catalog.Catalog) (changed bool, err error) {
	err = c.reading(ctx, 0, func() error {
		changed = known.Fingerprint != c.schema.fingerprint
		return nil
	})
	return changed, err
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func digestObjects(objects []*object) string {
	fingerprints := make([]string, len(objects))
	for i, o := range objects {
		fingerprints[i] = o.fingerprint
	}
	slices.Sort(fingerprints)
	return digest(fingerprints...)
}

// fold lowers ASCII letters alone, as SQLite does to compare names.
func fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
		return name
	}
	folded := []byte(name)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

func quote(name string) string { return syntax.SQLite.QuoteName(name) }

func isBlank(text string) bool { return strings.Trim(text, " \t\r\n\f;") == "" }
