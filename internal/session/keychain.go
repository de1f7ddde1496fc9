package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/ticket"
)

// typedSecret is a secret that the human typed, now or into the keychain before.
type typedSecret struct {
	value secret.Value
	// account is its keychain item, and offer the question that stores it there, if one is due.
	account, offer string
}

func databaseAccount(profile *policy.Profile) string { return profile.Name + "@" + profile.Address() }

func bastionAccount(profile *policy.Profile) string {
	return profile.Name + "@ssh:" + net.JoinHostPort(profile.SSH.Host, strconv.Itoa(profile.SSH.Port))
}

// typedSecret tries the keychain on the first attempt, if the profile says so, and else asks.
func (s *Session) typedSecret(
	ctx context.Context, ask askFunc, attempt int, from policy.Credentials, account, prompt string,
) (*typedSecret, error) {
	typed := &typedSecret{account: account}
	if from == policy.CredentialsKeychain {
		stored, err := secret.FromKeychain(ctx, account)
		switch {
		case err == nil && attempt == 1:
			typed.value = stored
			return typed, nil
		case err == nil:
			stored.Wipe()
			typed.offer = "Replace the secret stored in the OS keychain? [y/N]"
		case errors.Is(err, secret.ErrNotInKeychain):
			typed.offer = "Save in OS keychain? [y/N]"
		case attempt == 1:
			s.config.Human.Say(ticket.Warning,
				fmt.Sprintf("the OS keychain cannot be used (%v), so the secret is asked for", err))
		}
	}
	var err error
	typed.value, err = ask(ctx, prompt)
	return typed, err
}

// offerToSave follows a login that the secret passed.
func (s *Session) offerToSave(ctx context.Context, typed *typedSecret) {
	if typed == nil || typed.offer == "" {
		return
	}
	if answer, err := s.ask(ctx, typed.offer); err != nil || !ticket.IsYes(answer) {
		return
	}
	if err := secret.SaveInKeychain(ctx, typed.account, typed.value); err != nil {
		s.config.Human.Say(ticket.Warning, fmt.Sprintf("the secret was not saved: %v", err))
	}
}

// Forget removes a profile's secrets from this account's keychain, and says how many there were.
func Forget(ctx context.Context, profile *policy.Profile) (removed int, err error) {
	accounts := []string{databaseAccount(profile)}
	if profile.UsesSSH() {
		accounts = append(accounts, bastionAccount(profile))
	}
	for _, account := range accounts {
		err := secret.RemoveFromKeychain(ctx, account)
		switch {
		case err == nil:
			removed++
		case !errors.Is(err, secret.ErrNotInKeychain):
			return removed, fmt.Errorf("the OS keychain cannot be used: %w", err)
		}
	}
	return removed, nil
}

// InKeychain reports whether this account's keychain holds the profile's database password.
func InKeychain(ctx context.Context, profile *policy.Profile) (bool, error) {
	stored, err := secret.FromKeychain(ctx, databaseAccount(profile))
	stored.Wipe()
	if errors.Is(err, secret.ErrNotInKeychain) {
		return false, nil
	}
	return err == nil, err
}
