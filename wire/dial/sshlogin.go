package dial

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/locksql/locksql/internal/secret"
)

// agentTimeout ends the wait for an SSH agent, which the library would never give up on.
const agentTimeout = time.Minute

// handshake is one login to a bastion.
type handshake struct {
	bastion Bastion
	hosts   *knownHosts
	conn    net.Conn
	hostKey ssh.PublicKey
	// sentPassword says that a refusal is the password's fault.
	sentPassword bool
	// failure is our own reason to stop, which says more than the library's.
	failure error
}

// methods returns the way to log in, and what releases it afterwards.
func (h *handshake) methods(ctx context.Context) (methods []ssh.AuthMethod, release func(), err error) {
	b := h.bastion
	switch {
	case b.UseAgent:
		socketPath := os.Getenv("SSH_AUTH_SOCK")
		if socketPath == "" {
			return nil, nil, errors.New(`ssh.auth = "agent" needs SSH_AUTH_SOCK in the console's environment`)
		}
		conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "unix", socketPath)
		if err != nil {
			return nil, nil, fmt.Errorf("no SSH agent answers at SSH_AUTH_SOCK: %w", err)
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		signers := func() ([]ssh.Signer, error) {
			_ = conn.SetDeadline(time.Now().Add(agentTimeout))
			return agent.NewClient(conn).Signers()
		}
		return []ssh.AuthMethod{ssh.PublicKeysCallback(signers)}, func() { stop(); _ = conn.Close() }, nil
	case b.KeyFile != "":
		signer, err := b.signer(ctx)
		return []ssh.AuthMethod{ssh.PublicKeys(signer)}, func() {}, err
	}
	password := func() (string, error) {
		defer h.pause()()
		value, err := b.Secret(ctx, fmt.Sprintf("SSH password for %s@%s:", b.User, b.Host))
		h.sentPassword, h.failure = err == nil, err
		return string(value.Reveal()), err
	}
	// A server that hands passwords to PAM asks for one as a single hidden question.
	interactive := func(_, _ string, questions []string, echoes []bool) ([]string, error) {
		if len(questions) == 0 {
			return nil, nil
		}
		if len(questions) > 1 || echoes[0] || h.sentPassword {
			return nil, errors.New("the bastion asks for more than one password")
		}
		answer, err := password()
		return []string{answer}, err
	}
	return []ssh.AuthMethod{ssh.PasswordCallback(password), ssh.KeyboardInteractive(interactive)}, func() {}, nil
}

func (b Bastion) signer(ctx context.Context) (ssh.Signer, error) {
	key, err := readFile("ssh.key", b.KeyFile, true)
	if err != nil {
		return nil, err
	}
	defer clear(key)
	signer, err := ssh.ParsePrivateKey(key)
	_, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if encrypted {
		var passphrase secret.Value
		if passphrase, err = b.Secret(ctx, "Passphrase for "+b.KeyFile+":"); err != nil {
			return nil, err
		}
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(key, passphrase.Reveal()); err != nil {
			return nil, fmt.Errorf("%w: the passphrase does not open %s", ErrSecretRefused, b.KeyFile)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("ssh.key: %s is not a private key: %w", b.KeyFile, err)
	}
	return signer, nil
}

// pause lifts the deadline while the human answers, until resume.
func (h *handshake) pause() (resume func()) {
	_ = h.conn.SetDeadline(time.Time{})
	return func() { _ = h.conn.SetDeadline(time.Now().Add(timeout)) }
}

// checkHost also runs at every later key exchange, which must show the same key.
func (h *handshake) checkHost(ctx context.Context, key ssh.PublicKey) error {
	if h.hostKey != nil {
		if !bytes.Equal(key.Marshal(), h.hostKey.Marshal()) {
			return errors.New("the bastion changed its host key during the connection")
		}
		return nil
	}
	defer h.pause()()
	h.failure = h.hosts.verify(ctx, key, h.bastion.Trust)
	if h.failure == nil {
		h.hostKey = key
	}
	return h.failure
}

func (h *handshake) explain(address string, err error) error {
	_, network := errors.AsType[net.Error](err)
	switch {
	case h.failure != nil:
		return h.failure
	case h.hostKey == nil || network || errors.Is(err, io.EOF):
		return fmt.Errorf("no SSH session with the bastion %s: %w", address, err)
	case h.sentPassword:
		return fmt.Errorf("%w: the bastion does not accept this password for %s", ErrSecretRefused, h.bastion.User)
	}
	return fmt.Errorf("the bastion refused %s: check ssh.user, ssh.auth and its authorized_keys: %w", h.bastion.User,
		err)
}
