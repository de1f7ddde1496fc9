package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/proxy/api"
)

// Upgrade is this protocol's name in the HTTP request that a gateway turns into a connection to a console.
const Upgrade = "locksql"

// maxGatewayReply bounds a list of locks, or a refusal.
const maxGatewayReply = 64 << 10

// Lock is a console that a gateway offers. MySQLPort is zero unless it has a port for that protocol.
type Lock struct {
	Name      string `json:"name"`
	Profile   string `json:"profile"`
	MySQLPort int    `json:"mysql_port,omitempty"`
}

// Locks are those that a token may use.
type Locks []Lock

// Profiles lists their profiles.
func (ls Locks) Profiles() (profiles []string) {
	for _, l := range ls {
		profiles = append(profiles, l.Profile)
	}
	return profiles
}

// Serving returns the lock of a profile, or the zero lock.
func (ls Locks) Serving(profile string) Lock {
	at := slices.IndexFunc(ls, func(l Lock) bool { return l.Profile == profile })
	if at < 0 {
		return Lock{}
	}
	return ls[at]
}

// Gateway is a `lox run --listen`, as the environment names it.
type Gateway struct {
	URL           *url.URL
	Token, CAFile string
	// instance, if set, is the only lock that is used.
	instance  string
	transport *http.Transport
}

// ParseGatewayURL accepts plain HTTP only to this machine, since each request carries the token.
func ParseGatewayURL(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(text), "/"), "/mcp"))
	switch {
	case err != nil, address.Hostname() == "", address.User != nil, strings.ContainsAny(text, "?#"),
		address.Scheme != "https" && address.Scheme != "http":
		return nil, errors.New("a gateway's address reads like https://lox.example.org:8443, with no user or password")
	case address.Scheme == "http" && address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback():
		return nil, fmt.Errorf("%s is another machine, and the token must not travel in clear: use https", address.Hostname())
	}
	return address, nil
}

// EnvironmentGateway reads LOCKSQL_URL, LOCKSQL_TOKEN and LOCKSQL_CA_FILE. It returns nil if the first is not set.
func EnvironmentGateway(instance string) (g *Gateway, err error) {
	if strings.TrimSpace(os.Getenv("LOCKSQL_URL")) == "" {
		return nil, nil
	}
	g = &Gateway{CAFile: os.Getenv("LOCKSQL_CA_FILE"), instance: instance}
	g.Token = strings.TrimSpace(os.Getenv("LOCKSQL_TOKEN"))
	if g.URL, err = ParseGatewayURL(os.Getenv("LOCKSQL_URL")); err != nil {
		return nil, fmt.Errorf("LOCKSQL_URL: %w", err)
	}
	if g.Token == "" {
		return nil, errors.New("LOCKSQL_URL is set, but LOCKSQL_TOKEN is not: ask the user for a token")
	}
	g.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{}}
	if g.CAFile != "" {
		text, err := os.ReadFile(g.CAFile)
		g.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if err != nil || !g.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("LOCKSQL_CA_FILE: %s is not a readable file of certificates in PEM", g.CAFile)
		}
	}
	return g, nil
}

// Locks asks which locks the token may use.
func (g *Gateway) Locks(ctx context.Context) (locks Locks, err error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	body, err := g.get(ctx, "", http.StatusOK)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	text, _ := io.ReadAll(io.LimitReader(body, maxGatewayReply)) // what was cut is not JSON
	if json.Unmarshal(text, &locks) != nil {
		return nil, api.Errorf(api.NoConsole, "%s does not answer as a locksql gateway", g.URL)
	}
	locks = slices.DeleteFunc(locks, func(l Lock) bool { return g.instance != "" && l.Name != g.instance })
	if len(locks) == 0 {
		return nil, api.Errorf(api.Usage, "%s", strings.TrimSpace("this token may use no lock "+g.instance))
	}
	return locks, nil
}

// Client reaches the gateway's consoles.
func (g *Gateway) Client() *Client {
	var known atomic.Pointer[Locks]
	return &Client{
		overNetwork: true,
		Locate: func() (files.Project, []string, error) {
			locks, err := g.Locks(context.Background())
			if err == nil {
				known.Store(&locks)
			}
			return files.Project{}, locks.Profiles(), err
		},
		Dial: func(ctx context.Context, profile string) (io.ReadWriteCloser, error) {
			ctx, cancel := context.WithTimeout(ctx, helloTimeout)
			defer cancel()
			body, err := g.get(ctx, known.Load().Serving(profile).Name, http.StatusSwitchingProtocols)
			stream, upgraded := body.(io.ReadWriteCloser)
			if err == nil && !upgraded {
				err = errors.New("a proxy in front of the gateway does not pass the Upgrade header on")
			}
			return stream, err
		},
	}
}

// get follows no redirect, which would take the token elsewhere.
func (g *Gateway) get(ctx context.Context, lock string, want int) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, g.URL.JoinPath("locks", lock).String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+g.Token)
	if want == http.StatusSwitchingProtocols {
		request.Header["Connection"], request.Header["Upgrade"] = []string{"Upgrade"}, []string{Upgrade}
	}
	response, err := g.transport.RoundTrip(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w; LOCKSQL_CA_FILE names a private authority", err)
	}
	if err != nil {
		return nil, api.Errorf(api.NoConsole, "the gateway at %s cannot be reached: %v", g.URL, err)
	}
	if response.StatusCode == want {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxGatewayReply))
	kind := api.Failed
	if response.StatusCode >= http.StatusInternalServerError {
		kind = api.NoConsole
	}
	return nil, api.Errorf(kind, "the gateway answers %s: %.300s", response.Status, strings.TrimSpace(string(text)))
}
