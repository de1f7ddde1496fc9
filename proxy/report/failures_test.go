package report

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

type screen struct {
	ticket.Human
	shown string
}

func (s *screen) Say(_ ticket.Tone, text string) { s.shown += text }

func TestWhoLearnsWhatOfAServerError(t *testing.T) {
	for _, c := range []struct {
		state string
		probe bool
		agent string
	}{
		{"22012", false, "division by zero"},
		{"22012", true, DetailsOnConsole},
		{"42883", true, "add a cast"},
		{"XX000", false, DetailsOnConsole},
	} {
		human, failure := &screen{}, &wire.ServerError{State: c.state, Message: "stored value"}
		reporter := &Reporter{Human: human}
		for _, told := range []error{reporter.RunFailed(failure, syntax.TierRead, c.probe), reporter.PlanningFailed(failure, c.probe)} {
			testkit.Contains(t, told.Error(), c.agent)
			if strings.Contains(told.Error()+ForLog(failure), "stored value") {
				t.Errorf("the server's text left the console: %v", told)
			}
		}
		testkit.Contains(t, human.shown, "stored value")
	}
}
