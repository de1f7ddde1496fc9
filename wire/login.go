package wire

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strings"
)

// LoginMethod is a way of sending the password from which the other end can recover it.
type LoginMethod string

// The weak methods. SCRAM and MySQL's challenges are not among them.
const (
	LoginClear LoginMethod = "in clear"
	LoginMD5   LoginMethod = "as an MD5 hash"
	// LoginOfferedKey is the full login of MySQL's SHA-2 plugins, under the server's TLS or RSA key.
	LoginOfferedKey LoginMethod = "under a key that the server offers"
)

// WeakLogin is a request for the password by a server that nothing has verified. As an error, it says
// that the password was not sent.
type WeakLogin struct {
	Method LoginMethod `json:"method"`
	// Peer names the server by something that another local account cannot fake, or is empty if there is nothing.
	Peer string `json:"peer"`
}

func (w WeakLogin) Error() string {
	return fmt.Sprintf(`the server asks for the password %s, and nothing proves who it is: `+
		VerifyAdvice, w.Method)
}

// VerifyAdvice says how to let a server prove who it is. The certificate that MySQL makes for itself names no host.
const VerifyAdvice = `set tls = "verify-full", with tls_ca for a private CA; ` +
	`for MySQL's own certificate, set tls = "verify-ca", and tls_ca to a copy of ca.pem from its data directory`

// CheckLogin returns a WeakLogin unless the server may be sent the password by method.
// The stream is the dialled one, or TLS over it. An RSA key that will encrypt the password may be given in DER.
func (t Target) CheckLogin(method LoginMethod, stream net.Conn, rsaKey []byte) error {
	secure, encrypted := stream.(*tls.Conn)
	if t.Trusted || t.Verified && encrypted || len(t.Password.Reveal()) == 0 {
		return nil
	}
	asked := WeakLogin{Method: method}
	if encrypted {
		chain := secure.ConnectionState().PeerCertificates
		// A certificate that verify-full would accept proves as much where the profile did not ask for it.
		if VerifyChain(chain, t.TLS.RootCAs) == nil && chain[0].VerifyHostname(t.TLS.ServerName) == nil {
			return nil
		}
		// The handshake has shown that the server holds the private half.
		asked.Peer = "TLS key " + keyFingerprint(chain[0].RawSubjectPublicKeyInfo)
	} else if asked.Peer = localOwner(stream); asked.Peer == "" && rsaKey != nil {
		asked.Peer = "RSA key " + keyFingerprint(rsaKey)
	}
	if t.Agreed != nil && t.Agreed(asked) {
		return nil
	}
	return asked
}

// VerifyChain checks that a server's certificates lead to one of roots, or if that is nil to one of the system's.
func VerifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err
}

func keyFingerprint(key []byte) string {
	sum := sha256.Sum256(key)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// localOwner names the account that holds the other end of a TCP connection within this machine. Only Linux tells.
func localOwner(stream net.Conn) string {
	tcp, isTCP := stream.(*net.TCPConn)
	if !isTCP {
		return ""
	}
	ours, theirs := tcp.LocalAddr().(*net.TCPAddr), tcp.RemoteAddr().(*net.TCPAddr)
	const local, remote, uid, inode = 1, 2, 7, 9
	// A server that listens on both kinds of address has its IPv4 connections in the IPv6 table.
	for table, form := range map[string]func(net.IP) net.IP{"tcp": net.IP.To4, "tcp6": net.IP.To16} {
		from, to := kernelAddress(form(theirs.IP), theirs.Port), kernelAddress(form(ours.IP), ours.Port)
		text, _ := os.ReadFile("/proc/net/" + table)
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) <= inode || fields[local] != from || fields[remote] != to {
				continue
			}
			if fields[inode] == "0" {
				// The kernel shows root as the owner of a socket that no process holds.
				return "no owner"
			}
			return "uid " + fields[uid]
		}
	}
	return ""
}

// kernelAddress spells an address as /proc/net/tcp does.
func kernelAddress(ip net.IP, port int) string {
	var text strings.Builder
	for ; len(ip) >= 4; ip = ip[4:] {
		fmt.Fprintf(&text, "%08X", binary.NativeEndian.Uint32(ip))
	}
	return fmt.Sprintf("%s:%04X", text.String(), port)
}
