package mysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// recording is a server that says its part whatever it is told, and then hangs up.
type recording struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func (r *recording) Read(to []byte) (int, error)    { return r.says.Read(to) }
func (r *recording) Write(data []byte) (int, error) { return r.heard.Write(data) }
func (r *recording) Close() error                   { return nil }
func (r *recording) RemoteAddr() net.Addr           { return &net.TCPAddr{} }

// frames numbers payloads from first, in steps of stride.
func frames(first, stride uint8, payloads ...string) string {
	var out packet.Writer
	for i, payload := range payloads {
		out.Sequence = first + uint8(i)*stride
		out.Message([]byte(payload))
	}
	var framed strings.Builder
	_ = out.Flush(&framed)
	return framed.String()
}

const (
	okReply  = "\x00\x00\x00\x02\x00\x00\x00"
	eofReply = "\xfe\x00\x00\x02\x00"
	nonce    = "0123456789abcdefghij\x00"
)

var (
	greeting   = string(packet.Greeting{Version: "8.4.0", Capabilities: packet.CapBase, Plugin: pluginCachingSHA2}.Append(nil))
	textColumn = string(packet.AppendColumn(nil, wire.Column{Name: "a"}, false))
)

func targetOf(server *recording, password string) wire.Target {
	return wire.Target{
		User: "someone", Password: secret.New([]byte(password)),
		Dial: func(context.Context) (net.Conn, error) { return server, nil },
	}
}

func TestAnUnprovenServerNeverGetsThePassword(t *testing.T) {
	const password = "marker-password"
	private, err := rsa.GenerateKey(rand.Reader, 1024)
	testkit.NoError(t, err)
	public, err := x509.MarshalPKIXPublicKey(&private.PublicKey)
	testkit.NoError(t, err)
	offeredKey := "\x01" + string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))
	switchTo := func(plugin string) string { return "\xfe" + plugin + "\x00" + nonce }
	for name, c := range map[string]struct{ says, want string }{
		"clear":         {frames(0, 2, greeting, switchTo(pluginClear)), "verify-full"},
		"dialog":        {frames(0, 2, greeting, switchTo(pluginDialog)), "verify-full"},
		"sha256":        {frames(0, 2, greeting, switchTo(pluginSHA256), offeredKey), "verify-full"},
		"full login":    {frames(0, 2, greeting, "\x01\x04", offeredKey), "verify-full"},
		"second switch": {frames(0, 2, greeting, switchTo(pluginNative), switchTo(pluginClear)), "verify-full"},
		"unasked key":   {frames(0, 2, greeting, "\x01-----BEGIN PUBLIC KEY-----"), "unexpected step"},
		"old password":  {frames(0, 2, greeting, "\xfe"), "mysql_old_password"},
		"unknown":       {frames(0, 2, greeting, switchTo("\x1b[2J")), `"\x1b[2J"`},
		"endless":       {frames(0, 2, append([]string{greeting}, strings.Fields(strings.Repeat(switchTo(pluginNative)+" ", 20))...)...), "does not end"},
		"short":         {frames(0, 2, greeting[:20]), "greeting"},
		"not MySQL":     {"HTTP/1.1 400 Bad Request\r\n", "greeting"},
		"silent":        {"", "greeting"},
		"busy":          {frames(0, 2, "\xff\x10\x04busy"), "too many connections"},
	} {
		server := &recording{says: strings.NewReader(c.says)}
		target := targetOf(server, password)
		// A check of certificates counts for nothing when the server offers no TLS.
		target.Verified = true
		_, err := Connect(t.Context(), target)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(server.heard.String()+err.Error(), password) {
			t.Errorf("%s: got %v after sending %q", name, err, server.heard.String())
		}
	}
}

func TestRequiredTLSSendsNothingWithoutIt(t *testing.T) {
	server := &recording{says: strings.NewReader(frames(0, 2, greeting, okReply))}
	target := targetOf(server, "password")
	target.RequireTLS = true
	if _, err := Connect(t.Context(), target); err == nil || !strings.Contains(err.Error(), "no TLS") || server.heard.Len() > 0 {
		t.Errorf("got %v after sending %q", err, server.heard.String())
	}
}

func TestATrustedServerGetsALongTokenWhole(t *testing.T) {
	token := strings.Repeat("0123456789", 200)
	server := &recording{says: strings.NewReader(frames(0, 2, greeting, "\xfe"+pluginClear+"\x00", okReply))}
	target := targetOf(server, token)
	target.Trusted = true
	if _, err := login(t.Context(), target); err != nil || !strings.HasSuffix(server.heard.String(), frames(3, 1, token+"\x00")) {
		t.Errorf("got %v after sending %q", err, server.heard.String())
	}
}

