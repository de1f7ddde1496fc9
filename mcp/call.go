package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

const progressEvery = 5 * time.Second

// habits are what a client is known to do with a result. Any other client gets both renderings.
type habits struct {
	dropsText, dropsObject bool
	// cutsAt is the length of text at which the client cuts it, wherever that falls.
	cutsAt int
}

// knownClients is keyed by the name that a client gives. Codex would show its model both renderings.
var knownClients = map[string]habits{
	"claude-code":           {dropsText: true},
	"gemini-cli-mcp-client": {dropsObject: true, cutsAt: 40_000},
	"codex-mcp-client":      {dropsObject: true, cutsAt: 12_000},
}

// buffers holds encoded results, which can be megabytes each.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Session) call(ctx context.Context, e *exchange) {
	at := slices.IndexFunc(s.tools, func(t tool) bool { return t.Name == e.Params.Name })
	if at < 0 {
		e.fail(protocol.INVALID_PARAMS, fmt.Sprintf("no tool is named %.64q", e.Params.Name))
		return
	}
	callCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	agent, isNew := s.enrol(e.ID, cancel)
	if !isNew {
		e.fail(protocol.INVALID_REQUEST, "a call with this id is under way")
		return
	}
	// From here on, a cancellation cannot overtake its call.
	e.readOn()
	client := knownClients[cmp.Or(e.Params.Meta.Client.Name, agent)]
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	line, err, stopProgress := e.startResult((*buffer)[:0]), e.problem, e.reportProgress()
	if err == nil {
		err = s.tools[at].run(callCtx, e.Params.Arguments, func(answer rpc.Answer) error {
			line = client.appendResult(line, answer)
			return nil
		})
	}
	stopProgress()
	// A client expects no reply to a request that it has cancelled.
	isCancelled := callCtx.Err() != nil && ctx.Err() == nil
	s.forget(e.ID)
	if isCancelled {
		return
	}
	if err != nil {
		// Every client reads a failure's text.
		client.dropsText = false
		failure := api.AsError(err)
		answer := rpc.Answer{QuotedText: []byte(encode(failure.Error())), Object: []byte(encode(failure.Failure()))}
		line = append(client.appendResult(e.startResult(line[:0]), answer), `,"isError":true`...)
	}
	*buffer = e.sendResult(line)
}

// appendResult appends the members of a tool's result.
func (h habits) appendResult(line []byte, answer rpc.Answer) []byte {
	line = append(rpc.WithRoom(line, len(answer.QuotedText)+len(answer.Object)+1<<10), `"content":[`...)
	if !h.dropsText {
		line = append(line, `{"type":"text","text":"`...)
		if answer.Untrusted() {
			line = append(line, api.Notice+`\n`...)
		}
		line = append(append(line, h.fit(answer)[1:]...), '}')
	}
	if h.dropsObject {
		return append(line, ']')
	}
	return append(append(line, `],"structuredContent":`...), answer.Object...)
}

// fit returns an answer's quoted text, less the last rows if the client would cut it. The notes that follow them stay.
func (h habits) fit(answer rpc.Answer) []byte {
	const spare, mostNotes = 400, 1000
	if h.cutsAt == 0 || len(answer.QuotedText) < h.cutsAt-spare {
		return answer.QuotedText
	}
	text, err := answer.Text()
	if err != nil || len(text) < h.cutsAt-spare {
		return answer.QuotedText
	}
	notes := len(text)
	for _, line := range slices.Backward(slices.Collect(strings.Lines(text))) {
		if line[0] != '[' || len(text)-notes+len(line) > mostNotes {
			break
		}
		notes -= len(line)
	}
	kept := text[:strings.LastIndexByte(text[:h.cutsAt-spare-len(text[notes:])], '\n')+1]
	if strings.Count(kept, "\n") < 2 {
		return answer.QuotedText // a part of one long row is better than none
	}
	return []byte(encode(fmt.Sprintf("%s[cut to fit this client: the last %s left out; ask for less at a time]\n%s",
		kept, terminal.Count(strings.Count(text[len(kept):notes], "\n"), "line"), text[notes:])))
}

// enrol lets a call be cancelled, unless its id is taken. It also returns the client's name.
func (s *Session) enrol(id json.RawMessage, cancel context.CancelFunc) (agent string, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[string(id)] != nil {
		return "", false
	}
	s.running[string(id)] = cancel
	return s.agent, true
}

func (s *Session) forget(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, string(id))
}

func (s *Session) cancel(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cancel := s.running[string(id)]
	if cancel != nil {
		cancel()
	}
}

// reportProgress keeps a client that asks for it from giving up on a long call, until stop is called.
func (e *exchange) reportProgress() (stop func()) {
	token := e.Params.Meta.ProgressToken
	if token == nil || string(token) == "null" {
		return func() {}
	}
	done, stopped := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(progressEvery, func() {
		defer close(stopped)
		for waited := progressEvery; ; waited += progressEvery {
			e.notify("notifications/progress", fmt.Sprintf(
				`"progressToken":%s,"progress":%g,"message":"waiting for the human or the database"`,
				token, waited.Seconds()))
			select {
			case <-done:
				return
			case <-time.After(progressEvery):
			}
		}
	})
	return func() {
		close(done)
		if !timer.Stop() {
			<-stopped
		}
	}
}

// target is the argument that every tool takes.
type target struct {
	Profile string `json:"profile"`
}

func (t target) profile() string { return t.Profile }

type arguments interface{ profile() string }

// toolFunc runs a tool, and hands its answer to use.
type toolFunc func(ctx context.Context, rawArguments []byte, use func(rpc.Answer) error) error

// handler decodes a tool's arguments, and calls it.
func handler[A arguments](
	s *Session, call func(ctx context.Context, profile string, args A, use func(rpc.Answer) error) error,
) toolFunc {
	return func(ctx context.Context, raw []byte, use func(rpc.Answer) error) error {
		var args A
		if err := decode(raw, &args); err != nil {
			return err
		}
		asked := args.profile()
		if s.pinned != "" && asked != "" && asked != s.pinned {
			return api.Errorf(api.Usage, "this server is pinned to the profile %s", s.pinned)
		}
		return call(ctx, cmp.Or(s.pinned, asked), args, use)
	}
}

// forward is the handler of a tool that is one socket method.
func forward[A arguments, P any](s *Session, method rpc.Method, params func(A) P) toolFunc {
	return handler(s, func(ctx context.Context, profile string, args A, use func(rpc.Answer) error) error {
		return rpc.Call(ctx, s.client, profile, method, params(args), use)
	})
}
