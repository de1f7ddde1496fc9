package rpc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/locksql/locksql/proxy/socket"
)

// maxReply is above anything that a policy lets a console send.
const maxReply = 1 << 30

// errUnsent says that a request never left, so that sending it again is safe.
var errUnsent = errors.New("the console has closed the connection")

// conn carries one call at a time to a console. Closing it cancels the call.
type conn struct {
	socket io.ReadWriteCloser
	reader *bufio.Reader
	lastID int64
	line   []byte
}

func newConn(stream io.ReadWriteCloser) *conn {
	return &conn{socket: stream, reader: bufio.NewReaderSize(stream, 64<<10)}
}

// call returns an answer that is valid until the next call. After any error but
// an *api.Error from the console, the connection is closed.
func (c *conn) call(ctx context.Context, method Method, params []byte, usePart func(Part) error) (Answer, error) {
	c.lastID++
	opening := strconv.AppendInt([]byte(`{"jsonrpc":"2.0","id":`), c.lastID, 10)
	c.line = fmt.Appendf(c.line[:0], `%s,"method":"%s","params":%s}`+"\n", opening, method, params)

	defer context.AfterFunc(ctx, c.close)()
	if _, err := c.socket.Write(c.line); err != nil {
		return Answer{}, errUnsent
	}
	for {
		var err error
		c.line, err = ReadLine(c.line[:0], c.reader, maxReply)
		encoded, isPart := bytes.CutPrefix(c.line, []byte(PartOpening))
		switch {
		case err != nil && ctx.Err() != nil:
			return Answer{}, ctx.Err()
		case err != nil && c.lastID == 1 && method == MethodHello:
			return Answer{}, socket.ErrDenied
		case err != nil:
			return Answer{}, errors.New("the console ended before it answered; a write may or may not have run")
		case !isPart || usePart == nil:
			return parseReply(c.line, opening)
		}
		var part Part
		if err := json.Unmarshal(bytes.TrimSuffix(encoded, []byte("}\n")), &part); err != nil {
			return Answer{}, err
		}
		if err := usePart(part); err != nil {
			return Answer{}, err
		}
	}
}

func parseReply(line, opening []byte) (Answer, error) {
	if result, ok := bytes.CutPrefix(line, append(opening, `,"result":`...)); ok {
		return splitResult(bytes.TrimSuffix(result, []byte("}\n")))
	}
	var reply struct{ Error *Fault }
	if err := json.Unmarshal(line, &reply); err != nil || reply.Error == nil {
		return Answer{}, errors.New("the console's answer is malformed")
	}
	return Answer{}, reply.Error.Decode()
}

func (c *conn) close() { _ = c.socket.Close() }
