package sqlite

import (
	"errors"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/wire"
)

// The SQLSTATEs that this package raises or tells apart.
const (
	denied      = "42501"
	syntaxError = "42601"
	interrupted = "57014"
	fileError   = "58030"
)

// stateByCode is keyed by extended or by primary result code.
var stateByCode = map[int32]string{
	lib.SQLITE_CONSTRAINT:            "23000",
	lib.SQLITE_CONSTRAINT_CHECK:      "23514",
	lib.SQLITE_CONSTRAINT_DATATYPE:   "42804",
	lib.SQLITE_CONSTRAINT_FOREIGNKEY: "23503",
	lib.SQLITE_CONSTRAINT_NOTNULL:    "23502",
	lib.SQLITE_CONSTRAINT_PRIMARYKEY: "23505",
	lib.SQLITE_CONSTRAINT_ROWID:      "23505",
	lib.SQLITE_CONSTRAINT_UNIQUE:     "23505",
	lib.SQLITE_CONSTRAINT_TRIGGER:    "P0001",
	lib.SQLITE_MISMATCH:              "42804",
	lib.SQLITE_AUTH:                  denied,
	lib.SQLITE_PERM:                  denied,
	lib.SQLITE_READONLY:              wire.StateReadOnly,
	lib.SQLITE_READONLY_CANTINIT:     fileError,
	lib.SQLITE_READONLY_CANTLOCK:     fileError,
	lib.SQLITE_READONLY_DIRECTORY:    fileError,
	lib.SQLITE_READONLY_RECOVERY:     fileError,
	lib.SQLITE_READONLY_ROLLBACK:     fileError,
	lib.SQLITE_CANTOPEN:              fileError,
	lib.SQLITE_IOERR:                 fileError,
	lib.SQLITE_BUSY:                  wire.StateLocked,
	lib.SQLITE_LOCKED:                wire.StateLocked,
	lib.SQLITE_INTERRUPT:             interrupted,
	lib.SQLITE_FULL:                  "53100",
	lib.SQLITE_CORRUPT:               "XX001",
	lib.SQLITE_NOTADB:                "XX001",
}

// stateByPrefix sorts SQLITE_ERROR, which covers all else. Only the fixed start
// of a message counts, so that no stored value can choose the state.
var stateByPrefix = []struct{ prefix, state string }{
	{"no such table", "42P01"},
	{`no such column: "`, "42Q03"},
	{"no such column", "42703"},
	{"no such function", "42883"},
	{"wrong number of arguments", "42883"},
	{"no such module", "0A000"},
	{"no such ", "42704"},
	{"duplicate column name", "42701"},
	{"there is already ", "42P07"},
	{"Cannot add a NOT NULL column", "23502"},
	{"Cannot add a ", "0A000"},
	{"cannot UPDATE generated column", "428C9"},
	{"cannot INSERT into generated column", "428C9"},
	{"ambiguous column", "42702"},
	{"misuse of ", "42803"},
	{"aggregate functions are not allowed", "42803"},
	{"not authorized", denied},
	{"near ", syntaxError},
	{"incomplete input", syntaxError},
	{"unrecognized token", syntaxError},
	{"sub-select returns", syntaxError},
	{"row value misused", syntaxError},
	{"integer overflow", "22003"},
	{"malformed JSON", "22032"},
	{"bad JSON path", "22023"},
	{"Expression tree is too large", "54001"},
	{"too many ", "54001"},
	{"at most 64 tables", "54001"},
}

// adviceByCode adds what to do next.
var adviceByCode = map[int32]string{
	lib.SQLITE_BUSY:              "another program holds a lock on the file; try again when its transaction ends",
	lib.SQLITE_NOTADB:            "it is encrypted, damaged or some other kind of file",
	lib.SQLITE_READONLY_ROLLBACK: "a write was left unfinished; open the file once with write access",
}

func failure(state, message string) error { return &wire.ServerError{State: state, Message: message} }

func hasState(err error, state string) bool {
	server, ok := errors.AsType[*wire.ServerError](err)
	return ok && server.State == state
}

// check turns the result code of the latest call into an error.
func (h *handle) check(code int32) error {
	const primary = 0xff
	switch code {
	case lib.SQLITE_OK:
		return nil
	case lib.SQLITE_TOOBIG:
		return wire.ErrTooBig
	case lib.SQLITE_NOMEM:
		return wire.ErrNoMemory
	}
	message := borrowed(lib.Xsqlite3_errmsg(h.tls, h.db))
	message = strings.Clone(message[:min(len(message), wire.MaxCell)])
	advice, ok := adviceByCode[code]
	if ok {
		message += ": " + advice
	}
	for _, key := range []int32{code, code & primary} {
		state, ok := stateByCode[key]
		if ok {
			return failure(state, message)
		}
	}
	for _, known := range stateByPrefix {
		if strings.HasPrefix(message, known.prefix) {
			return failure(known.state, message)
		}
	}
	// No message about a stored value starts like these.
	kind, _, _ := strings.Cut(message, " ")
	if slices.Contains([]string{"table", "view", "index", "trigger"}, kind) && strings.HasSuffix(message,
		" already exists") {
		return failure("42P07", message)
	}
	return failure("42000", message)
}
