package secret

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/internal/command"
)

// ErrVaultRefused says that another token might do.
var ErrVaultRefused = errors.New("Vault refused the read: the token has expired, " +
	"or its policy does not allow vault_path")

// Vault is the vault CLI, and the server that the console's environment names.
type Vault struct {
	Address string
	check   func(argv []string) error
}

// Lease is a database login from Vault.
type Lease struct {
	User     string
	Password Value
	// Duration is zero for a secret that does not expire.
	Duration time.Duration
}

// FindVault checks that Vault can be asked. The CLI must pass check before each run.
func FindVault(check func(argv []string) error) (Vault, error) {
	vault := Vault{Address: os.Getenv("VAULT_ADDR"), check: check}
	if _, err := exec.LookPath("vault"); err != nil {
		return vault, errors.New("vault CLI not found: install it in the console's PATH")
	}
	if vault.Address == "" {
		return vault, errors.New("VAULT_ADDR is not set in the console's environment")
	}
	return vault, nil
}

// Read fetches the login at a path. The token reaches the CLI through its environment only.
func (v Vault) Read(ctx context.Context, token Value, secretPath string) (Lease, error) {
	trimmed := bytes.TrimSpace(token.Reveal())
	// With no token the CLI would fall back to ~/.vault-token.
	if len(trimmed) == 0 || bytes.ContainsFunc(trimmed, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Lease{}, ErrVaultRefused
	}
	cli := command.Command{
		Key: "vault", Argv: []string{"vault", "read", "-format=json", "--", secretPath}, Check: v.check,
		Inherit: []string{
			"VAULT_ADDR", "VAULT_NAMESPACE", "VAULT_CACERT", "VAULT_CAPATH", "VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY",
			"VAULT_TLS_SERVER_NAME",
		},
		Env: []string{"VAULT_TOKEN=" + string(trimmed)},
	}
	output, err := cli.Output(ctx)
	defer clear(output)
	failed, ok := errors.AsType[*command.Failure](err)
	if ok {
		return Lease{}, vaultFailure(failed.Stderr, secretPath)
	}
	if err != nil {
		return Lease{}, err
	}
	return parseLease(output, secretPath)
}

// vaultFailure never quotes the CLI, which could echo what it was given.
func vaultFailure(stderr, secretPath string) error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(stderr, phrase) })
	}
	switch {
	case says("Code: 403", "permission denied", "missing client token"):
		return ErrVaultRefused
	case says("unknown role"):
		return fmt.Errorf("invalid role in %s: `vault list database/roles` shows those that exist", secretPath)
	case says("No value found at", "no handler for route", "Code: 404"):
		return fmt.Errorf("invalid path: Vault has nothing at %s (a KV version 2 secret is under MOUNT/data/)",
			secretPath)
	case says("dial tcp", "x509:", "tls:", "deadline exceeded", "HTTP response to HTTPS", "Vault is sealed",
		"unsupported protocol"):
		return errors.New("the Vault server is unreachable or sealed: check VAULT_ADDR and VAULT_CACERT")
	}
	return fmt.Errorf("reading %s from Vault failed: run `vault read` on it yourself to see why", secretPath)
}

func parseLease(output []byte, secretPath string) (Lease, error) {
	type login struct{ Username, Password string }
	var reply struct {
		LeaseDuration int64 `json:"lease_duration"`
		Data          struct {
			login
			// Data is the secret itself under KV version 2.
			Data login
		}
	}
	err := json.Unmarshal(output, &reply)
	found := cmp.Or(reply.Data.login, reply.Data.Data)
	if err != nil || found.Password == "" {
		return Lease{}, fmt.Errorf("unexpected secret format: %s has no text field named password", secretPath)
	}
	return Lease{
		User: found.Username, Password: New([]byte(found.Password)),
		Duration: time.Duration(reply.LeaseDuration) * time.Second,
	}, nil
}
