// Package rpcfront serves the gate on the JSON-RPC socket.
package rpcfront

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/socket"
)

const (
	// maxCalls is how many requests of one connection are served at once.
	maxCalls = 8
	// writeTimeout drops a client that does not read its answer.
	writeTimeout = 30 * time.Second
)

// Serve answers clients until ctx ends.
func Serve(ctx context.Context, listener *socket.Listener, gate *proxy.Gate) {
	listener.Serve(ctx, func(ctx context.Context, conn net.Conn, peer socket.Peer) {
		ServeConn(ctx, conn, peer.Requester(), gate)
	})
}

// ServeConn answers one client. The caller closes the connection.
func ServeConn(ctx context.Context, conn net.Conn, caller ticket.Requester, gate *proxy.Gate) {
	c := &client{gate: gate, conn: conn, caller: caller}
	_ = rpc.ServeLines(ctx, conn, maxCalls, c.handle) // however the stream ends, the client is gone
}

type client struct {
	gate   *proxy.Gate
	conn   net.Conn
	caller ticket.Requester

	writing sync.Mutex
}

type request struct {
	Version string          `json:"jsonrpc"`
	ID      *int64          `json:"id"`
	Method  rpc.Method      `json:"method"`
	Params  json.RawMessage `json:"params"`
}

func (c *client) handle(ctx context.Context, line []byte, problem error, readOn func()) {
	message, err := parseRequest(line)
	if problem != nil {
		err = rpc.Faultf(rpc.CodeInvalidRequest, "%v", problem)
	}
	if err != nil {
		c.fail(message.ID, err)
		return
	}
	readOn()
	c.answer(ctx, message)
}

func parseRequest(line []byte) (request, error) {
	var message request
	err := json.Unmarshal(line, &message)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return request{}, rpc.Faultf(rpc.CodeParse, "the request is not JSON: %s", rpc.DescribeJSONError(err))
	}
	if err != nil {
		return request{}, rpc.Faultf(rpc.CodeInvalidRequest,
			"a request is one object with an integer id: %s", rpc.DescribeJSONError(err))
	}
	if message.Version != "2.0" || message.ID == nil {
		return message, rpc.Faultf(rpc.CodeInvalidRequest, `a request needs "jsonrpc":"2.0" and an integer id`)
	}
	return message, nil
}

func (c *client) answer(ctx context.Context, message request) {
	defer func() {
		if cause := recover(); cause != nil {
			c.fail(message.ID, c.gate.Crashed(cause))
		}
	}()
	rows := newRows()
	defer rows.release()
	result, err := c.dispatch(ctx, message, rows)
	var parts net.Buffers
	if err == nil {
		parts, err = encodeResult(result, rows)
	}
	if err != nil {
		c.fail(message.ID, err)
		return
	}
	opening := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"result":%s`, *message.ID, rpc.ResultOpening)
	c.write(append(append(net.Buffers{opening}, parts...), []byte("}\n")))
	if _, ended := result.(api.LoggedOut); ended {
		c.gate.Logout(c.caller)
	}
}

// encodeResult gives all that follows rpc.ResultOpening.
func encodeResult(result api.Result, rows *rows) (net.Buffers, error) {
	if summary, ran := result.(api.Summary); ran {
		return rows.finish(summary)
	}
	answer, err := rpc.NewAnswer(result)
	if err != nil {
		return nil, err
	}
	answer.Object[0] = ','
	return net.Buffers{answer.QuotedText, answer.Object}, nil
}

func (c *client) fail(id *int64, err error) {
	line, err := rpc.Marshal(struct {
		Version string     `json:"jsonrpc"`
		ID      *int64     `json:"id"`
		Error   *rpc.Fault `json:"error"`
	}{"2.0", id, rpc.AsFault(err)})
	if err == nil {
		c.write(net.Buffers{line, []byte("\n")})
	}
}

func (c *client) write(parts net.Buffers) (sent bool) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := parts.WriteTo(c.conn); err != nil {
		_ = c.conn.Close()
		return false
	}
	return true
}
