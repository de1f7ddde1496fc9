package rpc

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/locksql/locksql/proxy/api"
)

// Answer is a result in its two renderings, both still encoded. On the socket a
// result is one object whose first member is "text"; clients split it there and
// pass each half on without decoding a single row.
type Answer struct {
	// QuotedText is a JSON string.
	QuotedText []byte
	// Object is the result less its text.
	Object []byte
}

// ResultOpening starts every result on the socket.
const ResultOpening = `{"text":`

// NewAnswer renders a result both ways.
func NewAnswer(result api.Result) (Answer, error) {
	text, err := Marshal(result.Text())
	if err != nil {
		return Answer{}, err
	}
	object, err := Marshal(result)
	return Answer{QuotedText: text, Object: object}, err
}

// Marshal is json.Marshal without the HTML escapes, which cost agents tokens.
func Marshal[T any](value T) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}

// splitResult takes a result apart in place.
func splitResult(result []byte) (Answer, error) {
	rest, ok := bytes.CutPrefix(result, []byte(ResultOpening))
	end := stringLength(rest)
	if !ok || end < 0 || end == len(rest) || rest[end] != ',' {
		return Answer{}, errors.New("the console's answer is malformed")
	}
	rest[end] = '{'
	return Answer{QuotedText: rest[:end], Object: rest[end:]}, nil
}

// stringLength measures the JSON string that data starts with, or returns -1.
func stringLength(data []byte) int {
	if len(data) == 0 || data[0] != '"' {
		return -1
	}
	for at := 1; ; at++ {
		next := bytes.IndexByte(data[at:], '"')
		if next < 0 {
			return -1
		}
		at += next
		backslashes := 0
		for data[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

// Text decodes the text rendering.
func (a Answer) Text() (text string, err error) {
	err = json.Unmarshal(a.QuotedText, &text)
	return text, err
}

// Untrusted reports whether the answer holds data from the database, which its text leaves unsaid.
func (a Answer) Untrusted() bool { return bytes.HasPrefix(a.Object, []byte(`{"notice":`)) }
