// Package mcp serves a project's consoles to an agent as MCP tools. It only
// relays: it holds no secret, opens no database and decides nothing.
//
// A Session decodes each message once (session.go), and hands a tool call (call.go) to one of the tools in tools.go.
// The tool decodes its arguments (arguments.go), calls a console, and passes the answer on without decoding its rows.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"github.com/locksql/locksql/internal/version"
	"github.com/locksql/locksql/proxy/rpc"
)

// maxCalls is how many tool calls may be under way at once.
const maxCalls = 256

// Session serves one agent, under any transport. It is safe for concurrent use.
type Session struct {
	client *rpc.Client
	// pinned, when set, is the only profile served.
	pinned    string
	requester rpc.Requester
	tools     []tool

	mu sync.Mutex
	// agent is the name that the client gave in its handshake.
	agent string
	// running stops each tool call that is under way, by its id.
	running map[string]context.CancelFunc
}

// NewSession returns a session whose tools call client.
func NewSession(client *rpc.Client, pinnedProfile string, requester rpc.Requester) *Session {
	s := &Session{client: client, pinned: pinnedProfile, requester: requester, running: map[string]context.CancelFunc{}}
	s.tools = s.listTools()
	return s
}

// Serve speaks MCP on in and out until in ends.
func (s *Session) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var writing sync.Mutex
	send := func(line []byte) {
		writing.Lock()
		defer writing.Unlock()
		_, _ = out.Write(line) // a client that is gone closes our input too
	}
	return rpc.ServeLines(ctx, in, maxCalls, func(ctx context.Context, line []byte, problem error, readOn func()) {
		s.handle(ctx, line, &exchange{send: send, problem: problem, readOn: readOn})
	})
}

// Handle answers one message. Each notification, and then the reply, goes to send as a line that it must not keep.
func (s *Session) Handle(ctx context.Context, message []byte, send func(line []byte)) {
	s.handle(ctx, message, &exchange{send: send, readOn: func() {}})
}

// exchange is one message being handled, with all that any method reads of it.
type exchange struct {
	JSONRPC string             `json:"jsonrpc"`
	ID      json.RawMessage    `json:"id"`
	Method  protocol.MCPMethod `json:"method"`
	Params  struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
		RequestID json.RawMessage `json:"requestId"`
		Version   string          `json:"protocolVersion"`
		Client    clientInfo      `json:"clientInfo"`
		// Since 2026-07-28 there is no handshake, and each request says who sends it.
		Meta struct {
			Version       string          `json:"io.modelcontextprotocol/protocolVersion"`
			Client        clientInfo      `json:"io.modelcontextprotocol/clientInfo"`
			ProgressToken json.RawMessage `json:"progressToken"`
		} `json:"_meta"`
	} `json:"params"`

	send func(line []byte)
	// problem fails a tool call; cancellations still get through.
	problem error
	// readOn lets the next message be read.
	readOn func()
}

type clientInfo struct {
	Name string `json:"name"`
}

var serverInfo = fmt.Sprintf(`{"name":"locksql","version":%q}`, version.Current)

// offer is what a client is told first, and notCached that it must not keep such an answer.
var offer = fmt.Sprintf(`"capabilities":{"tools":{}},"instructions":%q`, instructions)

const notCached = `"ttlMs":0,"cacheScope":"private"`

func (s *Session) handle(ctx context.Context, message []byte, e *exchange) {
	err := json.Unmarshal(message, e)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	isRequest, asked := e.ID != nil && string(e.ID) != "null", e.Params.Meta.Version
	switch {
	case errors.Is(e.problem, rpc.ErrLineTooLong):
		e.fail(protocol.INVALID_REQUEST, e.problem.Error())
	case malformed:
		e.fail(protocol.PARSE_ERROR, "the message is not JSON")
	case e.JSONRPC != protocol.JSONRPC_VERSION:
		e.fail(protocol.INVALID_REQUEST, `a message is one object with "jsonrpc":"2.0"`)
	case e.Method == "notifications/cancelled":
		s.cancel(e.Params.RequestID)
	case !isRequest || e.Method == "":
		// Other notifications, and replies, ask for nothing.
	case err != nil:
		e.fail(protocol.INVALID_PARAMS, rpc.DescribeJSONError(err))
	case e.isModern() && !protocol.IsValidProtocolVersion(asked):
		unsupported := protocol.UnsupportedProtocolVersionError{Version: asked, Supported: protocol.ValidProtocolVersions}
		e.failWith(unsupported.JSONRPCError().Error)
	default:
		s.answer(ctx, e)
	}
}

func (s *Session) answer(ctx context.Context, e *exchange) {
	switch e.Method {
	case protocol.MethodToolsCall:
		s.call(ctx, e)
	case protocol.MethodToolsList:
		definitions := make([]protocol.Tool, len(s.tools))
		for i, t := range s.tools {
			definitions[i] = t.Tool
		}
		members := `"tools":` + encode(definitions)
		if e.isModern() {
			members += "," + notCached
		}
		e.reply(members)
	case protocol.MethodInitialize:
		s.mu.Lock()
		s.agent = e.Params.Client.Name
		s.mu.Unlock()
		e.reply(fmt.Sprintf(`"protocolVersion":%q,"serverInfo":%s,%s`,
			protocol.NegotiateLegacyVersion(e.Params.Version), serverInfo, offer))
	case protocol.MethodServerDiscover:
		e.reply(fmt.Sprintf(`"supportedVersions":%s,%s,%s`, encode(protocol.ValidProtocolVersions), offer, notCached))
	case protocol.MethodSubscriptionsListen:
		// The tools never change, so the subscription is empty, and ends at once.
		subscription := fmt.Sprintf(`%q:%s`, protocol.MetaKeySubscriptionID, e.ID)
		e.notify(protocol.MethodNotificationSubscriptionsAcknowledged, `"notifications":{},"_meta":{`+subscription+`}`)
		e.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","_meta":{%s}}}`+"\n",
			e.ID, subscription))
	case protocol.MethodPing:
		e.reply("")
	default:
		e.fail(protocol.METHOD_NOT_FOUND, fmt.Sprintf("no method is named %.40q", e.Method))
	}
}

func (e *exchange) isModern() bool { return protocol.IsModernProtocol(e.Params.Meta.Version) }

// reply sends a result that has these members.
func (e *exchange) reply(members string) { e.sendResult(append(e.startResult(nil), members...)) }

func (e *exchange) startResult(line []byte) []byte {
	return append(append(append(line, `{"jsonrpc":"2.0","id":`...), e.ID...), `,"result":{`...)
}

// sendResult ends a line that startResult began, and returns it once it is sent.
func (e *exchange) sendResult(line []byte) []byte {
	if e.isModern() {
		if line[len(line)-1] != '{' {
			line = append(line, ',')
		}
		line = append(line, `"resultType":"complete","_meta":{"`+protocol.MetaKeyServerInfo+`":`+serverInfo+`}`...)
	}
	line = append(line, "}}\n"...)
	e.send(line)
	return line
}

func (e *exchange) fail(code int, message string) {
	e.failWith(protocol.JSONRPCErrorDetails{Code: code, Message: message})
}

func (e *exchange) failWith(details protocol.JSONRPCErrorDetails) {
	e.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`+"\n", cmp.Or(string(e.ID), "null"), encode(details)))
}

func (e *exchange) notify(method, params string) {
	e.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{%s}}`+"\n", method, params))
}

// encode is for our own values, none of which can fail.
func encode[T any](value T) string {
	encoded, _ := rpc.Marshal(value)
	return string(encoded)
}
