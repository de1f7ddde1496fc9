package session

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire/dial"
)

// fingerprintEnd is how much of a bastion's fingerprint the human types on production.
const fingerprintEnd = 8

// route is the way to the server: direct, through a bastion, or through a command.
type route struct {
	dial   dial.Func
	tunnel *dial.Tunnel
	relay  *dial.Relay
}

func (r *route) broken() bool { return r.tunnel != nil && !r.tunnel.Alive() }

func (r *route) close() {
	if r.tunnel != nil {
		r.tunnel.Close()
	}
}

// explain adds what a failed command had to say.
func (r *route) explain(err error) error {
	if r.relay == nil || r.relay.Stderr() == "" {
		return err
	}
	return fmt.Errorf("%w; proxy_command stderr: %s", err, r.relay.Stderr())
}

func (s *Session) openRoute(ctx context.Context, r *route, ask askFunc) (err error) {
	profile := s.config.Profile()
	switch {
	case len(profile.ProxyCommand) > 0:
		r.relay = &dial.Relay{Command: s.command("proxy_command", profile.ProxyCommand)}
		r.dial = r.relay.Dial
		return nil
	case profile.UsesSSH():
		if r.tunnel, err = s.openTunnel(ctx, ask); err != nil {
			return err
		}
		r.dial = r.tunnel.To(profile.Address())
		return s.record(audit.Record{
			Event: audit.Login, Decision: "tunnel", SSHHost: profile.SSH.Host, SSHHostKey: r.tunnel.Fingerprint,
		})
	}
	r.dial = dial.Direct(profile.Address())
	return nil
}

func (s *Session) openTunnel(ctx context.Context, ask askFunc) (*dial.Tunnel, error) {
	profile := s.config.Profile()
	for attempt := 1; ; attempt++ {
		var typed *typedSecret
		bastion := dial.Bastion{
			Host: profile.SSH.Host, Port: profile.SSH.Port, User: profile.SSH.User,
			KeyFile: profile.SSH.Key, UseAgent: profile.SSH.Auth == policy.SSHAgent, Trust: s.trustHostKey,
			Secret: func(ctx context.Context, prompt string) (value secret.Value, err error) {
				if typed == nil {
					if typed, err = s.typedSecret(ctx, ask, attempt, profile.SSH.Credentials, bastionAccount(profile),
						prompt); err != nil {
						typed = nil
						return value, err
					}
				}
				return typed.value, nil
			},
		}
		tunnel, err := bastion.Open(ctx)
		if typed == nil {
			return tunnel, err
		}
		if err == nil {
			s.offerToSave(ctx, typed)
		}
		typed.value.Wipe()
		if !errors.Is(err, dial.ErrSecretRefused) || attempt == maxAttempts {
			return tunnel, err
		}
		s.config.Human.Say(ticket.Warning, err.Error())
	}
}

// trustHostKey asks about a bastion that known_hosts does not list.
func (s *Session) trustHostKey(ctx context.Context, key dial.HostKey) error {
	profile := s.config.Profile()
	prompt, expected := "Trust this key and add it to "+key.File+"? [yes/N]", "yes"
	if profile.Production {
		prompt = fmt.Sprintf("Check it with your administrator, then type its last %d characters to trust it:",
			fingerprintEnd)
		expected = key.Fingerprint[len(key.Fingerprint)-fingerprintEnd:]
	}
	s.config.Human.Say(ticket.Warning,
		fmt.Sprintf("The bastion %s is new to this account. Its %s key has the fingerprint %s", key.Address, key.Type,
			key.Fingerprint))
	answer, err := s.ask(ctx, prompt)
	if err != nil {
		return err
	}
	if answer != expected && (profile.Production || !strings.EqualFold(answer, expected)) {
		return errors.New("the bastion's key was not trusted")
	}
	return s.record(audit.Record{
		Event: audit.Login, Decision: "hostkey-added", SSHHost: profile.SSH.Host, SSHHostKey: key.Fingerprint,
	})
}
