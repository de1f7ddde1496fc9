package native

import (
	"cmp"
	"context"
	_ "embed"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/wire"
)

//go:embed settings.txt
var settingsFile string

// setting is a line of that file.
type setting struct {
	name, kind string
	reported   bool
	// values are the one to start with, and its synonyms.
	values []string
}

const maxSetting = 1024

// knownSettings gives each protocol's settings, by their names in lower case.
var knownSettings = sync.OnceValue(func() map[string]map[string]setting {
	known := map[string]map[string]setting{"postgres": {}, "mysql": {}}
	spaced := strings.NewReplacer(",", ", ", "read_", "read ")
	for line := range strings.Lines(settingsFile) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == "#" {
			continue
		}
		s := setting{kind: fields[2]}
		s.name, s.reported = strings.CutSuffix(fields[1], "!")
		for _, value := range fields[3:] {
			s.values = append(s.values, spaced.Replace(strings.TrimPrefix(value, "-")))
		}
		known[fields[0]][strings.ToLower(s.name)] = s
	}
	return known
})

// values holds settings by their names in lower case. Once shared, one is never changed.
type values map[string]string

func (v values) with(name, value string) values {
	changed := maps.Clone(v)
	changed[name] = value
	return changed
}

// settings are a session's at one moment. They differ from those that will outlast the transaction by SET LOCAL.
type settings struct{ now, lasting values }

// startSettings are the server's, or else those of the file.
func (s *Session) startSettings() {
	s.known, s.initial = knownSettings()["postgres"], values{}
	if s.Dialect == syntax.MySQL {
		s.known = knownSettings()["mysql"]
	}
	for name, known := range s.known {
		if len(known.values) > 0 {
			s.initial[name] = known.values[0]
		}
	}
	for name, value := range s.Database.Settings {
		s.initial[ownName(name)] = value
	}
	s.defaults = s.initial
	s.useSettings(settings{s.initial, s.initial})
}

// ownName is a setting's name less MySQL's @@ and scope, and under MySQL's name where MariaDB has another.
func ownName(written string) string {
	name := strings.ToLower(written)
	for _, prefix := range []string{"@@", "session.", "local."} {
		name = strings.TrimPrefix(name, prefix)
	}
	if name == "tx_isolation" || name == "tx_read_only" {
		return "transaction" + name[len("tx"):]
	}
	return name
}

// useSettings works out what the settings mean for the gate.
func (s *Session) useSettings(current settings) {
	now := current.now
	forGate := plan.Settings{}
	for name, known := range s.known {
		if known.kind == "applied" && (now[name] != s.initial[name] || s.isSetOnServer(known.name)) {
			forGate.Values = append(forGate.Values, wire.Setting{Name: known.name, Value: now[name]})
		}
	}
	lockWait, limit := duration(now["lock_timeout"], "ms"), s.Gate.Profile().Limits.LockTimeout
	if lockWait > 0 || s.isSetOnServer("lock_timeout") {
		lockWait = max(min(cmp.Or(lockWait, limit), limit), time.Millisecond) // 0 would wait for ever
		forGate.Values = append(forGate.Values,
			wire.Setting{Name: "lock_timeout", Value: strconv.FormatInt(lockWait.Milliseconds(), 10)})
	}
	slices.SortFunc(forGate.Values, func(a, b wire.Setting) int { return strings.Compare(a.Name, b.Name) })
	if now["search_path"] != s.initial["search_path"] {
		forGate.SearchPath = cmp.Or(now["search_path"], `""`)
	}
	forGate.Timeout = cmp.Or(duration(now["statement_timeout"], "ms"), duration(now["max_execution_time"], "ms"),
		duration(now["max_statement_time"], "s"))
	forGate.Limit, _ = strconv.ParseInt(now["sql_select_limit"], 10, 32)
	if now["sql_select_limit"] == s.initial["sql_select_limit"] {
		forGate.Limit = 0
	}
	forGate.Lossy = s.Dialect == syntax.Postgres &&
		(!strings.HasPrefix(now["datestyle"], "ISO") || strings.ContainsAny(now["extra_float_digits"], "-0"))
	s.settings, s.forGate, s.unreported = current, forGate, true
}

// isSetOnServer tells a setting that must be sent even once it is reset: a transaction keeps its last value.
func (s *Session) isSetOnServer(name string) bool {
	inTransaction := s.tx.held != nil || s.conn == nil && s.Dialect == syntax.Postgres // as a script always is
	return inTransaction && slices.ContainsFunc(s.forGate.Values, func(sent wire.Setting) bool { return sent.Name == name })
}

// duration reads a time as the servers spell it, or gives zero.
func duration(text, unit string) time.Duration {
	text = strings.NewReplacer(" ", "", "min", "m").Replace(text)
	if strings.Trim(text, "0123456789.") == "" {
		text += unit
	}
	d, _ := time.ParseDuration(text)
	return max(d, 0)
}

