package lox

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
)

// BenchmarkPage times the page in Chromium, with 50,000 columns and a million audit records. Each figure ends
// with the frame that shows the result. A ticket's starts when the agent sends its statement.
func BenchmarkPage(b *testing.B) {
	s := newShop(b, catalog.SQLite)
	fillSchema(s, 2500)
	fillAudit(s, 1_000_000)
	s.lox("add", "locksql", "sql-dev", "--profile", "dev")
	lox, page := s.onTerminal("run", "--same-user", "--web"), newBrowser(b)
	page.open(linkOf(lox))
	lox.StartUp("")
	agent, took := s.MCP(), map[string][]float64{}
	const shown = `new Promise(function look(done) {
		requestAnimationFrame(() => document.querySelector(%s) ? done(String(Date.now())) : look(done)) })`
	measure := func(name, selector string, act func()) {
		page.script("window.shown = "+shown+", 0", selector)
		started := time.Now().UnixMilli()
		act()
		took[name] = append(took[name], float64(testkit.Must(strconv.ParseInt(page.script("shown"), 10, 64))-started))
	}
	visit := func(address string) func() {
		return func() { page.script("history.pushState(null, '', %s), dispatchEvent(new Event('popstate'))", address) }
	}
	for b.Loop() {
		measure("proposals", "#groups", visit("/columns"))
		measure("columns", ".columns", visit("/columns?tab=all&skip=40000"))
		measure("column-search", "[value$='t1234/email']", visit("/columns?tab=all&search=t1234+mail"))
		measure("activity", ".event", visit("/activity"))
		measure("log-search", "#screen-activity .empty .button", visit("/activity?search=nowhere"))
		measure("tickets", "#no-tickets", visit("/tickets"))
		var id string
		measure("ticket", ".ticket", func() { id = agent.Call("query", object{"sql": write, "wait_seconds": 0}).Ticket })
		s.lox("withdraw", "sql-dev/"+id)
	}
	for name, times := range took {
		b.Log(name, times)
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2], name+"-ms")
	}
}

// fillSchema adds tables of 20 columns.
func fillSchema(s shop, tables int) {
	var script strings.Builder
	for i := range tables {
		fmt.Fprintf(&script, "CREATE TABLE t%d (id integer PRIMARY KEY, email text, phone text, status text", i)
		for column := range 16 {
			fmt.Fprintf(&script, ", n%d integer DEFAULT 1", column)
		}
		fmt.Fprintf(&script, "); INSERT INTO t%d (email, phone, status) VALUES ('a', 'b', 'open'), ('c', 'd', 'open');", i)
	}
	s.db.Exec(s.t, "BEGIN;"+script.String()+"COMMIT")
}

func fillAudit(s shop, records int) {
	log := testkit.Must(audit.Open(s.Home + "/state/locksql/audit.log"))
	for i := range records {
		testkit.NoError(s.t, log.Append(audit.Record{
			Event: audit.Run, Profile: "dev", Class: "READ", SQL: fmt.Sprint(read, " WHERE id = ", i), Rows: 1,
			Peer: &audit.Peer{UID: 1000, PID: i, User: fmt.Sprint("agent", i%4)},
		}))
	}
	testkit.NoError(s.t, log.Close())
}
