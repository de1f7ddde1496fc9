package pgfront

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/proxy/native"
)

func (c *client) login(ctx context.Context) bool {
	c.backend.SetMaxBodyLen(native.MaxLogin)
	defer c.backend.SetMaxBodyLen(maxMessage)
	for {
		message, err := c.backend.ReceiveStartupMessage()
		if err != nil {
			c.hangUp("08P01", "the start-up message was not understood: this socket speaks PostgreSQL's protocol 3")
			return false
		}
		switch m := message.(type) {
		case *pgproto3.StartupMessage:
			return c.start(ctx, m)
		case *pgproto3.CancelRequest:
			target := c.Other(m.ProcessID)
			if target != nil && subtle.ConstantTimeCompare(target.Key[:], m.SecretKey) == 1 {
				target.Cancel()
			}
			return false
		}
		// A request for encryption, which a connection within one machine has no use for.
		c.out = append(c.out, 'N')
		c.flush()
	}
}

func (c *client) start(ctx context.Context, m *pgproto3.StartupMessage) bool {
	var unknown []string
	for name := range m.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			unknown = append(unknown, name)
			delete(m.Parameters, name)
		}
	}
	if m.ProtocolVersion != pgproto3.ProtocolVersion30 || len(unknown) > 0 {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30,
			UnrecognizedOptions: unknown})
	}
	if !c.Login(nil) && !c.loginBySCRAM() {
		c.hangUp("28P01", "password authentication failed: `locksql dsn --tcp` prints the password, until the console ends")
		return false
	}
	c.send(&pgproto3.AuthenticationOk{})
	if err := c.startWith(ctx, m.Parameters); err != nil {
		refused := failure(err)
		c.hangUp(refused.Code, refused.Message)
		return false
	}
	c.send(&pgproto3.BackendKeyData{ProcessID: c.ID, SecretKey: c.Key[:]})
	c.ready(ctx)
	return true
}

// startWith takes the start-up parameters, each of which is like a SET.
func (c *client) startWith(ctx context.Context, parameters map[string]string) error {
	// A client that names no database asks for its user's name.
	database := parameters["database"]
	if database != "" && (database != parameters["user"] || c.DB == "") {
		if err := c.Use(database); err != nil {
			return err
		}
	}
	var assignments []string
	for option := range strings.FieldsSeq(strings.ReplaceAll(parameters["options"], `\ `, "\x00")) {
		option = strings.TrimPrefix(strings.TrimPrefix(option, "-c"), "--")
		if option != "" {
			assignments = append(assignments, strings.ReplaceAll(option, "\x00", " "))
		}
	}
	for name, value := range parameters {
		switch {
		case name == "replication" && !slices.Contains(native.FalseWords, value):
			return native.Errorf("0A000", "replication is not served")
		case !slices.Contains([]string{"user", "database", "options", "replication"}, name):
			assignments = append(assignments, name+"="+value)
		}
	}
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		// Clients follow the encoding that is reported to them.
		if strings.EqualFold(name, "client_encoding") {
			continue
		}
		if err := c.StartWith(ctx, strings.ReplaceAll(name, "-", "_"), value); err != nil {
			return err
		}
	}
	return nil
}

// loginBySCRAM has the client prove its password by SCRAM-SHA-256, and proves the same to it.
func (c *client) loginBySCRAM() bool {
	const mechanism, iterations = "SCRAM-SHA-256", 4096
	encoding := base64.StdEncoding
	first, ok := c.challenge(&pgproto3.AuthenticationSASL{AuthMechanisms: []string{mechanism}},
		pgproto3.AuthTypeSASL).(*pgproto3.SASLInitialResponse)
	if !ok || first.AuthMechanism != mechanism {
		return false
	}
	parts := strings.SplitN(string(first.Data), ",", 3)
	clientFirst, salt := parts[len(parts)-1], []byte(rand.Text())
	_, nonce, _ := strings.Cut(clientFirst, ",r=")
	nonce, _, _ = strings.Cut(nonce, ",")
	serverFirst := fmt.Sprintf("r=%s%s,s=%s,i=%d", nonce, rand.Text(), encoding.EncodeToString(salt), iterations)
	last, ok := c.challenge(&pgproto3.AuthenticationSASLContinue{Data: []byte(serverFirst)},
		pgproto3.AuthTypeSASLContinue).(*pgproto3.SASLResponse)
	if !ok {
		return false
	}
	clientFinal, proof, _ := strings.Cut(string(last.Data), ",p=")
	exchange := clientFirst + "," + serverFirst + "," + clientFinal
	return c.Login(func(password string) bool {
		salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
		key := sign(salted, "Client Key")
		stored := sha256.Sum256(key)
		subtle.XORBytes(key, key, sign(stored[:], exchange))
		if err != nil || !hmac.Equal([]byte(encoding.EncodeToString(key)), []byte(proof)) {
			return false
		}
		ours := sign(sign(salted, "Server Key"), exchange)
		c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte("v=" + encoding.EncodeToString(ours))})
		return true
	})
}

// challenge returns the client's answer to a message, or nil.
func (c *client) challenge(message pgproto3.BackendMessage, answerType uint32) pgproto3.FrontendMessage {
	c.send(message)
	c.flush()
	_ = c.backend.SetAuthType(answerType) // it knows both of ours
	return c.receive()
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
