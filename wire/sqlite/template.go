package sqlite

import (
	"fmt"
	"strconv"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// templates holds the reads that were compiled under one schema, by their text and limits of access.
type templates struct {
	schema   *schema
	compiled map[string]cursor
}

func (t *templates) clear() {
	for _, query := range t.compiled {
		query.finalize()
	}
	t.compiled = map[string]cursor{}
}

// bindTemplate gives the statement's values to its template, which is compiled once. The caller resets it.
func (c *conn) bindTemplate(statement *wire.Statement) (query cursor, err error) {
	if c.templates.schema != c.schema || len(c.templates.compiled) > wire.MaxTemplates {
		c.templates.clear()
		c.templates.schema = c.schema
	}
	if err := c.schema.checkCurrent(statement); err != nil {
		return query, err
	}
	key := fmt.Sprintf("%#v", statement.Access) + statement.Template.SQL
	query, isKnown := c.templates.compiled[key]
	if isKnown {
		// SQLite may compile it again by itself, for these values.
		err = c.limitAccess(statement.Access)
	} else if query, err = c.compile(statement.Template.SQL, syntax.TierRead, statement.Access, nil); err == nil {
		c.templates.compiled[key] = query
	}
	for i := 0; err == nil && i < len(statement.Template.Values); i++ {
		err = c.check(query.bind(int32(i+1), statement.Template.Values[i]))
	}
	return query, err
}

func (c cursor) bind(number int32, value syntax.Token) int32 {
	if value.Kind == syntax.TokenNumber {
		integer, _ := strconv.ParseInt(value.Text, 10, 64) // a template takes no other number
		return lib.Xsqlite3_bind_int64(c.tls, c.stmt, number, integer)
	}
	const copyIt = ^uintptr(0)
	return c.withText(value.Text, func(text uintptr) int32 {
		return lib.Xsqlite3_bind_text(c.tls, c.stmt, number, text, int32(len(value.Text)), copyIt)
	})
}
