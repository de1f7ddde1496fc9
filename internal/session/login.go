package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/dial"
)

// maxAttempts is how many wrong secrets in a row end a login.
const maxAttempts = 3

// askFunc gets a secret from the human.
type askFunc func(ctx context.Context, prompt string) (secret.Value, error)

// logIn opens the route, gets the credentials, connects, and has the account inspected.
func (s *Session) logIn(ctx context.Context, ask askFunc) (_ *login, err error) {
	profile := s.config.Profile()
	l := &login{
		route: &route{}, revocable: profile.Credentials == policy.CredentialsVault, handOver: make(chan idleConn),
	}
	defer func() {
		if err != nil {
			l.retire()
		}
	}()
	if err := s.checkKeyOwners(profile); err != nil {
		return nil, err
	}
	if l.target, err = target(profile); err != nil {
		return nil, err
	}
	l.target.NoLinks = profile.Path != "" && s.checkOwner(profile.Path) != nil
	if profile.Engine != catalog.SQLite {
		if err := s.openRoute(ctx, l.route, ask); err != nil {
			return nil, err
		}
		l.target.Dial = l.route.dial
	}
	if profile.Engine != catalog.SQLite && profile.IsLocal() {
		if l.agreements, err = loadAgreements(s.config.Project, profile); err != nil {
			return nil, err
		}
		l.target.Agreed = l.agreements.has
	}
	conn, err := s.authenticate(ctx, l, ask)
	if err != nil {
		return nil, err
	}
	l.idle = []idleConn{{purpose: purposeOf(profile, firstDatabase(profile)), conn: conn}}

	who := &identity{user: l.target.User, server: conn.Server(), databases: []string{firstDatabase(profile)}}
	if who.databases[0] == "" {
		if who.databases, err = conn.Databases(ctx); err != nil {
			return nil, fmt.Errorf("listing the databases: %s", wire.ForHuman(err))
		}
	}
	if who.server.Engine != profile.Engine {
		return nil, fmt.Errorf("the server is %s, not %s: set engine = %q in the profile", who.server.Engine,
			profile.Engine, who.server.Engine)
	}
	if err := s.announce(profile, who); err != nil {
		return nil, err
	}
	if err := s.config.Inspect(ctx, conn); err != nil {
		return nil, err
	}
	s.identity.Store(who)
	return l, nil
}

// firstDatabase is empty for a profile that serves all that its account can see.
func firstDatabase(profile *policy.Profile) string {
	if profile.Engine == catalog.SQLite {
		return "main"
	}
	return profile.Database
}

// authenticate opens the first connection, asking again when the server refuses the secret.
func (s *Session) authenticate(ctx context.Context, l *login, ask askFunc) (wire.Conn, error) {
	profile := s.config.Profile()
	for attempt := 1; ; attempt++ {
		got, err := s.credentials(ctx, ask, attempt)
		if err != nil {
			return nil, err
		}
		l.target.User, l.target.Password, l.expires = got.user, got.password, time.Time{}
		life := got.lifetime(profile.CredentialsTTL)
		if life > 0 {
			l.expires = ticket.WallClock().Add(life)
		}
		conn, err := s.connectFirst(ctx, l, purposeOf(profile, firstDatabase(profile)))
		if err == nil {
			s.offerToSave(ctx, got.typed)
			return conn, nil
		}
		got.password.Wipe()
		failure := fmt.Errorf("cannot connect to %s: %s", profile.Address(), wire.ForHuman(err))
		_ = s.record(audit.Record{
			Event: audit.Login, Decision: "failed", DBUser: got.user, Error: err.Error(),
		}) // the login fails either way
		if !errors.Is(err, wire.ErrLoginRefused) || got.typed == nil || attempt == maxAttempts {
			return nil, failure
		}
		s.config.Human.Say(ticket.Warning, failure.Error())
	}
}

// announce tells the human and the audit log of a login, and of a leg that is not encrypted.
func (s *Session) announce(profile *policy.Profile, who *identity) error {
	if err := s.record(audit.Record{
		Event: audit.Login, Decision: "connected", DB: profile.Database, DBUser: who.user,
	}); err != nil {
		return err
	}
	s.config.Human.Say(ticket.Normal, fmt.Sprintf("connected to %s: %s %s", profile.Address(), who.server.Engine,
		who.server.Version))
	if who.server.Encrypted || profile.IsLocal() {
		return nil
	}
	warning := "the connection to the database is NOT encrypted"
	if profile.UsesSSH() {
		warning = fmt.Sprintf("SSH protects the way to %s; from there to %s it is NOT encrypted", profile.SSH.Host,
			profile.Host)
	} else if len(profile.ProxyCommand) > 0 {
		warning = fmt.Sprintf("from where %s runs to %s, the connection is NOT encrypted", profile.ProxyCommand[0],
			profile.Host)
	}
	warning += fmt.Sprintf(" (tls = %q)", profile.TLS)
	s.config.Human.Say(ticket.Danger, warning)
	return s.record(audit.Record{Event: audit.Notice, Warnings: []string{warning}})
}

// target is all that a connection needs but its route and its credentials.
func target(profile *policy.Profile) (wire.Target, error) {
	t := wire.Target{
		Engine: profile.Engine, Path: profile.Path, Trusted: profile.UsesSocket(),
		AllDatabases: profile.Database == "",
	}
	if profile.Engine == catalog.SQLite || profile.TLS == policy.TLSDisable ||
		profile.UsesSocket() && profile.TLS == policy.TLSPrefer {
		return t, nil
	}
	t.RequireTLS = profile.TLS != policy.TLSPrefer
	t.Verified = profile.TLS == policy.TLSVerifyFull || profile.TLS == policy.TLSVerifyCA ||
		profile.TLS == policy.TLSRequire && profile.TLSCA != ""
	var err error
	t.TLS, err = dial.TLS{
		CA: profile.TLSCA, Cert: profile.TLSCert, Key: profile.TLSKey,
		ServerName: cmp.Or(profile.TLSServerName, profile.Host),
		CheckChain: t.Verified, CheckName: profile.TLS == policy.TLSVerifyFull,
	}.Config()
	return t, err
}

// CheckFiles reports a certificate or key that the profile names and this account cannot use.
func CheckFiles(profile *policy.Profile) error {
	if _, err := target(profile); err != nil || profile.SSH.Auth != policy.SSHKey {
		return err
	}
	return dial.CheckKeyFile("ssh.key", profile.SSH.Key)
}
