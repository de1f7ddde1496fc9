package dial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/locksql/locksql/internal/command"
	"github.com/locksql/locksql/internal/secret"
)

const (
	keepaliveEvery = 30 * time.Second
	missedAllowed  = 3
)

// ErrSecretRefused says that another passphrase or password might do.
var ErrSecretRefused = errors.New("the SSH secret was refused")

// Bastion is an SSH server and how to log in to it: with the agent, a key file, or else a password.
type Bastion struct {
	Host     string
	Port     int
	User     string
	UseAgent bool
	KeyFile  string
	// Secret gets a passphrase or a password. The caller wipes it.
	Secret func(ctx context.Context, prompt string) (secret.Value, error)
	// Trust decides on a host key that known_hosts lacks.
	Trust func(ctx context.Context, key HostKey) error
}

// Tunnel carries streams inside the process: it opens no local port.
type Tunnel struct {
	// Fingerprint is the host key's.
	Fingerprint string

	client *ssh.Client
	closed chan struct{}
}

// Open connects, verifies the host and logs in.
func (b Bastion) Open(ctx context.Context) (*Tunnel, error) {
	address := net.JoinHostPort(strings.ToLower(b.Host), strconv.Itoa(b.Port))
	hosts, err := loadKnownHosts(address)
	if err != nil {
		return nil, err
	}
	h := &handshake{bastion: b, hosts: hosts}
	methods, release, err := h.methods(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if h.conn, err = Direct(address)(ctx); err != nil {
		return nil, fmt.Errorf("cannot reach the bastion: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = h.conn.Close() })()
	_ = h.conn.SetDeadline(time.Now().Add(timeout))
	conn, channels, requests, err := ssh.NewClientConn(h.conn, address, &ssh.ClientConfig{
		User: b.User, Auth: methods, HostKeyAlgorithms: hosts.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error { return h.checkHost(ctx, key) },
	})
	if err != nil {
		return nil, h.explain(address, err)
	}
	_ = h.conn.SetDeadline(time.Time{})
	tunnel := &Tunnel{Fingerprint: ssh.FingerprintSHA256(h.hostKey), client: ssh.NewClient(conn, channels,
		requests), closed: make(chan struct{})}
	go func() {
		_ = tunnel.client.Wait()
		close(tunnel.closed)
	}()
	go tunnel.keepAlive()
	return tunnel, nil
}

// keepAlive closes a tunnel whose bastion has stopped answering.
func (t *Tunnel) keepAlive() {
	for {
		select {
		case <-t.closed:
			return
		case <-time.After(keepaliveEvery):
		}
		giveUp := time.AfterFunc((missedAllowed-1)*keepaliveEvery, t.Close)
		_, _, _ = t.client.SendRequest("keepalive@openssh.com", true,
			nil) // any reply will do, and a failure closes the client
		giveUp.Stop()
	}
}

// Alive reports whether the tunnel can still open streams.
func (t *Tunnel) Alive() bool {
	select {
	case <-t.closed:
		return false
	default:
		return true
	}
}

// Close ends the tunnel and every stream in it.
func (t *Tunnel) Close() { _ = t.client.Close() }

// To dials an address as the bastion sees it.
func (t *Tunnel) To(address string) Func {
	return func(ctx context.Context) (net.Conn, error) {
		channel, err := t.client.DialContext(ctx, "tcp", address)
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		if refused {
			return nil, fmt.Errorf("the bastion cannot reach %s: check host and port, "+
				"and that it allows TCP forwarding: %w", address, err)
		}
		if errors.Is(err, context.Canceled) {
			return nil, err // the tunnel carries other streams
		}
		if err != nil {
			t.Close()
			<-t.closed
			return nil, fmt.Errorf("the SSH tunnel is down: %w", err)
		}
		return withDeadlines(channel)
	}
}

// withDeadlines puts a socket pair in front of a stream: SSH channels have no
// deadlines, and the engines need them and a buffer.
func withDeadlines(stream io.ReadWriteCloser) (net.Conn, error) {
	near, farFile, err := command.SocketPair()
	if err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	far, err := net.FileConn(farFile)
	if err = errors.Join(err, farFile.Close()); err != nil {
		return nil, errors.Join(err, stream.Close(), near.Close())
	}
	pump := func(to io.WriteCloser, from io.Reader) {
		_, _ = io.Copy(to, from) // either end learns of a failure by the close
		_ = to.Close()
	}
	go pump(far, stream)
	go pump(stream, far)
	return near, nil
}
