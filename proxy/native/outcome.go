package native

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/rpc"
)

// Fit makes a cell readable as its column's type, which a mask or a detector may have broken.
// It fails where the type cannot hold our marker, since no other value may stand for the real one.
func Fit(column catalog.TypeKind, cell *mask.Cell) error {
	if cell.Null || !cell.Redacted && (column != catalog.KindJSON || cell.Kind == catalog.KindJSON) {
		return nil
	}
	switch column {
	case catalog.KindText, catalog.KindEnum, catalog.KindBinary:
	case catalog.KindJSON:
		if !json.Valid(cell.Data) {
			cell.Data, _ = rpc.Marshal(string(cell.Data)) // a string always encodes
		}
	default:
		return refusal.New(refusal.MaskUncertain, "a detector hid part of a value, whose type cannot hold what is left").
			WithHint("cast the column to text, or leave it out")
	}
	return nil
}

// Errorf is a failure of the front end's own, with PostgreSQL's SQLSTATE for it.
func Errorf(state, format string, args ...any) error {
	return &api.Error{Kind: api.Failed, State: state, Message: fmt.Sprintf(format, args...)}
}

func notServed(format string, args ...any) error { return Errorf("0A000", format, args...) }

var errSyntax = Errorf("42601", "this form of the statement is not understood")

// stateDenied is insufficient_privilege, which stands for any refusal with no closer state.
const stateDenied = "42501"

var refusalStates = map[refusal.Code]string{
	refusal.UnsupportedSyntax: "42601", refusal.MultiStatement: "42601", refusal.ForbiddenToken: "42601",
	refusal.InvalidSQL: "42601", refusal.StatementKind: "0A000", refusal.UnknownName: "42704",
	refusal.DatabaseNotServed: "3D000", refusal.Tier: "25006", refusal.TooComplex: "54001",
	refusal.Size: "54000", refusal.LimitTooHigh: "54000", refusal.Cost: "53400",
	refusal.Stale: "55000", refusal.Engine: "XX000",
}

// None is of a class that drivers retry by themselves, as they do 08 and 40.
var failureStates = map[api.Kind]string{
	api.Denied: stateDenied, api.Timeout: "57014", api.ConnectionLost: "58000",
	api.PolicyPending: "55000", api.NoSuchPlan: "55000", api.Usage: "22023",
}

// Failure is err as a client may see it, with PostgreSQL's SQLSTATE for it.
func Failure(err error) api.Error {
	if errors.Is(err, context.Canceled) {
		return api.Error{Kind: api.Failed, State: "57014", Message: "the statement was cancelled"}
	}
	failure := *api.AsError(err)
	if failure.Refusal != nil {
		// Drivers tell a missing table from a missing column.
		for beginning, state := range map[string]string{"unknown table": "42P01", "unknown column": "42703"} {
			if failure.Refusal.Code == refusal.UnknownName && strings.HasPrefix(failure.Message, beginning) {
				failure.State = state
			}
		}
		failure.State = cmp.Or(failure.State, refusalStates[failure.Refusal.Code], stateDenied)
	}
	failure.State = cmp.Or(failure.State, failureStates[failure.Kind], "XX000")
	return failure
}
