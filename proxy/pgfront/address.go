package pgfront

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/locksql/locksql/proxy/socket"
)

// Clients take only a directory, and add this name themselves.
const socketName = ".s.PGSQL.5432"

func directory(stem string) string { return stem + ".pg" }

// Listen opens the front end's socket, given the stem of the console's sockets. It lies beside
// the others, and so gets their group; the directory that clients are given holds a link to it.
func Listen(stem string, access socket.Access) (*socket.Listener, error) {
	listener, err := socket.Listen(stem+".pgs", access)
	if err != nil {
		return nil, err
	}
	if err := listener.Link(filepath.Join(directory(stem), socketName)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// URL is the front end's address for the first of the databases served. Every part is stated, so that no PG*
// variable leads elsewhere. A client that overlooks the socket's folder finds a host that cannot exist, not localhost.
func URL(stem string, databases []string) string {
	database := strings.Join(databases[:min(len(databases), 1)], "")
	// libpq does not read + as a space.
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	host := strings.ReplaceAll(escape(directory(stem)), "%2F", "/")
	return "postgresql://locksql@locksql.invalid/" + escape(database) + "?host=" + host + "&port=5432&sslmode=disable"
}
