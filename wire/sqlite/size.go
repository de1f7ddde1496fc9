package sqlite

import (
	"strconv"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// sizes remembers estimates for as long as the file is unchanged.
type sizes struct {
	dataVersion uint32
	tables      map[*object]extent
	indexes     map[*object]selectivity
}

// extent is a table's rows, and its first and last rowid if it has them.
type extent struct{ rows, first, last float64 }

// selectivity is how many rows share a value of an index's first columns.
type selectivity struct {
	// rowsPerKey comes from ANALYZE, for one column, then two, and so on.
	rowsPerKey []float64
	// uniqueAt is how many columns pick a single row, or 0.
	uniqueAt int
}

func (c *conn) currentSizes() *sizes {
	lib.Xsqlite3_file_control(c.tls, c.db, 0, lib.SQLITE_FCNTL_DATA_VERSION, c.scratch)
	version := *at[uint32](c.scratch)
	if c.sizes.tables == nil || version != c.sizes.dataVersion {
		c.sizes = sizes{version, map[*object]extent{}, map[*object]selectivity{}}
	}
	return &c.sizes
}

func (c *conn) tableSize(table *object) float64 { return c.extentOf(table).rows }

// extentOf estimates a table's rows from a few of its pages. Most files are never
// analysed, and nothing keeps the statistics of the others up to date.
func (c *conn) extentOf(table *object) extent {
	const small, clearlySparse = 1000, 4
	known := c.currentSizes().tables
	e, ok := known[table]
	if !ok {
		e = c.rowidSpan(table)
		if e.rows < 0 || e.rows > small {
			tree := c.treeSize(table)
			if tree >= 0 && (e.rows < 0 || tree*clearlySparse < e.rows) {
				e.rows = tree
			}
		}
		if c.call.Err() == nil {
			known[table] = e
		}
	}
	return e
}

// rowidSpan gives an upper bound, which is exact until rows are deleted or ids skipped.
func (c *conn) rowidSpan(table *object) extent {
	e := extent{rows: wire.Unknown}
	if strings.Contains(fold(table.sql), "_rowid_") {
		return e // a column may have taken the name
	}
	from := " FROM main." + quote(table.name) + ")"
	// This fails on a table WITHOUT ROWID.
	_ = c.each("SELECT coalesce((SELECT min(_rowid_)"+from+", 1), (SELECT max(_rowid_)"+from, func(row cursor) {
		e.first, e.last = float64(row.integer(0)), float64(row.integer(1))
		e.rows = e.last - e.first + 1
	})
	return e
}

// treeSize multiplies the fan-out of the pages on the way to the first leaves.
func (c *conn) treeSize(table *object) float64 {
	const sampledLeaves = 8
	pages, err := c.prepare("SELECT pagetype, ncell FROM temp.dbstat('main') WHERE name = " +
		syntax.SQLite.QuoteString(table.name))
	if err != nil {
		return wire.Unknown
	}
	defer pages.finalize()
	fanOut, cells, leaves := 1.0, 0.0, 0.0
	for leaves < sampledLeaves {
		more, _ := pages.step()
		if !more {
			break
		}
		kind := pages.text(0)
		switch {
		case kind == "leaf":
			cells, leaves = cells+float64(pages.integer(1)), leaves+1
		case kind == "internal" && leaves == 0:
			fanOut *= float64(pages.integer(1) + 1)
		case leaves > 0:
			// Overflow pages mean large rows, which are costly to walk.
			return fanOut * cells / leaves
		}
	}
	if leaves == 0 {
		return wire.Unknown
	}
	return fanOut * cells / leaves
}

// selectivityOf takes an index, or a table WITHOUT ROWID for its primary key.
func (c *conn) selectivityOf(index *object) selectivity {
	known := c.currentSizes().indexes
	s, ok := known[index]
	if ok {
		return s
	}
	// Each of these failing leaves a rule of thumb in its place; sqlite_stat1 exists only after ANALYZE.
	unique := index.kind == "table"
	_ = c.each(pragma("index_list", index.table), func(row cursor) {
		unique = unique || row.text(1) == index.name && row.integer(2) != 0
	})
	if unique {
		_ = c.each(pragma("index_info", index.name), func(cursor) { s.uniqueAt++ })
	}
	_ = c.each("SELECT stat FROM main.sqlite_stat1 WHERE idx = "+syntax.SQLite.QuoteString(index.name),
		func(row cursor) {
			for i, field := range strings.Fields(row.text(0)) {
				if rows, err := strconv.ParseUint(field, 10, 64); err == nil && i > 0 {
					s.rowsPerKey = append(s.rowsPerKey, float64(rows))
				}
			}
		})
	if c.call.Err() == nil {
		known[index] = s
	}
	return s
}
