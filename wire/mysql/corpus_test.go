package mysql

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

// Every plan that the servers give for real queries must be readable.
func TestPublicCorpus(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		for _, set := range []string{"tpch", "defog"} {
			queries := map[string][]string{}
			for line := range strings.Lines(servers.ReadShared(t, "corpus", set, "queries.jsonl")) {
				var query struct{ Dialect, DB, SQL string }
				if testkit.NoError(t, json.Unmarshal([]byte(line), &query)); query.Dialect == "mysql" {
					queries[query.DB] = append(queries[query.DB], query.SQL)
				}
			}
			for name, batch := range queries {
				db := server.Create(t)
				for _, part := range []string{"schema", "data"} {
					if script, err := os.ReadFile(filepath.Join(servers.Shared(t, "corpus", set, "schemas", name), part+".mysql.sql")); err == nil {
						db.Exec(t, string(script))
					}
				}
				conn, planned := open(t, db.Target(servers.Reader)), 0
				for _, sql := range batch {
					sql = strings.ReplaceAll(sql, name+".", "")
					_, err := conn.Explain(t.Context(), wire.Statement{SQL: sql, Relations: conn.catalog.Relations})
					if err == nil {
						planned++
					} else if !errors.As(err, new(*wire.ServerError)) {
						t.Errorf("%s: %v", sql, err)
					}
				}
				if t.Logf("%s: %d of %d planned", name, planned, len(batch)); planned == 0 {
					t.Error("the server planned nothing")
				}
			}
		}
	})
}
