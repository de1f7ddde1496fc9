package postgres

import (
	"bytes"
	"encoding/hex"
	"errors"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// firstUserOID is the lowest id of an object that did not come with the server.
const firstUserOID = 16384

// builtinKind is the kind of a type that comes with the server.
func builtinKind(typeID uint32) catalog.TypeKind {
	const moneyOID = 790
	switch typeID {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.QCharOID, pgtype.XMLOID, moneyOID:
		return catalog.KindText
	case pgtype.JSONOID, pgtype.JSONBOID:
		return catalog.KindJSON
	case pgtype.ByteaOID:
		return catalog.KindBinary
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return catalog.KindInteger
	case pgtype.NumericOID:
		return catalog.KindDecimal
	case pgtype.Float4OID, pgtype.Float8OID:
		return catalog.KindFloat
	case pgtype.BoolOID:
		return catalog.KindBoolean
	case pgtype.DateOID, pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID,
		pgtype.IntervalOID:
		return catalog.KindTemporal
	case pgtype.UUIDOID:
		return catalog.KindUUID
	}
	return catalog.KindUnknown
}

// result passes a statement's rows to a sink.
type result struct {
	sink      wire.RowSink
	relations []*catalog.Relation
	// toTheEnd lets the statement finish once the sink is full, as a write must.
	toTheEnd, full bool

	cells  []wire.Cell
	limits []int
	// binary lists the columns that arrive as hexadecimal.
	binary []int
}

func (r *result) describe(fields []field) error {
	columns := make([]wire.Column, len(fields))
	r.cells, r.limits = make([]wire.Cell, len(fields)), make([]int, len(fields))
	for i, f := range fields {
		column := &columns[i]
		*column = wire.Column{Name: f.name, Kind: builtinKind(f.typeID), Native: wire.NativeType{
			ID: f.typeID, Size: int64(f.modifier), Width: f.width, Table: f.table, Attribute: int16(f.attribute),
		}}
		relation, stored := origin(r.relations, f)
		if stored != nil {
			column.Origin = relation.ColumnName(stored.Name)
			if f.typeID >= firstUserOID {
				column.Kind = stored.Kind
			}
		}
		r.cells[i].Kind, r.limits[i] = column.Kind, wire.CellLimit(r.sink)
		if column.Kind == catalog.KindBinary {
			r.binary, r.limits[i] = append(r.binary, i), len(`\x`)+hex.EncodedLen(r.limits[i])
		}
	}
	r.full = r.sink == nil
	if r.full {
		return nil
	}
	return r.note(r.sink.Columns(columns))
}

// decode turns the binary cells of the row just read into bytes, in place.
func (r *result) decode() error {
	for _, i := range r.binary {
		cell := &r.cells[i]
		if cell.Null {
			continue
		}
		digits, isHex := bytes.CutPrefix(cell.Data, []byte(`\x`))
		n, err := hex.Decode(cell.Data, digits)
		if !isHex || err != nil {
			return errMalformed
		}
		cell.Data = cell.Data[:n]
	}
	return nil
}

func (r *result) deliver() error { return r.note(r.sink.Row(r.cells)) }

func (r *result) note(err error) error {
	if err != nil && r.toTheEnd && errors.Is(err, wire.ErrEnough) {
		r.full = true
		return nil
	}
	return err
}
