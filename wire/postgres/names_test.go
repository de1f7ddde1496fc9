package postgres

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

func TestNamesThatAnotherEncodingMayConfuse(t *testing.T) {
	table := &catalog.Relation{Name: catalog.Name{Schema: "public", Table: "été"}, Columns: []catalog.Column{{Name: "état"}, {Name: strings.Repeat("я", 40)}}}
	expand := strings.NewReplacer("LONG", strings.Repeat("é", 32), "HALF", strings.Repeat("é", 22), "COLUMN", table.Columns[1].Name, "PLAIN", strings.Repeat("x", 63))
	for _, test := range []struct {
		encoding, sql string
		refused       bool
	}{
		{"UTF8", `SELECT "LONGa", "LONGb", É, "é"`, false},
		{"LATIN1", `SELECT état, 'É', 1 AS Écart FROM été ORDER BY Écart`, false},
		{"LATIN1", `SELECT "HALFa", "HALFb", "É", é, PLAINa, PLAINb`, false},
		{"WIN1251", `SELECT "COLUMN"`, false},
		{"WIN1251", `SELECT "COLUMNa"`, true},
		{"LATIN1", `SELECT "LONGa", "LONGb"`, true},
		{"SQL_ASCII", `SELECT LONGa, LONGb`, true},
		{"EUC_JP", `SELECT "HALFa", "HALFb"`, true},
		{"EUC_JP", `SELECT "¦", "￤"`, true},
		{"LATIN1", `SELECT É, "é"`, true},
		{"LATIN1", `SELECT É, "É"`, true},
		{"LATIN1", `SELECT 1 AS État`, true},
		{"LATIN1", `WITH Été AS (SELECT 1) TABLE Été`, true},
	} {
		relations := []*catalog.Relation{table}
		err := (&conn{encoding: test.encoding}).checkNames(wire.Statement{
			SQL: expand.Replace(test.sql), Relations: relations, Catalog: &catalog.Catalog{Relations: relations},
		})
		same(t, test.encoding+" "+test.sql, err != nil, test.refused)
	}
}
