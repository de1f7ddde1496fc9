package gate

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/ticket"
)

func TestTheNumberOfDifferentKeysIsNotShown(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE INDEX by_email ON customers (email)")
		f.db.Analyze(t)
		const byEmail = " FROM information_schema.statistics WHERE table_schema = database() AND index_name = 'by_email'"
		f.wantRows(f.query("SELECT cardinality"+byEmail), "[[null]]")
		if got := f.query("SELECT 1" + byEmail + " AND cardinality > 2"); got.outcome == "ok" {
			t.Errorf("a filter on it ran unasked: %s", got.all)
		}
		const cardinality = 6
		for _, row := range f.want(f.query("SHOW INDEX FROM customers"), "ok", "by_email").cells(t) {
			if row[cardinality] != "NULL" {
				t.Errorf("SHOW INDEX gave %v", row)
			}
		}
	}, catalog.MySQL, catalog.MariaDB)
}

func TestNoTrialWhereATriggerCouldLeaveRows(t *testing.T) {
	each(t, `tier = "write"`, func(t *testing.T, f *fixture) {
		offersTrial := func() bool {
			_, shown := f.decide(f.query("UPDATE orders SET total = 1 WHERE id = 1"), ticket.Decision{})
			return strings.Contains(shown.whole(), "try it")
		}
		f.db.Exec(t, "CREATE TABLE history (id integer) ENGINE = MyISAM")
		if !offersTrial() {
			t.Error("no trial was offered with no trigger")
		}
		f.db.Exec(t, "CREATE TRIGGER keep AFTER UPDATE ON orders FOR EACH ROW INSERT INTO history VALUES (NEW.id)")
		if offersTrial() {
			t.Error("a trial was offered that would leave a row in history")
		}
	}, catalog.MySQL, catalog.MariaDB)
}
