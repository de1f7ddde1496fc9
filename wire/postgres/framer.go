package postgres

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/locksql/locksql/wire"
)

const (
	bufferSize = 128 << 10
	// maxColumns is the server's own limit on a select list.
	maxColumns = 1664
	// maxDescription holds maxColumns columns with the longest names.
	maxDescription = 512 << 10
	// maxSpare is the most memory kept between exchanges.
	maxSpare = 1 << 20
)

var errMalformed = errors.New("the server sent a malformed message")

// framer reads the server's messages, and keeps only the start of what is long.
// What it returns is valid until its next call.
type framer struct {
	in    *bufio.Reader
	spill []byte
}

func newFramer(r io.Reader) *framer { return &framer{in: bufio.NewReaderSize(r, bufferSize)} }

// take consumes n bytes, which must fit the buffer.
func (f *framer) take(n int) ([]byte, error) {
	data, err := f.in.Peek(n)
	if err != nil {
		return nil, err
	}
	_, err = f.in.Discard(n)
	return data, err
}

func (f *framer) header() (kind byte, size int, err error) {
	head, err := f.take(5)
	if err != nil {
		return 0, 0, err
	}
	size = int32At(head[1:])
	if size < 4 {
		return 0, 0, errMalformed
	}
	return head[0], size - 4, nil
}

// body returns at most limit bytes of a message, and skips the rest.
func (f *framer) body(size, limit int) ([]byte, error) {
	if size <= min(limit, bufferSize) {
		return f.take(size)
	}
	f.spill = f.spill[:0]
	return f.keep(size, limit)
}

// keep consumes size bytes, and returns a copy of the first limit.
func (f *framer) keep(size, limit int) ([]byte, error) {
	start := len(f.spill)
	for left := min(size, limit); left > 0; {
		part, err := f.take(min(left, bufferSize))
		if err != nil {
			return nil, err
		}
		f.spill, left = append(f.spill, part...), left-len(part)
	}
	_, err := f.in.Discard(max(size-limit, 0))
	return f.spill[start:len(f.spill):len(f.spill)], err
}

// row reads a DataRow into cells, cutting each at its limit.
func (f *framer) row(size int, cells []wire.Cell, limits []int) error {
	if size < 2 {
		return errMalformed
	}
	if size > bufferSize {
		return f.longRow(size, cells, limits)
	}
	body, err := f.take(size)
	if err != nil {
		return err
	}
	if int(binary.BigEndian.Uint16(body)) != len(cells) {
		return errMalformed
	}
	body = body[2:]
	for i := range cells {
		if len(body) < 4 {
			return errMalformed
		}
		length := int32At(body)
		body = body[4:]
		if length < -1 || length > len(body) {
			return errMalformed
		}
		cell, kept := &cells[i], min(max(length, 0), limits[i])
		cell.Data, cell.Null, cell.Cut = body[:kept:kept], length < 0, length > kept
		body = body[max(length, 0):]
	}
	if len(body) > 0 {
		return errMalformed
	}
	return nil
}

// longRow is row for a message that does not fit the buffer.
func (f *framer) longRow(size int, cells []wire.Cell, limits []int) error {
	count, err := f.take(2)
	if err != nil {
		return err
	}
	if int(binary.BigEndian.Uint16(count)) != len(cells) {
		return errMalformed
	}
	f.spill, size = f.spill[:0], size-2
	for i := range cells {
		size -= 4
		if size < 0 {
			return errMalformed
		}
		head, err := f.take(4)
		if err != nil {
			return err
		}
		length := int32At(head)
		if length < -1 || length > size {
			return errMalformed
		}
		cell := &cells[i]
		if cell.Data, err = f.keep(max(length, 0), limits[i]); err != nil {
			return err
		}
		cell.Null, cell.Cut = length < 0, length > limits[i]
		size -= max(length, 0)
	}
	if size > 0 {
		return errMalformed
	}
	return nil
}

func int32At(data []byte) int { return int(int32(binary.BigEndian.Uint32(data))) }

// field is a column as RowDescription gives it.
type field struct {
	name                string
	table, typeID       uint32
	attribute, modifier int
	width               int16
}

func readFields(body []byte) ([]field, error) {
	const tail = 18
	if len(body) < 2 || binary.BigEndian.Uint16(body) > maxColumns {
		return nil, errMalformed
	}
	fields := make([]field, binary.BigEndian.Uint16(body))
	body = body[2:]
	for i := range fields {
		name, rest, _ := bytes.Cut(body, []byte{0})
		if len(rest) < tail || binary.BigEndian.Uint16(rest[16:]) != 0 {
			return nil, errMalformed
		}
		fields[i] = field{
			name: string(name), table: binary.BigEndian.Uint32(rest),
			attribute: int(int16(binary.BigEndian.Uint16(rest[4:]))),
			typeID:    binary.BigEndian.Uint32(rest[6:]), modifier: int32At(rest[12:]),
			width: int16(binary.BigEndian.Uint16(rest[10:])),
		}
		body = rest[tail:]
	}
	if len(body) > 0 {
		return nil, errMalformed
	}
	return fields, nil
}

// readError reads an ErrorResponse, which may have been cut. A fatal one ends the session.
func readError(body []byte) (failure *wire.ServerError, fatal bool) {
	failure = &wire.ServerError{}
	for part := range bytes.SplitSeq(body, []byte{0}) {
		if len(part) == 0 {
			break
		}
		text := string(part[1:])
		switch part[0] {
		case 'S', 'V':
			fatal = text == "FATAL" || text == "PANIC"
		case 'C':
			failure.State = text
		case 'M':
			failure.Message = text
		}
	}
	failure.State = sqlState(failure.State)
	return failure, fatal
}

// sqlState keeps a server from passing other text for a state, which the agent may see.
func sqlState(code string) string {
	if len(code) != 5 || len(bytes.Trim([]byte(code), "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) > 0 {
		return "XX000"
	}
	return code
}
