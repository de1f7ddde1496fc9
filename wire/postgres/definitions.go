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

// The events of a write, as pg_trigger numbers them.
const (
	onInsert   = 4
	onDelete   = 8
	onUpdate   = 16
	onTruncate = 32
)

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
	w := &walk{conn: c, found: map[object]bool{}, effects: map[string]bool{}}
	if err == nil {
		err = w.start(ctx, statement)
	}
	if err == nil {
		err = w.follow(ctx)
	}
	if err != nil {
		return wire.Definitions{}, err
	}
	var digests []string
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
	sum := sha256.Sum256([]byte(settings[0] + strings.Join(digests, "")))
	return wire.Definitions{Hash: hex.EncodeToString(sum[:]), Effects: slices.Sorted(maps.Keys(w.effects))}, nil
}

func (w *walk) add(o object) {
	if !w.found[o] {
		w.found[o], w.frontier = true, append(w.frontier, o)
	}
}

// start finds what the statement names, and what it changes.
func (w *walk) start(ctx context.Context, statement wire.Statement) error {
	var schemas, tables, path, named []string
	for _, relation := range statement.Relations {
		schemas, tables = append(schemas, relation.Schema), append(tables, relation.Table)
	}
	if statement.Catalog != nil {
		path = statement.Catalog.SearchPath
	}
	isDDL := strconv.FormatBool(statement.Tier >= syntax.TierDDL)
	err := w.conn.exchange(ctx, step{
		sql: namedSQL, reused: true, args: []string{array(schemas), array(tables), array(path), array(statement.Calls), isDDL},
		width: 3, each: func(r row) error {
			if w.add(object{r.text(0), r.text(1)}); r.flag(2) {
				named = append(named, r.text(1))
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	reached := func(sql string, args ...string) error {
		return w.conn.exchange(ctx, step{sql: sql, reused: true, args: args, width: 3, each: func(r row) error {
			if w.add(object{r.text(0), r.text(1)}); !r[2].Null {
				w.effects[r.text(2)] = true
			}
			return nil
		}})
	}
	written := statement.Relations
	switch {
	case statement.Verb == "TRUNCATE":
	case statement.Cascade:
		return reached(droppedSQL, array(named))
	case statement.Tier != syntax.TierWrite:
		return nil
	case statement.Target != nil:
		written = append(written[:0:0], statement.Target)
	}
	for _, relation := range written {
		if err := reached(writtenSQL, relation.Schema, relation.Table, strconv.Itoa(events(statement)), strconv.FormatBool(statement.Cascade)); err != nil {
			return err
		}
	}
	return nil
}

// events is what a write may do to its target: an upsert or a MERGE says so in its own words.
func events(statement wire.Statement) int {
	byWord := map[string]int{"INSERT": onInsert, "UPDATE": onUpdate, "DELETE": onDelete}
	if statement.Verb == "TRUNCATE" {
		return onTruncate
	}
	found := 0
	for token := range syntax.Tokens(syntax.Postgres, statement.SQL) {
		if token.Kind == syntax.TokenWord {
			found |= byWord[strings.ToUpper(token.Text)]
		}
	}
	return found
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
