package postgres

import (
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// catalogStamp is what Catalog.Stamp holds.
type catalogStamp struct {
	// snapshot is the one that the catalog was read under, and digest sums up all of it.
	snapshot, digest string
	// sessionPath is the search path as the server printed it, and pinnedPath as we set it.
	sessionPath, pinnedPath string
}

func (s catalogStamp) String() string {
	return strings.Join([]string{s.snapshot, s.digest, s.sessionPath, s.pinnedPath}, "\x00")
}

func readStamp(known *catalog.Catalog) (s catalogStamp) {
	rest := known.Stamp
	s.snapshot, rest, _ = strings.Cut(rest, "\x00")
	s.digest, rest, _ = strings.Cut(rest, "\x00")
	s.sessionPath, s.pinnedPath, _ = strings.Cut(rest, "\x00")
	return s
}

// relationStamp is what Relation.Stamp holds.
type relationStamp struct {
	oid, digest string
	// dropped lists the numbers of the dropped columns, which shift those after them.
	dropped string
}

func (s relationStamp) String() string { return s.oid + "/" + s.digest + "/" + s.dropped }

func stampOf(relation *catalog.Relation) (s relationStamp) {
	oid, rest, _ := strings.Cut(relation.Stamp, "/")
	digest, dropped, _ := strings.Cut(rest, "/")
	return relationStamp{oid, digest, dropped}
}

// columnNumbered finds a column by the server's number for it.
func columnNumbered(relation *catalog.Relation, number int) *catalog.Column {
	index := number - 1
	for text := range strings.FieldsSeq(stampOf(relation).dropped) {
		if dropped, _ := strconv.Atoi(text); dropped < number {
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
		if parseOID(stampOf(relation).oid) == f.table {
			return relation, columnNumbered(relation, f.attribute)
		}
	}
	return nil, nil
}
