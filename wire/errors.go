package wire

import (
	"errors"
	"fmt"
	"strings"
)

// Failures that the gate tells apart, whatever the engine.
var (
	ErrStale          = errors.New("a definition changed since the statement was analysed")
	ErrTimeout        = errors.New("the statement timed out")
	ErrConnectionLost = errors.New("the connection to the database was lost")
	ErrOutcomeUnknown = errors.New("the connection was lost during the commit: outcome unknown")
	ErrTooBig         = errors.New("a value is too large to read")
	ErrNoMemory       = errors.New("the statement needs more memory than the engine may take")
	ErrTooDeep        = errors.New("the statement's definitions nest too deeply to be checked")
	ErrNoRollback     = errors.New("the write reached a table that cannot roll back")
	ErrUnreadablePlan = errors.New("the plan could not be read")
	ErrLoginRefused   = errors.New("the server refused the user or the password")
	// ErrPartlyDone is joined to the failure of DDL that the server does not undo in full.
	ErrPartlyDone = errors.New("part of it may have been kept, such as a dropped table or an invalid index: " +
		"look before trying again")
)

// The SQLSTATEs that mean something to the engines' callers.
const (
	StateNotInTx            = "25001"
	StateReadOnly           = "25006"
	StateDeadlock           = "40P01"
	StateTooManyConnections = "53300"
	StateLocked             = "55P03"
)

// ErrReadOnly answers a write on a connection or in a transaction that was opened read-only.
var ErrReadOnly = &ServerError{State: StateReadOnly, Message: "the connection is read-only"}

// ServerError is an error from the database. Its message can quote stored
// values, so it is for the human alone and Error leaves it out.
type ServerError struct {
	// State is the SQLSTATE. MySQL and SQLite errors get PostgreSQL's nearest one.
	State   string
	Message string
}

func (e *ServerError) Error() string { return "database error " + e.State }

// StateOf returns the SQLSTATE of the server's error in err, or "".
func StateOf(err error) string {
	server, ok := errors.AsType[*ServerError](err)
	if ok {
		return server.State
	}
	return ""
}

// ForHuman words a failure with the server's own message, which the agent never gets.
func ForHuman(err error) string {
	server, ok := errors.AsType[*ServerError](err)
	if ok {
		return strings.Replace(err.Error(), server.Error(),
			fmt.Sprintf("%.2000s (SQLSTATE %s)", server.Message, server.State), 1)
	}
	return err.Error()
}

// BoundError reports a write that was rolled back for changing more rows than its bound.
type BoundError struct{ Changed int64 }

func (e *BoundError) Error() string {
	return fmt.Sprintf("rolled back: the write would change %d rows", e.Changed)
}
