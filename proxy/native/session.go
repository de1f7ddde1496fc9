package native

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/proxy/stream"
	"github.com/locksql/locksql/wire"
)

const (
	// ticketWait is how long a statement waits for the human, unless its transaction keeps a connection.
	ticketWait = 5 * time.Minute
	// MaxPrepared and MaxPreparedBytes bound what one connection keeps between statements.
	MaxPrepared      = 1024
	MaxPreparedBytes = 8 << 20
)

// Session is one client's connection and state. One goroutine uses it.
type Session struct {
	// ID numbers the connection, and Key is the secret that cancels its statement.
	ID       uint32
	Key      [4]byte
	Gate     *proxy.Gate
	Dialect  syntax.Dialect
	Database wire.Server
	// Caller and DB are set by Login.
	Caller ticket.Requester
	DB     string
	// Notify gives the client a notice or a warning.
	Notify func(message string)
	// RowCount is what MySQL's ROW_COUNT() gives.
	RowCount int64

	server   *Server
	conn     net.Conn
	in       *bufio.Reader
	identify Identify
	cancel   atomic.Pointer[context.CancelFunc]
	running  bool

	known map[string]setting
	// initial is how the server has the settings, defaults how the client started, and reported what it was told.
	initial, defaults, reported values
	settings                    settings
	forGate                     plan.Settings
	unreported, askedIsolation  bool

	tx    transaction
	locks advisory
	// next is what MySQL's SET TRANSACTION has asked of the next one.
	next           wishes
	lastInsertID   uint64
	insertIDHidden bool
	// keySequence is SQL for the sequence that lastInsertID came from, if PostgreSQL's last write is known to have one.
	keySequence string
}

func newSession(server *Server, conn net.Conn, identify Identify) *Session {
	s := &Session{
		Gate: server.Gate, Dialect: server.Gate.Profile().Engine.Dialect(), Database: server.Gate.Drivers.Server(),
		server: server, conn: conn, in: bufio.NewReaderSize(conn, readAhead), identify: identify,
	}
	_, _ = rand.Read(s.Key[:]) // it never fails
	_ = conn.SetReadDeadline(time.Now().Add(loginTimeout))
	return s
}

// start begins in the profile's database, if it serves only one.
func (s *Session) start() {
	served := s.Gate.Drivers.Databases()
	if len(served) == 1 {
		s.DB = served[0]
	}
	s.startSettings()
}

// Reset rolls back, and forgets all that the client has set since its login.
func (s *Session) Reset(ctx context.Context) {
	s.rollback(ctx)
	_ = s.unlock(ctx, func(lock) bool { return true }) // a failure frees them too
	s.next, s.lastInsertID, s.insertIDHidden, s.askedIsolation = wishes{}, 0, false, false
	s.keySequence = ""
	if s.defaults != nil {
		s.useSettings(settings{s.defaults, s.defaults})
	}
}

// Use moves to another database that the profile serves.
func (s *Session) Use(db string) error {
	switch {
	case !slices.Contains(s.Gate.Drivers.Databases(), db):
		return refusal.New(refusal.DatabaseNotServed, "this profile does not serve the database %.64q", db)
	case db != s.DB && !s.giveWay() && s.tx.held != nil:
		return notServed("a transaction stays in the database in which it began: end it first, or qualify the names")
	}
	s.DB = db
	return nil
}

// Result is what a statement did.
type Result struct {
	api.Summary
	// Tag names, as PostgreSQL does, a statement that the session itself has answered.
	Tag string
}

// NewRows makes the place for a statement's rows. They go to a sink, or with nil are kept.
func (s *Session) NewRows(to stream.Sink) *stream.Rows {
	return &stream.Rows{Owner: s.Caller.Principal, To: to, Hold: s.Gate.Drivers.TryHold}
}

// Run answers one statement. The caller reports any error to Fail.
func (s *Session) Run(ctx context.Context, sql string, rows *stream.Rows) (result Result, err error) {
	if err := s.checkLocks(ctx); err != nil {
		return result, err
	}
	call := s.readCall(sql)
	if call != nil {
		result.Summary, err = s.answer(ctx, call, rows)
		return result, err
	}
	if s.IsOwn(sql) {
		words := ReadWords(s.Dialect, sql)
		if result.Tag, err = s.control(ctx, words); result.Tag != "" || err != nil {
			return result, err
		}
		if err := s.Usable(); err != nil {
			return result, err
		}
		if result.Tag, err = s.configure(ctx, sql, words, rows); result.Tag != "" || err != nil {
			return result, err
		}
	}
	result.Summary, err = s.query(ctx, sql, rows)
	return result, err
}

// IsOwn reports whether a statement is of a kind that concerns the session.
func (s *Session) IsOwn(sql string) bool {
	return FirstWords(s.Dialect, sql, 1).Starts("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT",
		"RELEASE", "SET", "RESET", "SHOW")
}

