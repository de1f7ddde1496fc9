package pgfront

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

const (
	textOID = pgtype.TextOID
	// firstUserOID is the lowest id of a type that did not come with the server.
	firstUserOID = 16384
	jsonbVersion = "\x01"
)

// A map remembers its plans, and so serves one goroutine at a time.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

// How PostgreSQL spells a boolean.
var (
	trueWords  = []string{"t", "true", "y", "yes", "on", "1"}
	falseWords = []string{"f", "false", "n", "no", "off", "0"}
)

var errUnreadable = errors.New("the value is not of its type, or the type has no binary format here: send it as text")

func validFormats(formats []int16, count int) bool {
	return (len(formats) <= 1 || len(formats) == count) &&
		!slices.ContainsFunc(formats, func(format int16) bool { return format != pgtype.TextFormatCode && format != pgtype.BinaryFormatCode })
}

// formatAt reads a list of formats, in which one stands for all.
func formatAt(formats []int16, i int) int16 {
	if len(formats) == 0 {
		return pgtype.TextFormatCode
	}
	return formats[min(i, len(formats)-1)]
}

// isText reports whether a type's binary format is its text.
func isText(typeID uint32) bool {
	return slices.Contains([]uint32{0, textOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.UnknownOID, pgtype.JSONOID, pgtype.XMLOID}, typeID)
}

func toBinary(typeID uint32, text []byte) ([]byte, error) {
	switch {
	case isText(typeID):
		return text, nil
	case typeID == pgtype.JSONBOID:
		return append([]byte(jsonbVersion), text...), nil
	}
	return transcode(typeID, text, pgtype.TextFormatCode, pgtype.BinaryFormatCode)
}

func toText(typeID uint32, data []byte) ([]byte, error) {
	switch {
	case isText(typeID):
		return data, nil
	case typeID == pgtype.JSONBOID:
		return bytes.TrimPrefix(data, []byte(jsonbVersion)), nil
	}
	return transcode(typeID, data, pgtype.BinaryFormatCode, pgtype.TextFormatCode)
}

func transcode(typeID uint32, data []byte, from, to int16) ([]byte, error) {
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	known, ok := types.TypeForOID(typeID)
	if !ok || from == pgtype.BinaryFormatCode && !plausible(known, data) {
		return nil, errUnreadable
	}
	value, err := decode(types, known, from, data)
	if err == nil {
		data, err = types.Encode(typeID, to, value, []byte{})
	}
	if err != nil {
		return nil, errUnreadable
	}
	return data, nil
}

// decode reads a value into a form that loses nothing of it.
func decode(types *pgtype.Map, known *pgtype.Type, format int16, data []byte) (value any, err error) {
	switch codec := known.Codec.(type) {
	case pgtype.DateCodec:
		value = new(pgtype.Date)
	case *pgtype.TimestampCodec:
		value = new(pgtype.Timestamp)
	case *pgtype.TimestamptzCodec:
		value = new(pgtype.Timestamptz)
	case *pgtype.ArrayCodec:
		if element := codec.ElementType.OID; isText(element) || element == pgtype.JSONBOID {
			value = new(pgtype.Array[*string])
		} else {
			value = new(pgtype.Array[any])
		}
	default:
		return codec.DecodeValue(types, known.OID, format, data)
	}
	return value, types.Scan(known.OID, format, data, value)
}

// plausible keeps a few bytes from claiming, and having allocated, a vast number of elements.
func plausible(known *pgtype.Type, data []byte) bool {
	switch codec := known.Codec.(type) {
	case *pgtype.ArrayCodec:
		const header, dimension, maxDimensions = 12, 8, 6
		if len(data) < header || !fixedOrText(codec.ElementType) {
			return false
		}
		dimensions, elements := int(binary.BigEndian.Uint32(data)), 1
		if dimensions > maxDimensions || len(data) < header+dimensions*dimension {
			return false
		}
		for i := range dimensions {
			if elements *= int(binary.BigEndian.Uint32(data[header+i*dimension:])); elements > len(data) {
				return false
			}
		}
		return true
	case *pgtype.RangeCodec:
		return true
	}
	return fixedOrText(known)
}

