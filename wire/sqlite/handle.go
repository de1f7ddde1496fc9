package sqlite

import (
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// scratchSize is room for the out-parameters and variadic arguments of one call.
const scratchSize = 64

// handle is an open database in SQLite's C interface. The database/sql driver
// is no use here: it copies whole cells, and rewrites text that looks like a date.
type handle struct {
	tls         *libc.TLS
	db, scratch uintptr
}

// at reads an address in SQLite's memory, which is outside Go's heap and never moves.
func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// callback gives a function's address in the form that SQLite calls. The caller keeps f alive.
func callback[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }

// borrowed views a C string without copying it.
func borrowed(address uintptr) string {
	if address == 0 {
		return ""
	}
	return unsafe.String(at[byte](address), libc.Xstrlen(nil, address))
}

// withText calls use with a C copy of text.
func (h *handle) withText(text string, use func(address uintptr) int32) int32 {
	address, err := libc.CString(text)
	if err != nil {
		return lib.SQLITE_NOMEM
	}
	defer libc.Xfree(h.tls, address)
	return use(address)
}

func (h *handle) open(path string, flags int32) error {
	h.tls = libc.NewTLS()
	h.scratch = h.tls.Alloc(scratchSize)
	return h.check(h.withText(path, func(name uintptr) int32 {
		code := lib.Xsqlite3_open_v2(h.tls, name, h.scratch, flags|lib.SQLITE_OPEN_NOMUTEX|lib.SQLITE_OPEN_EXRESCODE, 0)
		h.db = *at[uintptr](h.scratch)
		return code
	}))
}

func (h *handle) close() {
	lib.Xsqlite3_close_v2(h.tls, h.db)
	h.tls.Free(scratchSize)
	h.tls.Close()
	*h = handle{}
}

// cursor is a prepared statement.
type cursor struct {
	*handle
	stmt uintptr
}

// prepare compiles exactly one statement.
func (h *handle) prepare(sql string) (cursor, error) {
	c := cursor{handle: h}
	var rest string
	err := h.check(h.withText(sql, func(text uintptr) int32 {
		code := lib.Xsqlite3_prepare_v3(h.tls, h.db, text, -1, 0, h.scratch, h.scratch+8)
		c.stmt = *at[uintptr](h.scratch)
		if code == lib.SQLITE_OK {
			rest = sql[*at[uintptr](h.scratch + 8)-text:]
		}
		return code
	}))
	if err == nil && (c.stmt == 0 || !isBlank(rest)) {
		c.finalize()
		return cursor{}, failure(syntaxError, "expected exactly one statement")
	}
	return c, err
}

// each runs a statement and calls row, unless it is nil, for each row.
func (h *handle) each(sql string, row func(cursor)) error {
	c, err := h.prepare(sql)
	if err != nil {
		return err
	}
	defer c.finalize()
	for {
		more, err := c.step()
		if !more {
			return err
		}
		if row != nil {
			row(c)
		}
	}
}

func (h *handle) exec(sql string) error { return h.each(sql, nil) }

func (c cursor) step() (more bool, err error) {
	code := lib.Xsqlite3_step(c.tls, c.stmt)
	if code == lib.SQLITE_ROW || code == lib.SQLITE_DONE {
		return code == lib.SQLITE_ROW, nil
	}
	return false, c.check(code)
}

func (c cursor) reset()    { lib.Xsqlite3_reset(c.tls, c.stmt) }
func (c cursor) finalize() { lib.Xsqlite3_finalize(c.tls, c.stmt) }

func (c cursor) integer(column int32) int64 { return lib.Xsqlite3_column_int64(c.tls, c.stmt, column) }

func (c cursor) text(column int32) string {
	return libc.GoString(lib.Xsqlite3_column_text(c.tls, c.stmt, column))
}
