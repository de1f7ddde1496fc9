package native

import (
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// Only a statement that the gate would refuse is changed.
func FuzzOpenComments(f *testing.F) {
	f.Add("SELECT /*!40001 SQL_NO_CACHE */ '/*! a */' /* b */ /*M!100100 , 1 */ /*+ BKA(t) */")
	f.Add("SELECT '/*! a */', `/*+ b */` -- /*! c */")
	f.Fuzz(func(t *testing.T, sql string) {
		opened, isValid := OpenComments(wire.Server{Engine: catalog.MariaDB, Version: "10.11.2"}, sql), true
		for token := range syntax.Tokens(syntax.MySQL, sql) {
			isValid = token.Kind != syntax.TokenInvalid
		}
		if isValid && opened != sql {
			t.Fatalf("%q became %q", sql, opened)
		}
	})
}
