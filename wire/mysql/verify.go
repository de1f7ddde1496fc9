package mysql

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"hash"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// In the same round trip as a statement, and ahead of it, we lock and check each relation that it relies
// on. The transaction keeps those metadata locks, so the statement uses the very definitions that were checked.
//
// The check is SHOW CREATE TABLE, which is many times cheaper than information_schema. We do not parse its
// text. Each connection remembers which fingerprint of the catalog a relation had when it gave that text.

// knownDefinition says which fingerprint a relation has while its check gives this sum.
type knownDefinition struct {
	sum [sha256.Size]byte
	// fingerprint is empty for a relation that does not exist.
	fingerprint string
	// denied says that the account may not SHOW CREATE it, so its check reads information_schema.
	denied bool
}

const maxKnownDefinitions = 100_000

// definitionCheck reads one relation's definition.
type definitionCheck struct {
	name     catalog.Name
	requests []*request
	hash     hash.Hash
	// described takes the rows of a check that reads information_schema.
	described *describer
}

func (c *conn) newCheck(name catalog.Name, denied bool) *definitionCheck {
	check := &definitionCheck{name: name, hash: sha256.New()}
	if denied {
		check.described = c.describer(name.Schema, name.Table)
		check.requests = check.described.queries()
		return check
	}
	check.requests = []*request{{
		sql:   "SHOW CREATE TABLE " + quoteName(name),
		width: 2,
		each:  func(r row) { hashDefinition(check.hash, r[1].Data) },
	}}
	return check
}

// hashDefinition leaves out the table's next id, which every insert moves.
func hashDefinition(to hash.Hash, definition []byte) {
	const engine, nextID = "\n) ENGINE=", " AUTO_INCREMENT="
	start := bytes.Index(definition, []byte(engine))
	if start >= 0 {
		end := start + len(engine)
		end += max(bytes.IndexByte(definition[end:], ' '), 0)
		to.Write(definition[:end])
		definition = definition[end:]
		rest, found := bytes.CutPrefix(definition, []byte(nextID))
		if found {
			definition = bytes.TrimLeft(rest, "0123456789")
		}
	}
	to.Write(definition)
}

func (d *definitionCheck) denied() bool { return hasCode(d.requests[0].err, codeTableDenied) }

// isUnusable reports a relation that is missing, or a view that has lost its tables or its definer.
func isUnusable(err error) bool {
	return hasCode(err, codeNoSuchTable, codeNoSuchDatabase, codeBrokenView, codeNoDefiner, codeAccessDenied)
}

// sum digests what the check saw. A relation that is missing or hidden has a sum too.
func (d *definitionCheck) sum() (sum [sha256.Size]byte, err error) {
	if !d.denied() && !isUnusable(d.requests[0].err) {
		err = firstFailure(d.requests)
	}
	if d.described != nil {
		for _, relation := range d.described.finish() {
			d.hash.Write([]byte(relation.Fingerprint))
		}
	}
	d.hash.Sum(sum[:0])
	return sum, err
}

func quoteName(name catalog.Name) string {
	return syntax.MySQL.QuoteQualified(name.Schema, name.Table)
}

// lockRequest takes a relation's metadata lock. DO sends no result, and is never answered from a query cache.
func lockRequest(name catalog.Name) *request {
	return &request{sql: "DO (SELECT 1 FROM " + quoteName(name) + " LIMIT 0)"}
}

// lockFailure ignores a relation that the account cannot read: no statement can read it either.
func lockFailure(lock *request) error {
	if hasCode(lock.err, codeTableDenied, codeColumnDenied) || isUnusable(lock.err) {
		return nil
	}
	return translate(lock.err)
}

