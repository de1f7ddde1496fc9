package postgres

import (
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// catalogFingerprint is what Catalog.Fingerprint holds.
type catalogFingerprint struct {
	// snapshot is the one that the catalog was read under, and digest sums up all of it.
	snapshot, digest string
	// sessionPath is the search path as the server printed it, and pinnedPath as we set it.
	sessionPath, pinnedPath string
	// askedPath is a client's search path, which then stands for the session's.
	askedPath string
}

func (s catalogFingerprint) String() string {
	return strings.Join([]string{s.snapshot, s.digest, s.sessionPath, s.pinnedPath, s.askedPath}, "\x00")
}

func parseFingerprint(known *catalog.Catalog) (s catalogFingerprint) {
	rest := known.Fingerprint
	s.snapshot, rest, _ = strings.Cut(rest, "\x00")
	s.digest, rest, _ = strings.Cut(rest, "\x00")
	s.sessionPath, rest, _ = strings.Cut(rest, "\x00")
	s.pinnedPath, s.askedPath, _ = strings.Cut(rest, "\x00")
	return s
}

// relationFingerprint is what Relation.Fingerprint holds.
type relationFingerprint struct {
	oid, digest string
	// dropped lists the numbers of the dropped columns, which shift those after them.
	dropped string
}

func (s relationFingerprint) String() string { return s.oid + "/" + s.digest + "/" + s.dropped }

func fingerprintOf(relation *catalog.Relation) (s relationFingerprint) {
	oid, rest, _ := strings.Cut(relation.Fingerprint, "/")
	digest, dropped, _ := strings.Cut(rest, "/")
	return relationFingerprint{oid, digest, dropped}
}

// columnNumbered finds a column by the server's number for it.
func columnNumbered(relation *catalog.Relation, number int) *catalog.Column {
	index := number - 1
	for text := range strings.FieldsSeq(fingerprintOf(relation).dropped) {
		dropped, _ := strconv.Atoi(text)
		if dropped < number {
			index--
		}
	}
	if index < 0 || index >= len(relation.Columns) {
		return nil
	}
	return &relation.Columns[index]
}

// origin finds the stored column that the server says a field is.
func origin(relations []*catalog.Relation, f field) (*catalog.Relation, *catalog.Column) {
	if f.table == 0 {
		return nil, nil
	}
	for _, relation := range relations {
		if parseOID(fingerprintOf(relation).oid) == f.table {
			return relation, columnNumbered(relation, f.attribute)
		}
	}
	return nil, nil
}
