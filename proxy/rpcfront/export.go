package rpcfront

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/stream"
)

const partSize = 64 << 10

// export sends a read's whole result as a file's content, in parts that precede the answer.
func (c *client) export(ctx context.Context, call proxy.Call, p rpc.ExportParams) (result api.Result, err error) {
	if p.Format != rpc.CSV && p.Format != rpc.JSONLines {
		return nil, api.Errorf(api.Usage, "the format is %s or %s", rpc.CSV, rpc.JSONLines)
	}
	file := &exporter{client: c, isCSV: p.Format == rpc.CSV}
	rows := &stream.Rows{Owner: c.caller.Principal, To: file, Hold: c.gate.Drivers.TryHold}
	defer rows.Close()
	call.Output, call.Whole, call.Enter = rows, true, proxy.OnlyReads
	if p.Ticket != "" {
		result, err = c.gate.Run(ctx, call, p.Ticket)
	} else {
		result, err = c.gate.Query(ctx, call, p.Statement())
	}
	switch answer := result.(type) {
	case api.Pending:
		answer.Next = "The human has not decided yet. Run export again, with this ticket in place of the SQL."
		return answer, err
	case api.Summary:
		if err := rows.Finish(); err != nil {
			return nil, err
		}
		return api.Exported{Rows: file.rows, RowSecurity: answer.RowSecurity}, file.flush()
	}
	return nil, err
}

// exporter is the stream.Sink that writes CSV or JSON Lines.
type exporter struct {
	*client
	isCSV bool
	// keys are the columns' names in JSON.
	keys             [][]byte
	rows             int64
	out, part, spare []byte
}

func (e *exporter) Columns(columns []mask.Column) error {
	taken := map[string]bool{}
	for i, column := range columns {
		if e.isCSV {
			e.out = appendCSV(e.separate(i), []byte(column.Name), true)
			continue
		}
		// An object keeps one value for each key.
		name := column.Name
		for n := 2; taken[name] || name != column.Name && slices.ContainsFunc(columns, isNamed(name)); n++ {
			name = column.Name + "_" + strconv.Itoa(n)
		}
		taken[name] = true
		_, key := appendString(nil, nil, []byte(name))
		e.keys = append(e.keys, append(key, ':'))
	}
	if e.isCSV {
		e.out = append(e.out, '\n')
	}
	return nil
}

func isNamed(name string) func(mask.Column) bool {
	return func(column mask.Column) bool { return column.Name == name }
}

// separate returns the output, ready for the field at a place in its line.
func (e *exporter) separate(place int) []byte {
	if place > 0 {
		return append(e.out, ',')
	}
	return e.out
}

func (e *exporter) Row(cells []mask.Cell) error {
	if !e.isCSV {
		e.out = append(e.out, '{')
	}
	for i, cell := range cells {
		e.out = e.separate(i)
		if !e.isCSV {
			e.out = append(e.out, e.keys[i]...)
		}
		e.appendCell(cell)
	}
	switch {
	case !e.isCSV:
		e.out = append(e.out, '}')
	case len(cells) == 1 && cells[0].Null:
		e.out = append(e.out, `""`...) // readers skip an empty line
	}
	e.out = append(e.out, '\n')
	e.rows++
	if len(e.out) < partSize {
		return nil
	}
	return e.flush()
}

func (e *exporter) appendCell(cell mask.Cell) {
	if cell.Kind == catalog.KindBinary && !cell.Null {
		cell.Data = mask.AppendBinary(nil, cell)
	}
	switch {
	case cell.Null && e.isCSV:
	case cell.Null:
		e.out = append(e.out, "null"...)
	case cell.Kind == catalog.KindBoolean:
		e.out = strconv.AppendBool(e.out, string(cell.Data) == "t")
	case e.isCSV:
		isNumber := cell.Kind == catalog.KindInteger || cell.Kind == catalog.KindDecimal || cell.Kind == catalog.KindFloat
		e.out = appendCSV(e.out, cell.Data, !isNumber)
	case cell.Kind == catalog.KindInteger && isSafeInteger(cell.Data):
		e.out = append(e.out, cell.Data...)
	default:
		e.spare, e.out = appendString(e.spare[:0], e.out, cell.Data)
	}
}

// appendCSV puts an apostrophe before text that a spreadsheet would run as a formula. Empty text is quoted, unlike NULL.
func appendCSV(out, field []byte, isText bool) []byte {
	start := bytes.TrimLeft(field, " ")
	isFormula := isText && bytes.IndexAny(start[:min(len(start), 3)], "=+-@\t\r\n＝＋－＠") == 0
	if !isFormula && len(field) > 0 && !bytes.ContainsAny(field, ",;\"\t\r\n") {
		return append(out, field...)
	}
	out = append(out, '"')
	if isFormula {
		out = append(out, '\'')
	}
	return append(append(out, bytes.ReplaceAll(field, []byte(`"`), []byte(`""`))...), '"')
}

func (e *exporter) flush() error {
	e.part = fmt.Appendf(e.part[:0], `%s{"rows":%d,"data":"`, rpc.PartOpening, e.rows)
	e.part, e.out = append(base64.StdEncoding.AppendEncode(e.part, e.out), "\"}}\n"...), e.out[:0]
	if !e.write(net.Buffers{e.part}) {
		return api.Errorf(api.Failed, "the client left, or stopped reading the result")
	}
	return nil
}
