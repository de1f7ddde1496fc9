package mysql

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// A statement is followed, in its own transaction, by a glance at each relation
// that it relies on. The transaction still holds the statement's metadata
// locks, so the glance sees the very definitions that the statement used.
//
// A glance is SHOW CREATE TABLE, many times cheaper than information_schema. Its
// text means nothing to us: a fingerprint ties it to a stamp of the catalog.

// fingerprint says which stamp a relation has while a glance gives this sum.
type fingerprint struct {
	sum [sha256.Size]byte
	// stamp is empty for a relation that does not exist.
	stamp string
	// denied says that the account may not SHOW CREATE it, so a glance reads information_schema.
	denied bool
}

type glance struct {
	name     catalog.Name
	requests []*request
	hash     hash.Hash
	// described takes the rows of a glance at information_schema.
	described *describer
}

func (c *conn) glanceAt(name catalog.Name, denied bool) *glance {
	g := &glance{name: name, hash: sha256.New()}
	if denied {
		g.described = c.describer(name.Schema, name.Table)
		g.requests = g.described.queries()
		return g
	}
	g.requests = []*request{{
		sql:   "SHOW CREATE TABLE " + quoteName(name),
		width: 2,
		each:  func(r row) { hashDefinition(g.hash, r[1].Data) },
	}}
	return g
}

// hashDefinition leaves out the table's next id, which every insert moves.
func hashDefinition(to hash.Hash, definition []byte) {
	const engine, nextID = "\n) ENGINE=", " AUTO_INCREMENT="
	if start := bytes.Index(definition, []byte(engine)); start >= 0 {
		end := start + len(engine)
		end += max(bytes.IndexByte(definition[end:], ' '), 0)
		to.Write(definition[:end])
		definition = definition[end:]
		if rest, found := bytes.CutPrefix(definition, []byte(nextID)); found {
			definition = bytes.TrimLeft(rest, "0123456789")
		}
	}
	to.Write(definition)
}

func (g *glance) denied() bool { return hasCode(g.requests[0].err, codeTableDenied) }

// isUnusable reports a relation that is missing, or a view that has lost its tables or its definer.
func isUnusable(err error) bool {
	return hasCode(err, codeNoSuchTable, codeNoSuchDatabase, codeBrokenView, codeNoDefiner, codeAccessDenied)
}

// sum digests what the glance saw. A relation that is missing or hidden has a sum too.
func (g *glance) sum() (sum [sha256.Size]byte, err error) {
	if !g.denied() && !isUnusable(g.requests[0].err) {
		err = firstFailure(g.requests)
	}
	if g.described != nil {
		for _, relation := range g.described.finish() {
			g.hash.Write([]byte(relation.Stamp))
		}
	}
	g.hash.Sum(sum[:0])
	return sum, err
}

func quoteName(name catalog.Name) string {
	return syntax.MySQL.QuoteName(name.Schema) + "." + syntax.MySQL.QuoteName(name.Table)
}

// learn fingerprints a relation under its metadata lock. One that is missing, or
// that the account may only write, takes no lock, so two glances must also agree.
func (c *conn) learn(name catalog.Name) (fingerprint, error) {
	var learnt fingerprint
	lock := &request{sql: "SELECT 1 FROM " + quoteName(name) + " LIMIT 0"}
	if err := c.run(lock); err != nil && !hasCode(lock.err, codeTableDenied, codeColumnDenied) && !isUnusable(lock.err) {
		return learnt, err
	}
	look := func() (sum [sha256.Size]byte, err error) {
		for {
			g := c.glanceAt(name, learnt.denied)
			if err := c.exchange(g.requests...); err != nil {
				return sum, err
			}
			if learnt.denied || !g.denied() {
				return g.sum()
			}
			learnt.denied = true
		}
	}
	before, err := look()
	if err != nil {
		return learnt, err
	}
	relations, err := c.describe(c.describer(name.Schema, name.Table))
	if err != nil {
		return learnt, err
	}
	if learnt.sum, err = look(); err != nil {
		return learnt, err
	}
	if learnt.sum != before {
		return learnt, wire.ErrStale
	}
	if len(relations) == 1 {
		learnt.stamp = relations[0].Stamp
	}
	if len(c.known) >= maxFingerprints {
		clear(c.known)
	}
	c.known[name] = learnt
	return learnt, nil
}

const maxFingerprints = 100_000

// survey is a glance at each of some relations.
type survey []*glance

// survey fingerprints the relations that are new to the connection, and prepares a glance at each.
func (c *conn) survey(relations []*catalog.Relation) (survey, error) {
	glances := make(survey, len(relations))
	for i, relation := range relations {
		known, found := c.known[relation.Name]
		if !found || known.stamp != relation.Stamp {
			var err error
			if known, err = c.learn(relation.Name); err != nil {
				return nil, err
			}
		}
		glances[i] = c.glanceAt(relation.Name, known.denied)
	}
	return glances, nil
}

func (s survey) appendRequests(to []*request) []*request {
	for _, g := range s {
		to = append(to, g.requests...)
	}
	return to
}

// stamps returns the stamp that each relation had at its glance.
func (c *conn) stamps(s survey) ([]string, error) {
	stamps := make([]string, len(s))
	for i, g := range s {
		sum, err := g.sum()
		if err != nil {
			return nil, err
		}
		known := c.known[g.name]
		// The text can change in ways that the catalog does not record, such as a new row format.
		if known.sum != sum {
			if known, err = c.learn(g.name); err != nil {
				return nil, err
			}
			if known.sum != sum {
				return nil, wire.ErrStale
			}
		}
		stamps[i] = known.stamp
	}
	return stamps, nil
}

// checked lists the relations whose definitions must hold for statement.
func checked(statement wire.Statement) []*catalog.Relation {
	if statement.Catalog == nil && statement.Hash == "" {
		return nil
	}
	return reliedOn(statement)
}

func reliedOn(statement wire.Statement) []*catalog.Relation {
	if statement.Target == nil || slices.Contains(statement.Relations, statement.Target) {
		return statement.Relations
	}
	return append(slices.Clone(statement.Relations), statement.Target)
}

// runFresh sends body and then the glances in one round trip. ErrStale comes
// before any failure of body, which a changed definition may well have caused.
func (c *conn) runFresh(relations []*catalog.Relation, body []*request, last ...*request) error {
	glances, err := c.survey(relations)
	if err != nil {
		return err
	}
	for _, relation := range relations {
		if c.known[relation.Name].stamp != relation.Stamp {
			return wire.ErrStale
		}
	}
	if err := c.exchange(append(glances.appendRequests(body), last...)...); err != nil {
		return err
	}
	stamps, err := c.stamps(glances)
	if err != nil {
		return err
	}
	for i, relation := range relations {
		if stamps[i] != relation.Stamp {
			return wire.ErrStale
		}
	}
	return firstFailure(body)
}
