package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// maxLevels is how far definitions are followed from those that a statement names.
const maxLevels = 8

// relationClass is the id of pg_class.
const relationClass = "1259"

// object is a row of a system catalog.
type object struct{ class, id string }

func (c *conn) Definitions(ctx context.Context, statement wire.Statement) (definitions wire.Definitions, err error) {
	err = c.transact(ctx, ownTimeout, func(ctx context.Context) error {
		var pathChanged bool
		if err := c.exchange(ctx, beginRead, c.settingsFor(statement, &pathChanged)); err != nil {
			return err
		}
		if definitions, err = c.define(ctx, statement); err != nil || statement.Catalog == nil {
			return err
		}
		// The hash will stand in for this check, so it must describe what was analysed.
		return c.exchange(ctx, c.newCheck(statement, false, &pathChanged).step, rollback)
	})
	return definitions, c.staleIfChanged(ctx, statement, err)
}

// checkHash fails with ErrStale unless the statement's definitions are still those of its hash.
func (c *conn) checkHash(ctx context.Context, statement wire.Statement) error {
	if statement.Hash == "" {
		return nil
	}
	definitions, err := c.define(ctx, statement)
	if err == nil && definitions.Hash != statement.Hash {
		return wire.ErrStale
	}
	return err
}

// switchSQL changes four settings, and answers with what they were.
const switchSQL = `SELECT pg_catalog.current_setting('search_path'), pg_catalog.current_setting('TimeZone'),
	pg_catalog.current_setting('jit'), pg_catalog.current_setting('plan_cache_mode'),
	pg_catalog.num_nulls(pg_catalog.set_config('search_path', $1, true), pg_catalog.set_config('TimeZone', $2, true),
	pg_catalog.set_config('jit', $3, true), pg_catalog.set_config('plan_cache_mode', $4, true))`

// walkSettings make definitions print alike in every session, and have the walk's queries planned once.
var walkSettings = []string{systemPath, "UTC", "off", "force_generic_plan"}

// walk collects the objects that a statement reaches.
type walk struct {
	conn    *conn
	found   map[object]bool
	effects map[string]bool
	dropped []string
	// plain holds the partitions that need no walk, each with what the hash takes of it.
	plain map[object]string
	// frontier holds the objects of the current level that have not been followed yet.
	frontier []object
}

// define works inside the open transaction, and leaves its settings as they were.
func (c *conn) define(ctx context.Context, statement wire.Statement) (wire.Definitions, error) {
	var settings []string
	err := c.exchange(ctx, step{sql: switchSQL, reused: true, args: walkSettings, width: 5, each: func(r row) error {
		settings = []string{r.text(0), r.text(1), r.text(2), r.text(3)}
		return nil
	}})
	if err == nil && settings == nil {
		err = c.lose(errMalformed)
	}
	w := &walk{conn: c, found: map[object]bool{}, effects: map[string]bool{}, plain: map[object]string{}}
	if err == nil {
		err = w.start(ctx, statement)
	}
	if err == nil {
		err = w.follow(ctx)
	}
	if err != nil {
		return wire.Definitions{}, err
	}
	digests := slices.Collect(maps.Values(w.plain))
	err = c.exchange(ctx, step{sql: describeSQL, reused: true, args: objectArgs(slices.Collect(maps.Keys(w.found))), width: 2, each: func(r row) error {
		digests = append(digests, r.text(0))
		if statement.Tier > syntax.TierRead && !r[1].Null {
			w.effects[r.text(1)] = true
		}
		return nil
	}}, step{sql: switchSQL, reused: true, args: settings})
	if err != nil {
		return wire.Definitions{}, err
	}
	slices.Sort(digests)
	sum := sha256.Sum256([]byte(settings[0] + strings.Join(digests, "") + strings.Join(w.dropped, "\x00")))
	return wire.Definitions{Hash: hex.EncodeToString(sum[:]), Effects: slices.Sorted(maps.Keys(w.effects)), Dropped: w.dropped}, nil
}

func (w *walk) add(o object) {
	if !w.found[o] && w.plain[o] == "" {
		w.found[o], w.frontier = true, append(w.frontier, o)
	}
}

