package drivers

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
)

// The table is larger than the buffers between the console and its client.
const (
	wideRows = 1000
	wide     = "SELECT id, owner, body FROM wide ORDER BY id"
)

func createWide(t *testing.T, server *servers.Server) *servers.Database {
	return server.Create(t, "CREATE TABLE wide (id int PRIMARY KEY, owner text, body text)", fmt.Sprintf(
		`INSERT INTO wide WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %d) SELECT n, 'Ada', '%s' FROM s`,
		wideRows, strings.Repeat("ab ", 8000)))
}

// drain reads what is left of a result, and checks each row.
func drain(t *testing.T, rows *sql.Rows, most int) (count int, err error) {
	for ; count < most && rows.Next(); count++ {
		var id int
		var owner, body string
		testkit.NoError(t, rows.Scan(&id, &owner, &body))
		if owner != "<redacted>" || len(body) != 24000 {
			t.Fatalf("row %d has %q and %d bytes", id, owner, len(body))
		}
	}
	return count, rows.Err()
}

//nolint:rowserrcheck // drain does
func TestStreams(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		f := start(t, createWide(t, server), "limits.stream_rows = 1000\nlimits.grant_max_bytes = 1000000000",
			drive.Rules("mask", "*.wide.owner")+drive.Rules("allow", "*.wide.id", "*.wide.body"))
		stalled := func() *sql.Rows {
			rows := testkit.Get(f.connect(t).QueryContext(t.Context(), wide))(t)
			t.Cleanup(func() { _ = rows.Close() })
			testkit.Get(drain(t, rows, 1))(t)
			return rows
		}
		stops := func(rows *sql.Rows, why string) {
			t.Helper()
			count, err := drain(t, rows, wideRows)
			if count == wideRows-1 || !strings.Contains(fmt.Sprint(err), why) {
				t.Errorf("%d more rows came, and then %v", count, err)
			}
		}

		// More readers stall than the pool has connections. Others are still served, and each gets all of its rows.
		readers := []*sql.Rows{stalled(), stalled(), stalled()}
		c := f.connect(t)
		c.reads("SELECT count(*) FROM wide", "1000")
		for _, rows := range readers {
			if count, err := drain(t, rows, wideRows); count != wideRows-1 || err != nil {
				t.Errorf("%d more rows came, and then %v", count, err)
			}
		}

		c.fails("SELECT id FROM wide UNION ALL SELECT 0", "limits.stream_rows")
		tripled := "SELECT concat(body, body, body) FROM wide WHERE id = 1"
		if server.Engine == catalog.SQLite {
			tripled = "SELECT body || body || body FROM wide WHERE id = 1"
		}
		c.fails(tripled, "64 KiB")

		f.SetSwitches(proxy.Switches{})
		f.human.will(ticket.Decision{Approved: true, Choice: ticket.ChoiceGrant})
		c.reads("SELECT id FROM wide WHERE id = 1", "1")
		granted := stalled()
		f.Grants.Revoke("")
		stops(granted, "grant")

		f.SetSwitches(proxy.Switches{Auto: true})
		readers = []*sql.Rows{stalled(), stalled(), stalled()}
		testkit.Get(f.Requests.AddMask(t.Context(), ticket.Requester{}, f.db.Schema+".wide.body"))(t)
		for _, rows := range readers {
			stops(rows, "policy changed")
		}
	})
}
