package console_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, as a human would, so they need no core each.
	_ = flag.Set("test.parallel", "12")
	drive.Main(m)
}

const (
	shopSQL = `CREATE TABLE customers (id integer PRIMARY KEY, email varchar(80), country varchar(2), birth_date varchar(10));
		INSERT INTO customers VALUES (1, 'hidden@example.org', 'BE', '1980-01-02');`
	readEmail = "SELECT email FROM customers"
	masked    = `[["<redacted>"]]`
	clear     = `[["hidden@example.org"]]`
)

func newShop(t *testing.T) *servers.Database {
	t.Helper()
	return servers.Get(t, catalog.SQLite).Create(t, shopSQL)
}

// settledProject has a rule for every column, so that the scan asks nothing.
func settledProject(t *testing.T, db *servers.Database, user string, keys ...string) *drive.Project {
	t.Helper()
	return drive.NewProject(t, drive.Profile(db, user, keys...), drive.Rules("mask", "*.customers.email"),
		drive.Rules("plain", "*.customers.id", "*.customers.country", "*.customers.birth_date"))
}

func wantOutcome(t *testing.T, answer drive.Answer, want string) {
	t.Helper()
	if answer.Outcome() != want {
		t.Fatalf("want %s, got %s", want, answer)
	}
}

func wantRows(t *testing.T, answer drive.Answer, want drive.Text) {
	t.Helper()
	if answer.Rows != want {
		t.Fatalf("want rows %s, got %s", want, answer)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func wantExit(t *testing.T, console *drive.Console, code int, lastWords string) {
	t.Helper()
	console.Expect(lastWords)
	got := console.Wait()
	if got != code {
		t.Fatalf("exit code %d, want %d", got, code)
	}
}

// wantRecords compares the decisions of one event's records, or their reasons where they have none.
func wantRecords(t *testing.T, project *drive.Project, event audit.Event, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range project.Audit() {
		if entry.Event == event && entry.Decision != "" {
			got = append(got, entry.Decision)
		} else if entry.Event == event {
			got = append(got, entry.Reason)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s records: got %q, want %q", event, got, want)
	}
}
