package postgres

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/locksql/locksql/wire"
)

// phase is how much of a statement a step does.
type phase uint8

const (
	whole phase = iota
	// bindOnly plans the statement and so takes its locks, which then hold its
	// relations still while other steps check them.
	bindOnly
	// executeOnly runs what bindOnly left.
	executeOnly
	// describeOnly asks for the parameters and columns, which takes no planning.
	describeOnly
	// keepOnly parses the statement, in place of the one that the server knows by its name.
	keepOnly
)

// role marks the steps that begin and end a call. Inside a wire.Tx, a savepoint takes their place.
type role uint8

const (
	beginsRead role = iota + 1
	beginsWrite
	rollsBack
)

const heldPortal, keptName = "held", "locksql_kept"

// step is one statement in a pipeline.
type step struct {
	sql   string
	args  []string
	phase phase
	role  role
	// reused marks constant text, which a direct connection prepares once.
	reused bool
	// name is the one that a keepOnly step gives the text, or has given it.
	name string
	// each receives the rows of our own query, which has width columns.
	width int
	each  func(row) error
	// result receives the rows of the agent's statement.
	result *result
	// parameters holds the types that a describeOnly step declares, and receives them all.
	parameters *[]uint32
	converts   *conversion
	// tag receives the command tag.
	tag *string

	// prepares is the name that the server will know the text by, once it has parsed it.
	prepares string
}

// appendStep encodes a step.
func (c *conn) appendStep(out []byte, s *step) []byte {
	if s.phase == describeOnly {
		types := binary.BigEndian.AppendUint16(nil, uint16(len(*s.parameters)))
		for _, typeID := range *s.parameters {
			types = binary.BigEndian.AppendUint32(types, typeID)
		}
		return appendMessage(appendMessage(out, 'P', "\x00", c.prefix, s.sql, "\x00", string(types)), 'D', "S\x00")
	}
	if s.phase == keepOnly {
		return appendMessage(appendMessage(out, 'C', "S", s.name, "\x00"), 'P', s.name, "\x00", s.sql, "\x00\x00\x00")
	}
	if s.converts != nil {
		typeID := binary.BigEndian.AppendUint32(nil, s.converts.typeID)
		out = appendMessage(out, 'P', "\x00SELECT $1\x00\x00\x01", string(typeID))
		out = appendBind(out, "", "", s.args, !s.converts.toBinary, s.converts.toBinary)
		return appendMessage(out, 'E', "\x00\x00\x00\x00\x00")
	}
	portal := ""
	if s.phase != whole {
		portal = heldPortal
	}
	if s.phase != executeOnly {
		name, known := s.name, s.name != ""
		if s.reused && c.direct {
			name, known = c.prepared[s.sql]
			if !known {
				c.statements++
				name = "locksql" + strconv.Itoa(c.statements)
				s.prepares = name
			}
		}
		if !known {
			out = appendMessage(out, 'P', name, "\x00", c.prefix, s.sql, "\x00\x00\x00")
		}
		out = appendBind(out, portal, name, s.args, false, false)
	}
	if s.result != nil {
		out = appendMessage(out, 'D', "P", portal, "\x00")
	}
	if s.phase != bindOnly {
		out = appendMessage(out, 'E', portal, "\x00\x00\x00\x00\x00")
	}
	if s.phase == executeOnly && c.tx != nil {
		out = appendMessage(out, 'C', "P", portal, "\x00")
	}
	return out
}

func appendMessage(out []byte, kind byte, parts ...string) []byte {
	start := len(out)
	out = append(out, kind, 0, 0, 0, 0)
	for _, part := range parts {
		out = append(out, part...)
	}
	return seal(out, start)
}

func appendBind(out []byte, portal, statement string, args []string, binaryArgs, binaryRows bool) []byte {
	start := len(out)
	out = appendMessage(out, 'B', portal, "\x00", statement, "\x00", formats(binaryArgs))
	out = binary.BigEndian.AppendUint16(out, uint16(len(args)))
	for _, arg := range args {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(arg))), arg...)
	}
	return seal(append(out, formats(binaryRows)...), start)
}

// formats is a list of format codes that stands for every value.
func formats(isBinary bool) string {
	if isBinary {
		return "\x00\x01\x00\x01"
	}
	return "\x00\x00"
}

// seal writes the length of the message that begins at start.
func seal(out []byte, start int) []byte {
	binary.BigEndian.PutUint32(out[start+1:], uint32(len(out)-start-1))
	return out
}

// row is a row of one of our own queries. NULL reads as empty, zero or false.
type row []wire.Cell

func (r row) text(i int) string { return string(r[i].Data) }
func (r row) flag(i int) bool   { return string(r[i].Data) == "t" }

func (r row) number(i int) float64 {
	n, _ := strconv.ParseFloat(string(r[i].Data), 64)
	return n
}

func (r row) oid(i int) uint32 { return parseOID(string(r[i].Data)) }

func parseOID(text string) uint32 {
	n, _ := strconv.ParseUint(text, 10, 32)
	return uint32(n)
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// array writes an array argument.
func array(elements []string) string {
	text := []byte{'{'}
	for i, element := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, '"'), elementEscaper.Replace(element)...), '"')
	}
	return string(append(text, '}'))
}
