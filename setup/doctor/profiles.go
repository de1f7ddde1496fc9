package doctor

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/socket"
	"github.com/locksql/locksql/setup/machine"
)

func (e *exam) checkProfiles(ctx context.Context) {
	config, err := policy.Load(e.Project)
	if err != nil {
		e.add(Fail, "configuration", err.Error(), "correct the file", nil)
		return
	}
	names := config.Names()
	if e.Profile != "" {
		names = []string{e.Profile}
	} else if len(names) == 0 {
		e.add(Warn, "configuration", "there is no profile here", "run `locksql profile add` in your project", nil)
	}
	client := &rpc.Client{Locate: func() (files.Project, []string, error) { return e.Project, names, nil }}
	for _, name := range names {
		profile, err := config.Profile(name)
		if err != nil {
			e.add(Fail, "configuration", err.Error(), "correct the profile or its name", nil)
			continue
		}
		if profile.Path != "" {
			e.checkFile(profile)
		} else {
			e.checkSecrets(ctx, profile)
			e.checkTransport(profile)
		}
		e.checkConsole(ctx, client, name)
	}
}

// seesConsoleFiles says that the caller is the account in which the console would run.
func (e *exam) seesConsoleFiles() bool { return !e.separated || e.asConsole() }

func (e *exam) checkFile(profile *policy.Profile) {
	name := "database file (" + profile.Name + ")"
	err := unix.Access(profile.Path, unix.R_OK)
	switch {
	case e.separated && machine.Exposed(e.accounts, profile.Path):
		e.add(Fail, name, "an agent can open "+profile.Path+" without locksql",
			machine.HowToHide(e.accounts, profile.Path), nil)
	case err != nil && e.seesConsoleFiles():
		e.add(Fail, name, profile.Path+": "+err.Error(),
			"correct the profile's path, or let this account read the file", nil)
	case errors.Is(err, os.ErrNotExist):
		e.add(Warn, name, profile.Path+": "+err.Error(),
			"correct the profile's path; for one that starts with ~/, run doctor as "+e.accounts.ServiceUser, nil)
	case e.separated:
		e.pass(name, "no agent can open "+profile.Path)
	default:
		e.pass(name, profile.Path)
	}
}

func (e *exam) checkSecrets(ctx context.Context, profile *policy.Profile) {
	name := "secret store (" + profile.Name + ")"
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	agent, usesKeychain := e.separated && e.asAgent(), profile.Credentials == policy.CredentialsKeychain
	if agent || usesKeychain && e.seesConsoleFiles() {
		switch stored, err := session.InKeychain(ctx, profile); {
		case agent && stored:
			e.add(Fail, name, "the password is in this account's keychain, where an agent can read it",
				"run `locksql forget --profile "+profile.Name+"`, and change the password", nil)
			return
		case !agent && err != nil:
			e.add(Warn, name, "the keychain cannot be used, so the console asks each time",
				`unlock the keychain, or set credentials = "ask"`, nil)
			return
		}
	}
	if profile.Credentials == policy.CredentialsVault {
		if agent && holdsVaultToken() {
			e.add(Fail, name, "this account has a Vault token, with which an agent can read the login",
				"unset VAULT_TOKEN and remove ~/.vault-token; log in with `vault login -no-store`", nil)
			return
		}
		if _, err := exec.LookPath("vault"); err != nil {
			e.add(e.failIfSeen(), name, "the vault program is not in PATH",
				"install it where the console account finds it", nil)
			return
		}
	}
	e.pass(name, "credentials = "+string(profile.Credentials))
}

// failIfSeen warns instead of failing where the console account may see other files than the caller does.
func (e *exam) failIfSeen() Status {
	if e.seesConsoleFiles() {
		return Fail
	}
	return Warn
}

func holdsVaultToken() bool {
	path, err := files.ExpandHome("~/.vault-token")
	if err == nil {
		_, err = os.Stat(path)
	}
	return err == nil || os.Getenv("VAULT_TOKEN") != ""
}

func (e *exam) checkTransport(profile *policy.Profile) {
	e.pass("tls ("+profile.Name+")", string(profile.TLS))
	if profile.UsesSSH() {
		e.pass("ssh ("+profile.Name+")", profile.SSH.User+"@"+profile.SSH.Host+", by "+string(profile.SSH.Auth))
	}
	if !e.seesConsoleFiles() || profile.TLSCA+profile.TLSCert+profile.SSH.Key == "" {
		return
	}
	name := "tls files (" + profile.Name + ")"
	err := session.CheckFiles(profile)
	if err == nil && profile.SSH.Key != "" || err != nil && strings.Contains(err.Error(), "ssh.key") {
		name = "ssh key (" + profile.Name + ")"
	}
	if err != nil {
		e.add(Fail, name, err.Error(), "put the file in the console account's home; a key takes mode 0600", nil)
	} else {
		e.pass(name, "the profile's files can be used")
	}
}

func (e *exam) checkConsole(ctx context.Context, client *rpc.Client, profile string) {
	name := "console (" + profile + ")"
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	status, err := client.Status(ctx, profile)
	switch {
	case err != nil && api.AsError(err).Kind == api.NoConsole:
		e.add(Warn, name, "not running", "start `locksql console`, or `lox run`", nil)
		return
	case errors.Is(err, socket.ErrDenied):
		e.add(Warn, name, "this account may not connect",
			"run doctor in the agent's account, once it has client access", nil)
		return
	case errors.Is(err, socket.ErrSandboxed):
		e.add(Warn, name, "a sandbox blocks Unix sockets for this process", "run doctor outside the agent's sandbox", nil)
		return
	case err != nil:
		e.add(Fail, name, err.Error(), "look at the console's terminal, or start it again", nil)
		return
	}
	health, before := status.Health, len(e.checks)
	flag := func(found bool, status Status, detail, fix string) {
		if found {
			e.add(status, name, detail, fix, nil)
		}
	}
	flag(!health.Separated, Fail, "it runs in the agent's account", "start it in the console account, without --same-user")
	flag(health.NoSecret && status.Engine != catalog.SQLite, Fail,
		"the database lets the profile's user in with no secret, so an agent can connect by itself",
		"give that user a password, and make the server require it")
	flag(health.Display == string(isolation.X11), Warn, "it runs on X11", isolation.X11Risk)
	flag(len(health.Privileges) > 0, Warn, "the database account can do more than the tier: "+
		strings.Join(health.Privileges, "; "), "use a narrower account; the console shows how when it starts")
	flag(!health.ExplainOK, Warn, "EXPLAIN fails, so statements cannot be weighed",
		"check the account's privileges; the console shows the database's message")
	if len(e.checks) == before {
		e.pass(name, "running, separated, tier "+status.Tier.String())
	}
}
