package servers

import (
	"cmp"
	"database/sql"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	_ "modernc.org/sqlite"             // registers "sqlite"

	"github.com/locksql/locksql/analyzer/catalog"
)

// open starts an administrator's session on a database, or on a SQLite file.
func (s *Server) open(database string) (*sql.DB, error) { return s.openAs(Admin, database) }

func (s *Server) openAs(user, database string) (*sql.DB, error) {
	var driver, source string
	switch s.Engine {
	case catalog.SQLite:
		address := url.URL{Scheme: "file", Path: database, RawQuery: "_pragma=busy_timeout(5000)&_pragma=synchronous(off)"}
		driver, source = "sqlite", address.String()
	case catalog.Postgres:
		address := url.URL{
			Scheme: "postgres", User: url.UserPassword(user, Password), Host: s.Address(),
			Path: cmp.Or(database, "postgres"), RawQuery: "default_query_exec_mode=simple_protocol",
		}
		driver, source = "pgx", address.String()
	default:
		config := mysql.NewConfig()
		config.User, config.Passwd, config.Net, config.Addr = user, Password, "tcp", s.Address()
		config.DBName, config.MultiStatements, config.TLSConfig = database, true, "preferred"
		driver, source = "mysql", config.FormatDSN()
	}
	db, err := sql.Open(driver, source)
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

func (s *Server) run(scripts ...string) error { return s.runAs(Admin, scripts...) }

func (s *Server) runAs(user string, scripts ...string) error {
	db, err := s.openAs(user, "")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	return execute(db, scripts)
}

func execute(db *sql.DB, scripts []string) error {
	for _, script := range scripts {
		if strings.TrimSpace(script) == "" {
			continue
		}
		if _, err := db.Exec(withoutDelimiters(script)); err != nil {
			return err
		}
	}
	return nil
}

var delimiterLine = regexp.MustCompile(`^(?i:DELIMITER) +(\S+)$`)

// withoutDelimiters undoes the mysql client's DELIMITER command, which the
// server does not know and does not need: it finds the end of a body itself.
func withoutDelimiters(script string) string {
	var out strings.Builder
	delimiter := ";"
	for line := range strings.Lines(script) {
		trimmed := strings.TrimSpace(line)
		if match := delimiterLine.FindStringSubmatch(trimmed); match != nil {
			delimiter = match[1]
		} else if body, ends := strings.CutSuffix(trimmed, delimiter); ends && delimiter != ";" {
			out.WriteString(body + ";\n")
		} else {
			out.WriteString(line)
		}
	}
	return out.String()
}

func textRows(db *sql.DB, query string) ([][]string, error) {
	rows, err := db.Query(query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, pointers := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	var table [][]string
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = cell.String; !cell.Valid {
				row[i] = "NULL"
			}
		}
		table = append(table, row)
	}
	return table, rows.Err()
}

// CreateAccounts adds Reader and Writer to a server that has only Admin.
func (s *Server) CreateAccounts() error {
	if s.Engine == catalog.Postgres {
		return s.createPostgresAccounts()
	}
	err := s.run(`CREATE USER reader IDENTIFIED BY '` + Password + `', writer IDENTIFIED BY '` + Password + `';
		GRANT SELECT, SHOW VIEW ON *.* TO reader;
		GRANT SELECT, SHOW VIEW, INSERT, UPDATE, DELETE ON *.* TO writer`)
	// MySQL wants the password itself at an account's first login, which would make one test's console ask about it.
	for _, user := range []string{Reader, Writer} {
		err = cmp.Or(err, s.runAs(user, "DO 1"))
	}
	return err
}

func (s *Server) createPostgresAccounts() error {
	db, err := s.open("template1")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	// Version 13 has no roles for all data, so there each new database grants what its administrator makes.
	return execute(db, []string{`CREATE ROLE reader LOGIN PASSWORD '` + Password + `';
		CREATE ROLE writer LOGIN PASSWORD '` + Password + `'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		DO $$ BEGIN IF to_regrole('pg_read_all_data') IS NOT NULL THEN
			GRANT pg_read_all_data TO reader, writer; GRANT pg_write_all_data TO writer;
		ELSE
			ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader, writer;
			ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader, writer;
			ALTER DEFAULT PRIVILEGES GRANT INSERT, UPDATE, DELETE ON TABLES TO writer;
			ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO writer;
		END IF; END $$`})
}
