package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	protocol "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

// maxCalls is how many tool calls may be under way at once.
const maxCalls = 256

// transport replaces mcp-go's stdio server, which reads lines of any length,
// lets waiting calls starve the others, and encodes each result three times.
type transport struct {
	server *server.MCPServer

	mu  sync.Mutex
	out io.Writer
}

// exchange is one message being handled. A tool leaves its result here, already encoded.
type exchange struct {
	transport *transport
	// problem fails a tool call; cancellations still get through.
	problem error
	// readOn is for a tool to call: by then mcp-go knows the call, and a cancellation cannot overtake it.
	readOn func()
	result []byte
	// cancelled says that the call was stopped, by the client or by the end of its input.
	cancelled bool
	// notifications holds the acknowledgement of a subscriptions/listen, which goes out before its result.
	notifications chan protocol.JSONRPCNotification
}

type exchangeKey struct{}

// buffers holds encoded results, which can be megabytes each.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// placeholder is what mcp-go writes for a tool result with no content.
var placeholder = []byte(`"content":[]`)

// headroom lets the start of a response be written in front of its result.
const headroom = 256

func (t *transport) serve(ctx context.Context, in io.Reader) error {
	return rpc.ServeLines(ctx, in, maxCalls, t.handle)
}

func (t *transport) handle(ctx context.Context, message []byte, problem error, readOn func()) {
	if errors.Is(problem, rpc.ErrLineTooLong) {
		t.send(protocol.NewJSONRPCError(protocol.NewRequestId(nil), protocol.INVALID_REQUEST, problem.Error(), nil))
		return
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	current := &exchange{
		transport: t, problem: problem, readOn: readOn, result: append((*buffer)[:0], make([]byte, headroom)...),
	}
	response := t.server.HandleMessage(t.server.WithContext(context.WithValue(ctx, exchangeKey{}, current), current),
		message)
	*buffer = current.result
	if len(current.notifications) > 0 {
		t.send(<-current.notifications)
	}
	// A client expects no reply to a request that it has cancelled.
	if response == nil || current.cancelled && ctx.Err() == nil {
		return
	}
	encoded, err := json.Marshal(response)
	if err != nil {
		return
	}
	before, after, found := bytes.Cut(encoded, placeholder)
	if !found || len(current.result) == headroom {
		t.write(append(encoded, '\n'))
		return
	}
	line := append(append(current.result, after...), '\n')
	start := headroom - len(before)
	if start >= 0 {
		copy(line[start:], before)
		t.write(line[start:])
		return
	}
	t.write(append(before, line[headroom:]...))
}

// setResult encodes the members of a tool result.
func (e *exchange) setResult(answer rpc.Answer) error {
	result := append(e.result[:headroom], `"content":[{"type":"text","text":"`...)
	if answer.Untrusted() {
		result = append(result, api.Notice+`\n`...)
	}
	result = append(result, answer.QuotedText[1:]...)
	result = append(result, `}],"structuredContent":`...)
	e.result = append(result, answer.Object...)
	return nil
}

func (t *transport) send(message protocol.JSONRPCMessage) {
	if encoded, err := json.Marshal(message); err == nil {
		t.write(append(encoded, '\n'))
	}
}

func (t *transport) write(line []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.out.Write(line) // a client that is gone closes our input too
}

// An exchange is also mcp-go's session, always under the same id, which lets it route cancellations.

func (*exchange) Initialize()       {}
func (*exchange) Initialized() bool { return true }
func (*exchange) SessionID() string { return "stdio" }

func (e *exchange) NotificationChannel() chan<- protocol.JSONRPCNotification {
	if e.notifications == nil {
		e.notifications = make(chan protocol.JSONRPCNotification, 1)
	}
	return e.notifications
}
