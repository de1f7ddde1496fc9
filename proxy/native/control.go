package native

import (
	"cmp"
	"context"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/wire"
)

const readUncommitted wire.Isolation = "READ UNCOMMITTED"

var isolationLevels = []wire.Isolation{readUncommitted, wire.ReadCommitted, wire.RepeatableRead, wire.Serializable}

// wishes are what a client has asked of one transaction. The session's settings give the rest.
type wishes struct {
	isolation wire.Isolation
	readOnly  *bool
	// snapshotNow is MySQL's WITH CONSISTENT SNAPSHOT.
	snapshotNow bool
}

type characteristics struct {
	isolation wire.Isolation
	readOnly  bool
}

// sessionDefaults names the settings that hold the isolation level and the access mode of new transactions.
func (s *Session) sessionDefaults() (isolation, readOnly string) {
	if s.Dialect == syntax.MySQL {
		return "transaction_isolation", "transaction_read_only"
	}
	return "default_transaction_isolation", "default_transaction_read_only"
}

// characteristics are those of the open transaction, or else of the next.
func (s *Session) characteristics() characteristics {
	asked, from := s.next, s.settings.now
	if s.tx.open {
		asked, from = s.tx.wishes, s.tx.before.now
	}
	isolation, readOnly := s.sessionDefaults()
	return characteristics{
		isolation: cmp.Or(asked.isolation, wire.Isolation(strings.ToUpper(strings.ReplaceAll(from[isolation], "-", " ")))),
		readOnly:  *cmp.Or(asked.readOnly, new(isTrue(from[readOnly]))),
	}
}

func (s *Session) setCharacteristics(asked wishes) error {
	to := &s.tx.wishes
	switch {
	case s.tx.used && (s.Dialect == syntax.MySQL || asked.isolation != "" && asked.isolation != s.characteristics().isolation):
		return Errorf(wire.StateNotInTx, "a transaction's isolation level must be set before its first query")
	case !s.tx.open && s.Dialect == syntax.MySQL:
		to = &s.next
	case !s.tx.open:
		return nil
	}
	*to = wishes{isolation: cmp.Or(asked.isolation, to.isolation), readOnly: cmp.Or(asked.readOnly, to.readOnly)}
	return nil
}

func readWishes(words Words) (asked wishes, err error) {
	for len(words) > 0 {
		switch {
		case words.Take("READ ONLY"):
			asked.readOnly = new(true)
		case words.Take("READ WRITE"):
			asked.readOnly = new(false)
		case words.Take("WITH CONSISTENT SNAPSHOT"):
			asked.snapshotNow = true
		case words.Take("ISOLATION LEVEL"):
			for _, level := range isolationLevels {
				if words.Take(string(level)) {
					asked.isolation = level
				}
			}
		case !words.Take("WORK", "TRANSACTION", ",", "DEFERRABLE", "NOT DEFERRABLE", "DEFERRED", "IMMEDIATE", "EXCLUSIVE"):
			return asked, errSyntax
		}
	}
	return asked, nil
}

// control answers a statement about the transaction and returns its tag, or "" for any other statement.
func (s *Session) control(ctx context.Context, words Words) (tag string, err error) {
	switch {
	case words.Take("COMMIT", "END"):
		return s.end(ctx, words, "COMMIT")
	case words.Take("ROLLBACK", "ABORT"):
		return s.end(ctx, words, "ROLLBACK")
	case s.tx.failed:
		return "", nil
	case words.Take("BEGIN"):
		return "BEGIN", s.beginBlock(ctx, words)
	case words.Take("START TRANSACTION"):
		return "START TRANSACTION", s.beginBlock(ctx, words)
	case words.Take("SAVEPOINT"):
		return "SAVEPOINT", withName(words, func(name string) error { return s.addSavepoint(ctx, name) })
	case words.Take("RELEASE SAVEPOINT", "RELEASE"):
		return "RELEASE", withName(words, func(name string) error { return s.toSavepoint(ctx, name, false) })
	case words.Take("SET TRANSACTION", "SET LOCAL TRANSACTION"):
		asked, err := readWishes(words)
		if err != nil {
			return "", err
		}
		return "SET", s.setCharacteristics(asked)
	case words.Take("SET SESSION TRANSACTION", "SET SESSION CHARACTERISTICS AS TRANSACTION"):
		asked, err := readWishes(words)
		isolation, readOnly := s.sessionDefaults()
		if err == nil && asked.isolation != "" {
			err = s.assign(ctx, isolation, new(string(asked.isolation)), false)
		}
		if err == nil && asked.readOnly != nil {
			err = s.assign(ctx, readOnly, new(s.spellBoolean(*asked.readOnly)), false)
		}
		return "SET", err
	}
	return "", nil
}

func withName(words Words, use func(name string) error) error {
	name, ok := words.Name()
	if !ok || len(words) > 0 {
		return errSyntax
	}
	return use(name)
}

func (s *Session) beginBlock(ctx context.Context, words Words) error {
	asked, err := readWishes(words)
	if err == nil && s.Dialect == syntax.MySQL {
		ended := s.tx
		err = s.commit(ctx)
		// Unlike MariaDB, MySQL carries the characteristics over.
		if ended.open && s.Database.Engine == catalog.MySQL {
			s.next = wishes{isolation: ended.isolation, readOnly: ended.readOnly}
		}
	}
	if err != nil {
		return err
	}
	s.begin(byBegin)
	s.tx.origin = byBegin
	if err := s.setCharacteristics(asked); err != nil || !asked.snapshotNow || !s.needsSnapshot() {
		return err
	}
	s.tx.snapshotNow = true
	return s.watched(ctx, s.hold)
}

func (s *Session) end(ctx context.Context, words Words, tag string) (_ string, err error) {
	words.Take("WORK", "TRANSACTION")
	if tag == "ROLLBACK" && words.Take("TO SAVEPOINT", "TO") {
		return tag, withName(words, func(name string) error { return s.toSavepoint(ctx, name, true) })
	}
	chains, ended := words.Take("AND CHAIN") && s.tx.open, s.tx
	words.Take("AND NO CHAIN")
	words.Take("NO RELEASE")
	switch {
	case len(words) > 0:
		return "", errSyntax
	case tag == "COMMIT":
		err = s.commit(ctx)
	default:
		s.rollback(ctx)
	}
	if chains && err == nil {
		s.next = ended.wishes
		s.begin(byBegin)
	}
	if ended.failed {
		tag = "ROLLBACK"
	}
	return tag, err
}

// setConstraints chooses when a transaction's constraints are checked.
func (s *Session) setConstraints(ctx context.Context, words Words) error {
	var names []string
	for more := !words.Take("ALL"); more; more = words.Take(",") {
		name, _ := words.Name()
		name = s.Dialect.QuoteName(name)
		if words.Take(".") {
			last, _ := words.Name()
			name += "." + s.Dialect.QuoteName(last)
		}
		names = append(names, name)
	}
	switch {
	case !words.Is("DEFERRED", "IMMEDIATE") || s.Dialect != syntax.Postgres:
		return errSyntax
	case !s.tx.open:
		return nil
	}
	return s.inGate(ctx, nil, func(ctx context.Context, call proxy.Call) error {
		if err := s.enter(ctx, &call, syntax.TierWrite); err != nil {
			return err
		}
		return s.Gate.Drivers.SetConstraints(ctx, call, cmp.Or(strings.Join(names, ", "), "ALL"), words[0].Text)
	})
}
