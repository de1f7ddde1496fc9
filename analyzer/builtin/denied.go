package builtin

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
)

// In these lists a final * stands for any ending.
var (
	forbidden = map[syntax.Dialect]string{
		syntax.Postgres: `pg_sleep* pg_read_* pg_ls_* pg_stat_file pg_file_* pg_logdir_ls lo_* loread lowrite dblink*
			postgres_fdw_* query_to_xml* cursor_to_xml* table_to_xml* schema_to_xml* database_to_xml* ts_stat
			ts_rewrite crosstab* connectby set_config setseed setval currval lastval pg_advisory_*
			xpath_table xpath_string xpath_number xpath_bool xpath_nodeset xpath_list
			pg_try_advisory_* pg_notify pg_terminate_backend pg_cancel_backend pg_reload_conf pg_rotate_logfile
			pg_promote pg_switch_wal pg_log_* pg_backup_* pg_start_backup pg_stop_backup pg_create_* pg_drop_*
			pg_copy_* pg_logical_* pg_replication_* pg_wal_replay_* pg_stat_reset* pg_export_snapshot
			pg_import_system_collations get_raw_page http http_* xslt_process crypt decrypt* pgp_* derive_key crypto_*
			populate_record st_addband st_generatepoints st_hexagongrid st_squaregrid`,
		syntax.MySQL: `sleep benchmark load_file get_lock release_lock release_all_locks is_free_lock is_used_lock
			last_insert_id master_pos_wait master_gtid_wait source_pos_wait wait_for_executed_gtid_set
			wait_until_sql_thread_after_gtids nextval setval lastval sys_exec sys_eval sys_get sys_set`,
		syntax.SQLite: `load_extension readfile writefile edit fsdir zipfile fts3_tokenizer sqlite_log sqlite_offset`,
	}
	systemSchemas = map[syntax.Dialect]string{
		syntax.Postgres: `information_schema pg_*`,
		syntax.MySQL:    `information_schema mysql performance_schema sys`,
		syntax.SQLite:   `temp`,
	}
	systemNames = map[syntax.Dialect]string{
		syntax.Postgres: `pg_*`,
		syntax.SQLite:   `sqlite_* pragma_* dbstat bytecode tables_used`,
	}
)

// Forbidden reports whether a lower-case function name reaches files, other
// servers, locks, the session or SQL in a string. No setting allows these.
func Forbidden(dialect syntax.Dialect, name string) bool { return listed(forbidden[dialect], name) }

// SystemSchema reports whether a schema belongs to the server.
func SystemSchema(dialect syntax.Dialect, name string) bool {
	return listed(systemSchemas[dialect], strings.ToLower(name))
}

// SystemName reports whether an unqualified relation or function belongs to the server.
func SystemName(dialect syntax.Dialect, name string) bool {
	return listed(systemNames[dialect], strings.ToLower(name))
}

// HomeSchema is where the server keeps the relations that a SystemName means.
func HomeSchema(dialect syntax.Dialect) string {
	return [...]string{syntax.Postgres: "pg_catalog", syntax.SQLite: "main"}[dialect]
}

// PostgresOperator reports whether PostgreSQL itself defines the operator.
func PostgresOperator(operator string) bool { return slices.Contains(postgresOperators(), operator) }

// PostgresType reports whether a built-in type, named by its first word, is one whose casts run no user's code.
func PostgresType(name string) bool { return slices.Contains(postgresTypes(), name) }
