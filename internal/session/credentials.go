package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/command"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/ticket"
)

// credential is a database login.
type credential struct {
	user     string
	password secret.Value
	// lease is how long its issuer keeps it valid, or zero.
	lease time.Duration
	// typed is set when the human can give another, should this one be refused.
	typed *typedSecret
}

// lifetime is how long the credential may be used, or zero for ever. A lease is left before its end.
func (c credential) lifetime(ttl time.Duration) time.Duration {
	lease := c.lease / 10 * 9
	if lease > 0 && (ttl == 0 || lease < ttl) {
		return lease
	}
	return ttl
}

// sources is what a session remembers from one login to the next.
type sources struct {
	user       string
	vaultToken *secret.Value
}

func (s *sources) wipe() {
	if s.vaultToken != nil {
		s.vaultToken.Wipe()
		s.vaultToken = nil
	}
}

func (s *Session) credentials(ctx context.Context, ask askFunc, attempt int) (credential, error) {
	profile := s.config.Profile()
	if profile.Engine == catalog.SQLite {
		return credential{}, nil
	}
	if profile.Credentials == policy.CredentialsVault {
		return s.fromVault(ctx, ask)
	}
	user, err := s.user(ctx)
	if err != nil {
		return credential{}, err
	}
	if profile.Credentials == policy.CredentialsCommand {
		password, err := secret.FromCommand(ctx, s.command("password_command", profile.PasswordCommand))
		return credential{user: user, password: password}, err
	}
	typed, err := s.typedSecret(ctx, ask, attempt, profile.Credentials, databaseAccount(profile),
		fmt.Sprintf("Password for %s@%s:", user, profile.Host))
	if err != nil {
		return credential{}, err
	}
	return credential{user: user, password: typed.value, typed: typed}, nil
}

func (s *Session) user(ctx context.Context) (user string, err error) {
	profile := s.config.Profile()
	s.sources.user = cmp.Or(profile.User, s.sources.user)
	if s.sources.user == "" {
		if s.sources.user, err = s.ask(ctx, "Database user for "+profile.Host+":"); err == nil && s.sources.user == "" {
			err = errors.New("no database user was given: type one, or set user in the profile")
		}
	}
	return s.sources.user, err
}

func (s *Session) command(key string, argv []string) command.Command {
	return command.Command{Key: key, Argv: argv, Check: s.CheckCommand}
}

// fromVault reads a login, asking for a token until Vault accepts one.
func (s *Session) fromVault(ctx context.Context, ask askFunc) (credential, error) {
	profile := s.config.Profile()
	vault, err := secret.FindVault(s.CheckCommand)
	if err != nil {
		return credential{}, err
	}
	for attempt := 1; ; attempt++ {
		if s.sources.vaultToken == nil {
			token, err := ask(ctx, "Vault token for "+vault.Address+":")
			if err != nil {
				return credential{}, err
			}
			s.sources.vaultToken = &token
		}
		lease, err := vault.Read(ctx, *s.sources.vaultToken, profile.VaultPath)
		if errors.Is(err, secret.ErrVaultRefused) {
			s.sources.wipe()
			if attempt < maxAttempts {
				s.config.Human.Say(ticket.Warning, err.Error())
				continue
			}
		}
		if err != nil {
			return credential{}, err
		}
		return s.leased(lease)
	}
}

func (s *Session) leased(lease secret.Lease) (credential, error) {
	profile := s.config.Profile()
	user := cmp.Or(lease.User, profile.User)
	if user == "" || profile.User != "" && user != profile.User {
		lease.Password.Wipe()
		return credential{}, fmt.Errorf("the username of the Vault secret %s is missing or is not the profile's "+
			"user: set user only for a secret that has none, or the same one", profile.VaultPath)
	}
	life := "no lease"
	if lease.Duration > 0 {
		life = "lease " + lease.Duration.String()
	}
	s.config.Human.Say(ticket.Normal, fmt.Sprintf("credentials from Vault: %s · user %s · %s", profile.VaultPath,
		user, life))
	return credential{user: user, password: lease.Password, lease: lease.Duration}, nil
}
