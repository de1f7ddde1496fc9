package mysql

import (
	"fmt"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
)

// flavour holds what differs between MySQL and MariaDB.
type flavour struct {
	engine catalog.Engine
	oldest int
	// readOnly names the variable that makes transactions read-only.
	readOnly string
	// limitTime assigns the statement timeout.
	limitTime func(time.Duration) string
	// limitSelect gives one SELECT, which starts with that word, a shorter limit.
	limitSelect func(string, time.Duration) string
	// The plans are tabular: MariaDB's JSON plan is not valid JSON once a literal holds a quote.
	explain, briefExplain explainForm
	// halvesKeysBefore is the version up to which InnoDB halves its rows per key, to make indexes look better.
	halvesKeysBefore int
	// snapshotsMetadata says that information_schema is read in the transaction's snapshot, like any table.
	snapshotsMetadata bool
	// isolation names the variable that holds the isolation level.
	isolation string
}

// explainForm is a way to ask for a plan, and the places of its type and Extra columns.
type explainForm struct {
	prefix                    string
	accessColumn, extraColumn int
}

var (
	mysqlFlavour = &flavour{
		engine: catalog.MySQL, oldest: 80000, readOnly: "transaction_read_only",
		isolation: "transaction_isolation", snapshotsMetadata: true,
		limitTime: func(d time.Duration) string {
			return fmt.Sprintf("max_execution_time = %d", (d + time.Millisecond - 1).Milliseconds())
		},
		limitSelect: func(sql string, d time.Duration) string {
			return fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */%s", d.Milliseconds(), strings.TrimSpace(sql)[len("SELECT"):])
		},
		explain: explainForm{"EXPLAIN FORMAT=TRADITIONAL ", 4, 11},
	}
	mariadbFlavour = &flavour{
		engine: catalog.MariaDB, oldest: 100600, readOnly: "tx_read_only", isolation: "tx_isolation",
		limitTime: func(d time.Duration) string { return fmt.Sprintf("max_statement_time = %f", d.Seconds()) },
		limitSelect: func(sql string, d time.Duration) string {
			return fmt.Sprintf("SET STATEMENT max_statement_time = %g FOR %s", d.Seconds(), sql)
		},
		explain: explainForm{"EXPLAIN EXTENDED ", 3, 10}, briefExplain: explainForm{"EXPLAIN ", 3, 9},
		halvesKeysBefore: 110000,
	}
)

// settings are pinned on every session of an engine from a version on.
var settings = []struct {
	engine     catalog.Engine
	since      int
	assignment string
}{
	// Row estimates are otherwise up to a day old.
	{catalog.MySQL, 80003, "information_schema_stats_expiry = 0"},
	// The other optimizer has no tabular plan.
	{catalog.MySQL, 80022, "optimizer_switch = 'hypergraph_optimizer=off'"},
	// An agent's own EXPLAIN must not default to JSON, which can quote the values of rows read while planning.
	{catalog.MySQL, 80032, "explain_format = 'TRADITIONAL'"},
	// At the default, GROUP_CONCAT stops after 1 KiB. This is MariaDB's default.
	{catalog.MySQL, 0, "group_concat_max_len = CAST(GREATEST(@@group_concat_max_len, 1048576) AS UNSIGNED)"},
	// The warning of an incomplete result must find room among the others. This is MySQL's default.
	{catalog.MariaDB, 0, "max_error_count = 1024"},
	// With autocommit off, a serializable read would lock every row that it passes. Writes lock the same at both levels.
	{catalog.MySQL, 0, "transaction_isolation = REPLACE(@@transaction_isolation, 'SERIALIZABLE', 'REPEATABLE-READ')"},
	{catalog.MariaDB, 0, "tx_isolation = REPLACE(@@tx_isolation, 'SERIALIZABLE', 'REPEATABLE-READ')"},
}
