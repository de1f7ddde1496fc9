package rpcfront

import (
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/rpc"
)

// rows encodes a result once, as it streams, in both of its renderings.
type rows struct {
	// text is the TSV as the inside of a JSON string, and json the members that hold columns and rows.
	text, json []byte
	count      int
	// binary is scratch space.
	binary []byte
}

var rowsPool = sync.Pool{New: func() any { return new(rows) }}

func newRows() *rows {
	r := rowsPool.Get().(*rows)
	r.text, r.json, r.count = r.text[:0], r.json[:0], 0
	return r
}

func (r *rows) release() { rowsPool.Put(r) }

func (r *rows) Columns(columns []mask.Column) error {
	text, json := r.text[:0], append(r.json[:0], `"notice":"`+api.Notice+`","columns":[`...)
	for i, column := range columns {
		if i > 0 {
			text, json = append(text, `\t`...), append(json, ',')
		}
		text, json = appendString(text, json, []byte(column.Name))
	}
	r.text, r.json, r.count = append(text, `\n`...), append(json, `],"rows":[`...), 0
	return nil
}

func (r *rows) Row(cells []mask.Cell, limit int) error {
	text, json := withRoom(r.text), withRoom(r.json)
	if r.count > 0 {
		json = append(json, ',')
	}
	json = append(json, '[')
	for i := range cells {
		if i > 0 {
			text, json = append(text, `\t`...), append(json, ',')
		}
		switch cell := &cells[i]; {
		case cell.Null:
			text, json = append(text, "NULL"...), append(json, "null"...)
		case cell.Kind == catalog.KindInteger && isSafeInteger(cell.Data):
			text, json = append(text, cell.Data...), append(json, cell.Data...)
		case cell.Kind == catalog.KindBoolean:
			value := string(cell.Data) == "t"
			text, json = strconv.AppendBool(text, value), strconv.AppendBool(json, value)
		case cell.Kind == catalog.KindBinary:
			r.binary = mask.AppendBinary(r.binary[:0], *cell)
			// Its backslash stays single in TSV, which tells it from text that looks the same.
			text, json = append(append(text, '\\'), r.binary...), append(append(append(json, `"\`...), r.binary...), '"')
		case string(cell.Data) == "NULL":
			text, json = append(text, `\\NULL`...), append(json, `"NULL"`...)
		default:
			text, json = appendString(text, json, cell.Data)
		}
	}
	text, json = append(text, `\n`...), append(json, ']')
	if max(len(text), len(json)) > limit {
		return mask.ErrFull
	}
	r.text, r.json = text, json
	r.count++
	return nil
}

// withRoom doubles a buffer that is nearly full; append's smaller steps would leave more garbage.
func withRoom(buffer []byte) []byte {
	if cap(buffer)-len(buffer) > 1<<10 {
		return buffer
	}
	return slices.Grow(buffer, len(buffer)+4<<10)
}

func (r *rows) Size() int { return len(r.text) + len(r.json) }

// finish gives all that follows rpc.ResultOpening.
func (r *rows) finish(summary api.Summary) (net.Buffers, error) {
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
