// Package mysqlfront speaks MySQL's protocol to the clients of mysql and mariadb profiles.
package mysqlfront

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire/mysql/packet"
)

const (
	// maxMessage leaves room for a command's own bytes around the longest statement.
	maxMessage   = syntax.MaxLength + 1024
	capabilities = packet.CapBase | packet.CapDatabase | packet.CapMultiStatements
	// Every client has one of these login plugins.
	pluginSHA2, pluginNative = "caching_sha2_password", "mysql_native_password"
)

// SocketPath is where the front end listens, given the stem of the console's sockets.
func SocketPath(stem string) string { return stem + ".mysql" }

type client struct {
	*native.Session
	in           *packet.Reader
	out          packet.Writer
	capabilities packet.Capability
	scratch      []byte
	// more says that another result follows the one being sent.
	more bool
	state
}

// state is what resetting the connection forgets.
type state struct {
	// warnings are the last statement's, as SHOW WARNINGS lists them.
	warnings     [][]string
	prepared     map[uint32]*prepared
	lastPrepared uint32
	// latest is lastPrepared, unless another has failed since.
	latest uint32
	// preparedBytes counts the statements' texts and the values sent ahead for them.
	preparedBytes int
}

// Speak answers a client until it leaves.
func Speak(ctx context.Context, session *native.Session) {
	c := &client{Session: session, in: packet.NewSmallReader(session)}
	c.Notify = func(message string) { c.warnings = append(c.warnings, []string{"Note", "1105", message}) }
	for ok := c.login(); ok && ctx.Err() == nil; ok = c.flush() == nil {
		c.in.Sequence = 0
		payload, cut, err := c.in.Message(maxMessage)
		if err != nil || len(payload) == 0 || packet.Command(payload[0]) == packet.ComQuit {
			return
		}
		c.out.Sequence, c.more = c.in.Sequence, false
		if err := c.dispatch(ctx, packet.Command(payload[0]), payload[1:], cut); err != nil {
			c.Fail(ctx, err)
			c.fail(err)
		}
	}
}

func (c *client) login() bool {
	// Clients choose their SQL by the database's version.
	greeting := packet.Greeting{Version: c.Database.Version + "-locksql", ConnectionID: c.ID, Capabilities: capabilities,
		Plugin: pluginSHA2}
	if c.Database.Engine == catalog.MariaDB {
		greeting.Version, greeting.Plugin = c.Database.Version+"-MariaDB-locksql", pluginNative
		greeting.Capabilities = capabilities&^packet.CapLongPassword | packet.CapExtendedColumns
	}
	copy(greeting.Nonce[:], rand.Text())
	payload, err := c.exchange(greeting.Append(nil))
	if err != nil {
		return false
	}
	login, err := packet.ParseLogin(payload, greeting.Capabilities)
	switch {
	case err != nil:
		err = &packet.Failure{Code: 1043, State: "08S01",
			Message: "the login was not understood: use protocol 4.1 with no TLS"}
	case !c.Login(nil) && !c.loginByPassword(&login, greeting):
		err = &packet.Failure{
			Code: 1045, State: "28000",
			Message: "access denied: `locksql dsn --tcp` prints the password, until the console ends",
		}
	case login.Database != "":
		err = c.Use(login.Database)
	}
	if err != nil {
		c.fail(err)
		_ = c.flush() // the connection ends either way
		return false
	}
	if login.Plugin == pluginSHA2 && len(login.Proof) > 1 {
		c.out.Message([]byte{packet.MarkMoreAuth, packet.CachingAccepted})
	}
	c.capabilities = login.Capabilities
	c.ok()
	return c.flush() == nil
}

// loginByPassword checks the client's proof. One that was not made for the greeting's plugin is asked for again.
func (c *client) loginByPassword(login *packet.Login, greeting packet.Greeting) bool {
	nonce := greeting.Nonce[:]
	if login.Plugin != greeting.Plugin && login.Plugin != "" {
		proof, err := c.exchange(append(append([]byte("\xfe"+greeting.Plugin+"\x00"), nonce...), 0))
		if err != nil {
			return false
		}
		login.Plugin, login.Proof = greeting.Plugin, proof
	}
	scramble := gomysql.CalcNativePassword
	if login.Plugin == pluginSHA2 {
		scramble = gomysql.CalcCachingSha2Password
	}
	return c.Login(func(password string) bool {
		return subtle.ConstantTimeCompare(scramble(nonce, []byte(password)), login.Proof) == 1
	})
}

