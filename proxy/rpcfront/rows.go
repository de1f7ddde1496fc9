package rpcfront

import (
	"net"
	"strconv"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/rpc"
)

// rows encodes a result once, as it streams, in both of its renderings.
type rows struct {
	// text is the TSV as the inside of a JSON string, and json the members that hold columns and rows.
	text, json []byte
	count      int
	spare      []byte
}

var rowsPool = sync.Pool{New: func() any { return new(rows) }}

func newRows() *rows {
	r := rowsPool.Get().(*rows)
	r.text, r.json, r.count = r.text[:0], r.json[:0], 0
	return r
}

func (r *rows) release() { rowsPool.Put(r) }

func (r *rows) Columns(columns []proxy.Column) {
	r.text, r.count = r.text[:0], 0
	r.json = append(r.json[:0], `"notice":"`+rpc.Notice+`","columns":[`...)
	for i, column := range columns {
		r.separate(i)
		r.addText([]byte(column.Name))
	}
	r.text, r.json = append(r.text, `\n`...), append(r.json, `],"rows":[`...)
}

func (r *rows) Row(cells []proxy.Cell, limit int) bool {
	textEnd, jsonEnd := len(r.text), len(r.json)
	if r.count > 0 {
		r.json = append(r.json, ',')
	}
	r.json = append(r.json, '[')
	for i := range cells {
		r.separate(i)
		r.addCell(&cells[i])
	}
	r.text, r.json = append(r.text, `\n`...), append(r.json, ']')
	if max(len(r.text), len(r.json)) > limit {
		r.text, r.json = r.text[:textEnd], r.json[:jsonEnd]
		return false
	}
	r.count++
	return true
}

func (r *rows) Size() int { return len(r.text) + len(r.json) }

func (r *rows) separate(column int) {
	if column > 0 {
		r.text, r.json = append(r.text, `\t`...), append(r.json, ',')
	}
}

func (r *rows) addCell(cell *proxy.Cell) {
	switch {
	case cell.Null:
		r.text, r.json = append(r.text, "NULL"...), append(r.json, "null"...)
	case cell.Kind == catalog.KindInteger && isSafeInteger(cell.Data):
		r.text, r.json = append(r.text, cell.Data...), append(r.json, cell.Data...)
	case cell.Kind == catalog.KindBoolean:
		value := string(cell.Data) == "t"
		r.text, r.json = strconv.AppendBool(r.text, value), strconv.AppendBool(r.json, value)
	case cell.Kind == catalog.KindBinary:
		r.addText(proxy.AppendBinary(nil, *cell))
	default:
		r.addText(cell.Data)
	}
}

func (r *rows) addText(data []byte) {
	r.json = append(r.json, '"')
	if isPlain(data) {
		r.text, r.json = append(r.text, data...), append(r.json, data...)
	} else {
		r.spare = terminal.AppendEscape(r.spare[:0], data)
		r.text, r.json = appendQuoting(r.text, r.spare), appendJSON(r.json, data)
	}
	r.json = append(r.json, '"')
}

// finish gives all that follows rpc.ResultOpening.
func (r *rows) finish(summary rpc.Summary) (net.Buffers, error) {
	rest, err := rpc.NewAnswer(summary)
	if err != nil {
		return nil, err
	}
	if len(r.json) == 0 {
		r.json = append(r.json, `"columns":[],"rows":[`...)
	}
	r.text = append(append(r.text, rest.QuotedText[1:]...), ',')
	r.json = append(append(r.json, "],"...), rest.Object[1:]...)
	return net.Buffers{[]byte(`"`), r.text, r.json}, nil
}
