package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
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
	// patience is how long a peer may take to send a request or to read its reply.
	patience = 15 * time.Second
)

// serve answers on listener until ctx ends.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	var open atomic.Int64
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeader, ReadHeaderTimeout: patience, IdleTimeout: 2 * protocol.MaxWait,
		WriteTimeout: protocol.MaxWait + patience, BaseContext: func(net.Listener) context.Context { return ctx },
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
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// noContent is the reply of a call that has nothing to say.
type noContent struct{}

func (noContent) status() int { return http.StatusNoContent }

// answer makes a handler of a function of the request's body.
func answer[R any](call func(r *http.Request, body []byte) (R, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply R
		body, err := readBody(w, r)
		if err == nil {
			reply, err = call(r, body)
		}
		if err == nil {
			write(w, http.StatusOK, reply)
			return
		}
		refusal, worded := errors.AsType[*protocol.Error](err)
		if !worded {
			refusal = &protocol.Error{Status: http.StatusInternalServerError, Code: "internal", Message: err.Error()}
		}
		write(w, refusal.Status, refusal)
	}
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, protocol.MaxBody))
	if err != nil {
		return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the body must come whole, and be at most 1 MiB")
	}
	return body, nil
}

func write(w http.ResponseWriter, status int, reply any) {
	if special, ok := reply.(interface{ status() int }); ok {
		status = special.status()
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // signed objects travel byte for byte
	_ = encoder.Encode(reply)    // the peer has left, or the status takes no body
}

// polling reads a poll's cursor, and returns a context that ends with its wait.
func polling(r *http.Request) (ctx context.Context, cancel func(), since int64, err error) {
	var numbers [2]int64
	for i, name := range []string{"since", "wait"} {
		if text := r.URL.Query().Get(name); text != "" {
			if numbers[i], err = strconv.ParseInt(text, 10, 64); err != nil || numbers[i] < 0 {
				return nil, nil, 0, refuse(http.StatusBadRequest, "bad_request", "%s must be a whole number, zero or more", name)
			}
		}
	}
	ctx, cancel = context.WithTimeout(r.Context(), time.Duration(min(numbers[1], int64(protocol.MaxWait/time.Second)))*time.Second)
	return ctx, cancel, numbers[0], nil
}

func notFound(*http.Request, []byte) (noContent, error) {
	return noContent{}, refuse(http.StatusNotFound, "not_found", "there is no such call or request")
}
