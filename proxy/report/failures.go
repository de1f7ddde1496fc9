package report

import (
	"context"
	"errors"
	"slices"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/undo"
	"github.com/locksql/locksql/wire"
)

// DetailsOnConsole ends a message that leaves out what only the human may read.
const DetailsOnConsole = "(the details are shown on the console)"

// Failed words a failure of the console's own SQL for the agent. Operation completes "... failed".
func (r *Reporter) Failed(operation string, err error) error {
	if known := r.word(operation, err); known != nil {
		return known
	}
	return api.Errorf(api.Failed, "%s failed: the database returned an error %s", operation, DetailsOnConsole)
}

// PlanningFailed words the engine's failure to plan the agent's statement.
func (r *Reporter) PlanningFailed(err error, probe bool) error {
	if known := r.word("planning", err); known != nil {
		return known
	}
	server := shareable(err, probe)
	if server == nil {
		return refusal.New(refusal.Engine, "the database could not plan the statement %s", DetailsOnConsole)
	}
	refused := refusal.New(refusal.Engine, "the database could not plan the statement: %s", server.Category())
	if IsMistake(server) {
		refused = refusal.New(refusal.InvalidSQL, "the database rejects the statement: %s", server.Category()).
			WithHint("correct it as the message says; describe gives the columns' types and constraints")
	}
	return &api.Error{Kind: api.Refused, Message: refused.Message, Refusal: refused, State: server.State}
}

// RunFailed words the failure of the agent's statement.
func (r *Reporter) RunFailed(err error, tier syntax.Tier, probe bool) error {
	if api.ForAgent(err) {
		r.Say(ticket.Dim, "the statement stopped: "+err.Error())
	}
	failure := r.word("the statement", err)
	if failure == nil {
		failure = serverRefusal(shareable(err, probe), tier)
	}
	if worded, ok := errors.AsType[*api.Error](failure); ok && errors.Is(err, wire.ErrPartlyDone) {
		worded.Message += "; " + wire.ErrPartlyDone.Error()
	}
	return failure
}

func serverRefusal(server *wire.ServerError, tier syntax.Tier) error {
	if server == nil {
		return api.Errorf(api.Failed, "the database refused the statement %s", DetailsOnConsole)
	}
	failure := api.Errorf(api.Failed, "the database refused the statement: %s", server.Category())
	if tier == syntax.TierWrite {
		failure.Message += ". No row was changed; describe gives the table's types and constraints"
	}
	failure.State = server.State
	return failure
}

// word shows a failure to the human in full. It returns the agent's words for it,
// or nil for the server's own errors, whose wording depends on the statement.
func (r *Reporter) word(operation string, err error) error {
	if errors.Is(err, context.Canceled) || api.ForAgent(err) {
		return err
	}
	r.Say(ticket.Warning, operation+" failed: "+wire.ForHuman(err))
	_, unavailable := errors.AsType[*session.UnavailableError](err)
	switch {
	case unavailable:
		return api.Errorf(api.ConnectionLost, "%v", err)
	case errors.Is(err, wire.ErrTimeout):
		return api.Errorf(api.Timeout, "%s timed out (limits.statement_timeout)", operation)
	case errors.Is(err, wire.ErrOutcomeUnknown):
		return api.Errorf(api.ConnectionLost, "the connection was lost during the commit: outcome unknown. "+
			"Read the data to find out, and do not send the write again before that")
	case errors.Is(err, wire.ErrConnectionLost):
		return api.Errorf(api.ConnectionLost, "%s failed: the database cannot be reached %s", operation, DetailsOnConsole)
	case errors.Is(err, undo.ErrNotSaved):
		return api.Errorf(api.Failed, "%v %s", undo.ErrNotSaved, DetailsOnConsole)
	case errors.Is(err, wire.ErrTooBig):
		return refusal.New(refusal.Size, "a value is larger than 64 MiB").WithHint("leave the large column out")
	case errors.Is(err, wire.ErrNoMemory):
		return refusal.New(refusal.Size, "SQLite ran out of the 256 MiB that its statements share").
			WithHint("sort, group and compute fewer large values at once")
	case errors.Is(err, wire.ErrTooDeep):
		return refusal.New(refusal.TooComplex, "the definitions behind the statement nest too deeply to be checked")
	case errors.Is(err, wire.ErrUnreadablePlan):
		return refusal.New(refusal.Engine, "the database's plan could not be read %s", DetailsOnConsole)
	case errors.Is(err, wire.ErrNoRollback):
		return api.Errorf(api.Failed,
			"the write failed, and reached a table that cannot roll back: part of it may have been kept")
	}
	return nil
}

// SQLSTATE classes. The first are about a statement's form or the schema's rules, not about a
// stored value. The second are errors that other SQL would avoid.
var (
	formClasses    = []string{"0A", "23", "2B", "42"}
	mistakeClasses = []string{"0A", "21", "22", "23", "42"}
)

// shareable returns the server's error if the agent may learn its category. Of a probe,
// even an approved one, it never learns an error that describes a value.
func shareable(err error, probe bool) *wire.ServerError {
	server, ok := errors.AsType[*wire.ServerError](err)
	if !ok || server.Category() == "" || probe && !slices.Contains(formClasses, server.State[:2]) {
		return nil
	}
	return server
}

// IsMistake reports whether err is a server error that other SQL would avoid.
func IsMistake(err error) bool {
	const lacksPrivilege = "42501"
	server := shareable(err, false)
	return server != nil && server.State != lacksPrivilege && slices.Contains(mistakeClasses, server.State[:2])
}

// ForLog words a failure so that it can be stored. It leaves out what the server or a
// command said, since no scrubbing can be trusted to find every value or secret in that.
func ForLog(err error) string {
	if errors.Is(err, wire.ErrConnectionLost) {
		return wire.ErrConnectionLost.Error()
	}
	if server := shareable(err, false); server != nil {
		return server.Error() + ": " + server.Category()
	}
	return err.Error()
}
