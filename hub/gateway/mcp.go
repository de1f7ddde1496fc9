package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/mcp"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/socket"
)

const (
	// maxSessions bounds both the sessions and the addresses that are remembered for a token.
	maxSessions = 256
	bodyTime    = 30 * time.Second
)

// mcpSessions holds a token's sessions, and its connections to the consoles. A session only lets a client cancel its
// calls: tickets belong to the token. So one that was forgotten, or is from before a restart, just starts again.
type mcpSessions struct {
	mu       sync.Mutex
	sessions map[string]*mcp.Session
	// clients has one for each address, since a console is told where a connection comes from.
	clients map[string]*rpc.Client
}

func (g *Gateway) mcpSession(r request, id string) *mcp.Session {
	m, a, address := &r.agent.mcp, r.agent, r.conn.host()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sessions == nil || max(len(m.sessions), len(m.clients)) == maxSessions {
		for _, client := range m.clients {
			client.Close()
		}
		m.sessions, m.clients = map[string]*mcp.Session{}, map[string]*rpc.Client{}
	}
	if m.clients[address] == nil {
		m.clients[address] = &rpc.Client{
			Locate: func() (files.Project, []string, error) { return files.Project{}, g.locksOf(a).Profiles(), nil },
			Dial: func(_ context.Context, profile string) (io.ReadWriteCloser, error) {
				return g.connect(a, g.locksOf(a).Serving(profile).Name, socket.ForRPC, "MCP", address)
			},
		}
	}
	session := m.sessions[address+" "+id]
	if session == nil {
		session = mcp.NewSession(m.clients[address], "", rpc.Requester{})
	}
	if id != "" && len(id) <= 64 {
		m.sessions[address+" "+id] = session
	}
	return session
}

// serveMCP is MCP's Streamable HTTP transport. The server starts no exchange, so there is no stream to GET.
func (g *Gateway) serveMCP(w http.ResponseWriter, r request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "MCP messages are sent with POST", http.StatusMethodNotAllowed)
		return
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTime))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, rpc.MaxRequest))
	if err != nil {
		http.Error(w, fmt.Sprintf("a message must come within %s, and hold at most %d MiB", bodyTime, rpc.MaxRequest>>20),
			http.StatusRequestEntityTooLarge)
		return
	}
	_ = control.SetReadDeadline(time.Time{})
	var message struct {
		ID     protocol.RequestId
		Method protocol.MCPMethod
		Params json.RawMessage
	}
	_ = json.Unmarshal(body, &message) // the session says what is wrong with it
	// A proxy in front may have judged the request by its headers.
	version := r.Header.Get(protocol.HeaderProtocolVersion)
	err = protocol.ValidateStandardHeaders(r.Header.Get, version, message.Method, message.Params)
	if err != nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(protocol.NewJSONRPCError(message.ID, protocol.HEADER_MISMATCH, err.Error(), nil))
		return
	}
	id := r.Header.Get(protocol.HeaderSessionID)
	if message.Method == protocol.MethodInitialize {
		id = rand.Text()
		w.Header().Set(protocol.HeaderSessionID, id)
	}
	reply := &mcpReply{ResponseWriter: w}
	g.mcpSession(r, id).Handle(r.Context(), body, reply.send)
	if !reply.started {
		w.WriteHeader(http.StatusAccepted)
	}
}

// mcpReply is one JSON message, unless a notification comes first and makes it a stream of events.
type mcpReply struct {
	http.ResponseWriter
	started, streaming bool
}

func (r *mcpReply) send(line []byte) {
	if !r.started {
		r.started, r.streaming = true, bytes.HasPrefix(line, []byte(`{"jsonrpc":"2.0","method"`))
		r.Header().Set("Content-Type", "application/json")
		if r.streaming {
			r.Header().Set("Content-Type", "text/event-stream")
		}
		if bytes.HasPrefix(line, []byte(`{"jsonrpc":"2.0","id":null,"error"`)) {
			r.WriteHeader(http.StatusBadRequest)
		}
	}
	if !r.streaming {
		_, _ = r.Write(line) // a client that is gone ends the request's context
		return
	}
	_, _ = fmt.Fprintf(r, "event: message\ndata: %s\n", line)
	_ = http.NewResponseController(r.ResponseWriter).Flush()
}
