package postgres

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

// weighed is a verdict, with the rows that the statement would really examine.
type weighed struct {
	verdict weight.Verdict
	rows    float64
}

// check lets an estimate be off by a factor of two, or by a thousand rows.
func (want weighed) check(t *testing.T, sql string, root *wire.Node, relations []*catalog.Relation, limits weight.Limits) {
	t.Helper()
	got := weight.Weigh(root, weight.Facts{Relations: relations}, limits)
	near := want.rows == wire.Unknown || got.Examined <= 2*want.rows+1000 && got.Examined >= want.rows/2
	if got.Verdict != want.verdict || !near || strings.HasSuffix(got.Summary, "changed") != (root.Op == wire.OpModify) ||
		(root.Op == wire.OpModify) == (strings.HasPrefix(sql, "SELECT") || strings.HasPrefix(sql, "WITH")) {
		t.Errorf("%s: got %s, %s; want %v", sql, got.Verdict, got.Summary, want)
	}
}

// The plans are from PostgreSQL 17.10. Under Citus 13.2.2, events had 1.5 million rows in 8 shards on two workers.
// Under TimescaleDB 2.29.2, metrics had 1.8 million in four chunks, of which the three oldest were compressed.
func TestRecordedPlansOfExtensions(t *testing.T) {
	wanted := map[string]weighed{
		"SELECT * FROM events WHERE customer_id = 7 AND id = 6": {weight.OK, 1},
		"SELECT * FROM events LIMIT 5":                          {weight.OK, 40},
		"SELECT * FROM events WHERE kind = 3":                   {weight.OK, 300},
		"SELECT sum(amount) FROM events":                        {weight.REFUSE, 1.5e6},
		"SELECT * FROM events WHERE amount = 9":                 {weight.REFUSE, 1.5e6},
		"WITH t AS MATERIALIZED (SELECT customer_id FROM events ORDER BY amount LIMIT 3) " +
			"SELECT * FROM customers c JOIN t ON t.customer_id = c.id": {weight.REFUSE, 1.5e6},
		"SELECT * FROM events e JOIN customers c ON c.n = e.amount":              {weight.WARN, wire.Unknown},
		"INSERT INTO customers SELECT id + 100000, NULL, NULL, kind FROM events": {weight.REFUSE, 1.5e6},
		"UPDATE events SET amount = 1 WHERE kind = 1":                            {weight.OK, 300},
		"DELETE FROM events WHERE amount > 5":                                    {weight.REFUSE, 1.5e6},

		"SELECT sum(val) FROM metrics":                                 {weight.REFUSE, 1.8e6},
		"SELECT * FROM metrics WHERE val = 7 LIMIT 5":                  {weight.REFUSE, 1.8e6},
		"SELECT * FROM metrics WHERE device = 3 AND at < '2026-01-02'": {weight.OK, 864},
		"SELECT * FROM metrics ORDER BY at DESC LIMIT 5":               {weight.OK, 5},
		"SELECT * FROM metrics ORDER BY at LIMIT 5":                    {weight.WARN, 518400},
		"SELECT * FROM metrics WHERE val + 1 = 7 ORDER BY at LIMIT 5":  {weight.REFUSE, 1.8e6},
		"SELECT DISTINCT device FROM metrics":                          {weight.OK, 400},
		"INSERT INTO metrics VALUES (now(), 1, '', 1)":                 {weight.OK, 0},
	}
	key := catalog.Index{Name: "events_pkey", Columns: []string{"customer_id", "id"}, Unique: true}
	relations := []*catalog.Relation{
		{Name: catalog.Name{Table: "events"}, Columns: make([]catalog.Column, 4), Indexes: []catalog.Index{key}},
		{Name: catalog.Name{Table: "customers"}, Columns: make([]catalog.Column, 4)},
	}
	for _, file := range []string{"testdata/citus.jsonl", "testdata/timescaledb.jsonl"} {
		for line := range strings.Lines(string(testkit.Get(os.ReadFile(file))(t))) {
			var recorded struct {
				SQL  string
				Plan json.RawMessage
			}
			testkit.NoError(t, json.Unmarshal([]byte(line), &recorded))
			reader := &translator{relations: relations, sizes: map[string]tableSize{"_hyper_1_4_chunk": {rows: 244801}}}
			root := testkit.Get(reader.translate(testkit.Get(readPlan(recorded.Plan))(t)))(t)
			wanted[recorded.SQL].check(t, recorded.SQL, root, relations, weight.Limits{Warn: 1e5, Refuse: 1e6})
			delete(wanted, recorded.SQL)
		}
	}
	same(t, "statements with no plan", len(wanted), 0)
}

