package mysqlfront

import (
	"context"
	"math"
	"strconv"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

var integerType = wire.NativeType{ID: uint32(packet.TypeLongLong), Size: 21, Charset: packet.CharsetBinary}

// answerLocally answers the statements that are about the client's own session, and those that browse.
func (c *client) answerLocally(ctx context.Context, sql string, warnings []string) (answered bool, err error) {
	words, ok := native.ReadWords(syntax.MySQL, sql)
	switch {
	case !ok:
		return false, nil
	case c.session.Control(words) != "":
		// With autocommit off, the next transaction starts at once.
		c.session.InTransaction = c.session.InTransaction || c.manualCommit
		return true, c.done(nil)
	case words.Take("SELECT"):
		columns, row, err := c.selectConstants(sql, words)
		if columns != nil {
			c.table(columns, [][]string{row})
		}
		return columns != nil || err != nil, err
	case words.Take("SET"):
		return c.set(words)
	case words.Take("USE"):
		if db, ok := words.Next(syntax.TokenWord, syntax.TokenQuotedName); ok && len(words) == 0 {
			return true, c.done(c.session.Use(db))
		}
	case words.Take("KILL"):
		queryOnly := words.Take("QUERY")
		words.Take("CONNECTION")
		number, _ := words.Next(syntax.TokenNumber)
		if id, err := strconv.ParseUint(number, 10, 32); err == nil && len(words) == 0 {
			return true, c.done(c.server.kill(c, uint32(id), queryOnly))
		}
	case words.Take("SHOW WARNINGS"):
		var rows [][]string
		for _, warning := range warnings {
			rows = append(rows, []string{"Warning", "1105", warning})
		}
		c.table([]mask.Column{{Name: "Level"}, {Name: "Code", Native: integerType}, {Name: "Message"}}, rows)
		c.warnings = warnings
		return true, nil
	case words.Take("SHOW VARIABLES", "SHOW SESSION VARIABLES", "SHOW GLOBAL VARIABLES"):
		return c.showVariables(words), nil
	case words.Take("SHOW", "DESCRIBE", "DESC"):
		if asked := syntax.Tidy(syntax.MySQL, sql, 1).Browse; asked != nil {
			return true, c.browse(ctx, sql, asked, words.Take("FULL"))
		}
	}
	return false, nil
}

// nullValue stands for NULL in our own answers; no name or setting holds it.
const nullValue = "\x00"

// table answers with rows of our own.
func (c *client) table(columns []mask.Column, rows [][]string) {
	c.result.Columns(columns)
	cells := make([]mask.Cell, len(columns))
	for _, row := range rows {
		for i := range cells {
			cells[i] = mask.Cell{Data: []byte(row[i]), Kind: catalog.KindText, Null: row[i] == nullValue}
		}
		c.result.Row(cells, math.MaxInt)
	}
	c.result.finish(api.Summary{})
}

func headed(names ...string) []mask.Column {
	columns := make([]mask.Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}
