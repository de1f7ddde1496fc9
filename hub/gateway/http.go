package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/socket"
)

// request is an HTTP request that has shown a token.
type request struct {
	*http.Request
	conn  *conn
	agent *agent
}

func (g *Gateway) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", g.serveHealth)
	routes.Handle("GET /metrics", g.withToken(g.serveMetrics))
	routes.Handle("GET /locks", g.withToken(g.serveLocks))
	routes.Handle("GET /locks/{name}", g.withToken(g.serveRPC))
	routes.Handle("/mcp", g.withToken(g.serveMCP))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // unless it logs in
		if g.draining.Load() {
			http.Error(w, "the gateway is stopping", http.StatusServiceUnavailable)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

func (g *Gateway) withToken(serve func(http.ResponseWriter, request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			secret = ""
		}
		a, err := g.login(c, bySecret(secret))
		switch {
		case err == nil:
			w.Header().Del("Connection")
			serve(w, request{Request: r, conn: c, agent: a})
		case errors.Is(err, errThrottled), errors.Is(err, errCrowded):
			http.Error(w, err.Error(), http.StatusTooManyRequests)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		}
	}
}

// serveHealth tells anyone whether every lock serves, and nothing more.
func (g *Gateway) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if slices.ContainsFunc(g.Locks(), func(l Lock) bool { return l.Door == nil }) {
		http.Error(w, "a lock is stopped, or waits for an answer", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// locksOf lists the locks that a token may use.
func (g *Gateway) locksOf(a *agent) rpc.Locks {
	locks := rpc.Locks{}
	for _, lock := range g.Locks() {
		if a.mayUse(lock.Name) == nil {
			offered, mysql := rpc.Lock{Name: lock.Name, Profile: lock.Profile}, g.listeners[lock.Name]
			if mysql != nil {
				offered.MySQLPort = mysql.Addr().(*net.TCPAddr).Port
			}
			locks = append(locks, offered)
		}
	}
	return locks
}

func (g *Gateway) serveLocks(w http.ResponseWriter, r request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(g.locksOf(r.agent))
}

// serveRPC turns the connection into one to a console's JSON-RPC front end.
func (g *Gateway) serveRPC(w http.ResponseWriter, r request) {
	if r.Header.Get("Upgrade") != rpc.Upgrade {
		http.Error(w, "this address is for the locksql command", http.StatusUpgradeRequired)
		return
	}
	console, err := g.connect(r.agent, r.PathValue("name"), socket.ForRPC, "locksql", r.conn.host())
	if err != nil {
		status := http.StatusForbidden
		if api.AsError(err).Kind == api.NoConsole {
			status = http.StatusServiceUnavailable
		}
		http.Error(w, err.Error(), status)
		return
	}
	defer console.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err == nil {
		_, _ = fmt.Fprintf(client, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n",
			rpc.Upgrade)
		r.conn.relay(buffered, client, console)
	}
}
