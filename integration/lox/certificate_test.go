package lox

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"

	"github.com/locksql/locksql/internal/testkit"
)

// certify writes httptest's certificate for 127.0.0.1 and its key, and returns the file to trust.
func certify(dir string) string {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	for name, block := range map[string]*pem.Block{
		"/hub.crt": {Type: "CERTIFICATE", Bytes: donor.Certificate().Raw},
		"/hub.key": {
			Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)),
		},
	} {
		testkit.Must(0, os.WriteFile(dir+name, pem.EncodeToMemory(block), 0o600))
	}
	return dir + "/hub.crt"
}
