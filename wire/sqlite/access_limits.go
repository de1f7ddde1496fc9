package sqlite

import (
	"slices"
	"strconv"
	"unsafe"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
)

// SQLite has no hint that rules out one index, and its hints do not reach into views. But each
// connection's own copy of the schema has a flag for that, Index.bNoQuery, which SQLite sets when an
// index lacks its collation. It lies among the bit fields that follow Index.onError.
const (
	indexFlagsOffset = unsafe.Offsetof(lib.TIndex{}.FonError) + 2
	noQueryFlag      = 1 << 8
)

// limitAccess applies the limits to the statements that are compiled from now on.
func (c *conn) limitAccess(access catalog.Access) error {
	if access.NoAutomaticIndexes != c.access.NoAutomaticIndexes {
		if err := c.exec("PRAGMA automatic_index = " + strconv.FormatBool(!access.NoAutomaticIndexes)); err != nil {
			return err
		}
		c.access.NoAutomaticIndexes = access.NoAutomaticIndexes
	}
	if len(access.SkipIndexes)+len(c.access.SkipIndexes) == 0 {
		return nil
	}
	// After a rollback SQLite may have dropped its copy of the schema, and any query loads it again.
	if err := c.exec("SELECT 1 FROM main.sqlite_schema LIMIT 0"); err != nil {
		return err
	}
	c.access.SkipIndexes = access.SkipIndexes
	loaded := at[lib.TSchema](at[lib.TDb](at[lib.Tsqlite3](c.db).FaDb).FpSchema)
	for entry := loaded.FidxHash.Ffirst; entry != 0; entry = at[lib.THashElem](entry).Fnext {
		index := at[lib.THashElem](entry).Fdata
		flags := at[uint16](index + indexFlagsOffset)
		*flags &^= noQueryFlag
		if slices.Contains(access.SkipIndexes, borrowed(at[lib.TIndex](index).FzName)) {
			*flags |= noQueryFlag
		}
	}
	return nil
}
