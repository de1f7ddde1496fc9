package client

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/files"
)

// ParseURL checks a hub's address. Plain HTTP goes only to this machine or, with plainHTTP, to a private network.
func ParseURL(text string, plainHTTP bool) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
		u.Path != "" && u.Path != "/" || strings.ContainsAny(text, "?#") {
		return "", errors.New("the hub's address is http://host[:port] or https://host[:port], with no path, query, user or password")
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

// ReadTrusted reads a file that says whom to trust. Whoever could change it could
// approve, so it must be this account's or root's, and outside the agent's workspace.
func ReadTrusted(path string, workspace files.Project) ([]byte, error) {
	real, err := filepath.Abs(path)
	if err == nil {
		real, err = filepath.EvalSymlinks(real)
	}
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(real)
	if err != nil {
		return nil, err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() && owner != 0 || info.Mode()&0o022 != 0 {
		return nil, fmt.Errorf("%s must belong to this account or to root, and be writable by nobody else", path)
	}
	if absolute, _ := filepath.Abs(path); inside(workspace, real) || inside(workspace, absolute) {
		return nil, fmt.Errorf("%s is in the project, where the agent could replace it: keep it elsewhere", path)
	}
	return files.Path{Base: filepath.Dir(real), Name: filepath.Base(real)}.Read()
}

func inside(workspace files.Project, path string) bool {
	return workspace.Root != "" && strings.HasPrefix(path, workspace.Root+"/")
}

// ReadHubKey reads the key to pin: the last line of the file.
func ReadHubKey(path string, workspace files.Project) (ed25519.PublicKey, error) {
	text, err := ReadTrusted(path, workspace)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	key, err := protocol.ParseKey(lines[len(lines)-1])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}
