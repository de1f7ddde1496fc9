package setup

import (
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/policy"
)

// Wizard asks for what given lacks, and for everything again when the checks
// refuse the result. It never asks for a secret.
func Wizard(dialog *Dialog, given Draft) (Draft, error) {
	for {
		draft := complete(dialog, given)
		if dialog.Err != nil {
			return draft, dialog.Err
		}
		err := draft.Check()
		if err == nil {
			return draft, nil
		}
		dialog.Say("%v\nOnce more, from the start.", err)
		given = Draft{}
	}
}

func complete(dialog *Dialog, draft Draft) Draft {
	ask := func(into *string, question, usual string) {
		if *into == "" {
			*into = dialog.Ask(question, usual)
		}
	}
	choose := func(into *string, question string, choices ...string) {
		if *into == "" {
			*into = dialog.Choose(question, choices...)
		}
	}
	ask(&draft.Name, "Profile name", DefaultName)
	draft.Production = draft.Production || dialog.Confirm("Is it production, where each approval takes its name?", false)
	choose(&draft.Engine, "Engine", string(catalog.Postgres), string(catalog.MySQL), string(catalog.MariaDB), string(catalog.SQLite))
	if draft.IsFile() {
		ask(&draft.Path, "File, from the project's root", "")
		return draft
	}
	ask(&draft.Host, "Host, or the path of a Unix socket", "127.0.0.1")
	target := policy.Profile{Host: draft.Host}
	if !target.UsesSocket() {
		ask(&draft.Port, "Port (empty: the engine's usual one)", "")
	}
	ask(&draft.User, "User (empty: the console asks)", "")
	ask(&draft.Database, "Database (empty: chosen in each query)", "")
	if !target.IsLocal() {
		choose(&draft.TLS, "TLS", string(policy.TLSVerifyFull), string(policy.TLSVerifyCA), string(policy.TLSRequire), string(policy.TLSPrefer), string(policy.TLSDisable))
	}
	choose(&draft.Credentials, "Where the console gets the password", string(policy.CredentialsAsk), string(policy.CredentialsKeychain), string(policy.CredentialsVault))
	if draft.Credentials == string(policy.CredentialsVault) {
		ask(&draft.VaultPath, "Path in Vault", "")
	}
	return draft
}