// configure answers a statement about settings and returns its tag, or "" to leave it to the gate.
func (s *Session) configure(ctx context.Context, sql string, words Words, rows *stream.Rows) (string, error) {
	switch {
	case s.Dialect == syntax.MySQL:
		if words.Take("SET") && !words.Starts("GLOBAL", "PERSIST", "PERSIST_ONLY", "PASSWORD") {
			return "SET", s.setMySQL(ctx, sql, words)
		}
	case words.Take("SET CONSTRAINTS"):
		return "SET CONSTRAINTS", s.setConstraints(ctx, words)
	case words.Take("SET"):
		return "SET", s.setPostgres(ctx, words)
	case words.Is("RESET ALL"):
		s.useSettings(settings{s.defaults, s.defaults})
		return "RESET", nil
	case words.Take("RESET"):
		name := s.settingName(&words)
		if len(words) > 0 {
			return "", errSyntax
		}
		return "RESET", s.assign(ctx, name, nil, false)
	case words.Take("SHOW"):
		name := s.settingName(&words)
		value, known := s.Setting(name)
		if known && len(words) == 0 {
			return "SHOW", mask.WriteText(rows, []string{s.known[name].name}, [][]string{{value}}, 2*maxSetting)
		}
	}
	return "", nil
}

func (s *Session) query(ctx context.Context, sql string, rows *stream.Rows) (api.Summary, error) {
	sql, taken := s.substitute(sql)
	if taken.lock != "" {
		s.forGate.Lock = taken.lock
		defer func() { s.forGate.Lock = "" }()
	}
	if taken.setters != nil {
		return s.querySetting(ctx, sql, taken.setters, rows)
	}
	return s.throughGate(ctx, sql, rows)
}

func (s *Session) throughGate(ctx context.Context, sql string, rows *stream.Rows) (summary api.Summary, err error) {
	err = s.inGate(ctx, rows, func(ctx context.Context, call proxy.Call) error {
		result, err := s.Gate.Query(ctx, call, api.Statement{DB: s.DB, SQL: sql})
		// A call that is told of its tickets is never left pending.
		summary, _ = result.(api.Summary)
		return err
	})
	if summary.GeneratedID != 0 || summary.HidesID {
		s.lastInsertID, s.insertIDHidden = summary.GeneratedID, summary.HidesID
	}
	if summary.GeneratedID != 0 {
		s.keySequence = summary.KeySequence
	}
	if summary.RowSecurity != "" {
		s.Notify(summary.RowSecurity)
	}
	return summary, err
}

// inGate makes a call to the gate as this client.
func (s *Session) inGate(ctx context.Context, output mask.Output, work func(context.Context, proxy.Call) error) error {
	if err := s.Usable(); err != nil {
		return err
	}
	return s.watched(ctx, func(ctx context.Context) error {
		return work(ctx, proxy.Call{
			Caller: s.Caller, Wait: ticketWait, Output: output, Whole: true, Settings: s.forGate, Tx: s.tx.held,
			Enter: s.enter, Waiting: s.announceTicket,
		})
	})
}

func (s *Session) announceTicket(id string) {
	s.Notify(fmt.Sprintf("waiting for the human to decide on ticket %s", id))
}

// Describe finds a statement's columns and the types of its parameters, and changes nothing.
func (s *Session) Describe(ctx context.Context, sql string, declared []uint32) ([]mask.Column, []uint32, error) {
	var rows stream.Rows
	defer rows.Close()
	if s.IsOwn(sql) {
		words := ReadWords(s.Dialect, sql)
		if !words.Starts("SHOW") {
			return nil, declared, nil
		}
		if tag, err := s.configure(ctx, sql, words, &rows); tag != "" {
			return rows.Heading(), declared, err
		}
	}
	own := s.readCall(sql)
	if own != nil {
		sql = own.query
	}
	sql, _ = s.substitute(sql)
	err := s.inGate(ctx, &rows, func(ctx context.Context, call proxy.Call) (err error) {
		declared, err = s.Gate.Prepare(ctx, call, api.Statement{DB: s.DB, SQL: sql}, declared)
		return err
	})
	if own != nil && err == nil {
		return rows.Heading()[:1], declared, nil
	}
	return rows.Heading(), declared, err
}

// Relation finds a table as the client's statements would.
func (s *Session) Relation(ctx context.Context, name string) (relation *catalog.Relation, err error) {
	err = s.inGate(ctx, nil, func(ctx context.Context, call proxy.Call) error {
		relation, err = s.Gate.Drivers.Relation(ctx, call, s.DB, name)
		return err
	})
	return relation, err
}

// Convert has the database turn a value's text into its binary format, or the reverse.
func (s *Session) Convert(ctx context.Context, typeID uint32, value []byte, toBinary bool) ([]byte, error) {
	return s.Gate.Drivers.Convert(ctx, s.DB, typeID, value, toBinary, s.forGate.Values)
}
