package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// login opens a link and authenticates on it.
func login(ctx context.Context, target wire.Target) (*link, error) {
	if strings.ContainsRune(target.User+target.Database, 0) {
		return nil, errors.New("the user or the database name holds a NUL character")
	}
	socket, err := target.Dial(ctx)
	if err != nil {
		return nil, err
	}
	l := &link{socket: socket, stream: socket, in: packet.NewReader(socket)}
	if err := l.closeIfDone(ctx, func() error { return l.handshake(ctx, target) }); err != nil {
		l.abandon()
		return nil, loginError(err)
	}
	return l, nil
}

func (l *link) handshake(ctx context.Context, target wire.Target) error {
	payload, err := l.message()
	var greeting packet.Greeting
	if err == nil {
		greeting, err = packet.ParseGreeting(payload)
	}
	if err != nil {
		return fmt.Errorf("reading the server's greeting (is it MySQL or MariaDB?): %w", err)
	}
	const needed = packet.CapProtocol41 | packet.CapSecureConnection | packet.CapPluginAuth
	if greeting.Capabilities&needed != needed {
		return errTooOld
	}
	l.id = greeting.ConnectionID
	// Rows found, unlike rows changed, say nothing of the values that an UPDATE overwrites.
	answer := packet.Login{
		Capabilities: packet.CapBase, Charset: packet.CharsetUTF8,
		User: target.User, Database: target.Database, Plugin: pluginNative,
	}
	if target.Database != "" {
		answer.Capabilities |= packet.CapDatabase
	}
	if greeting.Capabilities&packet.CapExtendedColumns != 0 {
		answer.Capabilities = answer.Capabilities&^packet.CapLongPassword | packet.CapExtendedColumns
	}
	offered := greeting.Capabilities&packet.CapTLS != 0
	switch {
	case offered && target.TLS != nil:
		answer.Capabilities |= packet.CapTLS
		if err := l.startTLS(ctx, answer, target.TLS); err != nil {
			return err
		}
	case target.RequireTLS:
		return errors.New("the server offers no TLS, which the profile's tls setting requires: " +
			"turn TLS on at the server")
	}
	if greeting.Plugin == pluginCachingSHA2 {
		answer.Plugin = pluginCachingSHA2
	}
	auth := &authenticator{
		link: l, target: target, password: target.Password.Reveal(), plugin: answer.Plugin, nonce: greeting.Nonce[:],
	}
	if answer.Proof, err = auth.proof(); err != nil {
		return err
	}
	if err := l.answer(answer.Append(nil)); err != nil {
		return err
	}
	return auth.finish()
}

func (l *link) startTLS(ctx context.Context, answer packet.Login, config *tls.Config) error {
	if l.in.Buffered() > 0 {
		return fmt.Errorf("%w: bytes in clear before the TLS handshake", packet.ErrMalformed)
	}
	if err := l.answer(answer.AppendPrefix(nil)); err != nil {
		return err
	}
	secure := tls.Client(l.socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	l.stream, l.in, l.encrypted = secure, packet.NewReader(secure), true
	l.in.Sequence = l.out.Sequence
	return nil
}

// answer sends the next message of the login, and erases it.
func (l *link) answer(payload []byte) error {
	defer clear(payload)
	l.out.Sequence = l.in.Sequence
	l.out.Message(payload)
	l.in.Sequence = l.out.Sequence
	return l.out.Flush(l.stream)
}
