package api

import (
	"errors"
	"fmt"

	"github.com/locksql/locksql/analyzer/refusal"
)

// Kind says why a request failed. Its value is the name in a client's JSON output.
type Kind string

// The kinds of failure.
const (
	Failed         Kind = "failed"
	Usage          Kind = "usage"
	Refused        Kind = "refused"
	Denied         Kind = "denied"
	Timeout        Kind = "timeout"
	NoSuchPlan     Kind = "no_such_plan"
	ConnectionLost Kind = "connection_lost"
	PolicyPending  Kind = "policy_pending"
	WrongRequester Kind = "wrong_requester"
	NoConsole      Kind = "no_console"
)

// Error is a failure in words that an agent may read.
type Error struct {
	Kind    Kind
	Message string
	Refusal *refusal.Refusal
	// State is the SQLSTATE for a native client, where the agent may know it.
	State string
	// Ran lists the statements of a failed script that stay.
	Ran []Ran
}

// Errorf returns an Error.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// AsError gives any failure its kind.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if refused, ok := errors.AsType[*refusal.Refusal](err); ok {
		return &Error{Kind: Refused, Message: refused.Message, Refusal: refused}
	}
	return &Error{Kind: Failed, Message: err.Error()}
}

// ForAgent reports whether err was written for the agent to read: an Error or a refusal.
func ForAgent(err error) bool {
	_, failed := errors.AsType[*Error](err)
	_, refused := errors.AsType[*refusal.Refusal](err)
	return failed || refused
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
		Kind    Kind   `json:"kind"`
		Message string `json:"message"`
	} `json:"error"`
	Refusal *refusal.Refusal `json:"refusal,omitempty"`
	Ran     []Ran            `json:"ran,omitempty"`
	Start   string           `json:"start,omitempty"`
}

// startCommand is what the user runs when no console does.
const startCommand = "lox run"

// Failure returns the error in its JSON form.
func (e *Error) Failure() Failure {
	failure := Failure{Refusal: e.Refusal, Ran: e.Ran}
	failure.Error.Kind, failure.Error.Message = e.Kind, e.Message
	if e.Kind == NoConsole {
		failure.Start = startCommand
	}
	return failure
}

// ErrWrongRequester is the answer to a call that names another agent's plan or ticket.
func ErrWrongRequester() error {
	return Errorf(WrongRequester, "this plan or ticket belongs to another agent")
}