// exchange sends a message of the login, and reads the answer.
func (c *client) exchange(message []byte) ([]byte, error) {
	c.out.Message(message)
	if err := c.flush(); err != nil {
		return nil, err
	}
	c.in.Sequence = c.out.Sequence
	payload, _, err := c.in.Message(native.MaxLogin)
	c.out.Sequence = c.in.Sequence
	return payload, err
}

// dispatch answers a command, unless it fails.
func (c *client) dispatch(ctx context.Context, kind packet.Command, body []byte, cut bool) error {
	// These two take no answer, even when they are wrong.
	switch kind {
	case packet.ComSendLongData:
		c.addLongData(body, cut)
		return nil
	case packet.ComCloseStatement:
		c.closePrepared(body)
		return nil
	}
	if cut {
		return refusal.New(refusal.TooComplex, "the statement is longer than %d bytes", syntax.MaxLength).
			WithHint("send a shorter one")
	}
	switch kind {
	case packet.ComQuery:
		return c.queries(ctx, string(body))
	case packet.ComPrepare:
		return c.prepare(ctx, string(body))
	case packet.ComExecute:
		return c.execute(ctx, body)
	case packet.ComResetStatement:
		return c.resetPrepared(body)
	case packet.ComInitDB:
		return c.done(c.Use(string(body)))
	case packet.ComResetConnection:
		c.reset(ctx)
		return c.done(nil)
	case packet.ComChangeUser:
		return c.done(c.changeUser(ctx, packet.Decode(body)))
	case packet.ComPing:
		return c.done(nil)
	case packet.ComSetOption:
		c.capabilities &^= packet.CapMultiStatements
		if string(body) == "\x00\x00" {
			c.capabilities |= packet.CapMultiStatements
		}
		c.eof()
	case packet.ComFieldList:
		c.eof() // a client's completion gets no names
	case packet.ComStatistics:
		c.out.Message([]byte("locksql"))
	default:
		return &packet.Failure{Code: 1047, State: "08S01",
			Message: "locksql serves queries and prepared statements, and no other command"}
	}
	return nil
}

func (c *client) reset(ctx context.Context) {
	c.state = state{lastPrepared: c.lastPrepared}
	c.Reset(ctx)
}

// changeUser takes only the database. Pools send it to reset a connection, which stays that of whoever logged in.
func (c *client) changeUser(ctx context.Context, fields packet.Fields) error {
	_, proof, db := fields.Terminated(), fields.Bytes(fields.Uint(1)), fields.Terminated()
	if fields.Err() != nil {
		return &packet.Failure{Code: 1047, State: "08S01", Message: "the change of user was not understood"}
	}
	c.reset(ctx)
	if len(proof) == sha256.Size {
		c.out.Message([]byte{packet.MarkMoreAuth, packet.CachingAccepted})
	}
	if db == "" {
		return nil
	}
	return c.Use(db)
}

func (c *client) status() packet.OK {
	ok := packet.OK{Warnings: uint16(len(c.warnings))}
	autocommit, _ := c.Setting("autocommit")
	inTransaction, _ := c.Status()
	if autocommit == "1" {
		ok.Status |= packet.StatusAutocommit
	}
	if inTransaction {
		ok.Status |= packet.StatusInTransaction
	}
	if c.more {
		ok.Status |= packet.StatusMoreResults
	}
	return ok
}

func (c *client) ok() { c.send(c.status().Append(c.scratch[:0])) }

// done answers OK to a command that did not fail.
func (c *client) done(err error) error {
	if err == nil {
		c.ok()
	}
	return err
}

func (c *client) eof() { c.send(c.status().AppendEOF(c.scratch[:0])) }

// send frames a message that was made in the scratch space.
func (c *client) send(payload []byte) {
	c.out.Message(payload)
	if cap(payload) <= native.FlushSize {
		c.scratch = payload
	}
}

func (c *client) flush() error {
	if c.out.Pending() == 0 {
		return nil
	}
	return c.out.Flush(c.Session)
}
