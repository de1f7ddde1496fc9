package mysqlfront

import (
	"bytes"
	"context"
	"crypto/rand"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

const (
	// maxMessage leaves room for a command's own bytes around the longest statement.
	maxMessage = syntax.MaxLength + 1024
	// maxQueued is how many commands are read ahead of the one that runs.
	maxQueued    = 4
	capabilities = packet.CapBase | packet.CapDatabase
	// loginPlugin is one that every client has. Its proof is ignored: the kernel has said who the client is.
	loginPlugin = "caching_sha2_password"
)

type client struct {
	server  *server
	conn    net.Conn
	session *native.Session
	// cancel stops the running statement.
	cancel atomic.Pointer[context.CancelFunc]

	out    packet.Writer
	result result
	state
}

// state is what resetting the connection forgets.
type state struct {
	manualCommit bool
	warnings     []string
	prepared     map[uint32]*prepared
	lastPrepared uint32
	// preparedBytes counts the statements' texts and the values sent ahead for them.
	preparedBytes int
}

type command struct {
	payload []byte
	cut     bool
	// sequence is the number of the answer's first frame.
	sequence uint8
}

func newClient(s *server, conn net.Conn, session *native.Session) *client {
	c := &client{server: s, conn: conn, session: session}
	c.result.client = c
	return c
}

// serve keeps reading while a statement runs, because the end of the stream is what cancels it.
func (c *client) serve(ctx context.Context) {
	in := packet.NewReader(c.conn)
	if !c.login(in) {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	commands := make(chan command, maxQueued)
	var reading sync.WaitGroup
	defer func() {
		cancel()
		_ = c.conn.Close()
		reading.Wait()
	}()
	reading.Go(func() {
		defer cancel()
		defer close(commands)
		for {
			in.Sequence = 0
			payload, cut, err := in.Message(maxMessage)
			if err != nil || len(payload) == 0 || packet.Command(payload[0]) == packet.ComQuit {
				return
			}
			select {
			case commands <- command{bytes.Clone(payload), cut, in.Sequence}:
			case <-ctx.Done():
				return
			}
		}
	})
	for next := range commands {
		if ctx.Err() != nil {
			return
		}
		c.out.Sequence = next.sequence
		if err := c.dispatch(ctx, next); err != nil {
			c.out.Truncate(0, next.sequence)
			c.fail(err)
		}
		if !c.flush() {
			return
		}
	}
}

func (c *client) login(in *packet.Reader) bool {
	greeting := packet.Greeting{Version: c.server.version, ConnectionID: c.session.ID, Capabilities: capabilities, Plugin: loginPlugin}
	copy(greeting.Nonce[:], rand.Text())
	c.out.Message(greeting.Append(nil))
	if !c.flush() {
		return false
	}
	_ = c.conn.SetReadDeadline(time.Now().Add(native.ClientTimeout))
	in.Sequence = c.out.Sequence
	payload, _, err := in.Message(wire.MaxCell)
	if err != nil {
		return false
	}
	_ = c.conn.SetReadDeadline(time.Time{})
	c.out.Sequence = in.Sequence
	login, err := packet.ParseLogin(payload, capabilities)
	if err != nil {
		err = &packet.Failure{Code: 1043, State: "08S01", Message: "the login was not understood: use protocol 4.1 with no TLS"}
	} else if login.Database != "" {
		err = c.session.Use(login.Database)
	}
	if err != nil {
		c.fail(err)
		c.flush()
		return false
	}
	if login.Plugin == loginPlugin && len(login.Proof) > 1 {
		c.out.Message([]byte{packet.MarkMoreAuth, packet.CachingAccepted})
	}
	c.ok()
	return c.flush()
}

// dispatch answers a command, unless it fails.
func (c *client) dispatch(ctx context.Context, next command) error {
	kind, body := packet.Command(next.payload[0]), next.payload[1:]
	// These two take no answer, even when they are wrong.
	switch kind {
	case packet.ComSendLongData:
		c.addLongData(body, next.cut)
		return nil
	case packet.ComCloseStatement:
		c.closePrepared(body)
		return nil
	}
	if next.cut {
		return refusal.New(refusal.TooComplex, "the statement is longer than %d bytes", syntax.MaxLength).WithHint("send a shorter one")
	}
	switch kind {
	case packet.ComQuery:
		return c.query(ctx, string(body), false)
	case packet.ComPrepare:
		return c.prepare(ctx, string(body))
	case packet.ComExecute:
		return c.execute(ctx, body)
	case packet.ComResetStatement:
		return c.resetPrepared(body)
	case packet.ComInitDB:
		return c.done(c.session.Use(string(body)))
	case packet.ComResetConnection:
		c.state, c.session.InTransaction, c.session.ReadOnly = state{lastPrepared: c.lastPrepared}, false, false
		return c.done(nil)
	case packet.ComPing:
		return c.done(nil)
	case packet.ComFieldList, packet.ComSetOption:
		// A client's completion gets no names, and stacked statements stay refused.
		c.eof()
	case packet.ComStatistics:
		c.out.Message([]byte("locksql"))
	default:
		return &packet.Failure{Code: 1047, State: "08S01", Message: "locksql serves queries and prepared statements, and no other command"}
	}
	return nil
}

// query answers a statement, in the binary format if it was prepared.
func (c *client) query(ctx context.Context, sql string, binary bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.cancel.Store(&cancel)
	c.result.start(binary)
	earlier := c.warnings
	c.warnings = nil
	if answered, err := c.answerLocally(ctx, sql, earlier); answered {
		return err
	}
	summary, err := c.session.Query(ctx, sql, &c.result, func(ticket string) {
		c.warnings = append(c.warnings, "the statement waited for the human's decision on ticket "+ticket)
	})
	if err == nil {
		c.result.finish(summary)
	}
	return err
}

func (c *client) status() packet.OK {
	ok := packet.OK{Status: packet.StatusAutocommit, Warnings: uint16(len(c.warnings))}
	if c.manualCommit {
		ok.Status = 0
	}
	if c.session.InTransaction {
		ok.Status |= packet.StatusInTransaction
	}
	return ok
}

func (c *client) ok() {
	ok := c.status()
	c.out.Message(ok.Append(nil))
}

// done answers OK to a command that did not fail.
func (c *client) done(err error) error {
	if err == nil {
		c.ok()
	}
	return err
}

func (c *client) eof() { c.out.Message(c.status().AppendEOF(make([]byte, 0, 16))) }

func (c *client) flush() bool {
	if c.out.Pending() == 0 {
		return true
	}
	_ = c.conn.SetWriteDeadline(time.Now().Add(native.ClientTimeout))
	return c.out.Flush(c.conn) == nil
}
