package drivers

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
)

// human answers tickets from a list of decisions, and lets any further one expire.
type human struct {
	inprocess.Unattended
	mu      sync.Mutex
	answers []ticket.Decision
	// asked holds the SQL of each ticket.
	asked []string
}

var yes, no = ticket.Decision{Approved: true}, ticket.Decision{}

// away stands for a human who does not answer.
var away = ticket.Decision{Choice: "away"}

func (h *human) will(answers ...ticket.Decision) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answers, h.asked = answers, nil
}

func (h *human) Decide(ctx context.Context, t *ticket.Ticket) (ticket.Decision, error) {
	h.mu.Lock()
	h.asked = append(h.asked, t.Private.SQL)
	if len(h.answers) == 0 {
		h.mu.Unlock()
		return no, ticket.ErrExpired
	}
	answer := h.answers[0]
	h.answers = h.answers[1:]
	h.mu.Unlock()
	if answer.Choice == away.Choice {
		<-ctx.Done()
		return no, ctx.Err()
	}
	return answer, nil
}

func (h *human) saw() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.asked, " | ")
}

// unguarded lets every statement run, so that answers can be compared with the server's own.
const unguarded = `tier = "ddl"
detectors = []
auto = { write = "auto", ddl = "auto", probe = "auto" }
`

type fixture struct {
	*inprocess.Gate
	db    *servers.Database
	human *human
	// address is the URL of the front end's TCP port.
	address string
}

func start(t testing.TB, db *servers.Database, settings, rules string) *fixture {
	t.Helper()
	f := &fixture{db: db, human: &human{}}
	f.Gate = inprocess.Start(t, inprocess.Options{
		DB: db, User: servers.Admin, Console: f.human, Rules: rules, Settings: settings + "\nlimits.tickets_per_window = 1000",
	})
	f.SetSwitches(proxy.Switches{Auto: true})
	port := f.Port(t)
	f.address = fmt.Sprintf("locksql:%s@127.0.0.1:%d/%s", port.Password, port.Port, db.Name)
	return f
}

func directAddress(db *servers.Database) string {
	return fmt.Sprintf("%s@%s/%s", url.UserPassword(servers.Admin, servers.Password), db.Address(), db.Name)
}
