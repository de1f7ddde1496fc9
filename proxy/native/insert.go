package native

import (
	"context"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
)

// MaxInsert is the most data that one COPY takes.
const MaxInsert = syntax.MaxScriptLength

// ErrInsertSize refuses more.
var ErrInsertSize = Errorf("54000", "COPY takes at most %d MiB at a time, as SQL: send the rows in parts",
	MaxInsert>>20)

// Insert gathers a client's rows as SQL, to be decided as one write.
type Insert struct {
	Dialect syntax.Dialect
	// Into is all that precedes VALUES.
	Into string
	Rows int64

	// script holds statements of about partSize bytes, the last of which starts at start.
	script strings.Builder
	start  int
}

// Add adds a row.
func (in *Insert) Add(values []Value) error {
	row := make([]string, len(values))
	for i, value := range values {
		var ok bool
		if row[i], ok = value.literal(in.Dialect); !ok {
			return Errorf("22P02", "value %d of row %d is not one that its column can hold", i+1, in.Rows+1)
		}
	}
	opening := ",\n("
	const partSize = 128 << 10
	switch {
	case in.Rows == 0:
		opening = in.Into + " VALUES\n("
	case in.script.Len() > MaxInsert:
		return ErrInsertSize
	case in.script.Len()-in.start > partSize:
		opening, in.start = ";\n"+in.Into+" VALUES\n(", in.script.Len()
	}
	in.script.WriteString(opening + strings.Join(row, ", ") + ")")
	in.Rows++
	return nil
}

// Insert writes the rows, and returns how many the database took.
func (s *Session) Insert(ctx context.Context, in *Insert) (count int64, err error) {
	if in.Rows == 0 {
		return 0, nil
	}
	err = s.inGate(ctx, s.NewRows(nil), func(ctx context.Context, call proxy.Call) error {
		if err := s.enter(ctx, &call, syntax.TierWrite); err != nil {
			return err
		}
		result, err := s.Gate.Changes.Apply(ctx, call, api.Statement{DB: s.DB, SQL: in.script.String()})
		applied, _ := result.(api.Applied)
		for _, ran := range applied.Statements {
			count += ran.Affected
		}
		return err
	})
	return count, err
}
