package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/testkit"
)

// TLSConfig verifies the certificate of a server started with TLS.
func (p *Process) TLSConfig(t testing.TB) *tls.Config {
	t.Helper()
	authority, err := os.ReadFile(filepath.Join(p.Dir, "ca.crt"))
	testkit.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return &tls.Config{RootCAs: roots, ServerName: "localhost"}
}

// addCertificates adds an authority, and a server's and a client's certificate from it.
func addCertificates(files map[string]string) error {
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	server := &x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopback)}}
	client := &x509.Certificate{Subject: pkix.Name{CommonName: Reader}}
	names := []string{"ca", "server", "client"}
	var signer *ecdsa.PrivateKey
	for i, template := range []*x509.Certificate{authority, server, client} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return err
		}
		if template == authority {
			signer = key
		}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		certificate, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), signer)
		if err != nil {
			return err
		}
		private, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return err
		}
		files[names[i]+".crt"] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
		files[names[i]+".key"] = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	}
	return nil
}
