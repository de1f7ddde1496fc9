package pgfront

import (
	"maps"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

// Whatever is bound, as whatever type, the statement keeps its shape.
func FuzzBoundValue(f *testing.F) {
	types := append(slices.Sorted(maps.Keys(parameterTypes)), 0, textOID, pgtype.DaterangeOID, pgtype.PathOID)
	for i := range types {
		f.Add(uint8(i), false, []byte("1'); DELETE FROM t --"))
		f.Add(uint8(i), true, []byte{0, 0, 0, 1, 0, 0, 0, 0})
	}
	f.Fuzz(func(t *testing.T, choice uint8, isBinary bool, data []byte) {
		format := map[bool]int16{true: pgtype.BinaryFormatCode}[isBinary]
		value, err := parameter{declared: types[int(choice)%len(types)]}.value(syntax.Postgres, data, format)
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
