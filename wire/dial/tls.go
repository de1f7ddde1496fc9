package dial

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/locksql/locksql/wire"
)

// TLS says how to encrypt a connection and how far to trust the other end.
type TLS struct {
	// CA replaces the system's roots. Cert and Key are a client certificate.
	CA, Cert, Key string
	ServerName    string
	// CheckChain verifies the server's certificate, and CheckName that it is for ServerName.
	CheckChain, CheckName bool
}

// Config reads the files and returns the settings. Errors name the profile's keys.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		bundle, err := readFile("tls_ca", t.CA, false)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("tls_ca: %s holds no PEM certificate", t.CA)
		}
	}
	if t.Cert != "" {
		pair, err := t.clientCertificate()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	// crypto/tls can only check chain and name together, so both are checked here.
	config.InsecureSkipVerify = true //nolint:gosec // see VerifyConnection
	if t.CheckChain {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return t.verify(state.PeerCertificates, config.RootCAs)
		}
	}
	return config, nil
}

func (t TLS) verify(chain []*x509.Certificate, roots *x509.CertPool) error {
	if err := wire.VerifyChain(chain, roots); err != nil {
		return fmt.Errorf(`the server's certificate is not trusted (%w): set tls_ca to its CA, `+
			`or tls = "require" to encrypt without verifying`, err)
	}
	if !t.CheckName {
		return nil
	}
	if err := chain[0].VerifyHostname(t.ServerName); err != nil {
		return fmt.Errorf("the server's certificate is for another name (%w): correct host, "+
			`or set tls_server_name, or tls = "verify-ca" if it names none`, err)
	}
	return nil
}

func (t TLS) clientCertificate() (tls.Certificate, error) {
	certificate, err := readFile("tls_cert", t.Cert, false)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readFile("tls_key", t.Key, true)
	if err != nil {
		return tls.Certificate{}, err
	}
	defer clear(key)
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return pair, fmt.Errorf("tls_cert and tls_key must be a PEM certificate and its unencrypted key: %w", err)
	}
	return pair, nil
}
