package proxy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/wire"
)

const detailsOnConsole = "(the details are shown on the console)"

func errStale() error {
	return refusal.New(refusal.Stale, "a definition that the statement relies on changed after it was planned; nothing was changed")
}

// refusedIfStale turns wire.ErrStale into its refusal, and leaves any other error alone.
func (g *Gate) refusedIfStale(p *plan, err error) error {
	if errors.Is(err, wire.ErrStale) {
		return g.refused(p.caller, p.params(), errStale())
	}
	return err
}

// knownFailure words a failure that is not the server's own error, or returns nil.
func knownFailure(operation string, err error) error {
	_, unavailable := errors.AsType[*session.UnavailableError](err)
	switch {
	case errors.Is(err, context.Canceled), isWorded(err):
		return err
	case unavailable:
		return api.Errorf(api.ConnectionLost, "%v", err)
	case errors.Is(err, wire.ErrTimeout):
		return api.Errorf(api.Timeout, "%s timed out (limits.statement_timeout)", operation)
	case errors.Is(err, wire.ErrOutcomeUnknown):
		return api.Errorf(api.ConnectionLost, "the connection was lost during the commit: outcome unknown. Read the data to find out, and do not send the write again before that")
	case errors.Is(err, wire.ErrConnectionLost):
		return api.Errorf(api.ConnectionLost, "%s failed: the database cannot be reached %s", operation, detailsOnConsole)
	case errors.Is(err, wire.ErrTooBig):
		return refusal.New(refusal.Size, "a value is larger than 64 MiB").WithHint("leave the large column out")
	case errors.Is(err, wire.ErrNoMemory):
		return refusal.New(refusal.Size, "SQLite ran out of the 256 MiB that its statements share").WithHint("sort, group and compute fewer large values at once")
	case errors.Is(err, wire.ErrTooDeep):
		return refusal.New(refusal.TooComplex, "the definitions behind the statement nest too deeply to be checked")
	case errors.Is(err, wire.ErrUnreadablePlan):
		return refusal.New(refusal.Engine, "the database's plan could not be read %s", detailsOnConsole)
	case errors.Is(err, wire.ErrNoRollback):
		return api.Errorf(api.Failed, "the write failed, and reached a table that cannot roll back: part of it may have been kept")
	case errors.Is(err, errUnexpectedResult):
		return refusal.New(refusal.MaskUncertain, "the result was dropped: its columns are not the ones analysed")
	}
	return nil
}

// isWorded reports whether an error is the gate's own, written for the agent.
func isWorded(err error) bool {
	_, failed := errors.AsType[*api.Error](err)
	_, refused := errors.AsType[*refusal.Refusal](err)
	return failed || refused
}

// tellHuman shows a failure in full, which the agent never gets.
func (g *Gate) tellHuman(operation string, err error) {
	if !errors.Is(err, context.Canceled) {
		g.config.Human.Say(ticket.Warning, operation+" failed: "+wire.ForHuman(err))
	}
}

// operationFailure is the agent's view of a failure in the console's own SQL.
func (g *Gate) operationFailure(operation string, err error) error {
	g.tellHuman(operation, err)
	if errors.Is(err, wire.ErrStale) {
		return errStale()
	}
	return cmp.Or(knownFailure(operation, err),
		error(api.Errorf(api.Failed, "%s failed: the database returned an error %s", operation, detailsOnConsole)))
}

// planningFailure is the agent's view of a failed EXPLAIN.
func (g *Gate) planningFailure(p *plan, err error) error {
	if errors.Is(err, wire.ErrStale) {
		return err
	}
	g.tellHuman("planning", err)
	if known := knownFailure("planning", err); known != nil {
		return known
	}
	if state, category := p.category(err); category != "" {
		refused := refusal.New(refusal.Engine, "the database could not plan the statement: %s", category)
		if isMistake(state) {
			refused = refusal.New(refusal.InvalidSQL, "the database rejects the statement: %s", category).
				WithHint("correct it as the message says; describe gives the columns' types and constraints")
		}
		return refused
	}
	return refusal.New(refusal.Engine, "the database could not plan the statement %s", detailsOnConsole)
}

// runFailure is the agent's view of a failed run.
func (g *Gate) runFailure(p *plan, err error) error {
	if errors.Is(err, wire.ErrStale) {
		return err
	}
	g.tellHuman("the statement", err)
	failure := p.wordFailure(err)
	if worded, ok := errors.AsType[*api.Error](failure); ok && errors.Is(err, wire.ErrPartlyDone) {
		worded.Message += "; " + wire.ErrPartlyDone.Error()
	}
	return failure
}

func (p *plan) wordFailure(err error) error {
	if known := knownFailure("the statement", err); known != nil {
		return known
	}
	if state, category := p.category(err); category != "" {
		failure := api.Errorf(api.Failed, "the database refused the statement: %s", category)
		if p.analysis.Tier == syntax.TierWrite {
			failure.Message += ". No row was changed; describe gives the table's types and constraints"
		}
		failure.State = state
		return failure
	}
	return api.Errorf(api.Failed, "the database refused the statement %s", detailsOnConsole)
}

// formClasses are the SQLSTATE classes that tell of a statement's form or of the
// schema's rules, rather than of what some stored value looks like.
var formClasses = []string{"0A", "23", "2B", "42"}

// category names a server error in our own words. A probe fails only after its
// approval, and even then an error that describes a value is withheld.
func (p *plan) category(err error) (state, category string) {
	server, ok := errors.AsType[*wire.ServerError](err)
	if !ok || p.probe() && !slices.ContainsFunc(formClasses, func(class string) bool { return strings.HasPrefix(server.State, class) }) {
		return "", ""
	}
	return server.State, server.Category()
}

// isMistake reports whether a server error is one that other SQL would avoid.
func isMistake(state string) bool {
	return state != "42501" && slices.Contains([]string{"0A", "21", "22", "23", "42"}, state[:2])
}
