package packet

import (
	"bytes"
	"encoding/binary"
)

// Fields takes a message apart. After a read past its end, every read gives zero and Err says so.
type Fields struct {
	data   []byte
	failed bool
}

// Decode starts at the first byte of payload.
func Decode(payload []byte) Fields { return Fields{data: payload} }

// Err is ErrMalformed if any read failed.
func (f *Fields) Err() error {
	if f.failed {
		return ErrMalformed
	}
	return nil
}

// Len counts the unread bytes.
func (f *Fields) Len() int { return len(f.data) }

// Bytes reads size bytes.
func (f *Fields) Bytes(size uint64) []byte {
	if size > uint64(len(f.data)) {
		return f.fail()
	}
	taken := f.data[:size:size]
	f.data = f.data[size:]
	return taken
}

func (f *Fields) fail() []byte {
	f.data, f.failed = nil, true
	return nil
}

// Rest reads all that is left.
func (f *Fields) Rest() []byte { return f.Bytes(uint64(len(f.data))) }

// SkipIf reads the next byte only if it is mark.
func (f *Fields) SkipIf(mark byte) bool {
	found := len(f.data) > 0 && f.data[0] == mark
	if found {
		f.data = f.data[1:]
	}
	return found
}

// Uint reads a little-endian integer of width bytes.
func (f *Fields) Uint(width int) (value uint64) {
	for i, b := range f.Bytes(uint64(width)) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

// Length reads a length-encoded integer.
func (f *Fields) Length() uint64 {
	first := byte(f.Uint(1))
	if first < MarkNull {
		return uint64(first)
	}
	width := lengthWidth(first)
	if width == 0 {
		f.fail()
	}
	return f.Uint(width)
}

// lengthWidth is how many bytes follow the first of a length-encoded integer.
func lengthWidth(first byte) int {
	switch first {
	case 0xfc:
		return 2
	case 0xfd:
		return 3
	case 0xfe:
		return 8
	}
	return 0
}

// Sized reads a length-encoded string.
func (f *Fields) Sized() []byte { return f.Bytes(f.Length()) }

// Terminated reads a string that ends at a NUL or with the message.
func (f *Fields) Terminated() string {
	text, rest, _ := bytes.Cut(f.data, []byte{0})
	f.data = rest
	return string(text)
}

// AppendUint appends a little-endian integer of width bytes.
func AppendUint(to []byte, value uint64, width int) []byte {
	return binary.LittleEndian.AppendUint64(to, value)[:len(to)+width]
}

// AppendLength appends a length-encoded integer.
func AppendLength(to []byte, value uint64) []byte {
	switch {
	case value < MarkNull:
		return append(to, byte(value))
	case value < 1<<16:
		return AppendUint(append(to, 0xfc), value, 2)
	case value < 1<<24:
		return AppendUint(append(to, 0xfd), value, 3)
	}
	return AppendUint(append(to, 0xfe), value, 8)
}

// AppendSized appends a length-encoded string.
func AppendSized[Text string | []byte](to []byte, text Text) []byte {
	return append(AppendLength(to, uint64(len(text))), text...)
}

func appendTerminated(to []byte, text string) []byte { return append(append(to, text...), 0) }
