package wire

import (
	"crypto/sha256"
	"crypto/tls"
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
		`set tls = "verify-full", with tls_ca for a private CA`, w.Method)
}

// CheckLogin returns a WeakLogin unless the server may be sent the password by method.
// The stream is the dialled one, or TLS over it. An RSA key that will encrypt the password may be given in DER.
func (t Target) CheckLogin(method LoginMethod, stream net.Conn, rsaKey []byte) error {
	secure, encrypted := stream.(*tls.Conn)
	if t.Trusted || t.Verified && encrypted || len(t.Password.Reveal()) == 0 {
		return nil
	}
	asked := WeakLogin{Method: method}
	if encrypted {
		// The handshake has shown that the server holds the private half.
		asked.Peer = "TLS key " + keyFingerprint(secure.ConnectionState().PeerCertificates[0].RawSubjectPublicKeyInfo)
	} else if asked.Peer = localOwner(stream); asked.Peer == "" && rsaKey != nil {
		asked.Peer = "RSA key " + keyFingerprint(rsaKey)
	}
	if t.Agreed != nil && t.Agreed(asked) {
		return nil
	}
	return asked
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
