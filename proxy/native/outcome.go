package native

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

// Fit makes a cell readable as its column's type, which a redaction or a cut
// may have broken. It reports whether the cell had to become NULL.
func Fit(column catalog.TypeKind, cell *proxy.Cell) (nulled bool) {
	if cell.Null || !cell.Redacted && !cell.Cut {
		return false
	}
	switch column {
	case catalog.KindText, catalog.KindEnum, catalog.KindBinary:
	case catalog.KindJSON:
		if !json.Valid(cell.Data) {
			cell.Data, _ = rpc.Marshal(string(cell.Data)) // a string always encodes
		}
	default:
		*cell = proxy.Cell{Null: true}
	}
	return cell.Null
}

// Notices says what the rows alone do not. nulled counts the cells that Fit made NULL.
func Notices(summary api.Summary, nulled int) (notices []string) {
	if summary.Truncated || summary.LimitReached {
		notices = append(notices, "the result may be cut short by limits.max_rows or limits.max_output_bytes: narrow the query, or page with ORDER BY and OFFSET")
	}
	if summary.CutCells > 0 {
		notices = append(notices, fmt.Sprintf("cells cut at limits.max_cell_chars: %d", summary.CutCells))
	}
	if nulled > 0 {
		notices = append(notices, fmt.Sprintf("cells shown as NULL, as their type cannot hold a hidden or cut value: %d", nulled))
	}
	return notices
}

// stateDenied is insufficient_privilege, which stands for any refusal with no closer state.
const stateDenied = "42501"

var refusalStates = map[refusal.Code]string{
	refusal.UnsupportedSyntax: "42601", refusal.MultiStatement: "42601", refusal.ForbiddenToken: "42601", refusal.InvalidSQL: "42601",
	refusal.StatementKind: "0A000", refusal.UnknownName: "42704", refusal.DatabaseNotServed: "3D000", refusal.Tier: "25006",
	refusal.TooComplex: "54001", refusal.Size: "54000", refusal.LimitTooHigh: "54000", refusal.Cost: "53400",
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
		failure.State = cmp.Or(failure.State, refusalStates[failure.Refusal.Code], stateDenied)
	}
	failure.State = cmp.Or(failure.State, failureStates[failure.Kind], "XX000")
	return failure
}
