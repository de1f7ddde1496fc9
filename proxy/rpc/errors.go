package rpc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/proxy/socket"
)

// Code is a JSON-RPC error code.
type Code int

// The codes. The last two arise in a client, and never cross the socket.
const (
	CodeParse          Code = -32700
	CodeInvalidRequest Code = -32600
	CodeNoSuchMethod   Code = -32601
	CodeInvalidParams  Code = -32602
	CodeFailed         Code = -32603
	CodeRefused        Code = -32001
	CodeDenied         Code = -32002
	CodeTimeout        Code = -32003
	CodeNoSuchPlan     Code = -32004
	CodeConnectionLost Code = -32005
	CodePolicyPending  Code = -32006
	CodeWrongRequester Code = -32007
	CodeNoConsole      Code = 2
	CodeUsage          Code = 3
)

// Kind is the name of the code in a client's JSON output.
func (c Code) Kind() string {
	switch c {
	case CodeRefused:
		return "refused"
	case CodeDenied:
		return "denied"
	case CodeTimeout:
		return "timeout"
	case CodeNoSuchPlan:
		return "no_such_plan"
	case CodeConnectionLost:
		return "connection_lost"
	case CodePolicyPending:
		return "policy_pending"
	case CodeWrongRequester:
		return "wrong_requester"
	case CodeNoConsole:
		return "no_console"
	case CodeUsage, CodeInvalidParams:
		return "usage"
	default:
		return "failed"
	}
}

// Error is a failure in words that an agent may read.
type Error struct {
	Code    Code             `json:"code"`
	Message string           `json:"message"`
	Refusal *refusal.Refusal `json:"data,omitempty"`
	// State is the SQLSTATE for a native client, where the agent may know it.
	State string `json:"-"`
}

// Errorf returns an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError gives any failure its code.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if refused, ok := errors.AsType[*refusal.Refusal](err); ok {
		return &Error{Code: CodeRefused, Message: refused.Message, Refusal: refused}
	}
	if errors.Is(err, socket.ErrNoConsole) {
		return &Error{Code: CodeNoConsole, Message: err.Error()}
	}
	return &Error{Code: CodeFailed, Message: err.Error()}
}

func (e *Error) Error() string {
	if e.Refusal == nil {
		return e.Message
	}
	refused := *e.Refusal
	refused.Message = e.Message
	return refused.Explain()
}

// Failure is an Error as the CLI and the MCP tools give it.
type Failure struct {
	Error struct {
		Kind    string `json:"kind"`
		Message string `json:"message"`
	} `json:"error"`
	Refusal *refusal.Refusal `json:"refusal,omitempty"`
	Start   string           `json:"start,omitempty"`
}

// startCommand is what the user runs when no console does.
const startCommand = "lox run"

// Failure returns the error in its JSON form.
func (e *Error) Failure() Failure {
	failure := Failure{Refusal: e.Refusal}
	failure.Error.Kind, failure.Error.Message = e.Code.Kind(), e.Message
	if e.Code == CodeNoConsole {
		failure.Start = startCommand
	}
	return failure
}

// DescribeJSONError says what is wrong with a message in its sender's terms, not Go's.
func DescribeJSONError(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
		return fmt.Sprintf("%s cannot be a JSON %s", cmp.Or(field, "this"), mismatch.Value)
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}
