// Package dial opens the stream to a database server and sets up its TLS.
package dial

import (
	"context"
	"net"
	"strings"
	"time"
)

// timeout bounds the opening of a stream.
const timeout = 10 * time.Second

// Func opens one stream to the server.
type Func func(ctx context.Context) (net.Conn, error)

// Direct dials a TCP address, or a Unix socket given by its path.
func Direct(address string) Func {
	network := "tcp"
	if strings.HasPrefix(address, "/") {
		network = "unix"
	}
	return func(ctx context.Context) (net.Conn, error) {
		return (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
	}
}
