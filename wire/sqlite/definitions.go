package sqlite

import (
	"context"
	"maps"
	"slices"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// reach is what SQLite reports while it compiles a statement together with
// the views, triggers and foreign key actions that the statement sets off.
type reach struct {
	objects map[*object]bool
	// written holds the tables that triggers change.
	written []*object
}

func newReach() *reach { return &reach{objects: map[*object]bool{}} }

func (r *reach) note(s *schema, action int32, first, second, within string) {
	subject := s.relations[fold(first)]
	switch action {
	case lib.SQLITE_FUNCTION:
		subject = nil
	case lib.SQLITE_ALTER_TABLE, lib.SQLITE_CREATE_INDEX, lib.SQLITE_DROP_INDEX, lib.SQLITE_CREATE_TRIGGER, lib.SQLITE_DROP_TRIGGER:
		subject = s.relations[fold(second)]
	case lib.SQLITE_INSERT, lib.SQLITE_UPDATE, lib.SQLITE_DELETE:
		if subject != nil && within != "" && !slices.Contains(r.written, subject) {
			r.written = append(r.written, subject)
		}
	}
	for _, o := range []*object{subject, s.relations[fold(within)], s.triggers[fold(within)]} {
		if o != nil {
			r.objects[o] = true
		}
	}
}

func (r *reach) definitions(s *schema, statement *wire.Statement) wire.Definitions {
	for _, relation := range statement.Relations {
		if o := s.relations[fold(relation.Table)]; o != nil {
			r.objects[o] = true
		}
	}
	if statement.Tier > syntax.TierRead {
		for _, o := range s.objects {
			// A unique index decides what REPLACE deletes, and DDL takes indexes and triggers along.
			if r.objects[s.relations[fold(o.table)]] && (o.kind == "index" || statement.Tier > syntax.TierWrite) {
				r.objects[o] = true
			}
		}
	}
	var effects []string
	for _, table := range r.written {
		effects = append(effects, "a trigger's changes to "+table.name)
	}
	return wire.Definitions{Hash: digestObjects(slices.Collect(maps.Keys(r.objects))), Effects: effects}
}

func (c *conn) Definitions(ctx context.Context, statement wire.Statement) (definitions wire.Definitions, err error) {
	err = c.reading(ctx, statement.Timeout, func() error {
		if err := c.schema.checkCurrent(&statement); err != nil {
			return err
		}
		reached := newReach()
		compiled, err := c.compile(statement.SQL, statement.Tier, statement.Access, reached)
		if err == nil {
			compiled.finalize()
			definitions = reached.definitions(c.schema, &statement)
		}
		return err
	})
	return definitions, err
}

// compileCurrent compiles a statement if it still means what it did when it was analysed and approved.
func (c *conn) compileCurrent(statement *wire.Statement, tier syntax.Tier) (cursor, error) {
	if err := c.schema.checkCurrent(statement); err != nil {
		return cursor{}, err
	}
	if statement.Hash == "" {
		return c.compile(statement.SQL, tier, statement.Access, nil)
	}
	reached := newReach()
	compiled, err := c.compile(statement.SQL, tier, statement.Access, reached)
	if err == nil && reached.definitions(c.schema, statement).Hash != statement.Hash {
		compiled.finalize()
		return cursor{}, wire.ErrStale
	}
	return compiled, err
}
