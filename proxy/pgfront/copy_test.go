package pgfront

import (
	"reflect"
	"testing"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

// Any options and data are read or refused, and rows that were read come back the same once written.
func FuzzCopyOptions(f *testing.F) {
	f.Add("", []byte("1\ta\\tb\\101\\x4\n\\N\t\n\\.\n"))
	f.Add("CSV HEADER", []byte("id,body\r\n6,\"a \"\"b\"\"\nc\"\r\n7,\r\n8,\"\""))
	f.Add(`WITH (FORMAT csv, DELIMITER ';', ESCAPE '\', NULL 'none', FORCE_QUOTE (a, b))`, []byte(`none;"none";"\"\\"`))
	f.Add("(FORMAT binary)", []byte(binaryHeader+"\x00\x02\x00\x00\x00\x01a\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, options string, data []byte) {
		format, err := readCopyFormat(native.ReadWords(syntax.Postgres, options))
		if err != nil {
			return
		}
		_ = format.eachRow(data, func(fields [][]byte) error {
			var line []byte
			for i, field := range fields {
				// The text format cannot tell such a value from NULL.
				if format.binary || !format.csv && field != nil && string(format.appendField(nil, 0, field, false)) == format.null {
					return nil
				}
				line = format.appendField(line, i, field, string(field) == endOfData)
			}
			again, rest, err := format.readLine(append(line, '\n'))
			if err != nil || len(rest) > 0 || !reflect.DeepEqual(again, fields) {
				t.Fatalf("%q was written as %q, and read as %q: %v", fields, line, again, err)
			}
			return nil
		})
	})
}
