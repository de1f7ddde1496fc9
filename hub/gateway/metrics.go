package gateway

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/locksql/locksql/internal/audit"
)

// stateTime is how long a console has to give its figures.
const stateTime = 2 * time.Second

var counted = []audit.Event{audit.Run, audit.Refused, audit.Pending, audit.Approved, audit.Denied, audit.Timeout}

// serveMetrics gives Prometheus counts and nothing else: no statement, no table, and no token's name.
func (g *Gateway) serveMetrics(w http.ResponseWriter, r request) {
	// They would tell an agent of the others' work, and of how long its own statements took.
	if len(r.agent.Locks) > 0 {
		http.Error(w, "the metrics need a token from `lox token add NAME --metrics`", http.StatusForbidden)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), stateTime)
	defer cancel()
	samples := map[string]string{}
	add := func(name, kind, labels string, value float64) {
		if samples[name] == "" {
			samples[name] = fmt.Sprintf("# TYPE locksql_%s %s\n", name, kind)
		}
		samples[name] += fmt.Sprintf("locksql_%s%s %g\n", name, labels, value)
	}
	waiting, _, _ := g.Hub.Queue()
	pending := map[string]int{}
	for _, each := range waiting {
		pending[each.Ticket.Source.Instance]++
	}
	for _, lock := range g.Locks() {
		state, label, up := lock.state(ctx), fmt.Sprintf("{lock=%q}", lock.Name), 0.0
		if state.Profile != "" {
			up = 1
		}
		add("lock_up", "gauge", label, up)
		add("tickets_pending", "gauge", label, float64(pending[lock.Name]))
		add("grants", "gauge", label, float64(len(state.Grants)))
		add("database_connections_in_use", "gauge", label, float64(state.InUse))
		add("run_seconds_total", "counter", label, state.Counts.RunTime.Seconds())
		for _, event := range counted {
			labels := fmt.Sprintf("{lock=%q,event=%q}", lock.Name, event)
			add("events_total", "counter", labels, float64(state.Counts.Events[event]))
		}
	}
	g.mu.Lock()
	connections := 0
	for _, a := range g.agents {
		connections += len(a.conns)
	}
	add("tokens", "gauge", "", float64(len(g.agents)))
	add("connections", "gauge", "", float64(connections))
	add("connections_before_login", "gauge", "", float64(len(g.strangers)))
	g.mu.Unlock()
	add("failed_logins_total", "counter", "", float64(g.failedLogins.Load()))
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for _, name := range slices.Sorted(maps.Keys(samples)) {
		_, _ = fmt.Fprint(w, samples[name])
	}
}
