package packet

import (
	"fmt"

	"github.com/locksql/locksql/wire"
)

var errRowShape = fmt.Errorf("%w: a row does not match its columns", ErrMalformed)

// Row reads a text row into cells, keeping at most limit bytes of each. When
// the rows are over, it returns the EOF or error message that ends them instead.
func (r *Reader) Row(cells []wire.Cell, limit int) (end []byte, err error) {
	if err := r.startFrame(); err != nil {
		return nil, err
	}
	if r.left == 0 {
		return nil, errRowShape
	}
	first, err := r.source.Peek(1)
	if err != nil {
		return nil, err
	}
	if first[0] == MarkError || first[0] == MarkEOF && r.left < eofLimit {
		end, _, err = r.rest(wire.MaxCell)
		return end, err
	}
	if r.left > min(limit, bufferSize) {
		return nil, r.longRow(cells, limit)
	}
	payload, err := r.take(r.left)
	if err != nil {
		return nil, err
	}
	fields := Decode(payload)
	for i := range cells {
		cell := &cells[i]
		cell.Data, cell.Cut = nil, false
		cell.Null = fields.SkipIf(MarkNull)
		if !cell.Null {
			cell.Data = fields.Sized()
		}
	}
	if fields.Err() != nil || fields.Len() > 0 {
		return nil, errRowShape
	}
	return nil, nil
}

// longRow reads a row that the buffer cannot hold, one cell at a time.
func (r *Reader) longRow(cells []wire.Cell, limit int) error {
	var scratch [9]byte
	for i := range cells {
		prefix, err := r.consume(scratch[:0], 1, 1)
		if err != nil {
			return err
		}
		cell := &cells[i]
		cell.Data, cell.Cut = nil, false
		cell.Null = prefix[0] == MarkNull
		if cell.Null {
			continue
		}
		width := lengthWidth(prefix[0])
		if prefix, err = r.consume(prefix, width, uint64(width)); err != nil {
			return err
		}
		fields := Decode(prefix)
		size := fields.Length()
		if fields.Err() != nil {
			return errRowShape
		}
		keep := int(min(size, uint64(limit)))
		cell.Cut = size > uint64(limit)
		if cell.Data, err = r.consume(make([]byte, 0, keep), keep, size); err != nil {
			return err
		}
	}
	// A row that exactly fills its frames is closed by an empty one.
	if r.left == 0 && r.continued {
		if err := r.startFrame(); err != nil {
			return err
		}
	}
	if r.left > 0 {
		return errRowShape
	}
	return nil
}
