// Package mcp serves a project's consoles to an agent as MCP tools. It only
// relays: it holds no secret, opens no database and decides nothing.
//
// stdio.go reads a message and hands it to mcp-go, which calls one of the tools in tools.go. The tool decodes its
// arguments (arguments.go), calls a console, and passes the answer on without decoding its rows.
package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"time"

	protocol "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/locksql/locksql/internal/version"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

const progressEvery = 5 * time.Second

// relay turns tool calls into socket calls.
type relay struct {
	client *rpc.Client
	// pinned, when set, is the only profile served.
	pinned    string
	requester rpc.Requester
}

// Serve speaks MCP on in and out until in ends.
func Serve(ctx context.Context, client *rpc.Client, pinnedProfile string, in io.Reader, out io.Writer) error {
	r := &relay{client: client, pinned: pinnedProfile, requester: rpc.EnvironmentRequester(rand.Text())}
	mcpServer := server.NewMCPServer("locksql", version.Current,
		server.WithToolCapabilities(false), server.WithInstructions(instructions), server.WithRecovery())
	mcpServer.AddTools(r.tools()...)
	return (&transport{server: mcpServer, out: out}).serve(ctx, in)
}

// target is the argument that every tool takes.
type target struct {
	Profile string `json:"profile"`
}

func (t target) profile() string { return t.Profile }

type arguments interface{ profile() string }

// handler decodes a tool's arguments, calls it, and encodes its answer or its failure.
func handler[A arguments](
	r *relay, call func(ctx context.Context, profile string, args A, use func(rpc.Answer) error) error,
) server.ToolHandlerFunc {
	return func(ctx context.Context, request protocol.CallToolRequest) (*protocol.CallToolResult, error) {
		current := ctx.Value(exchangeKey{}).(*exchange)
		current.readOn()
		meta := request.Params.Meta
		if meta != nil && meta.ProgressToken != nil {
			defer current.transport.reportProgress(meta.ProgressToken)()
		}
		var args A
		err := cmp.Or(current.problem, decode(request.Params.RawArguments, &args))
		asked := args.profile()
		if err == nil && r.pinned != "" && asked != "" && asked != r.pinned {
			err = api.Errorf(api.Usage, "this server is pinned to the profile %s", r.pinned)
		}
		if err == nil {
			err = call(ctx, cmp.Or(r.pinned, args.profile()), args, current.setResult)
		}
		current.cancelled = ctx.Err() != nil
		if err != nil {
			failure := api.AsError(err)
			result := protocol.NewToolResultError(failure.Error())
			result.StructuredContent = failure.Failure()
			return result, nil
		}
		return &protocol.CallToolResult{}, nil
	}
}

// forward is the handler of a tool that is one socket method.
func forward[A arguments, P any](r *relay, method rpc.Method, params func(A) P) server.ToolHandlerFunc {
	return handler(r, func(ctx context.Context, profile string, args A, use func(rpc.Answer) error) error {
		return rpc.Call(ctx, r.client, profile, method, params(args), use)
	})
}

// reportProgress keeps a client from giving up on a long call, until stop is called.
func (t *transport) reportProgress(token protocol.ProgressToken) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(progressEvery)
		defer ticker.Stop()
		for waited := progressEvery; ; waited += progressEvery {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			t.send(struct {
				JSONRPC string                              `json:"jsonrpc"`
				Method  string                              `json:"method"`
				Params  protocol.ProgressNotificationParams `json:"params"`
			}{protocol.JSONRPC_VERSION, "notifications/progress", protocol.ProgressNotificationParams{
				ProgressToken: token, Progress: waited.Seconds(), Message: "waiting for the human or the database",
			}})
		}
	}()
	return func() { close(done); <-stopped }
}
