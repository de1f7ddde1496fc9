package pgfront

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

const (
	textFormat, binaryFormat = pgtype.TextFormatCode, pgtype.BinaryFormatCode
	jsonbVersion             = "\x01"
)

// A map remembers its plans, and so serves one goroutine at a time.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

var (
	errFormats    = native.Errorf("08P01", "the format codes do not fit the statement")
	errUnreadable = errors.New("the value is not of its type: send it as text")
)

func validFormats(formats []int16, count int) bool {
	return (len(formats) <= 1 || len(formats) == count) &&
		!slices.ContainsFunc(formats, func(format int16) bool { return format != textFormat && format != binaryFormat })
}

// formatAt reads a list of formats, in which one stands for all.
func formatAt(formats []int16, i int) int16 {
	if len(formats) == 0 {
		return textFormat
	}
	return formats[min(i, len(formats)-1)]
}

// isText reports whether a type's binary format is its text.
func isText(typeID uint32) bool {
	switch typeID {
	case 0, pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.UnknownOID, pgtype.JSONOID,
		pgtype.XMLOID:
		return true
	}
	return false
}

var integerWidths = map[uint32]int{pgtype.Int2OID: 2, pgtype.Int4OID: 4, pgtype.Int8OID: 8}

// converter gives values their binary format. Masks read text, so the engine always sends that. Common types are
// converted here, and any other by the database, which alone is exact for all.
type converter struct {
	// known remembers the database's first answers.
	known map[convertedValue][]byte
}

type convertedValue struct {
	typeID uint32
	text   string
}

func (c *converter) appendBinary(ctx context.Context, s *native.Session, out []byte, typeID uint32,
	text []byte) ([]byte, error) {
	const mostKnown, longestKnown = 1024, 256
	switch width := integerWidths[typeID]; {
	case isText(typeID):
		return append(out, text...), nil
	case typeID == pgtype.JSONBOID:
		return append(append(out, jsonbVersion...), text...), nil
	case width > 0:
		value, err := strconv.ParseInt(string(text), 10, 8*width)
		return binary.BigEndian.AppendUint64(out, uint64(value)<<(64-8*width))[:len(out)+width], err
	case typeID == pgtype.NumericOID && len(bytes.Trim(text, "-.0123456789")) == 0:
		return appendNumeric(out, text), nil
	case s.HasOwnStyles() && typeID != pgtype.BoolOID && typeID != pgtype.UUIDOID:
		return nil, errUnreadable // the text may have lost digits, or its time zone
	}
	// Go's NaN has other bits than the server's.
	if !bytes.Contains(text, []byte("NaN")) {
		encoded, err := transcode(out, typeID, text, textFormat, binaryFormat)
		if err == nil {
			return encoded, nil
		}
	}
	key := convertedValue{typeID, string(text)}
	if c.known[key] != nil {
		return append(out, c.known[key]...), nil
	}
	encoded, err := s.Convert(ctx, typeID, text, true)
	if c.known == nil {
		c.known = map[convertedValue][]byte{}
	}
	if len(c.known) < mostKnown && len(text) < longestKnown {
		c.known[key] = encoded
	}
	return append(out, encoded...), err
}

// appendNumeric writes a finite number as the server does: in groups of four digits, less the zeros at both ends.
func appendNumeric(out, text []byte) []byte {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	groups := make([]uint16, (len(whole)+3)/4+(len(fraction)+3)/4)
	weight, at := (len(whole)+3)/4-1, (4-len(whole)%4)%4
	for _, digit := range text {
		if digit != '.' {
			groups[at/4] += uint16(digit-'0') * [...]uint16{1000, 100, 10, 1}[at%4]
			at++
		}
	}
	for len(groups) > 0 && groups[0] == 0 {
		groups, weight = groups[1:], weight-1
	}
	for len(groups) > 0 && groups[len(groups)-1] == 0 {
		groups = groups[:len(groups)-1]
	}
	header := [...]uint16{uint16(len(groups)), uint16(weight * min(len(groups), 1)), 0, uint16(len(fraction))}
	if negative {
		header[2] = 0x4000
	}
	for _, group := range append(header[:], groups...) {
		out = binary.BigEndian.AppendUint16(out, group)
	}
	return out
}

// toText reads a client's binary value. Only the database may read an array, whose few bytes can claim a vast size.
func (c *client) toText(ctx context.Context, typeID uint32, data []byte) ([]byte, error) {
	switch {
	case isText(typeID):
		return data, nil
	case typeID == pgtype.JSONBOID:
		return bytes.TrimPrefix(data, []byte(jsonbVersion)), nil
	case slices.Contains(exactTypes, typeID):
		return transcode([]byte{}, typeID, data, binaryFormat, textFormat)
	}
	return c.Convert(ctx, typeID, data, false)
}

