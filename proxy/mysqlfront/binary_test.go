package mysqlfront

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// A value that a client reads and binds again must mean the same.
func TestBinaryValuesRoundTrip(t *testing.T) {
	for of, texts := range map[packet.Type][]string{
		packet.TypeTiny: {"-128", "127"}, packet.TypeShort: {"-32768"}, packet.TypeLong: {"-1"}, packet.TypeLongLong: {"-9223372036854775808"},
		packet.TypeFloat: {"1.5"}, packet.TypeDouble: {"0.1", "1e+300", "-7"}, packet.TypeDecimal: {"1.50"},
		packet.TypeDate: {"0000-00-00", "9999-12-31"}, packet.TypeDateTime: {"2026-01-15 23:59:01", "2026-01-15 00:00:00.000001"},
		packet.TypeTime: {"00:00:00", "-838:59:59.500000"}, packet.TypeBlob: {"", "\x00\xff"},
	} {
		for _, text := range texts {
			fields := packet.Decode(appendBinary(nil, wire.NativeType{ID: uint32(of)}, []byte(text)))
			if got := readValue(&fields, parameterType(of)); got.Text != text || fields.Err() != nil || fields.Len() > 0 {
				t.Errorf("type %d: %q came back as %q", of, text, got.Text)
			}
		}
	}
}

func FuzzBoundValues(f *testing.F) {
	f.Add([]byte("\x00\x01\x08\x80\xfe\x00\x01\x02\x03\x04\x05\x06\x07\x08\x03a'\\"))
	f.Add([]byte("\x00\x01\x0b\x00\xf6\x00\x01\x01\x04-1.5"))
	f.Fuzz(func(t *testing.T, body []byte) {
		fields := packet.Decode(body)
		values, err := (&prepared{parameters: 2}).readValues(&fields)
		if err != nil {
			return
		}
		sql, err := native.Bind(syntax.MySQL, "?,?", values)
		if err != nil {
			return
		}
		shape := strings.NewReplacer("(- N)", "v", "NULL", "v", "N", "v", "'?'", "v").Replace(syntax.Shape(syntax.MySQL, sql, nil))
		if shape != "v, v" {
			t.Errorf("%q has the shape %s", sql, shape)
		}
	})
}
