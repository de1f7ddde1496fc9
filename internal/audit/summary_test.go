package audit

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/testkit"
)

func TestTheSummaryTellsWhatEachAgentDid(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.log")
	log, err := Open(path)
	testkit.NoError(t, err)
	reader, writer := &Peer{UID: 7, Agent: "reader"}, &Peer{UID: 7, User: "ann", Agent: "writer"}
	for _, record := range []Record{
		{Event: Run, Class: "READ", Tables: []string{"s.a", "s.b"}, Peer: reader},
		{Event: Run, Class: "READ", Tables: []string{"s.b"}, SQL: "SELECT\n b", Rows: 2, Unmasked: true, Peer: reader},
		{Event: Refused, Code: "E_TIER", Peer: reader},
		{Event: Denied, Peer: reader},
		{Event: Approved, Class: "WRITE", Change: "X", Peer: writer},
		{Event: Run, Class: "WRITE", SQL: "DELETE", Affected: 3, Change: "X", Peer: writer},
		{Event: Run, Class: "WRITE", SQL: "UNDO DELETE", Affected: 3, Change: "Y", Undoes: "X", Peer: writer},
		{Event: Run, Class: "DDL", SQL: "DROP", Change: "Z", Peer: writer},
		{Event: Rollback, Change: "Z", Peer: writer},
	} {
		record.Project, record.Profile = "/shop", "dev"
		testkit.NoError(t, log.Append(record))
	}
	testkit.NoError(t, log.Close())
	summary, err := Summarise(path, Filter{})
	testkit.NoError(t, err)
	first, second, _ := strings.Cut(strings.Join(summary.Lines(time.UTC), "\n"), "reader (uid 7)")
	testkit.Contains(t, first, "/shop · profile dev · writer (ann)\n  changes: 3", "3 rows  X  undone\n      DELETE", "Z  rolled back")
	testkit.Contains(t, second, "changes: 0", "2 rows  UNMASKED\n      SELECT b", "E_TIER (1), denied (1)", "reads: 2; tables: s.b (2), s.a (1)")
}
