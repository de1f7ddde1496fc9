package gateway

import (
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/socket"
)

var errNeedsTLS = errors.New("the gateway needs TLS: use sslmode=verify-full, or --ssl-verify-server-cert")

// servePostgres takes a client as far as its password, which is the token. The console does the rest of the login.
func (g *Gateway) servePostgres(c *conn) {
	defer c.Close()
	for client := net.Conn(c); ; {
		backend := pgproto3.NewBackend(client, client)
		backend.SetMaxBodyLen(maxLogin)
		message, err := backend.ReceiveStartupMessage()
		if err != nil {
			return
		}
		_, wantsTLS := message.(*pgproto3.SSLRequest)
		switch m := message.(type) {
		case *pgproto3.StartupMessage:
			state, err := g.startPostgres(c, client, backend, m)
			if err != nil {
				_, _ = client.Write(encode(&pgproto3.ErrorResponse{Severity: "FATAL", Code: state, Message: err.Error()}))
			}
			return
		case *pgproto3.CancelRequest:
			g.cancelPostgres(c, m)
			return
		}
		if wantsTLS && g.TLS != nil && client == c {
			_, _ = client.Write([]byte("S"))
			client = tls.Server(c, g.TLS)
		} else {
			_, _ = client.Write([]byte("N"))
		}
	}
}

// startPostgres returns once the client has left, or with the SQLSTATE and the reason that it cannot come in.
func (g *Gateway) startPostgres(
	c *conn, client net.Conn, backend *pgproto3.Backend, startup *pgproto3.StartupMessage,
) (state string, err error) {
	if g.TLS != nil && client == c {
		return "28000", errNeedsTLS
	}
	_, _ = client.Write(encode(&pgproto3.AuthenticationCleartextPassword{}))
	_ = backend.SetAuthType(pgproto3.AuthTypeCleartextPassword) // it knows that one
	answer, _ := backend.Receive()
	password, answered := answer.(*pgproto3.PasswordMessage)
	if !answered {
		return "28P01", errors.New("give the token as the password")
	}
	a, err := g.login(c, bySecret(password.Password))
	if err != nil {
		return "28P01", err
	}
	// The user names the lock. A token that has one need not.
	lock := startup.Parameters["user"]
	if len(a.Locks) == 1 && g.lock(lock).Name == "" {
		lock = a.Locks[0]
	}
	console, err := g.connect(a, lock, socket.ForPostgres, "a PostgreSQL client", c.host())
	if err != nil {
		return "08004", err
	}
	_, _ = console.Write(encode(startup)) // if that fails, so does the relay
	c.relay(client, client, console)
	return "", nil
}

// cancelPostgres passes a request on to every console, since it names no lock. It shows no token either, only the
// key of the statement's connection, and so counts as a failed login.
func (g *Gateway) cancelPostgres(c *conn, request *pgproto3.CancelRequest) {
	if g.overLimit(c) {
		return
	}
	for _, lock := range g.Locks() {
		if console, err := g.dial(lock.Name, socket.ForPostgres); err == nil {
			_ = socket.Vouch(console, ticket.Requester{})
			_, _ = console.Write(encode(request))
			_, _ = io.Copy(io.Discard, console)
			_ = console.Close()
		}
	}
}

func encode(message pgproto3.Message) []byte {
	encoded, _ := message.Encode(nil) // a login's messages are far from the only limit, which is 1 GiB
	return encoded
}
