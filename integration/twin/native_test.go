package twin

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

var refusalCode = regexp.MustCompile(`\bE_[A-Z_]+|expired`)

// driver is a pool or a transaction.
type driver interface {
	ExecContext(ctx context.Context, sql string, values ...any) (sql.Result, error)
	QueryContext(ctx context.Context, sql string, values ...any) (*sql.Rows, error)
}

// inTransactions gives each statement a transaction that keeps a snapshot. The answer includes whether
// that goes on afterwards, and after a write, what it then reads in every table.
func (s *side) inTransactions(db *sql.DB, writing bool) func(string) answer {
	after := []string{"SELECT 1 AS one"}
	if writing {
		s.console.settled = nil // each must end before the next, which would meet its locks
		for _, table := range storedTables(s.db.Engine) {
			after = append(after, "SELECT * FROM "+table.name)
		}
	}
	return func(statement string) answer {
		level := []sql.IsolationLevel{sql.LevelRepeatableRead, sql.LevelSerializable}[len(statement)%2]
		tx, err := db.BeginTx(s.t.Context(), &sql.TxOptions{Isolation: level})
		if err != nil {
			s.t.Error(err)
			return answer{}
		}
		send := s.viaDriver(tx)
		got := send(statement)
		for _, read := range after {
			got.rest += send(read).String()
		}
		got.rest += fmt.Sprint(tx.Rollback())
		if writing && s.db.Engine == catalog.Postgres {
			s.refill() // new rows take the places of rolled-back ones, which are freed at any moment
		}
		return got
	}
}

// viaDriver sends statements through database/sql, and keeps all that it tells of columns, rows and errors.
func (s *side) viaDriver(db driver) func(string) answer {
	return func(statement string) answer {
		got, err := s.drive(db, statement)
		if err != nil {
			fields, _ := json.Marshal(cmp.Or(errors.Unwrap(err), err))
			got.rest = s.anonymous(got.rest + err.Error() + string(fields))
			if got.outcome = strings.Replace(refusalCode.FindString(got.rest), "expired", expired, 1); got.outcome == "" {
				got.outcome = "failed"
			}
		}
		return got
	}
}

func (s *side) drive(db driver, statement string) (got answer, err error) {
	got.outcome = "ok"
	if verb, _, _ := strings.Cut(statement, " "); strings.Contains("INSERT UPDATE DELETE REPLACE", verb) && !strings.Contains(statement, " RETURNING ") {
		result, err := db.ExecContext(s.t.Context(), statement)
		if err != nil {
			return got, err
		}
		affected, err := result.RowsAffected()
		got.rest = fmt.Sprint(affected)
		return got, err
	}
	rows, err := db.QueryContext(s.t.Context(), statement)
	if err != nil {
		return got, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return got, err
	}
	cells, pointers := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		pointers[i] = &cells[i]
		got.rest += fmt.Sprintln(column.Name(), column.DatabaseTypeName()) + fmt.Sprintln(column.Length()) +
			fmt.Sprintln(column.DecimalSize()) + fmt.Sprintln(column.Nullable())
	}
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return got, err
		}
		got.rows = append(got.rows, s.anonymous(fmt.Sprint(cells)))
	}
	return got, rows.Err()
}
