package main

import (
	"crypto/tls"
	"sync"
	"time"
)

// certificateAge is how long a certificate is served before its files are read again.
const certificateAge = time.Second

// followCertificate serves whatever pair the files hold. While they hold none, as in mid-renewal, the last one stays.
func followCertificate(certificateFile, keyFile string) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	var mu sync.Mutex
	current, read := &first, time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) > certificateAge {
			read = time.Now()
			if pair, err := tls.LoadX509KeyPair(certificateFile, keyFile); err == nil {
				current = &pair
			}
		}
		return current, nil
	}}, err
}
