package syntax

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestScriptsAreSplitWhereTheEngineWould(t *testing.T) {
	const trigger = "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT CASE WHEN 1 THEN 2 END; DELETE FROM u; END"
	const procedure = "CREATE PROCEDURE p() BEGIN IF 1 THEN SELECT 1; END IF; CASE 1 WHEN 1 THEN SELECT 2; END CASE; END"
	for _, c := range []struct {
		dialect      Dialect
		script, want string
	}{
		{Postgres, "\ufeffBEGIN;\r\n-- a; b\r\nA ';'\r\n \";\";;\r\n/* c; */ B;\r\nCOMMIT;\r\n-- end", "3:A ';'\n \";\"|5:B"},
		{Postgres, "start transaction; A; end; begin work; B --x\n C; commit", "1:A|1:B    \n C"},
		{Postgres, "A $f$ x; $$ y; $f$; B", "1:A $f$ x; $$ y; $f$|1:B"},
		{Postgres, "CREATE FUNCTION f(begin int) BEGIN ATOMIC A; B; END; C", "1:CREATE FUNCTION f(begin int) BEGIN ATOMIC A; B; END|1:C"},
		{Postgres, "A; ROLLBACK; COMMIT", "1:A|1:ROLLBACK|1:COMMIT"},
		{Postgres, "A; B 'open; C", "1:A|1:B 'open; C"},
		{Postgres, "BEGIN; A", "BEGIN with no COMMIT"},
		{Postgres, "-- +goose Up\nA;\n-- +goose Down\nB;", "the part that reverts it"},
		{MySQL, "-- migrate:up\r\nA;\r\n-- migrate:down\r\nB;", "the part that reverts it"},
		{Postgres, "-- +goose Down\nB '\n-- migrate:down';", "2:B '\n-- migrate:down'"},
		{Postgres, "-- nothing\n;", "no statement"},
		{SQLite, "BEGIN IMMEDIATE; " + trigger + "; CREATE TABLE event (begin int); B; END", "1:" + trigger + "|1:CREATE TABLE event (begin int)|1:B"},
		{MySQL, procedure + "; B", "1:" + procedure + "|1:B"},
		{MySQL, "delimiter $$\r\n" + procedure + "$$\r\nA '$$'; B $$\r\nDELIMITER ;\r\nC; # d;\nD", "2:" + procedure + "|3:A '$$'; B|5:C|6:D"},
		{MySQL, "DELIMITER //\nA / 2//B //\nDELIMITER ;;\nC; D;;", "2:A / 2|2:B|4:C; D"},
		{MySQL, "DELIMITER $$\nA 1$$ B /* $$ C", "2:A 1|2:B /* $$ C"},
		{MySQL, `A 'it\'s; x'; B`, `1:A 'it\'s; x'|1:B`},
		{SQLite, strings.Repeat("A;", MaxScriptStatements+1), "more than 20000"},
		{SQLite, strings.Repeat(" ", MaxScriptLength+1), "longer than 4 MiB"},
	} {
		parts, err := Script(c.dialect, c.script)
		var got []string
		for _, part := range parts {
			got = append(got, fmt.Sprint(part.Line, ":", part.SQL))
		}
		if err == nil && strings.Join(got, "|") != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.200q\n got %q, %v\nwant %q", c.script, strings.Join(got, "|"), err, c.want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("BEGIN; A ';' -- x\r\n; CREATE TRIGGER t BEGIN B; END; /* y */")
	f.Add("DELIMITER $$\nA 1$$ B$$\nDELIMITER ;\nC")
	f.Fuzz(func(t *testing.T, script string) {
		for _, dialect := range []Dialect{Postgres, MySQL, SQLite} {
			parts := Split(dialect, script)
			if !slices.IsSortedFunc(parts, func(a, b Part) int { return a.Line - b.Line }) ||
				slices.ContainsFunc(parts, func(part Part) bool { return len(part.SQL) > 3*len(script) || part.Line < 1 }) {
				t.Errorf("%q gives %+v", script, parts)
			}
		}
	})
}
