package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/hub/protocol"
)

const (
	maxConnections = 512
	maxHeader      = 8 << 10
	// peerTimeout is how long a peer may take to send a request or to read its reply.
	peerTimeout = 15 * time.Second
)

// Serve answers on listener until ctx ends, with bounds on what a peer can take.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	var open atomic.Int64
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeader, ReadHeaderTimeout: peerTimeout, IdleTimeout: 2 * protocol.MaxWait,
		WriteTimeout: protocol.MaxWait + peerTimeout, BaseContext: func(net.Listener) context.Context { return ctx },
		// A stranger's failed handshakes must not reach the human's terminal.
		ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				open.Add(-1)
			} else if state == http.StateNew && open.Add(1) > maxConnections {
				_ = conn.Close()
			}
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(listener)
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// reply is the answer to a call. The zero value is 204 No Content.
type reply struct {
	status int
	header http.Header
	body   any
}

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

// handler answers a request, given its body.
type handler func(r *http.Request, body []byte) (reply, error)

func (call handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer reply
	body, err := readBody(w, r)
	if err == nil {
		answer, err = call(r, body)
	}
	if err != nil {
		refusal := &protocol.Error{Status: http.StatusInternalServerError, Code: "internal", Message: err.Error()}
		errors.As(err, &refusal)
		answer = reply{status: refusal.Status, body: refusal}
	}
	maps.Copy(w.Header(), answer.header)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(cmp.Or(answer.status, http.StatusNoContent))
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)    // signed objects travel byte for byte
	_ = encoder.Encode(answer.body) // the peer has left, or the status takes no body
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(peerTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, protocol.MaxBody))
	if err != nil {
		return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the body must come whole, and be at most 1 MiB")
	}
	return body, nil
}

// polling reads a poll's cursor, and returns a context that ends with its wait.
func polling(r *http.Request) (ctx context.Context, cancel func(), since int64, err error) {
	var numbers [2]int64
	for i, name := range []string{"since", "wait"} {
		text := r.URL.Query().Get(name)
		if text != "" {
			if numbers[i], err = strconv.ParseInt(text, 10, 64); err != nil || numbers[i] < 0 {
				return nil, nil, 0,
					refuse(http.StatusBadRequest, "bad_request", "%s must be a whole number, zero or more", name)
			}
		}
	}
	ctx, cancel = context.WithTimeout(r.Context(),
		time.Duration(min(numbers[1], int64(protocol.MaxWait/time.Second)))*time.Second)
	return ctx, cancel, numbers[0], nil
}

func notFound(*http.Request, []byte) (reply, error) {
	return reply{}, refuse(http.StatusNotFound, "not_found", "there is no such call")
}
