package client

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// ParseURL checks a hub's address. Plain HTTP goes only to this machine or, with plainHTTP, to a private network.
func ParseURL(text string, plainHTTP bool) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
		u.Path != "" && u.Path != "/" || strings.ContainsAny(text, "?#") {
		return "", errors.New(
			"the hub's address is http://host[:port] or https://host[:port], with no path, query, user or password")
	}
	host := strings.ToLower(u.Hostname())
	ip, notIP := netip.ParseAddr(host)
	// A resolver reads a bare number as an address.
	dotless := notIP != nil && !strings.Contains(host, ".") && (host[0] < '0' || host[0] > '9')
	switch {
	case u.Scheme == "https", host == "localhost", ip.IsLoopback():
	case !dotless && !ip.IsPrivate():
		return "", fmt.Errorf("%s is not on a private network: use https", host)
	case !plainHTTP:
		return "", fmt.Errorf("%s is another machine: use https, or --hub-plain-http on a network that you trust", host)
	}
	return u.Scheme + "://" + u.Host, nil
}