// readDefinition learns a relation's fingerprint under its metadata lock. One that is missing,
// or that the account may only write, takes no lock, so two checks must also agree.
func (c *conn) readDefinition(name catalog.Name) (found knownDefinition, err error) {
	lock := lockRequest(name)
	requests := []*request{lock}
	if c.tx == nil {
		if c.hasWritten {
			return found, wire.ErrStale
		}
		// In an older snapshot, MySQL's information_schema could describe an older definition.
		requests = []*request{{sql: rollback}, lock}
	}
	if err := cmp.Or(c.exchange(requests...), lockFailure(lock)); err != nil {
		return found, err
	}
	before, err := c.sumOf(name, &found)
	if err != nil {
		return found, err
	}
	var relations []*catalog.Relation
	err = c.readMetadata(func(c *conn) (err error) {
		relations, err = c.describe(c.describer(name.Schema, name.Table))
		return err
	})
	if err != nil {
		return found, err
	}
	if found.sum, err = c.sumOf(name, &found); err != nil {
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

// sumOf checks a relation by itself, and notes in found if SHOW CREATE is denied.
func (c *conn) sumOf(name catalog.Name, found *knownDefinition) (sum [sha256.Size]byte, err error) {
	for {
		check := c.newCheck(name, found.denied)
		if err := c.exchange(check.requests...); err != nil {
			return sum, err
		}
		if found.denied || !check.denied() {
			return check.sum()
		}
		found.denied = true
	}
}

type checkList []*definitionCheck

// prepareChecks reads the definitions that are new to the connection, and returns a check for each relation.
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

func (l checkList) appendRequests(to []*request) []*request {
	for _, check := range l {
		to = append(to, check.requests...)
	}
	return to
}

// fingerprints returns the fingerprint that each relation had at its check.
func (c *conn) fingerprints(checks checkList) ([]string, error) {
	fingerprints := make([]string, len(checks))
	for i, check := range checks {
		sum, err := check.sum()
		if err != nil {
			return nil, err
		}
		known := c.known[check.name]
		// The text can change in ways that the catalog does not record, such as a new row format.
		if known.sum != sum {
			if known, err = c.readDefinition(check.name); err != nil {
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

// compare fails with ErrStale if a check did not see the known definition, which it then forgets.
func (c *conn) compare(checks checkList) (stale error) {
	for _, check := range checks {
		sum, err := check.sum()
		if err != nil {
			return err
		}
		if sum != c.known[check.name].sum {
			delete(c.known, check.name)
			stale = wire.ErrStale
		}
	}
	return stale
}

// relationsToVerify lists the relations whose definitions must hold for statement.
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

// pipeline is one round trip: first, then the locks and checks of the relations to verify, body, and last.
// The server runs body even if a check fails, so it must change nothing. Its rows are then dropped.
type pipeline struct {
	first      []*request
	verify     []*catalog.Relation
	body, last []*request
}

// runVerified runs a pipeline that needs nothing first.
func (c *conn) runVerified(relations []*catalog.Relation, body []*request, last ...*request) error {
	return c.runPipeline(pipeline{verify: relations, body: body, last: last})
}

// runPipeline tries twice, since a definition's text can change in ways that the catalog does not record.
func (c *conn) runPipeline(p pipeline) error {
	failedCheck, err := c.tryPipeline(p)
	if errors.Is(failedCheck, wire.ErrStale) && err == nil {
		failedCheck, err = c.tryPipeline(p)
	}
	if err = cmp.Or(err, failedCheck); errors.Is(err, wire.ErrStale) {
		return wire.StaleAmong(p.verify)
	}
	return cmp.Or(err, firstFailure(p.body))
}

func (c *conn) tryPipeline(p pipeline) (failedCheck, err error) {
	checks, err := c.prepareChecks(p.verify)
	if err != nil {
		return nil, err
	}
	requests := make([]*request, 0, len(p.first)+2*len(checks)+len(p.body)+len(p.last))
	requests = append(requests, p.first...)
	for _, relation := range p.verify {
		if c.known[relation.Name].fingerprint != relation.Fingerprint {
			return nil, wire.ErrStale
		}
		requests = append(requests, lockRequest(relation.Name))
	}
	locks := requests[len(p.first):]
	requests = checks.appendRequests(requests)
	// The link calls this once it has read the replies before body's.
	verdict := func() error {
		failedCheck = firstFailure(p.first)
		for _, lock := range locks {
			failedCheck = cmp.Or(failedCheck, lockFailure(lock))
		}
		if failedCheck == nil {
			failedCheck = c.compare(checks)
		}
		return failedCheck
	}
	err = c.exchangeIf(append(append(requests, p.body...), p.last...), len(requests), verdict)
	return failedCheck, err
}
