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

// A statement is followed, in its own transaction, by a definitionCheck at each relation
// that it relies on. The transaction still holds the statement's metadata
// locks, so the definitionCheck sees the very definitions that the statement used.
//
// A definitionCheck is SHOW CREATE TABLE, many times cheaper than information_schema. Its
// text means nothing to us: a knownDefinition ties it to a fingerprint of the catalog.

// knownDefinition says which fingerprint a relation has while a definitionCheck gives this sum.
type knownDefinition struct {
	sum [sha256.Size]byte
	// fingerprint is empty for a relation that does not exist.
	fingerprint string
	// denied says that the account may not SHOW CREATE it, so a definitionCheck reads information_schema.
	denied bool
}

type definitionCheck struct {
	name     catalog.Name
	requests []*request
	hash     hash.Hash
	// described takes the rows of a definitionCheck at information_schema.
	described *describer
}

func (c *conn) newCheck(name catalog.Name, denied bool) *definitionCheck {
	g := &definitionCheck{name: name, hash: sha256.New()}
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

func (g *definitionCheck) denied() bool { return hasCode(g.requests[0].err, codeTableDenied) }

// isUnusable reports a relation that is missing, or a view that has lost its tables or its definer.
func isUnusable(err error) bool {
	return hasCode(err, codeNoSuchTable, codeNoSuchDatabase, codeBrokenView, codeNoDefiner, codeAccessDenied)
}

// sum digests what the definitionCheck saw. A relation that is missing or hidden has a sum too.
func (g *definitionCheck) sum() (sum [sha256.Size]byte, err error) {
	if !g.denied() && !isUnusable(g.requests[0].err) {
		err = firstFailure(g.requests)
	}
	if g.described != nil {
		for _, relation := range g.described.finish() {
			g.hash.Write([]byte(relation.Fingerprint))
		}
	}
	g.hash.Sum(sum[:0])
	return sum, err
}

func quoteName(name catalog.Name) string {
	return syntax.MySQL.QuoteName(name.Schema) + "." + syntax.MySQL.QuoteName(name.Table)
}

// learn fingerprints a relation under its metadata lock. One that is missing, or
// that the account may only write, takes no lock, so two checks must also agree.
func (c *conn) readDefinition(name catalog.Name) (knownDefinition, error) {
	var found knownDefinition
	lock := &request{sql: "SELECT 1 FROM " + quoteName(name) + " LIMIT 0"}
	if err := c.run(lock); err != nil && !hasCode(lock.err, codeTableDenied, codeColumnDenied) && !isUnusable(lock.err) {
		return found, err
	}
	look := func() (sum [sha256.Size]byte, err error) {
		for {
			g := c.newCheck(name, found.denied)
			if err := c.exchange(g.requests...); err != nil {
				return sum, err
			}
			if found.denied || !g.denied() {
				return g.sum()
			}
			found.denied = true
		}
	}
	before, err := look()
	if err != nil {
		return found, err
	}
	relations, err := c.describe(c.describer(name.Schema, name.Table))
	if err != nil {
		return found, err
	}
	if found.sum, err = look(); err != nil {
		return found, err
	}
	if found.sum != before {
		return found, wire.ErrStale
	}
	if len(relations) == 1 {
		found.fingerprint = relations[0].Fingerprint
	}
	if len(c.known) >= maxKnownDefinitions {
		clear(c.known)
	}
	c.known[name] = found
	return found, nil
}

const maxKnownDefinitions = 100_000

// checkList is a definitionCheck at each of some relations.
type checkList []*definitionCheck

// checkList fingerprints the relations that are new to the connection, and prepares a definitionCheck at each.
func (c *conn) prepareChecks(relations []*catalog.Relation) (checkList, error) {
	checks := make(checkList, len(relations))
	for i, relation := range relations {
		known, found := c.known[relation.Name]
		if !found || known.fingerprint != relation.Fingerprint {
			var err error
			if known, err = c.readDefinition(relation.Name); err != nil {
				return nil, err
			}
		}
		checks[i] = c.newCheck(relation.Name, known.denied)
	}
	return checks, nil
}

func (s checkList) appendRequests(to []*request) []*request {
	for _, g := range s {
		to = append(to, g.requests...)
	}
	return to
}

// fingerprints returns the fingerprint that each relation had at its definitionCheck.
func (c *conn) fingerprints(s checkList) ([]string, error) {
	fingerprints := make([]string, len(s))
	for i, g := range s {
		sum, err := g.sum()
		if err != nil {
			return nil, err
		}
		known := c.known[g.name]
		// The text can change in ways that the catalog does not record, such as a new row format.
		if known.sum != sum {
			if known, err = c.readDefinition(g.name); err != nil {
				return nil, err
			}
			if known.sum != sum {
				return nil, wire.ErrStale
			}
		}
		fingerprints[i] = known.fingerprint
	}
	return fingerprints, nil
}

// checked lists the relations whose definitions must hold for statement.
func relationsToVerify(statement wire.Statement) []*catalog.Relation {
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

// runVerified sends body and then the checks in one round trip. ErrStale comes
// before any failure of body, which a changed definition may well have caused.
func (c *conn) runVerified(relations []*catalog.Relation, body []*request, last ...*request) error {
	checks, err := c.prepareChecks(relations)
	if err != nil {
		return err
	}
	for _, relation := range relations {
		if c.known[relation.Name].fingerprint != relation.Fingerprint {
			return wire.ErrStale
		}
	}
	if err := c.exchange(append(checks.appendRequests(body), last...)...); err != nil {
		return err
	}
	fingerprints, err := c.fingerprints(checks)
	if err != nil {
		return err
	}
	for i, relation := range relations {
		if fingerprints[i] != relation.Fingerprint {
			return wire.ErrStale
		}
	}
	return firstFailure(body)
}
