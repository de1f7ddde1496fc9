package mysqlfront

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// integerWidth is the bytes of an integer type in the binary format, and zero for any other.
func integerWidth(of packet.Type) int {
	switch of {
	case packet.TypeTiny:
		return 1
	case packet.TypeShort, packet.TypeYear:
		return 2
	case packet.TypeInt24, packet.TypeLong:
		return 4
	case packet.TypeLongLong:
		return 8
	}
	return 0
}

// appendBinary converts the engine's text for a value of this type.
func appendBinary(to []byte, native wire.NativeType, text []byte) []byte {
	of := packet.Type(native.ID)
	negative := len(text) > 0 && text[0] == '-'
	if width := integerWidth(of); width > 0 {
		value := digitGroups(text)[0]
		if negative {
			value = -value
		}
		return packet.AppendUint(to, value, width)
	}
	switch of {
	case packet.TypeFloat:
		value, _ := strconv.ParseFloat(string(text), 32)
		return packet.AppendUint(to, uint64(math.Float32bits(float32(value))), 4)
	case packet.TypeDouble:
		value, _ := strconv.ParseFloat(string(text), 64)
		return packet.AppendUint(to, math.Float64bits(value), 8)
	case packet.TypeDate, packet.TypeDateTime, packet.TypeTimestamp:
		parts := digitGroups(text)
		to = packet.AppendUint(append(to, 11), parts[0], 2)
		to = append(to, byte(parts[1]), byte(parts[2]), byte(parts[3]), byte(parts[4]), byte(parts[5]))
		return shortest(packet.AppendUint(to, parts[fraction], 4), 11, 7, 4, 0)
	case packet.TypeTime:
		parts, sign := digitGroups(text), byte(0)
		if negative {
			sign = 1
		}
		to = append(packet.AppendUint(append(to, 12, sign), parts[0]/24, 4), byte(parts[0]%24), byte(parts[1]),
			byte(parts[2]))
		return shortest(packet.AppendUint(to, parts[fraction], 4), 12, 8, 0)
	}
	return packet.AppendSized(to, text)
}

// shortest gives the last value, of the first size, the least of the sizes that drops only zeros. The servers do so.
func shortest(to []byte, sizes ...int) []byte {
	start := len(to) - sizes[0]
	for _, size := range sizes {
		if len(bytes.Trim(to[start+size:], "\x00")) == 0 {
			to, to[start-1] = to[:start+size], byte(size)
		}
	}
	return to
}

// fraction is where digitGroups puts the microseconds.
const fraction = 6

// digitGroups reads the numbers in an integer, a date or a time. Dates such as 0000-00-00 are beyond package time.
func digitGroups(text []byte) (groups [fraction + 1]uint64) {
	group, scale := 0, uint64(100_000)
	for i, c := range text {
		switch digit := uint64(c - '0'); {
		case digit <= 9 && group == fraction:
			groups[group], scale = groups[group]+digit*scale, scale/10
		case digit <= 9:
			groups[group] = groups[group]*10 + digit
		case c == '.':
			group = fraction
		case i > 0:
			group = min(group+1, fraction)
		}
	}
	return groups
}

// parameterType is a bound value's type, and in its high bit whether it is unsigned.
type parameterType uint16

func (t parameterType) base() packet.Type { return packet.Type(t) }
func (t parameterType) unsigned() bool    { return t&0x8000 != 0 }

// readValue reads a bound value. Dates and times become strings, which the server reads as the place requires.
func readValue(fields *packet.Fields, of parameterType) native.Value {
	if width := integerWidth(of.base()); width > 0 {
		value, unused := fields.Uint(width), 64-8*width
		if of.unsigned() {
			return native.Value{Kind: catalog.KindInteger, Text: strconv.FormatUint(value, 10)}
		}
		return native.Value{Kind: catalog.KindInteger, Text: strconv.FormatInt(int64(value<<unused)>>unused, 10)}
	}
	switch of.base() {
	case packet.TypeNull:
		return native.Value{Null: true}
	case packet.TypeFloat:
		return floatValue(float64(math.Float32frombits(uint32(fields.Uint(4)))))
	case packet.TypeDouble:
		return floatValue(math.Float64frombits(fields.Uint(8)))
	case packet.TypeDate:
		return native.Value{Text: readDate(padded(fields))}
	case packet.TypeDateTime, packet.TypeTimestamp:
		moment := padded(fields)
		return native.Value{Text: readDate(moment) + " " + readClock(moment, 0)}
	case packet.TypeTime:
		span, sign := padded(fields), ""
		if span.Uint(1) != 0 {
			sign = "-"
		}
		return native.Value{Text: sign + readClock(span, span.Uint(4))}
	}
	return sizedValue(of, fields.Sized())
}

func sizedValue(of parameterType, data []byte) native.Value {
	value := native.Value{Text: string(data)}
	switch of.base() {
	case packet.TypeDecimal, packet.TypeOldDecimal:
		value.Kind = catalog.KindDecimal
	case packet.TypeTinyBlob, packet.TypeMediumBlob, packet.TypeLongBlob, packet.TypeBlob, packet.TypeBit,
		packet.TypeGeometry:
		value.Kind = catalog.KindBinary
	}
	return value
}

// floatValue spells a whole number as an integer: JavaScript binds every number as a double, LIMIT's included.
func floatValue(value float64) native.Value {
	format := byte('g')
	if value == math.Trunc(value) && math.Abs(value) <= 1<<53 {
		format = 'f'
	}
	return native.Value{Kind: catalog.KindFloat, Text: strconv.FormatFloat(value, format, -1, 64)}
}

// padded reads a date or a time, whose trailing zero fields a client may leave out.
func padded(fields *packet.Fields) *packet.Fields {
	whole := make([]byte, 12)
	copy(whole, fields.Sized())
	decoded := packet.Decode(whole)
	return &decoded
}

func readDate(fields *packet.Fields) string {
	return fmt.Sprintf("%04d-%02d-%02d", fields.Uint(2), fields.Uint(1), fields.Uint(1))
}

func readClock(fields *packet.Fields, days uint64) string {
	clock := fmt.Sprintf("%02d:%02d:%02d", days*24+fields.Uint(1), fields.Uint(1), fields.Uint(1))
	if microseconds := fields.Uint(4); microseconds != 0 {
		return fmt.Sprintf("%s.%06d", clock, microseconds)
	}
	return clock
}
