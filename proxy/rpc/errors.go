package rpc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/socket"
)

// Code is a JSON-RPC error code.
type Code int

// The codes that JSON-RPC itself defines.
const (
	CodeParse          Code = -32700
	CodeInvalidRequest Code = -32600
	CodeNoSuchMethod   Code = -32601
	CodeInvalidParams  Code = -32602
	CodeInternal       Code = -32603
)

// codes gives the code under which each kind of failure crosses the socket.
var codes = map[api.Kind]Code{
	api.Usage: CodeInvalidParams, api.Refused: -32001, api.Denied: -32002, api.Timeout: -32003, api.NoSuchPlan: -32004,
	api.ConnectionLost: -32005, api.PolicyPending: -32006, api.WrongRequester: -32007,
}

// Fault is the error member of a JSON-RPC reply.
type Fault struct {
	Code    Code             `json:"code"`
	Message string           `json:"message"`
	Refusal *refusal.Refusal `json:"data,omitempty"`
	Ran     []api.Ran        `json:"ran,omitempty"`
}

func (f *Fault) Error() string { return f.Message }

// Faultf returns a Fault for a request that breaks the protocol.
func Faultf(code Code, format string, args ...any) *Fault {
	return &Fault{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsFault puts any failure in the protocol's terms.
func AsFault(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	failure := api.AsError(err)
	return &Fault{
		Code: cmp.Or(codes[failure.Kind], CodeInternal), Message: failure.Message,
		Refusal: failure.Refusal, Ran: failure.Ran,
	}
}

// Decode is the reverse of AsFault.
func (f *Fault) Decode() *api.Error {
	failure := &api.Error{Kind: api.Failed, Message: f.Message, Refusal: f.Refusal, Ran: f.Ran}
	for kind, code := range codes {
		if code == f.Code {
			failure.Kind = kind
		}
	}
	return failure
}

// withKind marks the failure to find a console, which scripts tell apart from others.
func withKind(err error) error {
	if errors.Is(err, socket.ErrNoConsole) {
		return &api.Error{Kind: api.NoConsole, Message: err.Error()}
	}
	return err
}

// DescribeJSONError says what is wrong with a message in its sender's terms, not Go's.
func DescribeJSONError(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
		return fmt.Sprintf("%s cannot be a JSON %s", cmp.Or(field, "this"), mismatch.Value)
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}