// fixedOrText reports whether a type is a scalar with no count of parts that a client could inflate.
func fixedOrText(known *pgtype.Type) bool {
	_, castable := parameterTypes[known.OID]
	return castable || isText(known.OID) || known.OID == pgtype.JSONBOID
}

// parameter is what is known of a $n.
type parameter struct {
	// declared is the client's choice of type, and inferred the one that we told it.
	declared, inferred uint32
	// counts says that it follows LIMIT or its like.
	counts bool
}

// parameterTypes gives the literal for each type, and the cast that keeps a declared type's meaning.
var parameterTypes = map[uint32]native.Value{
	pgtype.Int2OID: {Kind: catalog.KindInteger}, pgtype.Int4OID: {Kind: catalog.KindInteger}, pgtype.Int8OID: {Kind: catalog.KindInteger},
	pgtype.OIDOID:  {Kind: catalog.KindInteger},
	pgtype.BoolOID: {Kind: catalog.KindBoolean}, pgtype.ByteaOID: {Kind: catalog.KindBinary},
	pgtype.NumericOID: {Kind: catalog.KindDecimal, Type: "numeric"},
	pgtype.Float4OID:  {Kind: catalog.KindFloat, Type: "float4"}, pgtype.Float8OID: {Kind: catalog.KindFloat, Type: "float8"},
	pgtype.DateOID: {Type: "date"}, pgtype.TimeOID: {Type: "time"}, pgtype.TimestampOID: {Type: "timestamp"},
	pgtype.TimestamptzOID: {Type: "timestamptz"}, pgtype.IntervalOID: {Type: "interval"}, pgtype.UUIDOID: {Type: "uuid"},
	pgtype.JSONOID: {Type: "json"}, pgtype.JSONBOID: {Type: "jsonb"}, pgtype.InetOID: {Type: "inet"}, pgtype.CIDROID: {Type: "cidr"},
	pgtype.MacaddrOID:   {Type: "macaddr"},
	pgtype.Int2ArrayOID: {Type: "int2[]"}, pgtype.Int4ArrayOID: {Type: "int4[]"}, pgtype.Int8ArrayOID: {Type: "int8[]"},
	pgtype.Float8ArrayOID: {Type: "float8[]"}, pgtype.NumericArrayOID: {Type: "numeric[]"}, pgtype.TextArrayOID: {Type: "text[]"},
	pgtype.UUIDArrayOID: {Type: "uuid[]"}, pgtype.DateArrayOID: {Type: "date[]"},
}

// value turns what a client bound into a literal. A bare string takes its type
// from where it stands, just as a parameter of no declared type does.
func (p parameter) value(dialect syntax.Dialect, data []byte, format int16) (native.Value, error) {
	typeID := cmp.Or(p.declared, p.inferred)
	value := parameterTypes[typeID]
	if dialect != syntax.Postgres || p.declared == 0 && value.Kind != catalog.KindDecimal && value.Kind != catalog.KindFloat {
		value.Type = ""
	}
	if p.counts {
		value = native.Value{Kind: catalog.KindInteger}
	}
	var err error
	switch isBinary := format == pgtype.BinaryFormatCode; {
	case data == nil:
		value.Null = true
	case isBinary && (typeID == 0 || typeID == pgtype.ByteaOID):
		value.Kind = catalog.KindBinary
	case isBinary:
		data, err = toText(typeID, data)
	case typeID == pgtype.ByteaOID:
		data, err = transcode(typeID, data, pgtype.TextFormatCode, pgtype.BinaryFormatCode)
	}
	value.Text = string(data)
	switch word := strings.ToLower(strings.TrimSpace(value.Text)); {
	case value.Kind == catalog.KindInteger:
		value.Text = strings.TrimPrefix(word, "+")
	case value.Kind != catalog.KindBoolean:
	case slices.Contains(trueWords, word):
		value.Text = "t"
	case slices.Contains(falseWords, word):
		value.Text = "f"
	}
	return value, err
}
