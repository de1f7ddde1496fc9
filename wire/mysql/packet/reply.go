package packet

import (
	"fmt"
	"strconv"
	"strings"
)

// Command is the first byte of a request.
type Command byte

// The commands.
const (
	ComQuit            Command = 0x01
	ComInitDB          Command = 0x02
	ComQuery           Command = 0x03
	ComFieldList       Command = 0x04
	ComStatistics      Command = 0x09
	ComPing            Command = 0x0e
	ComChangeUser      Command = 0x11
	ComPrepare         Command = 0x16
	ComExecute         Command = 0x17
	ComSendLongData    Command = 0x18
	ComCloseStatement  Command = 0x19
	ComResetStatement  Command = 0x1a
	ComSetOption       Command = 0x1b
	ComResetConnection Command = 0x1f
)

// The first bytes that tell replies apart.
const (
	MarkOK       = 0x00
	MarkMoreAuth = 0x01
	// MarkNull is a NULL cell; as a whole reply, it asks for a local file.
	MarkNull = 0xfb
	// MarkEOF ends columns and rows; during a login, it switches the plugin.
	MarkEOF   = 0xfe
	MarkError = 0xff
)

// eofLimit is the least size of a row that starts with MarkEOF.
const eofLimit = 9

// Status is the session's state, as each successful reply reports it.
type Status uint16

// The status flags.
const (
	StatusInTransaction      Status = 0x0001
	StatusAutocommit         Status = 0x0002
	StatusMoreResults        Status = 0x0008
	StatusNoBackslashEscapes Status = 0x0200
)

// OK ends a successful command.
type OK struct {
	Affected uint64
	InsertID uint64
	Status   Status
	Warnings uint16
	// Summary is text such as "Rows matched: 2  Changed: 1  Warnings: 0", in the server's language.
	Summary string
}

// Counts returns the numbers in the summary.
func (ok OK) Counts() (counts []int64) {
	for digits := range strings.FieldsFuncSeq(ok.Summary, func(r rune) bool { return r < '0' || r > '9' }) {
		count, _ := strconv.ParseInt(digits, 10, 64)
		counts = append(counts, count)
	}
	return counts
}

// ParseOK reads an OK or an EOF message.
func ParseOK(payload []byte) (OK, error) {
	var ok OK
	fields := Decode(payload)
	switch {
	case fields.SkipIf(MarkOK):
		ok.Affected, ok.InsertID = fields.Length(), fields.Length()
		ok.Status, ok.Warnings = Status(fields.Uint(2)), uint16(fields.Uint(2))
		if fields.Len() > 0 {
			fields.Length()
			ok.Summary = string(fields.Rest())
		}
	case fields.SkipIf(MarkEOF):
		ok.Warnings, ok.Status = uint16(fields.Uint(2)), Status(fields.Uint(2))
	default:
		fields.fail()
	}
	return ok, fields.Err()
}

// Append encodes an OK message.
func (ok OK) Append(to []byte) []byte {
	to = AppendLength(AppendLength(append(to, MarkOK), ok.Affected), ok.InsertID)
	to = AppendUint(AppendUint(to, uint64(ok.Status), 2), uint64(ok.Warnings), 2)
	if ok.Summary != "" {
		to = AppendSized(to, ok.Summary)
	}
	return to
}

// AppendEOF encodes the message that ends columns or rows.
func (ok OK) AppendEOF(to []byte) []byte {
	return AppendUint(AppendUint(append(to, MarkEOF), uint64(ok.Warnings), 2), uint64(ok.Status), 2)
}

// Failure ends a failed command. Its message can quote stored values, so Error leaves it out.
type Failure struct {
	Code    uint16
	State   string
	Message string
}

func (f *Failure) Error() string { return fmt.Sprintf("MySQL error %d", f.Code) }

// ParseFailure returns the *Failure in an error message, ErrMalformed for a
// broken or empty one, and nil for any other message.
func ParseFailure(payload []byte) error {
	if len(payload) == 0 {
		return ErrMalformed
	}
	fields := Decode(payload)
	if !fields.SkipIf(MarkError) {
		return nil
	}
	failure := &Failure{Code: uint16(fields.Uint(2)), State: "HY000"}
	if fields.SkipIf('#') {
		failure.State = string(fields.Bytes(5))
	}
	failure.Message = string(fields.Rest())
	if err := fields.Err(); err != nil {
		return err
	}
	return failure
}

// Append encodes an error message.
func (f *Failure) Append(to []byte) []byte {
	to = append(AppendUint(append(to, MarkError), uint64(f.Code), 2), '#')
	return append(append(to, f.State...), f.Message...)
}