// exactTypes are those that pgx converts without loss, as it does arrays of them and of text.
var exactTypes = []uint32{
	pgtype.BoolOID, pgtype.ByteaOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.Float4OID,
	pgtype.Float8OID, pgtype.NumericOID, pgtype.DateOID, pgtype.TimeOID, pgtype.TimestampOID, pgtype.TimestamptzOID,
	pgtype.UUIDOID,
}

// transcode appends a value in its other format.
func transcode(out []byte, typeID uint32, data []byte, from, to int16) (_ []byte, err error) {
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	known, ok := types.TypeForOID(typeID)
	if !ok {
		return nil, errUnreadable
	}
	var value any
	switch codec := known.Codec.(type) {
	case pgtype.DateCodec:
		value = new(pgtype.Date)
	case *pgtype.TimestampCodec:
		value = new(pgtype.Timestamp)
	case *pgtype.TimestamptzCodec:
		value = new(pgtype.Timestamptz)
	case *pgtype.ArrayCodec:
		if isText(codec.ElementType.OID) {
			value = new(pgtype.Array[*string])
		} else if slices.Contains(exactTypes, codec.ElementType.OID) && typeID != pgtype.NumericArrayOID {
			value = new(pgtype.Array[any])
		}
	}
	switch {
	case value != nil:
		err = types.Scan(typeID, from, data, value)
	case slices.Contains(exactTypes, typeID):
		value, err = known.Codec.DecodeValue(types, typeID, from, data)
	default:
		return nil, errUnreadable
	}
	if err == nil {
		out, err = types.Encode(typeID, to, value, out)
	}
	if err != nil || out == nil {
		return nil, errUnreadable
	}
	return out, nil
}

// parameter is what is known of a $n: declared is the client's choice of type, and inferred the one that we told it.
type parameter struct{ declared, inferred uint32 }

// literalKinds gives the types whose literal is not a string.
var literalKinds = map[uint32]catalog.TypeKind{
	pgtype.Int2OID: catalog.KindInteger, pgtype.Int4OID: catalog.KindInteger, pgtype.Int8OID: catalog.KindInteger,
	pgtype.OIDOID: catalog.KindInteger, pgtype.BoolOID: catalog.KindBoolean, pgtype.ByteaOID: catalog.KindBinary,
	pgtype.NumericOID: catalog.KindDecimal, pgtype.Float4OID: catalog.KindFloat, pgtype.Float8OID: catalog.KindFloat,
}

// typeName is the cast that keeps the meaning of a built-in type, or "" where a bare literal does.
func typeName(typeID uint32) string {
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	known, ok := types.TypeForOID(typeID)
	switch kind := literalKinds[typeID]; {
	case !ok || isText(typeID) && typeID != pgtype.JSONOID || kind == catalog.KindInteger || kind == catalog.KindBoolean,
		typeID == pgtype.QCharOID || typeID == pgtype.BitOID:
		return ""
	case strings.HasPrefix(known.Name, "_"):
		return known.Name[1:] + "[]"
	}
	return known.Name
}

// value turns what a client bound into a literal. A bare string takes its type
// from where it stands, just as a parameter of no declared type does.
func (c *client) value(ctx context.Context, p parameter, data []byte, format int16) (value native.Value, err error) {
	typeID := cmp.Or(p.declared, p.inferred)
	value.Kind = literalKinds[typeID]
	if c.Dialect == syntax.Postgres &&
		(p.declared != 0 || value.Kind == catalog.KindDecimal || value.Kind == catalog.KindFloat) {
		value.Type = typeName(typeID)
	}
	switch isBinary := format == binaryFormat; {
	case data == nil:
		value.Null = true
	case isBinary && (typeID == 0 || typeID == pgtype.ByteaOID):
		value.Kind = catalog.KindBinary
	case isBinary:
		data, err = c.toText(ctx, typeID, data)
	case typeID == pgtype.ByteaOID:
		data, err = transcode([]byte{}, typeID, data, textFormat, binaryFormat)
	}
	value.Text = string(data)
	switch word := strings.ToLower(strings.TrimSpace(value.Text)); {
	case value.Kind == catalog.KindInteger:
		value.Text = strings.TrimPrefix(word, "+")
	case value.Kind != catalog.KindBoolean:
	case slices.Contains(native.TrueWords, word):
		value.Text = "t"
	case slices.Contains(native.FalseWords, word):
		value.Text = "f"
	}
	return value, err
}
