package builtin_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
)

// postgresKeywords are calls that PostgreSQL's grammar handles itself, with no entry in pg_proc.
const postgresKeywords = `coalesce nullif greatest least trim grouping xmlconcat localtime localtimestamp current_date current_time
	current_timestamp current_role current_catalog user system_user json_array json_arrayagg json_objectagg json_exists json_query
	json_value json_serialize json_scalar merge_action`

func version(t *testing.T, db *servers.Database) int {
	if db.Engine == catalog.Postgres {
		number, _ := strconv.Atoi(db.Value(t, "SHOW server_version_num"))
		return number
	}
	if db.Engine == catalog.SQLite {
		return 0
	}
	number := 0
	for _, part := range strings.FieldsFunc(db.Value(t, "SELECT version()"), func(r rune) bool { return r == '.' || r == '-' })[:3] {
		n, _ := strconv.Atoi(part)
		number = number*100 + n
	}
	return number
}

// A listed name that the server lacks would call a user's function of that name.
func TestEveryNameIsTheServersOwn(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t)
		serverVersion := version(t, db)
		for name := range builtin.Names(server.Engine) {
			function, present := builtin.Lookup(server.Engine, serverVersion, name)
			if !present {
				continue
			}
			switch server.Engine {
			case catalog.Postgres:
				from := " FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND proname = '" + name + "'"
				if db.Value(t, "SELECT count(*)"+from) == "0" && !slices.Contains(strings.Fields(postgresKeywords), name) {
					t.Errorf("%s is not built in", name)
				}
				if aggregates := db.Value(t, "SELECT count(*)"+from+" AND prokind IN ('a', 'w')") != "0"; aggregates && function.Kind == builtin.Scalar {
					t.Errorf("%s is an aggregate", name)
				}
			case catalog.SQLite:
				if db.Value(t, "SELECT count(*) FROM pragma_function_list WHERE name = '"+name+"'") == "0" && function.Columns == "" {
					t.Errorf("%s is not built in", name)
				}
			default:
				// Some names are built in for certain numbers of arguments only.
				for count, arguments := range []string{"", "1", "1, 1", "1, 1, 1", "1, 1, 1, 1"} {
					if function.Arity != 0 && function.Arity != count {
						continue
					}
					if _, err := db.DB.Exec("DO " + name + "(" + arguments + ")"); err != nil && strings.Contains(err.Error(), "does not exist") {
						t.Errorf("%s(%s) would call a stored function", name, arguments)
					}
				}
			}
		}
	})
}

func TestNoAllowedFunctionIsForbidden(t *testing.T) {
	for _, engine := range servers.Engines {
		for name := range builtin.Names(engine) {
			if builtin.Forbidden(engine.Dialect(), name) {
				t.Errorf("%s: %s is on both lists", engine, name)
			}
		}
	}
}
