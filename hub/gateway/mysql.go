package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"io"
	"net"

	"github.com/locksql/locksql/proxy/socket"
	"github.com/locksql/locksql/wire/mysql/packet"
)

const (
	pluginSHA2 = "caching_sha2_password"
	// tlsRequestSize is the length of the message by which a client asks for TLS.
	tlsRequestSize = 32
)

// mysqlPeer is one side of a login. It reads no byte ahead, since TLS or the relay takes over from it.
type mysqlPeer struct {
	net.Conn
	out packet.Writer
}

func (p *mysqlPeer) send(payload []byte) {
	p.out.Message(payload)
	_ = p.out.Flush(p) // the next read fails too
}

func (p *mysqlPeer) receive() ([]byte, error) {
	header := make([]byte, 4)
	_, err := io.ReadFull(p, header)
	size := int(header[0]) | int(header[1])<<8 | int(header[2])<<16
	if err != nil || size == 0 || size > maxLogin {
		return nil, packet.ErrMalformed
	}
	payload := make([]byte, size)
	_, err = io.ReadFull(p, payload)
	p.out.Sequence = header[3] + 1
	return payload, err
}

// serveMySQL stands between a client and the lock's console for the login, and then joins them.
func (g *Gateway) serveMySQL(c *conn, lock string) {
	defer c.Close()
	client := &mysqlPeer{Conn: c}
	console, err := g.dial(lock, socket.ForMySQL)
	if err == nil {
		defer console.Close()
		err = g.startMySQL(c, client, &mysqlPeer{Conn: console}, lock)
	}
	if err != nil {
		client.send((&packet.Failure{Code: 1045, State: "28000", Message: err.Error()}).Append(nil))
	}
}

func (g *Gateway) startMySQL(c *conn, client, console *mysqlPeer, lock string) error {
	// The console's own greeting has the database's version, and the id by which KILL finds the connection.
	payload, _ := console.receive()
	greeting, err := packet.ParseGreeting(payload)
	if err != nil {
		return err
	}
	login, err := g.greetMySQL(client, greeting)
	if err != nil {
		return err
	}
	a, err := g.login(c, byProof(login.Proof, greeting.Nonce[:]))
	if err != nil {
		return err
	}
	if console.Conn, err = g.vouch(console.Conn, a, lock, "a MySQL client", c.host()); err != nil {
		return err
	}
	defer console.Close()
	login.Proof, login.Plugin = nil, greeting.Plugin
	console.send(login.Append(nil))
	if payload, err = console.receive(); err != nil {
		return err
	}
	client.send([]byte{packet.MarkMoreAuth, packet.CachingAccepted})
	client.send(payload)
	c.relay(client, client, console.Conn)
	return nil
}

// greetMySQL returns the client's login, with a proof made by caching_sha2_password.
func (g *Gateway) greetMySQL(client *mysqlPeer, greeting packet.Greeting) (login packet.Login, err error) {
	greeting.Plugin = pluginSHA2
	if g.TLS != nil {
		greeting.Capabilities |= packet.CapTLS
	}
	client.send(greeting.Append(nil))
	payload, err := client.receive()
	if err == nil && g.TLS != nil {
		if len(payload) != tlsRequestSize {
			return login, errNeedsTLS
		}
		client.Conn = tls.Server(client.Conn, g.TLS)
		payload, err = client.receive()
	}
	if err == nil {
		login, err = packet.ParseLogin(payload, greeting.Capabilities)
	}
	if err == nil && login.Plugin != pluginSHA2 {
		client.send(append(append([]byte("\xfe"+pluginSHA2+"\x00"), greeting.Nonce[:]...), 0))
		login.Proof, err = client.receive()
	}
	return login, err
}

// byProof finds the token for which a proof is SHA256(token) XOR SHA256(its Hash, then the nonce).
func byProof(proof, nonce []byte) func(map[Hash]*agent) *agent {
	return func(inForce map[Hash]*agent) *agent {
		for hash, a := range inForce {
			once := sha256.Sum256(append(hash[:], nonce...))
			if len(proof) == len(once) && subtle.XORBytes(once[:], once[:], proof) > 0 && sha256.Sum256(once[:]) == hash {
				return a
			}
		}
		return nil
	}
}
