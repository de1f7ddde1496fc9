package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// privilegesSQL lists what the account can do beyond reading, through any role that it can
// take: a tier, the privilege, the first object, and how many there are. $1 lists table privileges.
//
// What an extension grants to PUBLIC on its own relations, as pg_cron does, is no choice of the account's maker.
const privilegesSQL = `WITH roles AS (SELECT * FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')),
	super AS (SELECT FROM roles WHERE rolsuper),
	relations AS (SELECT c.oid, c.relkind, c.relowner, c.oid IN (SELECT objid FROM pg_depend
			WHERE classid = 'pg_class'::regclass AND deptype = 'e') AS in_extension FROM pg_class c
		WHERE (` + userRelationsSQL + `) OR c.relkind = 'S' AND c.relpersistence <> 't'),
	found (tier, privilege, object) AS (
		SELECT a.tier, a.name, NULL FROM roles, LATERAL (VALUES
			('admin', 'CREATEROLE', rolcreaterole), ('admin', 'REPLICATION', rolreplication),
			('ddl', 'CREATEDB', rolcreatedb)) a (tier, name, held) WHERE a.held
		UNION SELECT CASE rolname WHEN 'pg_write_all_data' THEN 'write' WHEN 'pg_maintain' THEN 'ddl' ELSE 'admin' END,
			'the role ' || rolname, NULL
			FROM roles WHERE rolname IN ('pg_write_all_data', 'pg_maintain', 'pg_read_server_files',
			'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend', 'pg_signal_autovacuum_worker',
			'pg_checkpoint', 'pg_create_subscription', 'rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin')
		UNION SELECT 'admin', 'ADMIN OPTION on the role', roleid::regrole::text
			FROM pg_auth_members WHERE admin_option AND member IN (SELECT oid FROM roles)
		UNION SELECT CASE WHEN p IN ('INSERT', 'UPDATE', 'DELETE') THEN 'write' ELSE 'ddl' END,
			p || ' on', c.oid::regclass::text
			FROM relations c, unnest($1::text[]) p WHERE c.relkind <> 'S'
			AND NOT (c.in_extension AND has_table_privilege('public', c.oid, p))
			AND EXISTS (SELECT FROM roles r WHERE CASE WHEN p IN ('INSERT', 'UPDATE', 'REFERENCES')
				THEN has_any_column_privilege(r.oid, c.oid, p) ELSE has_table_privilege(r.oid, c.oid, p) END)
		UNION SELECT 'write', 'UPDATE on the sequence', c.oid::regclass::text FROM relations c
			WHERE EXISTS (SELECT FROM roles r
				WHERE CASE WHEN c.relkind = 'S' THEN has_sequence_privilege(r.oid, c.oid, 'UPDATE')
					AND NOT (c.in_extension AND has_sequence_privilege('public', c.oid, 'UPDATE')) END)
		UNION SELECT 'ddl', 'ownership of', oid::regclass::text FROM relations WHERE relowner IN (SELECT oid FROM roles)
		UNION SELECT 'ddl', 'ownership of the function', oid::regproc::text
			FROM pg_proc WHERE proowner IN (SELECT oid FROM roles)
		UNION SELECT 'ddl', 'CREATE in the schema', n.nspname::text FROM pg_namespace n
			WHERE n.nspname !~ '^pg_(toast_)?temp_'
			AND EXISTS (SELECT FROM roles r WHERE has_schema_privilege(r.oid, n.oid, 'CREATE'))
		UNION SELECT 'ddl', 'CREATE in the database', current_database()::text
			FROM roles r WHERE has_database_privilege(r.oid, current_database(), 'CREATE'))
	SELECT 'admin', 'SUPERUSER', NULL, 1 WHERE EXISTS (SELECT FROM super)
	UNION ALL SELECT tier, privilege, min(object), count(*) FROM found
		WHERE NOT EXISTS (SELECT FROM super) GROUP BY 1, 2 ORDER BY 1, 2`

var privilegeTiers = map[string]syntax.Tier{"write": syntax.TierWrite, "ddl": syntax.TierDDL}

func (c *conn) Privileges(ctx context.Context) (privileges []wire.Privilege, err error) {
	onTables := []string{"INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER"}
	if c.version >= 170000 {
		onTables = append(onTables, "MAINTAIN")
	}
	err = c.inspect(ctx, step{sql: privilegesSQL, args: []string{array(onTables)}, width: 4, each: func(r row) error {
		description := r.text(1)
		if !r[2].Null {
			description += " " + r.text(2)
		}
		others := int(r.number(3)) - 1
		if others > 0 {
			description += fmt.Sprintf(" and %d more", others)
		}
		privileges = append(privileges, wire.Privilege{
			Description: description, Tier: cmp.Or(privilegeTiers[r.text(0)], syntax.TierAdmin),
		})
		return nil
	}})
	return privileges, err
}

func (c *conn) ReadOnlyAccountSQL() string {
	sql := "CREATE ROLE locksql_reader LOGIN PASSWORD 'choose a password';\n" +
		"GRANT CONNECT ON DATABASE " + syntax.Postgres.PasteName(cmp.Or(c.target.Database, "postgres")) +
		" TO locksql_reader;\n"
	if c.version >= 140000 {
		sql += "GRANT pg_read_all_data TO locksql_reader;"
	} else {
		sql += "GRANT USAGE ON SCHEMA public TO locksql_reader;\nGRANT SELECT ON ALL TABLES IN SCHEMA public TO " +
			"locksql_reader;"
	}
	if c.version < 150000 {
		sql += "\nREVOKE CREATE ON SCHEMA public FROM PUBLIC;"
	}
	return sql
}