// Setting is the value of a setting that the session knows better than the database does.
func (s *Session) Setting(name string) (value string, known bool) {
	name = ownName(name)
	switch {
	case s.Dialect == syntax.MySQL:
	case name == "transaction_isolation":
		return strings.ToLower(string(s.characteristics().isolation)), true
	case name == "transaction_read_only":
		return s.spellBoolean(s.characteristics().readOnly), true
	}
	value, known = s.settings.now[name]
	return value, known
}

// HasOwnStyles reports whether the client has chosen how dates or numbers are written.
func (s *Session) HasOwnStyles() bool { return s.forGate.Lossy }

// Changes yields the settings that PostgreSQL reports, if the client has not been told their values.
func (s *Session) Changes() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if !s.unreported {
			return
		}
		for name, value := range s.settings.now {
			told, wasTold := s.reported[name]
			if s.known[name].reported && (!wasTold || told != value) && !yield(s.known[name].name, value) {
				return
			}
		}
		s.reported, s.unreported = s.settings.now, false
	}
}

// StartWith sets a value that a client asks for at login, and that RESET goes back to.
func (s *Session) StartWith(ctx context.Context, name, value string) error {
	err := s.assign(ctx, name, &value, false)
	s.defaults = s.settings.now
	return err
}

// assign sets a variable, or with nil resets it.
func (s *Session) assign(ctx context.Context, written string, asked *string, local bool) error {
	name := ownName(written)
	known, isKnown := s.known[name]
	value, hasDefault := s.defaults[name]
	switch {
	case !isKnown:
		return notServed("the setting %.64q is not one that a client may change here", written)
	case asked != nil:
		var err error
		if value, err = s.checkValue(ctx, known, *asked); err != nil {
			return err
		}
	case !hasDefault && (known.kind == "kept" || known.kind == "fixed"):
		return nil
	}
	switch {
	case s.Dialect != syntax.MySQL && name == "transaction_isolation":
		return s.setCharacteristics(wishes{isolation: wire.Isolation(strings.ToUpper(value))})
	case s.Dialect != syntax.MySQL && name == "transaction_read_only":
		return s.setCharacteristics(wishes{readOnly: new(isTrue(value))})
	case name == "autocommit" && value == "1" && s.settings.now[name] == "0":
		if err := s.commit(ctx); err != nil {
			return err
		}
	case strings.HasSuffix(name, "transaction_isolation"):
		s.askedIsolation = true
	}
	next := settings{s.settings.now.with(name, value), s.settings.lasting}
	if !local {
		next.lasting = next.lasting.with(name, value)
	} else if !s.tx.open {
		return nil
	}
	s.useSettings(next)
	return nil
}

// checkValue returns a value as the server would spell it.
func (s *Session) checkValue(ctx context.Context, known setting, value string) (string, error) {
	name, word := strings.ToLower(known.name), strings.ToLower(value)
	current, isSet := s.settings.now[name]
	isSynonym := slices.ContainsFunc(known.values, func(synonym string) bool { return strings.EqualFold(synonym, value) })
	level := wire.Isolation(strings.ToUpper(strings.ReplaceAll(value, "-", " ")))
	switch {
	case len(value) > maxSetting || strings.ContainsRune(value, 0):
	case known.kind == "kept" || name == "client_min_messages", isSet && value == current:
		return value, nil
	case known.kind == "fixed" && isSynonym, s.Dialect == syntax.SQLite && known.kind == "applied" && isSynonym:
		return current, nil
	case known.kind == "fixed":
		return "", notServed("%s is always %q here", known.name, current)
	case s.Dialect == syntax.SQLite && (known.kind == "applied" || name == "search_path"):
		return "", notServed("SQLite has no setting %s", known.name)
	case known.kind == "applied" || name == "search_path":
		under := append(slices.Clone(s.forGate.Values), wire.Setting{Name: known.name, Value: value})
		return s.Gate.Drivers.CheckSetting(ctx, s.DB, under)
	case strings.HasSuffix(name, "isolation"):
		if slices.Contains(isolationLevels, level) {
			return s.spellIsolation(level), nil
		}
	case name == "autocommit" || strings.HasSuffix(name, "read_only"):
		if isTrue(word) || slices.Contains(FalseWords, word) {
			return s.spellBoolean(isTrue(word)), nil
		}
	case duration(value, "ms") > 0 || value != "" && strings.Trim(value, "0123456789") == "":
		return value, nil
	}
	return "", Errorf("22023", "that is no value for the setting %s", known.name)
}

// How the servers spell a boolean.
var (
	TrueWords  = []string{"t", "true", "y", "yes", "on", "1"}
	FalseWords = []string{"f", "false", "n", "no", "off", "0"}
)

func isTrue(word string) bool { return slices.Contains(TrueWords, word) }

func (s *Session) spellBoolean(value bool) string {
	if s.Dialect == syntax.MySQL {
		return map[bool]string{false: "0", true: "1"}[value]
	}
	return map[bool]string{false: "off", true: "on"}[value]
}

func (s *Session) spellIsolation(level wire.Isolation) string {
	if s.Dialect == syntax.MySQL {
		return strings.ReplaceAll(string(level), " ", "-")
	}
	return strings.ToLower(string(level))
}