func TestAMuteServerDoesNotHoldTheLogin(t *testing.T) {
	ours, theirs := net.Pipe()
	defer theirs.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := Connect(ctx, wire.Target{Dial: func(context.Context) (net.Conn, error) { return ours, nil }})
	wantError(t, err, context.DeadlineExceeded)
}

func oneRow(cells ...string) string {
	payloads := []string{string(rune(len(cells)))}
	var row []byte
	for _, cell := range cells {
		payloads, row = append(payloads, textColumn), packet.AppendSized(row, cell)
	}
	return frames(1, 1, append(payloads, eofReply, string(row), eofReply)...)
}

// sessionScript is what a server says up to the end of Connect.
func sessionScript(version, readBack string) string {
	ok := frames(1, 1, okReply)
	return frames(0, 2, greeting, okReply) + ok + oneRow(version, "ANSI_QUOTES", "0", "host") +
		oneRow(make([]string, 9)...) + ok + ok + ok + ok + oneRow(readBack) + ok
}

func TestASessionThatIsNotAsPinnedIsRefused(t *testing.T) {
	for want, says := range map[string]string{
		"did not keep": sessionScript("8.4.0", "ANSI_QUOTES utf8mb4 utf8mb4 utf8mb4 0 1"),
		"too old":      sessionScript("10.5.9-MariaDB", ""),
	} {
		if _, err := Connect(t.Context(), targetOf(&recording{says: strings.NewReader(says)}, "")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// replying is a connection whose next statement gets reply.
func replying(t *testing.T, reply string) wire.Conn {
	says := sessionScript("8.4.0", " utf8mb4 utf8mb4 utf8mb4 0 1") + frames(1, 1, okReply) + reply
	conn, err := Connect(t.Context(), targetOf(&recording{says: strings.NewReader(says)}, ""))
	testkit.NoError(t, err)
	return conn
}

var brokenReplies = map[string]string{
	"nothing":            "",
	"empty message":      frames(1, 1, ""),
	"out of order":       frames(5, 1, okReply),
	"local file":         frames(1, 1, "\xfbsome.txt"),
	"endless columns":    frames(1, 1, "\xfe\xff\xff\xff\xff\xff\xff\xff\xff"),
	"short column":       frames(1, 1, "\x01", textColumn[:9]),
	"extra column":       frames(1, 1, "\x01", textColumn, textColumn),
	"short row":          frames(1, 1, "\x01", textColumn, eofReply, "\x05ab"),
	"long row":           frames(1, 1, "\x01", textColumn, eofReply, "\x01a\x01b"),
	"cut in a row":       frames(1, 1, "\x01", textColumn, eofReply) + "\xff\xff\xff\x04\xfd\x00\x00\xf0abc",
	"short error":        frames(1, 1, "\xff\x01"),
	"goodbye from above": frames(1, 1, "\xff\x1d\x04#08S01shutdown"),
}

func TestABrokenReplyLosesTheConnection(t *testing.T) {
	for name, reply := range brokenReplies {
		conn := replying(t, reply+frames(1, 1, okReply))
		for range 2 {
			if err := conn.Read(t.Context(), wire.Statement{SQL: "SELECT 1"}, &table{}); !errors.Is(err, wire.ErrConnectionLost) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestALongErrorIsCut(t *testing.T) {
	conn := replying(t, frames(1, 1, "\xff\x99\x26#LEAKS"+strings.Repeat("x", 5<<20))+frames(1, 1, okReply))
	var failure *wire.ServerError
	if err := conn.Read(t.Context(), wire.Statement{SQL: "SELECT 1"}, &table{}); !errors.As(err, &failure) ||
		len(failure.Message) > wire.MaxCell+20 || failure.State != "XX000" {
		t.Errorf("got %v", err)
	}
}

func FuzzServer(f *testing.F) {
	for _, reply := range brokenReplies {
		f.Add(reply)
	}
	f.Add(oneRow("1", "SIMPLE", "t", "", "ALL", "", "", "", "", "10", "100", "") + frames(1, 1, okReply))
	f.Add(frames(0, 2, greeting, "\x01\x04", "\x01key"))
	f.Fuzz(func(t *testing.T, says string) {
		target := targetOf(&recording{says: strings.NewReader(says)}, "marker-password")
		target.Trusted = true
		_, _ = Connect(t.Context(), target)
		_ = replying(t, says).Read(t.Context(), wire.Statement{SQL: "SELECT 1"}, &table{})
		_, _ = replying(t, says).Catalog(t.Context())
		if plan, err := replying(t, says).Explain(t.Context(), wire.Statement{SQL: "SELECT 1"}); (plan == nil) == (err == nil) {
			t.Errorf("got %v and %v", plan, err)
		}
	})
}
