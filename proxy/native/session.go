// Package native holds what the PostgreSQL and MySQL front ends share: a client's
// session, the binding of its values, and the words for what the gate did.
package native

import (
	"context"
	"slices"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
)

const (
	// TicketWait is how long a statement waits for the human.
	TicketWait = 5 * time.Minute
	// ClientTimeout drops a client that stalls in its login, or does not read its answer.
	ClientTimeout = 30 * time.Second
	// MaxPrepared and MaxPreparedBytes bound what one connection keeps between statements.
	MaxPrepared      = 1024
	MaxPreparedBytes = 8 << 20
)

// Session is one client's state. The database has no session of the client's: each statement stands alone.
type Session struct {
	// ID numbers the connection.
	ID     uint32
	Gate   *proxy.Gate
	Caller ticket.Requester
	DB     string
	// InTransaction says that the client believes that it could still roll back.
	InTransaction bool
	// ReadOnly says that the client has asked for its own writes to be refused.
	ReadOnly bool
}

// newSession starts in the profile's database, if it serves only one.
func newSession(gate *proxy.Gate, caller ticket.Requester) *Session {
	s := &Session{Gate: gate, Caller: caller}
	if served := gate.Status().Databases; len(served) == 1 {
		s.DB = served[0]
	}
	return s
}

// Use moves to another database that the profile serves.
func (s *Session) Use(db string) error {
	if !slices.Contains(s.Gate.Status().Databases, db) {
		return refusal.New(refusal.DatabaseNotServed, "this profile does not serve the database %.64q", db)
	}
	s.DB = db
	return nil
}

// Query sends one statement through the gate. waiting is told of each ticket that it waits for.
func (s *Session) Query(ctx context.Context, sql string, output mask.Output, waiting func(ticketID string)) (summary api.Summary, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = s.Gate.Crashed(cause)
		}
	}()
	call := proxy.Call{Caller: s.Caller, Wait: TicketWait, Output: output, Whole: true, Waiting: waiting}
	if s.InTransaction || s.ReadOnly {
		call.RefuseChanges = s.refuseChange
	}
	result, err := s.Gate.Query(ctx, call, api.Statement{DB: s.DB, SQL: sql})
	if err != nil {
		return summary, err
	}
	// A call that is told of its tickets is never left pending.
	return result.(api.Summary), nil
}

// refuseChange says why the session takes only reads at present.
func (s *Session) refuseChange() error {
	why, hint := "a write commits at once, so the transaction around it could not roll it back", "end the transaction and turn autocommit on, then send the write alone"
	if s.ReadOnly {
		why, hint = "this client has made its session read-only", "send the write on a connection that is not"
	}
	return &api.Error{Kind: api.Refused, State: "25006", Message: why, Refusal: refusal.New(refusal.StatementKind, "").WithHint("%s", hint)}
}
