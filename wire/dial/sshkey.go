package dial

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"

	"github.com/locksql/locksql/internal/files"
)

// signer reads the key file, and asks for its passphrase if it has one.
func (b Bastion) signer(ctx context.Context) (ssh.Signer, error) {
	key, err := readFile("ssh.key", b.KeyFile, true)
	if err != nil {
		return nil, err
	}
	defer clear(key)
	block, _ := pem.Decode(key)
	isPKCS8 := block != nil && block.Type == "ENCRYPTED PRIVATE KEY"
	signer, err := ssh.ParsePrivateKey(key)
	_, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if err == nil {
		return signer, nil
	} else if !encrypted && !isPKCS8 {
		return nil, fmt.Errorf("ssh.key: %s is not a private key: %w", b.KeyFile, err)
	}
	passphrase, err := b.Secret(ctx, "Passphrase for "+b.KeyFile+":")
	if err != nil {
		return nil, err
	}
	wrongPassphrase := fmt.Errorf("%w: the passphrase does not open %s", ErrSecretRefused, b.KeyFile)
	if !isPKCS8 {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(key, passphrase.Reveal()); err != nil {
			return nil, wrongPassphrase
		}
		return signer, nil
	}
	private, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, passphrase.Reveal())
	switch {
	case err == nil:
		return ssh.NewSignerFromKey(private)
	case len(passphrase.Reveal()) == 0 || err.Error() == "pkcs8: incorrect password":
		return nil, wrongPassphrase
	}
	return nil, fmt.Errorf("ssh.key: %s cannot be decrypted (%w): `ssh-keygen -p -f FILE` converts it", b.KeyFile, err)
}

// withCertificate puts the certificate that lies beside a key, if any, ahead of the key, as OpenSSH does.
// The error says what is wrong with that certificate. The signers are of use even then.
func withCertificate(key ssh.Signer, keyFile string) ([]ssh.Signer, error) {
	bare := []ssh.Signer{key}
	name, _ := files.ExpandHome(keyFile + "-cert.pub")
	if _, err := os.Stat(name); err != nil {
		return bare, nil //nolint:nilerr // most keys have none
	}
	text, err := readFile("ssh.key", name, false)
	if err != nil {
		return bare, err
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	certificate, valid := public.(*ssh.Certificate)
	if !valid {
		return bare, fmt.Errorf("%s is not an SSH certificate", name)
	}
	certified, err := ssh.NewCertSigner(certificate, key)
	if err != nil {
		return bare, fmt.Errorf("%s is the certificate of another key", name)
	}
	if certificate.ValidBefore <= uint64(time.Now().Unix()) {
		err = fmt.Errorf("the certificate %s has expired: have it issued again", name)
	}
	return []ssh.Signer{certified, key}, err
}