// start finds what the statement names, and what else its CASCADE or its deletions could reach.
func (w *walk) start(ctx context.Context, statement wire.Statement) error {
	var schemas, tables, path, named []string
	if statement.Catalog != nil {
		path = statement.Catalog.SearchPath
	}
	if err := w.findPlainPartitions(ctx, statement); err != nil {
		return err
	}
	for _, relation := range statement.Relations {
		schemas, tables = append(schemas, relation.Schema), append(tables, relation.Table)
	}
	isDDL := strconv.FormatBool(statement.Tier >= syntax.TierDDL)
	err := w.conn.exchange(ctx, step{
		sql: namedSQL, reused: true, args: []string{array(schemas), array(tables), array(path), array(statement.Calls), isDDL},
		width: 3, each: func(r row) error {
			o := object{r.text(0), r.text(1)}
			if w.add(o); r.flag(2) && w.found[o] {
				named = append(named, r.text(1))
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	if !statement.Cascade {
		return nil
	}
	if statement.Tier > syntax.TierWrite && statement.Verb != "TRUNCATE" {
		return w.findDropped(ctx, statement, path, named)
	}
	return w.conn.exchange(ctx, step{sql: referringSQL, reused: true, args: []string{array(named)}, width: 2, each: func(r row) error {
		w.add(object{r.text(0), r.text(1)})
		return nil
	}})
}

// findPlainPartitions leaves out the target, and all those of DDL, which may change any part of one.
func (w *walk) findPlainPartitions(ctx context.Context, statement wire.Statement) error {
	var parents []string
	for _, relation := range statement.Relations {
		if relation.PartitionKey != nil {
			parents = append(parents, fingerprintOf(relation).oid)
		}
	}
	if parents == nil || statement.Tier > syntax.TierWrite {
		return nil
	}
	return w.conn.exchange(ctx, step{sql: plainPartitionsSQL, reused: true, args: []string{array(parents)}, width: 2,
		each: func(r row) error {
			if statement.Target == nil || fingerprintOf(statement.Target).oid != r.text(0) {
				w.plain[object{relationClass, r.text(0)}] = r.text(1)
			}
			return nil
		}})
}

// findDropped lists what DDL with CASCADE takes along. Printing the definitions of all that would lock it.
func (w *walk) findDropped(ctx context.Context, statement wire.Statement, path, relations []string) error {
	tree, err := syntax.Parse(syntax.Postgres, statement.SQL)
	if err != nil || tree.Command == nil {
		return err
	}
	command := tree.Command
	kind, objects := command.Object, slices.Concat(command.Relations, command.Objects)
	var schemas, names, columns []string
	if statement.Verb != "DROP" {
		kind, objects = "PART", command.Objects
	}
	for _, name := range objects {
		schemas, names = append(schemas, ""), append(names, name.Last().Text)
		if len(name) > 1 {
			schemas[len(schemas)-1] = name[len(name)-2].Text
		}
	}
	for _, change := range command.Changes {
		if change.Kind == syntax.DropColumn {
			columns = append(columns, change.Column.Text)
		}
	}
	args := []string{kind, array(schemas), array(names), array(path), array(relations), array(columns)}
	return w.conn.exchange(ctx, step{sql: droppedSQL, args: args, width: 1, each: func(r row) error {
		w.dropped = append(w.dropped, r.text(0))
		return nil
	}})
}

// follow adds all that the frontier leads to, level by level.
func (w *walk) follow(ctx context.Context) error {
	for level := 0; len(w.frontier) > 0; level++ {
		if level > maxLevels {
			return wire.ErrTooDeep
		}
		var deeper []object
		for len(w.frontier) > 0 {
			args := objectArgs(w.frontier)
			w.frontier = nil
			err := w.conn.exchange(ctx, step{sql: edgesSQL, reused: true, args: args, width: 3, each: func(r row) error {
				if o := (object{r.text(0), r.text(1)}); r.flag(2) {
					w.add(o)
				} else {
					deeper = append(deeper, o)
				}
				return nil
			}})
			if err != nil {
				return err
			}
		}
		for _, o := range deeper {
			w.add(o)
		}
	}
	return nil
}

func objectArgs(objects []object) []string {
	classes, ids := make([]string, len(objects)), make([]string, len(objects))
	for i, o := range objects {
		classes[i], ids[i] = o.class, o.id
	}
	return []string{array(classes), array(ids)}
}
