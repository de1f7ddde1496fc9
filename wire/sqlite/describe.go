package sqlite

import (
	"context"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// Describe gives each column the kind that its declared type suggests, which a value need not be.
func (c *conn) Describe(ctx context.Context, statement wire.Statement, declared []uint32, sink wire.RowSink) ([]uint32, error) {
	return declared, c.reading(ctx, statement.Timeout, func() error {
		query, err := c.compileCurrent(&statement, statement.Tier)
		if err != nil {
			return err
		}
		defer query.finalize()
		columns := c.columns(query, int(lib.Xsqlite3_column_count(c.tls, query.stmt)))
		if len(columns) == 0 {
			return nil
		}
		for i := range columns {
			columns[i].Kind = suggestedKind(strings.ToUpper(borrowed(lib.Xsqlite3_column_decltype(c.tls, query.stmt, int32(i)))))
		}
		return sink.Columns(columns)
	})
}

// suggestedKind follows SQLite's rules of affinity.
func suggestedKind(declaredType string) catalog.TypeKind {
	for _, rule := range []struct {
		part string
		kind catalog.TypeKind
	}{
		{"INT", catalog.KindInteger}, {"CHAR", catalog.KindText}, {"CLOB", catalog.KindText}, {"TEXT", catalog.KindText},
		{"BLOB", catalog.KindBinary}, {"REAL", catalog.KindFloat}, {"FLOA", catalog.KindFloat},
		{"DOUB", catalog.KindFloat}, //nolint:misspell // SQLite looks for just these letters
	} {
		if strings.Contains(declaredType, rule.part) {
			return rule.kind
		}
	}
	return catalog.KindUnknown
}
