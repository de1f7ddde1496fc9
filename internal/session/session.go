// Package session keeps one profile connected.
//
// A login (login.go) opens the route to the server (route.go), gets the credentials (credentials.go), connects,
// and has the account inspected. It then owns a pool of connections (pool.go), which Read and Write lend for one
// piece of work (use.go), and Begin and Stream for as long as a client needs (hold.go). When the credentials
// expire, the route breaks or the session has been idle, the next request starts a new login, which all waiting
// requests share (reconnect.go, attempt.go).
package session

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

// Config is what a Session works with.
type Config struct {
	// Profile returns the profile in force.
	Profile func() *policy.Profile
	// Project is the agent's workspace, into which no command may reach.
	Project files.Project
	// Separated says that the console has an account of its own, and trusts no file that another can change.
	Separated bool
	Human     ticket.Human
	Audit     *audit.Log
	// Approver decides whether a session that was suspended may connect again.
	Approver ticket.Approver
	// Auto reports whether the console's own auto mode is on.
	Auto func() bool
	// Hub says that Approver is a hub, whose decisions carry the secrets of a reconnection.
	Hub bool
	// Inspect sees the first connection of every login, for the privilege audit. Its error refuses the login.
	Inspect func(ctx context.Context, conn wire.Conn) error
}

// Session is the console's way to its database. It is safe for concurrent use.
type Session struct {
	config Config
	life   context.Context
	end    context.CancelFunc
	// served is the latest profile that was found to name the connection which the session opened.
	served atomic.Pointer[policy.Profile]
	// identity is what the latest login learnt.
	identity atomic.Pointer[identity]
	lastUse  atomic.Int64

	mu sync.Mutex
	// current is nil while the session is suspended.
	current *login
	// attempt is the login under way, which every waiting request shares.
	attempt *attempt
	// idle says that the next login needs a connect ticket.
	idle bool

	// slots counts the connections in use, and holds those of them that a transaction or a stream keeps.
	slots, holds semaphore
	// shares and holdQueues have a semaphore for each token, in front of those two.
	shares, holdQueues sync.Map

	// sources is used by one login at a time.
	sources sources
}

type identity struct {
	user      string
	server    wire.Server
	databases []string
}

// Open logs in, asking the human for what it needs.
func Open(ctx context.Context, config Config) (*Session, error) {
	if config.Profile().Auto.Connect == policy.RuleDeny {
		return nil, errDenied
	}
	s := &Session{config: config}
	s.life, s.end = context.WithCancel(context.Background())
	s.served.Store(config.Profile())
	first, err := s.logIn(ctx, config.Human.AskSecret)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.adopt(first)
	return s, nil
}

// User is the database account, or "" for SQLite.
func (s *Session) User() string { return s.identity.Load().user }

// Server describes the database server.
func (s *Session) Server() wire.Server { return s.identity.Load().server }

// Databases lists the databases served.
func (s *Session) Databases() []string { return s.identity.Load().databases }

// LastUse is when a request last reached the database.
func (s *Session) LastUse() time.Time { return time.Unix(0, s.lastUse.Load()) }

func (s *Session) touch() { s.lastUse.Store(time.Now().UnixNano()) }

// Suspend closes the connections and forgets their secrets, once the statements
// under way are done. The next request asks to connect again. It reports whether the session was connected.
func (s *Session) Suspend(reason string) bool {
	s.mu.Lock()
	ended := s.current
	s.current, s.idle = nil, true
	s.mu.Unlock()
	if ended != nil {
		s.disconnect(ended, reason)
	}
	return ended != nil
}

func (s *Session) disconnect(ended *login, reason string) {
	ended.retire()
	_ = s.record(audit.Record{
		Event: audit.Logout, Decision: "disconnected", Reason: reason,
	}) // the connections close either way
}

// Close ends the session and wipes its secrets.
func (s *Session) Close() {
	s.end()
	s.mu.Lock()
	running := s.attempt
	s.mu.Unlock()
	if running != nil {
		<-running.done
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		s.current.retire()
		s.current = nil
	}
	s.sources.wipe()
}

func (s *Session) record(record audit.Record) error {
	profile := s.config.Profile()
	record.Profile, record.Engine, record.Host = profile.Name, profile.Engine, profile.Address()
	if err := s.config.Audit.AppendSynced(record); err != nil {
		return fmt.Errorf("the audit log cannot be written: %w", err)
	}
	return nil
}
