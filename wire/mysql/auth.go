package mysql

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

const (
	pluginNative      = "mysql_native_password"
	pluginCachingSHA2 = "caching_sha2_password"
	pluginSHA256      = "sha256_password"
	pluginEd25519     = "client_ed25519"
	pluginClear       = "mysql_clear_password"
	// pluginDialog is how MariaDB's PAM module asks for the password.
	pluginDialog = "dialog"
)

// The one-byte messages of the SHA-2 plugins.
const (
	sha256AskKey     = 1
	cachingAskKey    = 2
	cachingNeedsFull = 4
)

const maxLoginSteps = 8

// authenticator answers the server's challenges.
type authenticator struct {
	link     *link
	target   wire.Target
	password []byte
	plugin   string
	nonce    []byte
	// askedKey says that the next message is the server's RSA key.
	askedKey bool
}

// proof is the first answer to the current plugin.
func (a *authenticator) proof() ([]byte, error) {
	if a.plugin == pluginEd25519 {
		return gomysql.CalcEd25519Password(a.nonce, string(a.password))
	}
	a.nonce = a.nonce[:min(len(a.nonce), packet.NonceSize)]
	switch a.plugin {
	case pluginNative:
		return gomysql.CalcNativePassword(a.nonce, a.password), nil
	case pluginCachingSHA2:
		return gomysql.CalcCachingSha2Password(a.nonce, a.password), nil
	case pluginSHA256:
		return a.fullLogin(a.link.encrypted, sha256AskKey)
	case pluginClear, pluginDialog:
		return a.inClear(wire.LoginClear)
	}
	return nil, fmt.Errorf("the server asks for the login plugin %.64q, which is not supported: "+
		"give the account caching_sha2_password, mysql_native_password or ed25519", a.plugin)
}

// inClear returns the password itself, if the server may have it.
func (a *authenticator) inClear(method wire.LoginMethod) ([]byte, error) {
	if err := a.target.CheckLogin(method, a.link.stream, nil); err != nil {
		return nil, err
	}
	return append(bytes.Clone(a.password), 0), nil
}

// fullLogin gives a SHA-2 plugin the password itself over a stream that is private, and else asks for a key.
func (a *authenticator) fullLogin(private bool, askKey byte) ([]byte, error) {
	switch {
	case len(a.password) == 0 || private && a.link.encrypted:
		return a.inClear(wire.LoginOfferedKey)
	case private:
		return a.inClear(wire.LoginClear)
	}
	a.askedKey = true
	return []byte{askKey}, nil
}

// foreseeFullLogin notes what the server will ask once a restart has emptied its cache of passwords.
// An agreement made now is of use only if it can name the server.
func (a *authenticator) foreseeFullLogin() {
	err := a.target.CheckLogin(wire.LoginOfferedKey, a.link.stream, nil)
	asked, weak := errors.AsType[wire.WeakLogin](err)
	if weak && asked.Peer != "" {
		a.link.mayAsk = &asked
	}
}

// finish answers challenges until the server accepts or refuses.
func (a *authenticator) finish() error {
	for range maxLoginSteps {
		payload, err := a.link.message()
		if err != nil || payload[0] == packet.MarkOK {
			return err
		}
		if a.plugin == pluginCachingSHA2 && bytes.Equal(payload, []byte{packet.MarkMoreAuth, packet.CachingAccepted}) {
			a.foreseeFullLogin()
			continue
		}
		reply, err := a.reply(payload)
		if err != nil {
			return err
		}
		if err := a.link.answer(reply); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the login does not end", packet.ErrMalformed)
}

func (a *authenticator) reply(challenge []byte) ([]byte, error) {
	fields := packet.Decode(challenge)
	switch {
	case fields.SkipIf(packet.MarkEOF):
		a.plugin, a.nonce, a.askedKey = fields.Terminated(), bytes.Clone(fields.Rest()), false
		if a.plugin == "" {
			a.plugin = "mysql_old_password"
		}
		return a.proof()
	case !fields.SkipIf(packet.MarkMoreAuth):
	case a.askedKey:
		a.askedKey = false
		return a.encrypt(fields.Rest())
	case a.plugin == pluginCachingSHA2 && fields.SkipIf(cachingNeedsFull):
		// The server takes a Unix socket to be as safe as TLS, and offers no key on it.
		return a.fullLogin(a.link.encrypted || a.link.socket.RemoteAddr().Network() == "unix", cachingAskKey)
	}
	return nil, fmt.Errorf("%w: an unexpected step in the login", packet.ErrMalformed)
}

func (a *authenticator) encrypt(keyText []byte) ([]byte, error) {
	block, _ := pem.Decode(keyText)
	if block != nil && len(a.nonce) == packet.NonceSize {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		key, ok := parsed.(*rsa.PublicKey)
		if ok {
			if err := a.target.CheckLogin(wire.LoginOfferedKey, a.link.stream, block.Bytes); err != nil {
				return nil, err
			}
			sealed, err := gomysql.EncryptPassword(string(a.password), a.nonce, key)
			if errors.Is(err, rsa.ErrMessageTooLong) {
				err = errors.New("the password is too long for the server's RSA key: connect with TLS")
			}
			return sealed, err
		}
	}
	return nil, fmt.Errorf("%w: the server sent no usable RSA key", packet.ErrMalformed)
}
