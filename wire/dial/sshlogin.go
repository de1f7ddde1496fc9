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
	// certificateFault matters only if the bastion then refuses the bare key too.
	certificateFault error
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
		key, err := b.signer(ctx)
		if err != nil {
			return nil, nil, err
		}
		var signers []ssh.Signer
		signers, h.certificateFault = withCertificate(key, b.KeyFile)
		return []ssh.AuthMethod{ssh.PublicKeys(signers...)}, func() {}, nil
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
	case h.certificateFault != nil:
		return fmt.Errorf("the bastion refused %s: %w", h.bastion.User, h.certificateFault)
	}
	return fmt.Errorf("the bastion refused %s: check ssh.user, ssh.auth and its authorized_keys: %w", h.bastion.User,
		err)
}
