package pgfront

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
)

// copy reads a COPY. To the client it is a SELECT whose rows are written another way, and from the client an INSERT.
func (c *client) copy(ctx context.Context, p *portal, words native.Words) error {
	var table, query string
	var names []string
	if words.Starts("(") {
		start, end := words[0].Span.End, closingBracket(c.Dialect, p.sql)
		query, words = p.sql[start:max(start, end-1)], native.ReadWords(c.Dialect, p.sql[end:])
	} else {
		rest := words
		for _, more := rest.Name(); more && rest.Take("."); {
			_, more = rest.Name()
		}
		table, words = words[:len(words)-len(rest)].Text(p.sql), rest
		names = listOf(p.sql, &words)
	}
	toClient := words.Take("TO STDOUT")
	if !toClient && (table == "" || !words.Take("FROM STDIN")) {
		return native.Errorf("0A000", `COPY is served only TO STDOUT and FROM STDIN, as psql's \copy uses it`)
	}
	format, err := readCopyFormat(words)
	if err != nil {
		return err
	}
	if table != "" {
		if query, names, err = c.tableQuery(ctx, table, names); err != nil {
			return err
		}
	}
	var count int64
	if toClient {
		count, err = c.copyOut(ctx, query, format)
	} else {
		count, err = c.copyIn(ctx, table, names, query, format)
	}
	p.tag, p.asWritten = "COPY "+strconv.FormatInt(count, 10), false
	return err
}

// closingBracket finds the end of a statement's first pair of brackets.
func closingBracket(dialect syntax.Dialect, sql string) int {
	depth := 0
	for token := range syntax.Tokens(dialect, sql) {
		switch word := (native.Words{token}); {
		case word.Is("("):
			depth++
		case word.Is(")") && depth == 1:
			return token.Span.End
		case word.Is(")"):
			depth--
		}
	}
	return len(sql)
}

// tableQuery selects what COPY takes of a table: its own rows, and unless names are given, its stored columns.
func (c *client) tableQuery(ctx context.Context, table string, names []string) (string, []string, error) {
	relation, err := c.Relation(ctx, table)
	if err != nil {
		return "", nil, err
	}
	if names == nil {
		for _, column := range relation.Columns {
			if column.Generated == "" {
				names = append(names, c.Dialect.PasteName(column.Name))
			}
		}
	}
	if c.Dialect == syntax.Postgres && relation.PartitionKey == nil {
		table = "ONLY " + table
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM " + table, names, nil
}

func (c *client) copyOut(ctx context.Context, query string, format *copyFormat) (int64, error) {
	if !native.FirstWords(c.Dialect, query, 1).Starts("SELECT", "WITH", "VALUES", "TABLE", "(") {
		return 0, errCommand
	}
	to := &copyEncoder{encoder: encoder{client: c, ctx: ctx, portal: &portal{}}, format: format}
	rows := c.NewRows(to)
	defer rows.Close()
	_, err := c.Run(ctx, query, rows)
	if err == nil {
		err = rows.Finish()
	}
	if err == nil && format.binary {
		c.send(&pgproto3.CopyData{Data: []byte{0xff, 0xff}})
	}
	return to.sent, c.acknowledge(err, &pgproto3.CopyDone{})
}

// copyEncoder is the stream.Sink of COPY TO STDOUT.
type copyEncoder struct {
	encoder
	format *copyFormat
	// forced marks the columns that CSV always quotes.
	forced []bool
	text   []byte
}

func (e *copyEncoder) Columns(found []mask.Column) error {
	f := e.format
	e.portal.columns, e.portal.formats = describeColumns(found, true), []int16{int16(f.code())}
	e.send(&pgproto3.CopyOutResponse{OverallFormat: byte(f.code()),
		ColumnFormatCodes: slices.Repeat([]uint16{f.code()}, len(found))})
	var header []byte
	for i, column := range found {
		header = f.appendField(header, i, []byte(column.Name), false)
		e.forced = append(e.forced, slices.Contains(f.forceQuote, column.Name) || slices.Contains(f.forceQuote, "*"))
	}
	if f.binary {
		e.send(&pgproto3.CopyData{Data: []byte(binaryHeader)})
	} else if f.header {
		e.send(&pgproto3.CopyData{Data: append(header, '\n')})
	}
	return nil
}

func (e *copyEncoder) Row(cells []mask.Cell) (err error) {
	out := append(e.out, 'd', 0, 0, 0, 0)
	if e.format.binary {
		out, err = e.appendFields(out, cells)
	} else {
		out, err = e.appendLine(out, cells)
	}
	if err != nil {
		return err
	}
	e.out = sealed(out, len(e.out)+1, 0)
	e.sent++
	return e.flushIfFull()
}

func (e *copyEncoder) appendLine(out []byte, cells []mask.Cell) (_ []byte, err error) {
	for i := range cells {
		var field []byte
		if !cells[i].Null {
			if e.text, err = e.appendCell(slices.Grow(e.text[:0], 1), &cells[i], &e.portal.columns[i], textFormat); err != nil {
				return nil, err
			}
			field = e.text
		}
		out = e.format.appendField(out, i, field, e.forced[i] || len(cells) == 1 && string(field) == endOfData)
	}
	return append(out, '\n'), nil
}

// copyIn reads all of the client's rows, and has them decided as one write.
func (c *client) copyIn(
	ctx context.Context, table string, names []string, query string, format *copyFormat,
) (int64, error) {
	columns, _, err := c.Describe(ctx, query, nil)
	if err != nil {
		return 0, err
	}
	c.send(&pgproto3.CopyInResponse{OverallFormat: byte(format.code()),
		ColumnFormatCodes: slices.Repeat([]uint16{format.code()}, len(columns))})
	c.flush()
	data, err := c.readCopyData()
	if err != nil {
		return 0, err
	}
	insert := native.Insert{Dialect: c.Dialect, Into: "INSERT INTO " + table + " (" + strings.Join(names, ", ") + ")"}
	if c.Dialect == syntax.Postgres {
		insert.Into += " OVERRIDING SYSTEM VALUE"
	}
	described, values := describeColumns(columns, false), make([]native.Value, len(columns))
	err = format.eachRow(data, func(fields [][]byte) (err error) {
		if len(fields) != len(columns) {
			return native.Errorf("22P04", "row %d of the data has %d columns, and %d are needed", insert.Rows+1, len(fields),
				len(columns))
		}
		for i := 0; i < len(fields) && err == nil; i++ {
			values[i], err = c.value(ctx, parameter{inferred: described[i].ID}, fields[i], int16(format.code()))
		}
		return cmp.Or(err, insert.Add(values))
	})
	if err != nil {
		return 0, err
	}
	return c.Insert(ctx, &insert)
}

func (c *client) readCopyData() (data []byte, err error) {
	for {
		switch m := c.receive().(type) {
		case *pgproto3.CopyData:
			if data = append(data, m.Data...); len(data) > native.MaxInsert {
				return nil, native.ErrInsertSize
			}
		case *pgproto3.CopyDone:
			return data, nil
		case *pgproto3.Sync, *pgproto3.Flush:
		default:
			return nil, native.Errorf("57014", "the client gave up its COPY")
		}
	}
}
