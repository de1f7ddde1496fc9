package packet

import (
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// Type is a column's or a parameter's type.
type Type uint8

// The types.
const (
	TypeOldDecimal Type = 0
	TypeTiny       Type = 1
	TypeShort      Type = 2
	TypeLong       Type = 3
	TypeFloat      Type = 4
	TypeDouble     Type = 5
	TypeNull       Type = 6
	TypeTimestamp  Type = 7
	TypeLongLong   Type = 8
	TypeInt24      Type = 9
	TypeDate       Type = 10
	TypeTime       Type = 11
	TypeDateTime   Type = 12
	TypeYear       Type = 13
	TypeVarchar    Type = 15
	TypeBit        Type = 16
	TypeJSON       Type = 245
	TypeDecimal    Type = 246
	TypeEnum       Type = 247
	TypeSet        Type = 248
	TypeTinyBlob   Type = 249
	TypeMediumBlob Type = 250
	TypeLongBlob   Type = 251
	TypeBlob       Type = 252
	TypeVarString  Type = 253
	TypeString     Type = 254
	TypeGeometry   Type = 255
)

// Column flags.
const (
	FlagNotNull  = 0x0001
	FlagUnsigned = 0x0020
	FlagZerofill = 0x0040
	FlagEnum     = 0x0100
)

// Collations, which the protocol uses to name character sets.
const (
	// CharsetUTF8 is utf8mb4_general_ci, which every server and client knows.
	CharsetUTF8   = 45
	CharsetBinary = 63
)

// ParseColumn reads a column definition.
func ParseColumn(payload []byte) (wire.Column, error) {
	fields := Decode(payload)
	// The names share one allocation.
	whole := string(payload)
	var names [6]string
	for i := range names {
		size := len(fields.Sized())
		end := len(whole) - fields.Len()
		names[i] = whole[end-size : end]
	}
	column := wire.Column{Name: names[4]}
	schema, table, name := names[1], names[3], names[5]
	if schema != "" && table != "" && name != "" {
		column.Origin = catalog.ColumnName{Schema: schema, Table: table, Column: name}
	}
	native := &column.Native
	const lastFields = 13
	if fields.Len() > lastFields {
		native.Extended = string(fields.Sized())
	}
	fields.Length() // the size of what follows
	native.Alias = names[2]
	native.Charset, native.Size, native.ID = uint16(fields.Uint(2)), int64(fields.Uint(4)), uint32(fields.Uint(1))
	native.Flags, native.Decimals = uint16(fields.Uint(2)), uint8(fields.Uint(1))
	column.Kind = kindOf(*native)
	return column, fields.Err()
}

// AppendColumn encodes a column definition.
func AppendColumn(to []byte, column wire.Column, extended bool) []byte {
	origin, native := column.Origin, column.Native
	for _, name := range [...]string{"def", origin.Schema, native.Alias, origin.Table, column.Name, origin.Column} {
		to = AppendSized(to, name)
	}
	if extended {
		to = AppendSized(to, native.Extended)
	}
	to = AppendUint(AppendUint(append(to, 0x0c), uint64(native.Charset), 2), uint64(native.Size), 4)
	return append(AppendUint(append(to, byte(native.ID)), uint64(native.Flags), 2), native.Decimals, 0, 0)
}

func kindOf(native wire.NativeType) catalog.TypeKind {
	switch Type(native.ID) {
	case TypeTiny, TypeShort, TypeInt24, TypeLong, TypeLongLong:
		if native.Flags&FlagZerofill != 0 {
			return catalog.KindDecimal // "00042" is no plain integer
		}
		return catalog.KindInteger
	case TypeDecimal, TypeOldDecimal:
		return catalog.KindDecimal
	case TypeFloat, TypeDouble:
		return catalog.KindFloat
	case TypeDate, TypeTime, TypeDateTime, TypeTimestamp, TypeYear:
		return catalog.KindTemporal
	case TypeJSON:
		return catalog.KindJSON
	case TypeNull:
		return catalog.KindUnknown
	}
	switch {
	case native.Extended == "\x01\x04json":
		return catalog.KindJSON
	case native.Charset == CharsetBinary:
		return catalog.KindBinary
	case native.Flags&FlagEnum != 0:
		return catalog.KindEnum
	}
	return catalog.KindText
}
