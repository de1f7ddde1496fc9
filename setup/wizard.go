package setup

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/policy"
)

// Wizard asks for what given lacks, and for everything again when the checks
// refuse the result. It never asks for a secret.
func Wizard(dialog *Dialog, given Draft, taken []string) (Draft, error) {
	for {
		given.Name = askName(dialog, given.Name, taken)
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

// askName settles the name first, so that the other answers are not typed in vain.
func askName(dialog *Dialog, name string, taken []string) string {
	for ; ; name = "" {
		if name == "" {
			name = dialog.Ask("Profile name", freeName(taken))
		}
		switch err := checkName(name); {
		case err != nil:
			dialog.Say("%v", err)
		case slices.Contains(taken, strings.ToLower(name)):
			dialog.Say("the project already has a profile of that name")
		default:
			return name
		}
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
	draft.Production = draft.Production || dialog.Confirm("Is it production, where each approval takes its name?", false)
	choose(&draft.Engine, "Engine", string(catalog.Postgres),
		string(catalog.MySQL), string(catalog.MariaDB), string(catalog.SQLite))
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
		choose(&draft.TLS, "TLS", string(policy.TLSVerifyFull), string(policy.TLSVerifyCA),
			string(policy.TLSRequire), string(policy.TLSPrefer), string(policy.TLSDisable))
	}
	choose(&draft.Credentials, "Where the console gets the password", string(policy.CredentialsAsk),
		string(policy.CredentialsKeychain), string(policy.CredentialsVault))
	if draft.Credentials == string(policy.CredentialsVault) {
		ask(&draft.VaultPath, "Path in Vault", "")
	}
	return draft
}
