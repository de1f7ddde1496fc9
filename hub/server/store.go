package server

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/locksql/locksql/hub/protocol"
)

// State is where a ticket stands.
type State string

// The states. Only a pending ticket can be decided, and only an approved one consumed.
const (
	Pending     State = "pending"
	Approved    State = "approved"
	Denied      State = "denied"
	Withdrawn   State = "withdrawn"
	Expired     State = "expired"
	LockRemoved State = "lock_removed"
	Consumed    State = "consumed"
)

// Keep is how long tickets are kept.
const Keep = 90 * 24 * time.Hour

const (
	storeVersion = 1
	pageSize     = 100
	// Nothing reads the column routine, which the stored format requires.
	schema = `
CREATE TABLE tickets (
	id TEXT PRIMARY KEY, instance TEXT NOT NULL, state TEXT NOT NULL, updated INTEGER NOT NULL,
	routine INTEGER NOT NULL, seq INTEGER NOT NULL, ticket BLOB NOT NULL, decision BLOB
) STRICT;
CREATE INDEX undelivered ON tickets (instance, seq) WHERE state <> 'consumed';
PRAGMA user_version = 1;`
	columns = "id, instance, state, updated, seq, ticket, decision"
)

var errNewer = errors.New("a newer lox wrote it")

// Record is a ticket as the hub keeps it.
type Record struct {
	ID, Instance string
	State        State
	Updated      time.Time
	// Seq numbers the decision, if there is one.
	Seq              int64
	Ticket, Decision []byte
}

// store is the hub's SQLite file. Hub.mu guards it.
type store struct{ db *sql.DB }

func openDatabase(path, options string) (*sql.DB, int, error) {
	db, err := sql.Open("sqlite", (&url.URL{
		Scheme: "file", OmitHost: true, Path: path, RawQuery: "_pragma=busy_timeout(5000)&" + options,
	}).String())
	if err != nil {
		return nil, 0, err
	}
	db.SetMaxOpenConns(1)
	var version int
	if err = db.QueryRow("PRAGMA user_version").Scan(&version); err == nil && version > storeVersion {
		err = errNewer
	}
	if err != nil {
		return nil, 0, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, version, nil
}

func openStore(path string) (*store, error) {
	db, version, err := openDatabase(path, "_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err != nil {
		return nil, err
	}
	if version == 0 {
		if _, err = db.Exec("BEGIN;" + schema + "COMMIT"); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
		}
	}
	return &store{db}, nil
}

// save returns once the record is synced.
func (s *store) save(r *Record) error {
	_, err := s.db.Exec("REPLACE INTO tickets ("+columns+", routine) VALUES (?, ?, ?, ?, ?, ?, ?, false)",
		r.ID, r.Instance, string(r.State), r.Updated.UnixMilli(), r.Seq, r.Ticket, r.Decision)
	return err
}

func scanRecord(scan func(...any) error) (*Record, error) {
	var r Record
	var updated int64
	err := scan(&r.ID, &r.Instance, &r.State, &updated, &r.Seq, &r.Ticket, &r.Decision)
	r.Updated = time.UnixMilli(updated)
	return &r, err
}

// find returns nil for an unknown ticket.
func (s *store) find(id string) (*Record, error) {
	r, err := scanRecord(s.db.QueryRow("SELECT "+columns+" FROM tickets WHERE id = ?", id).Scan)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return r, err
}

func each(db *sql.DB, visit func(*Record) error, condition string, args ...any) error {
	rows, err := db.Query("SELECT "+columns+" FROM tickets WHERE "+condition, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		r, err := scanRecord(rows.Scan)
		if err == nil {
			err = visit(r)
		}
		if err != nil {
			return err
		}
	}
	return rows.Err()
}

// decisions leaves out those that the lock has used already.
func (s *store) decisions(instance string, since int64) (protocol.Decisions, error) {
	page := protocol.Decisions{Decisions: []protocol.Delivery{}, Cursor: since}
	err := each(s.db, func(r *Record) error {
		page.Decisions = append(page.Decisions,
			protocol.Delivery{Seq: r.Seq, Ticket: r.ID, Decision: r.Decision})
		page.Cursor = r.Seq
		return nil
	}, "state <> 'consumed' AND instance = ? AND seq > ? ORDER BY seq LIMIT ?", instance, since, pageSize)
	return page, err
}

func (s *store) lastSeq() (seq int64, err error) {
	err = s.db.QueryRow("SELECT coalesce(max(seq), 0) FROM tickets").Scan(&seq)
	return seq, err
}

func (s *store) prune(now time.Time) error {
	_, err := s.db.Exec("DELETE FROM tickets WHERE updated < ?", now.Add(-Keep).UnixMilli())
	return err
}

// Records visits every ticket that is kept, oldest first. The hub may be running.
func (d Data) Records(visit func(*Record) error) error {
	db, _, err := openDatabase(d.database(), "mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	return each(db, visit, "true ORDER BY id")
}
