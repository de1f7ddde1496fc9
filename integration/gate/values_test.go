package gate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/rpc"
)

func TestStoredNumbersSurviveAFloatDecoder(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		unsigned := "BIGINT UNSIGNED"
		if f.db.Engine == catalog.Postgres {
			unsigned = "numeric"
		}
		f.db.Exec(t, "CREATE TABLE wide (a BIGINT, b "+unsigned+", c DECIMAL(30,10))",
			"INSERT INTO wide VALUES (9007199254740995, 18446744073709551615, 12345678901234567890.0000000100)")
		var rows [][]any
		testkit.NoError(t, json.Unmarshal(f.want(f.auto().query("SELECT * FROM wide"), "ok").Rows, &rows))
		if got := fmt.Sprint(rows); got != "[[9007199254740995 18446744073709551615 12345678901234567890.0000000100]]" {
			t.Error(got)
		}
	}, catalog.Postgres, catalog.MySQL, catalog.MariaDB)
}

func TestBytesThatAreNotUTF8AreShownEscaped(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Server.Exec(t, "DROP DATABASE "+f.db.Name+" WITH (FORCE)", "CREATE DATABASE "+f.db.Name+" TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'")
		_ = f.db.DB.Ping() // drops the connection that went with the old database
		f.db.Exec(t, `CREATE TABLE words (word text); INSERT INTO words VALUES (E'caf\xe9')`, "GRANT SELECT ON words TO reader")
		f.auto().wantRows(f.query("SELECT word FROM words"), `[["caf\\xe9"]]`)
		f.wantRows(f.query("SELECT count(*) FROM words"), "[[1]]")
	}, catalog.Postgres)
}

func TestEverydayAnalyticsGetsTheEnginesAnswer(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, "UPDATE orders SET total = 40 WHERE id = 3")
		f.auto().wantRows(f.query("SELECT TIMESTAMPTZ '2026-01-15 12:00+00' AT TIME ZONE 'Asia/Tokyo' LIMIT 1"), `[["2026-01-15 21:00:00"]]`)
		f.wantRows(f.query("SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) FROM orders"), `[["20"]]`)
	}, catalog.Postgres)
}

func TestNoSpellingEscapesTheRowCap(t *testing.T) {
	each(t, "limits.max_rows = 2", func(t *testing.T, f *fixture) {
		reads := []string{
			"/* weekly */ WITH t AS (SELECT id FROM orders) SELECT id FROM t ORDER BY id LIMIT 2;",
			"WITH t AS (SELECT id FROM orders LIMIT 100) SELECT id FROM t ORDER BY id",
			"-- weekly\nSELECT id FROM orders ORDER BY id -- all of them",
			"SELECT id FROM orders UNION SELECT id FROM customers ORDER BY 1",
		}
		if f.db.Engine != catalog.SQLite {
			reads = append(reads, "(SELECT id FROM orders ORDER BY id)")
		}
		for _, sql := range reads {
			if got := f.wantRows(f.auto().query(sql), "[[1],[2]]"); !got.Truncated && !got.LimitReached {
				t.Errorf("%s looks complete: %s", sql, got.all)
			}
		}
		if f.db.Engine == catalog.MySQL || f.db.Engine == catalog.MariaDB {
			f.want(f.query("SELECT id /*! , email */ FROM customers"), "E_FORBIDDEN_TOKEN")
			f.want(f.query("SELECT id /*M! , email */ FROM customers"), "E_FORBIDDEN_TOKEN")
		}
	})
}

func TestWritesThatBeginLikeReadsChangeNothing(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.auto().want(f.query("SELECT 1; COMMIT; DELETE FROM orders"), "E_MULTI_STATEMENT")
		code := map[bool]string{true: "E_TIER", false: "E_STATEMENT_KIND"}[f.db.Engine == catalog.Postgres]
		f.want(f.query("WITH d AS (DELETE FROM orders RETURNING id) SELECT id FROM d LIMIT 1"), code)
		f.want(f.query("PRAGMA user_version = 9"), "E_STATEMENT_KIND")
		f.wantStored("SELECT count(*) FROM orders", "3")
	})
}

func TestDetectorsSeeEveryStoredForm(t *testing.T) {
	each(t, "limits.max_cell_chars = 30", func(t *testing.T, f *fixture) {
		// A column of numbers is masked or shown as a whole.
		f.db.Exec(t, "CREATE TABLE cards (n bigint, s varchar(20))", "INSERT INTO cards VALUES (4111111111111111, '4111111111111111')")
		f.auto().wantRows(f.query("SELECT * FROM cards"), `[[4111111111111111,"<redacted>"]]`)
		for note, shown := range map[string]string{
			"to zoë.o'brien@example.org":                       "to <redacted>",
			"on +32\u00a0470\u00a012\u00a034\u00a056":          "on <redacted>",
			"４１１１ １１１１ １１１１ １１１１":                              "<redacted>",
			`{"a":"x\tann@example.org"}`:                       `{"a":"x<redacted>"}`,
			strings.Repeat("word ", 5) + "someone@example.org": strings.Repeat("word ", 5) + "<reda…",
		} {
			f.db.Exec(t, "UPDATE customers SET note = "+f.db.Engine.Dialect().QuoteString(note))
			f.wantRows(f.query("SELECT note FROM customers LIMIT 1"), string(testkit.Get(rpc.Marshal([][]string{{shown}}))(t)))
		}
	})
}

func TestARefusedPasswordIsNotLogged(t *testing.T) {
	each(t, `tier = "admin"`, func(t *testing.T, f *fixture) {
		for _, sql := range []string{"ALTER USER u PASSWORD 'hidden-word'", "CREATE USER u IDENTIFIED BY 'hidden-word'", `ALTER USER u PASSWORD "hidden-word"`} {
			lacks(t, f.want(f.query(sql), "E_FORBIDDEN").all, "hidden-")
		}
		lacks(t, f.log.text()+f.screen(), "hidden-")
	}, catalog.Postgres)
}