func TestAForeignTableIsWeighedByItsRemoteSide(t *testing.T) {
	db := create(t, `CREATE TABLE big AS SELECT g AS id, g AS x FROM generate_series(1, 50000) g;
		ALTER TABLE big ADD PRIMARY KEY (id); ANALYZE big; CREATE EXTENSION postgres_fdw`)
	db.Exec(t, fmt.Sprintf(`CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '%s', port '%d', dbname '%s', use_remote_estimate 'on');
		CREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (user '%s', password '%s');
		CREATE FOREIGN TABLE asked (id int, x int) SERVER s OPTIONS (table_name 'big');
		CREATE FOREIGN TABLE sampled (id int, x int) SERVER s OPTIONS (table_name 'big', use_remote_estimate 'off');
		CREATE FOREIGN TABLE unknown (id int, x int) SERVER s OPTIONS (table_name 'big', use_remote_estimate 'off');
		ANALYZE sampled`, db.Host, db.Port, db.Name, servers.Writer, servers.Password))
	c := connect(t, db.Target(servers.Writer))
	for sql, want := range map[string]weighed{
		"SELECT x FROM asked WHERE id = 7":                             {weight.OK, 1},
		"SELECT x FROM asked LIMIT 5":                                  {weight.OK, 5},
		"SELECT b.x FROM asked a JOIN asked b USING (id) WHERE id = 7": {weight.OK, 2},
		"SELECT id FROM asked WHERE x = 7":                             {weight.REFUSE, 50000},
		"SELECT sum(x) FROM asked":                                     {weight.REFUSE, 50000},
		"UPDATE asked SET x = 0 WHERE id = 7":                          {weight.OK, 1},
		"UPDATE asked SET x = 0 WHERE x = 7":                           {weight.REFUSE, 50000},
		"SELECT x FROM sampled LIMIT 5":                                {weight.OK, 5},
		"SELECT id FROM sampled WHERE x = 7":                           {weight.REFUSE, 50000},
		"SELECT sum(x) FROM sampled":                                   {weight.REFUSE, 50000},
		"SELECT sum(x) FROM unknown":                                   {weight.WARN, wire.Unknown},
	} {
		var statement wire.Statement
		for _, table := range []string{"asked", "sampled", "unknown"} {
			if strings.Contains(sql, table) {
				statement = c.statement(sql, table)
			}
		}
		root := testkit.Get(c.Explain(t.Context(), statement))(t)
		want.check(t, sql, root, statement.Relations, weight.Limits{Warn: 5000, Refuse: 10000})
	}
}

// This stands in for the extensions with the parts of their catalogs that we read. TestOnCitus and
// TestOnTimescaleDB, in integration/gate, run the real ones.
func TestRowsKeptElsewhereAreTiedToTheirTableOrLeftOut(t *testing.T) {
	db := create(t, `CREATE SCHEMA _timescaledb_catalog; CREATE SCHEMA _timescaledb_internal;
		CREATE TABLE visits (at date, email text, n int); CREATE TABLE visits_1_chunk () INHERITS (visits);
		CREATE TABLE visits_1_chunk_compressed (_ts_meta_count int, email text);
		SET search_path = _timescaledb_internal, public;
		CREATE VIEW direct AS SELECT at, max(email) AS last FROM visits GROUP BY 1;
		CREATE TABLE summary (at date, last text); CREATE TABLE summary_chunk () INHERITS (summary);
		SET search_path = _timescaledb_catalog;
		CREATE TABLE hypertable (id, schema_name, table_name) AS
			VALUES (1, 'public'::name, 'visits'::name), (2, '_timescaledb_internal', 'summary');
		CREATE TABLE dimension (hypertable_id, column_name) AS VALUES (1, 'at'::name), (2, 'at');
		CREATE TABLE continuous_agg (mat_hypertable_id, direct_view_schema, direct_view_name) AS
			VALUES (2, '_timescaledb_internal'::name, 'direct'::name);
		CREATE TABLE compression_settings (relid, segmentby, orderby) AS
			VALUES ('public.visits_1_chunk'::regclass, ARRAY['email'], ARRAY['at'])`)
	var got []string
	for _, r := range connect(t, db.Target(servers.Reader)).catalog.Relations {
		slices.Sort(r.PartitionKey)
		got = append(got, fmt.Sprint(r.Table, " ", r.Kind, r.PartitionKey, r.IsPartition, strings.Contains(r.Definition, "email")))
	}
	same(t, "relations", got, []string{
		"summary materialized view[at] false true", "summary_chunk materialized view[] true true",
		"visits table[at email] false false", "visits_1_chunk table[] true false",
	})
}
