package pgfront

import (
	"reflect"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

// Whatever is bound, as whatever type, the statement keeps its shape.
func FuzzBoundValue(f *testing.F) {
	types := append(slices.Clone(exactTypes), 0, pgtype.TextOID, pgtype.JSONBOID)
	c := &client{Session: &native.Session{Dialect: syntax.Postgres}}
	for i := range types {
		f.Add(uint8(i), false, []byte("1'); DELETE FROM t --"))
		f.Add(uint8(i), true, []byte{0, 0, 0, 1, 0, 0, 0, 0})
	}
	f.Fuzz(func(t *testing.T, choice uint8, isBinary bool, data []byte) {
		format := map[bool]int16{true: pgtype.BinaryFormatCode}[isBinary]
		value, err := c.value(t.Context(), parameter{declared: types[int(choice)%len(types)]}, data, format)
		if err != nil {
			return
		}
		sql, err := native.Bind(syntax.Postgres, "SELECT $1", []native.Value{value})
		if err != nil {
			return
		}
		literals := 0
		for token := range syntax.Tokens(syntax.Postgres, sql) {
			switch token.Kind {
			case syntax.TokenString, syntax.TokenNumber:
				literals++
			case syntax.TokenWord, syntax.TokenSign:
			default:
				literals += 2
			}
		}
		if literals > 1 {
			t.Errorf("%q became %s", data, sql)
		}
	})
}

// Whatever COPY writes, it reads back as the same fields, and no data makes it panic.
func FuzzCopyData(f *testing.F) {
	f.Add([]byte("a\t\\N\\101\n\"x\"\"\",\r\n\\."), []byte(""))
	f.Add([]byte(binaryHeader+"\x00\x01\x00\x00\x00\x01a\xff\xff"), []byte(`\N`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, options := range []string{"", "CSV", `CSV ESCAPE '\' NULL 'x'`, "BINARY"} {
			format, err := readCopyFormat(native.ReadWords(syntax.Postgres, options))
			if err != nil {
				t.Fatal(err)
			}
			_ = format.eachRow(first, func([][]byte) error { return nil })
			if format.binary {
				continue
			}
			want := [][]byte{append([]byte{}, first...), nil, append([]byte{}, second...)}
			var line []byte
			for i, field := range want {
				line = format.appendField(line, i, field, false)
			}
			got, rest, err := format.readLine(append(line, '\n'))
			if err != nil || len(rest) > 0 || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %q was read as %q, %v", options, line, got, err)
			}
		}
	})
}
