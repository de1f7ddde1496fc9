package lox

import (
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
)

func TestTheHumansLimitsStopNoReadThatARuleApproves(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"limits.tickets_per_window", "limits.max_pending"} {
		s := newShop(t, catalog.SQLite, key+" = 1", "limits.auto_tickets_per_window = 2")
		lox := s.run()
		want(t, s.Query(write), "pending", "")
		lox.Expect("Approve")
		testkit.Contains(t, want(t, s.Query(write), "failed", "").JSON, key)
		for range 4 {
			want(t, s.CLI("query", read), "ok", rows)
		}
		lox.Press(shiftTab)
		lox.Expect("manual mode")
		testkit.Contains(t, want(t, s.Query(read), "failed", "").JSON, key)
	}
}
