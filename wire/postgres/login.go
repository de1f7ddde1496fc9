package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/wire"
)

// blankSettings overrides each setting that pgconn would take from a PG* variable or a file.
const blankSettings = `host=/ port=5432 user=- password=- sslmode=disable sslrootcert='' sslcert=''
	sslkey='' sslcertmode=allow sslnegotiation=postgres connect_timeout=0 target_session_attrs=any
	min_protocol_version=3.0 max_protocol_version=3.0 channel_binding=prefer require_auth=''`

// login opens the stream and authenticates. It returns the process id that the server gave.
func (c *conn) login(ctx context.Context) (pid uint32, err error) {
	if strings.ContainsRune(c.target.User+c.target.Database, 0) {
		return 0, errors.New("a user or database name cannot hold a NUL character")
	}
	config, err := c.loginConfig()
	if err != nil {
		return 0, err
	}
	if c.socket, c.stream, err = open(ctx, c.target); err != nil {
		return 0, err
	}
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	_, c.server.Encrypted = c.stream.(*tls.Conn)
	session, err := c.authenticate(context.WithoutCancel(ctx), config)
	if !stop() {
		err = fmt.Errorf("the server did not finish the login: %w", ctx.Err())
	}
	if err != nil {
		_ = c.socket.Close()
		return 0, err
	}
	c.server.Settings = reportedSettings(session.ParameterStatuses)
	c.in = newFramer(c.stream)
	c.cancelRequest, err = (&pgproto3.CancelRequest{ProcessID: session.PID, SecretKey: session.SecretKey}).Encode(nil)
	return session.PID, err
}

// reportedSettings picks what a client may be told from the settings that the server announced,
// and corrects those that settingsSQL overrides.
func reportedSettings(announced map[string]string) map[string]string {
	_, dateOrder, _ := strings.Cut(announced["DateStyle"], ", ")
	settings := map[string]string{
		"DateStyle": "ISO, " + cmp.Or(dateOrder, "MDY"), "IntervalStyle": "postgres",
		"client_encoding": "UTF8", "standard_conforming_strings": "on",
	}
	for _, name := range []string{
		"TimeZone", "server_version", "server_encoding", "integer_datetimes", "in_hot_standby",
		"default_transaction_read_only",
	} {
		value, found := announced[name]
		if found {
			settings[name] = value
		}
	}
	return settings
}

func (c *conn) loginConfig() (*pgconn.Config, error) {
	// This is the one variable that no setting overrides.
	_ = os.Unsetenv("PGSERVICE")
	config, err := pgconn.ParseConfig(blankSettings)
	if err != nil {
		return nil, err
	}
	config.User, config.Database = c.target.User, cmp.Or(c.target.Database, "postgres")
	config.Password = string(c.target.Password.Reveal())
	config.MaxProtocolMessageBodyLen = wire.MaxCell
	// Stock PgBouncer accepts these three, and keeps them apart for each client.
	config.RuntimeParams = map[string]string{
		"application_name": "locksql", "client_encoding": "UTF8", "standard_conforming_strings": "on",
	}
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return c.stream, nil }
	return config, nil
}

func (c *conn) authenticate(ctx context.Context, config *pgconn.Config) (*pgconn.HijackedConn, error) {
	guard := &loginGuard{conn: c}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		guard.to, guard.frontend = w, pgproto3.NewFrontend(r, guard)
		return guard.frontend
	}
	session, err := pgconn.ConnectConfig(ctx, config)
	config.Password = ""
	weak, refused := errors.AsType[wire.WeakLogin](err)
	if refused {
		return nil, weak
	}
	if err != nil {
		return nil, loginError(err)
	}
	c.server.NoSecret = !guard.answered && (!c.server.Encrypted || len(c.target.TLS.Certificates) == 0)
	if err := session.SyncConn(ctx); err != nil {
		return nil, loginError(err)
	}
	return session.Hijack()
}

// loginGuard stands between pgconn and the server, and lets no password pass that the server may not have.
type loginGuard struct {
	conn     *conn
	frontend *pgproto3.Frontend
	to       io.Writer
	// answered says that the server asked for something, and was sent it.
	answered bool
}

var weakMethods = map[uint32]wire.LoginMethod{
	pgproto3.AuthTypeCleartextPassword: wire.LoginClear, pgproto3.AuthTypeMD5Password: wire.LoginMD5,
}

func (g *loginGuard) Write(message []byte) (int, error) {
	// Every answer to a request for authentication has this type.
	if len(message) > 0 && message[0] == 'p' {
		method, weak := weakMethods[g.frontend.GetAuthType()]
		if weak {
			if err := g.conn.target.CheckLogin(method, g.conn.stream, nil); err != nil {
				return 0, err
			}
		}
		g.answered = true
	}
	return g.to.Write(message)
}

// loginError drops pgconn's wrapping, which names an address that was never dialled.
func loginError(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		_, cause, _ := strings.Cut(err.Error(), "(/): ")
		return fmt.Errorf("the PostgreSQL login failed: %.300s", cmp.Or(cause, err.Error()))
	}
	server := &wire.ServerError{State: sqlState(refusal.Code), Message: refusal.Message}
	// PgBouncer reports every failure as 08P01.
	if refusal.Code == "28P01" || strings.Contains(refusal.Message, "authentication failed") {
		return fmt.Errorf("%w: %w", wire.ErrLoginRefused, server)
	}
	return fmt.Errorf("the server refused the connection: %w", server)
}

// open dials the server, and starts TLS where the target asks for it.
func open(ctx context.Context, target wire.Target) (socket, stream net.Conn, err error) {
	if socket, err = target.Dial(ctx); err != nil {
		return nil, nil, err
	}
	if target.TLS == nil {
		return socket, socket, nil
	}
	dialled := socket
	defer context.AfterFunc(ctx, func() { _ = dialled.Close() })()
	if stream, err = startTLS(ctx, socket, target); err != nil {
		_ = socket.Close()
		return nil, nil, err
	}
	return socket, stream, nil
}

func startTLS(ctx context.Context, socket net.Conn, target wire.Target) (net.Conn, error) {
	request, err := (&pgproto3.SSLRequest{}).Encode(nil)
	if err == nil {
		_, err = socket.Write(request)
	}
	// Exactly one byte is read, so that nothing sent in clear is taken as encrypted.
	var answer [1]byte
	if err == nil {
		_, err = io.ReadFull(socket, answer[:])
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the server did not answer the request for TLS: %w", cmp.Or(ctx.Err(), err))
	case answer[0] == 'N' && target.RequireTLS:
		return nil, errors.New("the server offers no TLS, which the profile's tls setting requires: " +
			"set ssl = on at the server")
	case answer[0] == 'N':
		return socket, nil
	case answer[0] != 'S':
		return nil, errors.New("the server does not answer as PostgreSQL does: check engine, host and port")
	}
	secure := tls.Client(socket, target.TLS)
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return secure, nil
}
