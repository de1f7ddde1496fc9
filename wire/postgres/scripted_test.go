package postgres

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func encode(messages ...pgproto3.Message) string {
	var out []byte
	for _, message := range messages {
		out, _ = message.Encode(out)
	}
	return string(out)
}

// recording is a peer that says fixed bytes and keeps what it is sent.
type recording struct {
	net.Conn
	says io.Reader
	// pgconn says goodbye from another goroutine, after a failed login has returned.
	mu    sync.Mutex
	heard bytes.Buffer
}

func (r *recording) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heard.Write(p)
}

func (r *recording) text() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heard.String()
}

func (r *recording) Read(p []byte) (int, error) { return r.says.Read(p) }
func (*recording) Close() error                 { return nil }
func (*recording) SetDeadline(time.Time) error  { return nil }

func (r *recording) target() wire.Target {
	return wire.Target{User: "u", Password: secret.New([]byte("marker")), Dial: func(context.Context) (net.Conn, error) { return r, nil }}
}

func TestAnUnverifiedServerGetsNoWeakPassword(t *testing.T) {
	notice := encode(&pgproto3.NoticeResponse{Message: "hello"})
	for _, request := range []string{encode(&pgproto3.AuthenticationCleartextPassword{}), encode(&pgproto3.AuthenticationMD5Password{})} {
		for _, test := range []struct {
			says              string
			trusted, verified bool
		}{{says: request}, {says: request, verified: true}, {says: notice + request}, {says: request, trusted: true}} {
			peer := &recording{says: strings.NewReader(test.says)}
			target := peer.target()
			target.Trusted, target.Verified = test.trusted, test.verified
			_, err := Connect(t.Context(), target)
			heard := peer.text()
			same(t, "password sent", strings.Contains(heard, "marker") || strings.Contains(heard, "md5"), test.trusted)
			_, weak := errors.AsType[wire.WeakLogin](err)
			if test.says == request {
				same(t, "remedy named", weak, !test.trusted)
			}
		}
	}
}

func TestGarbageAtLogin(t *testing.T) {
	for _, says := range []string{"", "R", "HTTP/1.1 400 Bad Request\r\n\r\n", "R\x7f\xff\xff\xff", encode(&pgproto3.ReadyForQuery{TxStatus: 'I'})} {
		_, err := Connect(t.Context(), (&recording{says: strings.NewReader(says)}).target())
		if err == nil || strings.Contains(err.Error(), "marker") || strings.Contains(err.Error(), "5432") {
			t.Errorf("%q: got %v", says, err)
		}
	}
}

var (
	accepted  = encode(&pgproto3.ParseComplete{}, &pgproto3.BindComplete{})
	completed = encode(&pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")})
	ready     = encode(&pgproto3.ReadyForQuery{TxStatus: 'I'})
	// opening answers BEGIN, the settings and the statement's Bind, and describes one bytea.
	opening = accepted + completed + accepted + completed + accepted +
		encode(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("b"), DataTypeOID: 17}}})
	goodRow = encode(&pgproto3.DataRow{Values: [][]byte{[]byte(`\x41`)}})
	closing = completed + accepted + completed + ready
)

func readFrom(ctx context.Context, says string) (*sink, error) {
	peer := &recording{says: strings.NewReader(says)}
	c := &conn{status: statusIdle, target: peer.target(), socket: peer, stream: peer, in: newFramer(peer)}
	got := &sink{}
	return got, c.Read(ctx, wire.Statement{SQL: "SELECT b"}, got)
}

func TestAMisbehavingServerIsHungUpOn(t *testing.T) {
	whole := opening + goodRow + closing
	got, err := readFrom(t.Context(), whole)
	testkit.NoError(t, err)
	same(t, "rows", got.rows, [][]string{{"A"}})
	scripts := []string{
		ready, opening + goodRow + ready, opening + opening, accepted + completed + accepted + completed + accepted + goodRow + closing,
		opening + encode(&pgproto3.DataRow{Values: [][]byte{nil, nil}}) + closing,
		opening + encode(&pgproto3.DataRow{Values: [][]byte{[]byte(`\xzz`)}}) + closing,
		opening + "D\x00\x00\x00\x0a\x00\x01\x7f\xff\xff\xff" + closing,
		opening + "D\x7f\xff\xff\xff\x00\x01\xff\xff\xff\xf0" + closing,
		opening + "D\xff\xff\xff\xff" + closing,
		opening + encode(&pgproto3.CopyOutResponse{}) + closing,
		opening + encode(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "57P01"}) + ready,
	}
	for cut := range len(whole) {
		scripts = append(scripts, whole[:cut])
	}
	for _, script := range scripts {
		if _, err := readFrom(t.Context(), script); !errors.Is(err, wire.ErrConnectionLost) {
			t.Errorf("%q: got %v", script, err)
		}
	}
	_, err = readFrom(t.Context(), encode(&pgproto3.ErrorResponse{Severity: "ERROR", Code: "ada@example.com"})+ready)
	wantState(t, err, "XX000")
}

func FuzzReplies(f *testing.F) {
	f.Add(opening + goodRow + closing)
	f.Add(opening + encode(&pgproto3.ErrorResponse{Severity: "ERROR", Code: "22012", Message: "no"}) + ready)
	f.Add(opening + "D\x00\x10\x00\x0a\x00\x01\x00\x10\x00\x00")
	f.Fuzz(func(t *testing.T, says string) {
		got, _ := readFrom(t.Context(), says)
		for _, cells := range got.rows {
			same(t, "cells in a row", len(cells), len(got.columns))
		}
	})
}
