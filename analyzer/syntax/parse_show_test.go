package syntax

import (
	"fmt"
	"testing"
)

var shows = []struct {
	dialect   Dialect
	sql, want string
}{
	{MySQL, "SHOW FULL COLUMNS FROM t IN d LIKE 'a%'", `columns "d" [d t] LIKE 'a%'`},
	{MySQL, "show global variables where Value = 'ON'", `variables "" [] where Value = 'ON'`},
	{MySQL, "SHOW TABLE STATUS FROM `a b`", `table_status "a b" [] `},
	{MySQL, "SHOW CREATE DATABASE IF NOT EXISTS d", `create_database "d" [] `},
	{MySQL, "SHOW CREATE FUNCTION d.f", `create_function "d" [] `},
	{MySQL, "DESC d.t c", `columns "" [d t] `},
	{Postgres, "SHOW TRANSACTION ISOLATION LEVEL", `transaction_isolation "" [] `},
	{Postgres, `SHOW "App".Key`, `app.key "" [] `},
	{SQLite, "PRAGMA main.TABLE_INFO('t')", `table_info "" [t] `},
}

func TestShow(t *testing.T) {
	for _, c := range shows {
		s, err := Parse(c.dialect, c.sql)
		if err != nil {
			t.Fatalf("%s: %v", c.sql, err)
		}
		var table []string
		for _, part := range s.Show.Table {
			table = append(table, part.Text)
		}
		if got := fmt.Sprintf("%s %q %s %s", s.Show.Form, s.Show.Database, table, c.sql[s.Show.FilterAt:]); got != c.want {
			t.Errorf("%s: got %s, want %s", c.sql, got, c.want)
		}
	}
}

func FuzzShow(f *testing.F) {
	for _, c := range shows {
		f.Add(c.sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, d := range []Dialect{Postgres, MySQL, SQLite} {
			s, err := Parse(d, sql)
			if err == nil && s.Show != nil && (s.Tier != TierRead || s.Query != nil || s.Show.FilterAt < s.Span.Start) {
				t.Errorf("%q: %+v", sql, s)
			}
		}
	})
}
