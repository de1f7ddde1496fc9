package rpcfront

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/internal/version"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/rpc"
)

const (
	maxWait = time.Hour
	// maxClaim bounds the name and the token hash that a client sends.
	maxClaim = 128
)

func (c *client) dispatch(ctx context.Context, message request, output mask.Output) (api.Result, error) {
	gate := c.gate
	call := func(claim rpc.Requester, waitMS int64) proxy.Call {
		wait := time.Duration(min(max(waitMS, 0), maxWait.Milliseconds())) * time.Millisecond
		return proxy.Call{Caller: c.claiming(claim), Wait: wait, Output: output}
	}
	// The session is the whole team's, and the port's password would outlive a token.
	if c.caller.Kind == ticket.Token && (message.Method == rpc.MethodLogout || message.Method == rpc.MethodPort) {
		return nil, api.Errorf(api.Usage, "%s is only for the gateway's own machine", message.Method)
	}
	switch message.Method {
	case rpc.MethodQuery:
		return with(message, func(p rpc.QueryParams) (api.Result, error) {
			return gate.Query(ctx, call(p.Requester, p.WaitMS), p.Statement())
		})
	case rpc.MethodExport:
		return with(message, func(p rpc.ExportParams) (api.Result, error) { return c.export(ctx, call(p.Requester, p.WaitMS), p) })
	case rpc.MethodPort:
		return with(message, func(rpc.NoParams) (api.Result, error) { return gate.Drivers.Port(c.caller.Principal) })
	case rpc.MethodPlan:
		return with(message, func(p rpc.PlanParams) (api.Result, error) {
			return gate.Plan(ctx, call(p.Requester, 0), p.Statement())
		})
	case rpc.MethodRun:
		return with(message, func(p rpc.RunParams) (api.Result, error) {
			if (p.PlanID == "") == (p.Ticket == "") {
				return nil, api.Errorf(api.Usage, "give either a plan_id or a ticket")
			}
			return gate.Run(ctx, call(p.Requester, p.WaitMS), cmp.Or(p.PlanID, p.Ticket))
		})
	case rpc.MethodApply:
		return with(message, func(p rpc.QueryParams) (api.Result, error) {
			saved := call(p.Requester, p.WaitMS)
			saved.ReadScript = native.ScriptReader(gate)
			return gate.Changes.Apply(ctx, saved, p.Statement())
		})
	case rpc.MethodUndo:
		return with(message, func(p rpc.UndoParams) (api.Result, error) {
			return gate.Changes.Undo(ctx, call(p.Requester, p.WaitMS), p.Change, p.Intent)
		})
	case rpc.MethodGrant:
		return with(message, func(p rpc.GrantParams) (api.Result, error) {
			return gate.Grant(ctx, call(p.Requester, p.WaitMS), p.Request())
		})
	case rpc.MethodTables:
		return with(message, func(p api.TablesRequest) (api.Result, error) { return gate.Browser.Tables(ctx, c.caller, p) })
	case rpc.MethodDescribe:
		return with(message, func(p api.DescribeRequest) (api.Result, error) { return gate.Browser.DescribeAll(ctx, c.caller, p) })
	case rpc.MethodSearch:
		return with(message, func(p api.SearchRequest) (api.Result, error) { return gate.Browser.Search(ctx, c.caller, p) })
	case rpc.MethodStatus:
		return with(message, func(rpc.NoParams) (api.Result, error) { return gate.StatusFor(c.caller), nil })
	case rpc.MethodPIIList:
		return with(message, func(p api.RulesRequest) (api.Result, error) { return gate.Rules(ctx, p) })
	case rpc.MethodPIIAdd:
		return with(message, func(p rpc.PIIAddParams) (api.Result, error) { return gate.Requests.AddMask(ctx, c.caller, p.Pattern) })
	case rpc.MethodChange:
		return with(message, func(p rpc.ChangeParams) (api.Result, error) {
			return gate.Requests.Propose(ctx, c.caller, p.Change)
		})
	case rpc.MethodLogout:
		return with(message, func(rpc.NoParams) (api.Result, error) { return api.LoggedOut{LoggedOut: true}, nil })
	case rpc.MethodHello:
		return with(message, func(p rpc.HelloParams) (api.Result, error) {
			if p.ProtocolMajor != rpc.ProtocolMajor {
				return nil, rpc.Faultf(rpc.CodeInvalidRequest,
					"the console (locksql %s) speaks protocol %d: run the same release on both sides",
					version.Current, rpc.ProtocolMajor)
			}
			return rpc.Hello{ProtocolMajor: rpc.ProtocolMajor, ConsoleVersion: version.Current, Profile: gate.Profile().Name}, nil
		})
	}
	return nil, rpc.Faultf(rpc.CodeNoSuchMethod, "no method is named %.40q", message.Method)
}

// with decodes a request's parameters, refusing any that the method does not take.
func with[P any](message request, method func(P) (api.Result, error)) (api.Result, error) {
	var params P
	if len(message.Params) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(message.Params))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&params); err != nil {
			return nil, api.Errorf(api.Usage, "bad parameters: %.200s", rpc.DescribeJSONError(err))
		}
	}
	return method(params)
}

func (c *client) claiming(claim rpc.Requester) ticket.Requester {
	caller := c.caller
	caller.Agent = claim.Agent[:min(len(claim.Agent), maxClaim)]
	caller.Session = claim.TokenHash[:min(len(claim.TokenHash), maxClaim)]
	return caller
}
