package policy

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
)

// key describes one config key. Reading, review, storage, export and the check
// of the manual all go by the table of keys, and name none themselves.
type key struct {
	name string
	setting
	// only is the condition under which the key may be set, and required says
	// that it must then be.
	only     condition
	required bool
	part     part
	sharing  sharing
}

// part says what a key has to do with the connection. The login and target keys
// only make sense together, so they change together.
type part uint8

const (
	guard part = iota
	login
	// target keys end the session when they change.
	target
)

// sharing says whether config export carries a key.
type sharing uint8

const (
	shared sharing = iota
	// personal keys are exported on request.
	personal
	// localFile keys are named in needs_local, and given with --local.
	localFile
	// localCommand keys are named in needs_local, and only ever come from the user's own config.
	localCommand
)

type condition struct {
	holds func(*Profile) bool
	needs string
}

func (k *key) appliesTo(p *Profile) bool { return k.only.holds == nil || k.only.holds(p) }

// keys is ordered so that a default or a condition looks at earlier keys only.
var keys = sync.OnceValue(func() []key { return slices.Concat(connectionKeys(), accessKeys(), autoKeys(), limitKeys()) })

// retiredKeys have no effect any more, and are accepted so that older files load.
var retiredKeys = []string{"limits.auto_tickets_per_window"}

func connectionKeys() []key {
	var (
		sqlite  = condition{func(p *Profile) bool { return p.Engine == catalog.SQLite }, `engine = "sqlite"`}
		server  = condition{func(p *Profile) bool { return p.Engine != catalog.SQLite }, "an engine other than sqlite"}
		network = condition{func(p *Profile) bool { return server.holds(p) && !p.UsesSocket() },
			"a host that is reached over the network"}
		direct = condition{func(p *Profile) bool { return network.holds(p) && !p.UsesSSH() },
			network.needs + ", and no ssh table (run ssh in the command)"}
		vault   = condition{func(p *Profile) bool { return p.Credentials == CredentialsVault }, `credentials = "vault"`}
		program = condition{func(p *Profile) bool { return p.Credentials == CredentialsCommand }, `credentials = "command"`}
		bastion = condition{(*Profile).UsesSSH, "ssh.host"}
		sshKey  = condition{func(p *Profile) bool { return p.SSH.Auth == SSHKey }, `ssh.auth = "key"`}
	)
	engines := choice(catalog.Postgres, catalog.MySQL, catalog.MariaDB, catalog.SQLite)
	return []key{
		{name: "engine", part: target, required: true,
			setting: fixed(func(p *Profile) *catalog.Engine { return &p.Engine }, engines)},
		{name: "path", part: target, only: sqlite, required: true,
			setting: fixed(func(p *Profile) *string { return &p.Path }, text)},
		{name: "host", part: target, only: server, required: true,
			setting: fixed(func(p *Profile) *string { return &p.Host }, hostOrSocket)},
		{name: "port", part: target, only: server,
			setting: field(func(p *Profile) *int { return &p.Port }, whole(1, 65535), anyChange[int](), usualPort)},
		{name: "user", part: target, only: server, sharing: personal,
			setting: fixed(func(p *Profile) *string { return &p.User }, text)},
		{name: "database", part: target, setting: fixed(func(p *Profile) *string { return &p.Database }, text)},

		{name: "credentials", part: login, setting: field(func(p *Profile) *Credentials { return &p.Credentials },
			choice(CredentialsAsk, CredentialsKeychain, CredentialsVault, CredentialsCommand),
			unlessTo(CredentialsAsk), always(CredentialsAsk))},
		{name: "vault_path", part: login, only: vault, required: true,
			setting: fixed(func(p *Profile) *string { return &p.VaultPath }, vaultPath)},
		{name: "password_command", part: login, only: program, required: true, sharing: localCommand,
			setting: fixed(func(p *Profile) *[]string { return &p.PasswordCommand }, commandLine)},
		{name: "credentials_ttl", only: server, setting: field(func(p *Profile) *time.Duration { return &p.CredentialsTTL },
			durationOrOff(time.Second, 365*day), raisedOrOff[time.Duration](), nil)},

		{name: "tls", part: target, only: server, setting: ranked(func(p *Profile) *TLSMode { return &p.TLS },
			usualTLS, TLSVerifyFull, TLSVerifyCA, TLSRequire, TLSPrefer, TLSDisable)},
		{name: "tls_ca", part: target, only: server, sharing: localFile,
			setting: fixed(func(p *Profile) *string { return &p.TLSCA }, text)},
		{name: "tls_cert", part: target, only: server, sharing: localFile,
			setting: fixed(func(p *Profile) *string { return &p.TLSCert }, text)},
		{name: "tls_key", part: target, only: server, sharing: localFile,
			setting: fixed(func(p *Profile) *string { return &p.TLSKey }, text)},
		{name: "tls_server_name", part: target, only: server,
			setting: fixed(func(p *Profile) *string { return &p.TLSServerName }, hostName)},

		{name: "ssh.host", part: target, only: network,
			setting: fixed(func(p *Profile) *string { return &p.SSH.Host }, hostName)},
		{name: "ssh.port", part: target, only: bastion,
			setting: field(func(p *Profile) *int { return &p.SSH.Port }, whole(1, 65535), anyChange[int](), always(22))},
		{name: "ssh.user", part: target, only: bastion, required: true,
			setting: fixed(func(p *Profile) *string { return &p.SSH.User }, text)},
		{name: "ssh.auth", part: target, only: bastion, required: true,
			setting: fixed(func(p *Profile) *SSHAuth { return &p.SSH.Auth }, choice(SSHKey, SSHAgent, SSHPassword))},
		{name: "ssh.key", part: target, only: sshKey, required: true, sharing: localFile,
			setting: fixed(func(p *Profile) *string { return &p.SSH.Key }, text)},
		{name: "ssh.credentials", part: target, only: bastion,
			setting: field(func(p *Profile) *Credentials { return &p.SSH.Credentials },
				choice(CredentialsAsk, CredentialsKeychain), unlessTo(CredentialsAsk), usualSSHCredentials)},
		{name: "proxy_command", part: target, only: direct, sharing: localCommand,
			setting: fixed(func(p *Profile) *[]string { return &p.ProxyCommand }, commandLine)},
	}
}

func accessKeys() []key {
	return []key{
		{name: "tier", setting: field(func(p *Profile) *syntax.Tier { return &p.Tier }, tier, raised[syntax.Tier](), nil)},
		{name: "production", setting: flag(func(p *Profile) *bool { return &p.Production }, false)},
		{name: "detectors", setting: field(func(p *Profile) *[]pii.Detector { return &p.Detectors }, setOf(detector),
			itemRemoved[pii.Detector](), func(*Profile) []pii.Detector { return sortedSet(pii.DefaultDetectors()) })},
		{name: "pii_rules", setting: field(func(p *Profile) *string { return &p.RuleSet }, setName, anyChange[string](),
			func(p *Profile) string { return strings.ToLower(p.Name) })},
		{name: "write_functions", setting: ranked(func(p *Profile) *WriteFunctions { return &p.WriteFunctions },
			always(WriteAllowlist), WriteAllowlist, WriteDenylist)},
		{name: "allow_functions", setting: field(func(p *Profile) *[]string { return &p.AllowFunctions },
			setOf(functionName), itemAdded[string](), nil)},
		{name: "masked_reads", setting: ranked(func(p *Profile) *MaskedReads { return &p.MaskedReads },
			byStage(MaskedReadsReview, MaskedReadsRefuse), MaskedReadsRefuse, MaskedReadsReview).
			formerly(always(MaskedReadsRefuse))},
		{name: "masked_writes", setting: ranked(func(p *Profile) *MaskedWrites { return &p.MaskedWrites },
			always(MaskedWritesRefuse), MaskedWritesRefuse, MaskedWritesLiterals)},
		{name: "references", setting: flag(func(p *Profile) *bool { return &p.References }, true)},
		{name: "second_person", setting: flag(func(p *Profile) *bool { return &p.SecondPerson }, false)},
		{name: "notify_command", sharing: localCommand,
			setting: field(func(p *Profile) *[]string { return &p.NotifyCommand }, commandLine, unlessRemoved[string](), nil)},
	}
}

func autoKeys() (all []key) {
	for _, action := range actions {
		rule := func(usual func(*Profile) AutoRule) typedSetting[AutoRule] {
			return ranked(func(p *Profile) *AutoRule { return p.Auto.rule(action) }, usual, autoRules...)
		}
		k := key{name: "auto." + string(action)}
		switch action {
		case ActionRead:
			k.setting = rule(byStage(RuleAuto, RuleAsk))
		case ActionHeavy:
			k.setting = rule(byStage(RuleAsk, RuleDeny)).formerly(always(RuleDeny))
		default:
			k.setting = rule(always(RuleAsk))
		}
		all = append(all, k)
	}
	return all
}

const day = 24 * time.Hour

func limitKeys() []key {
	const million, billion, quadrillion = 1_000_000, 1_000_000_000, 1_000_000_000_000_000
	return []key{
		period("statement_timeout", func(p *Profile) *time.Duration { return &p.Limits.StatementTimeout },
			duration(time.Millisecond), byStage(30*time.Second, 10*time.Second)),
		{name: "limits.long_timeout", setting: field(func(p *Profile) *time.Duration { return &p.Limits.LongTimeout },
			duration(time.Millisecond), raised[time.Duration](), always(10*time.Minute)).
			formerly(func(p *Profile) time.Duration { return p.Limits.StatementTimeout })},
		period("lock_timeout", func(p *Profile) *time.Duration { return &p.Limits.LockTimeout },
			duration(time.Millisecond), always(2*time.Second)),
		{name: "limits.transaction_wait", setting: field(func(p *Profile) *time.Duration { return &p.Limits.TransactionWait },
			durationOrOff(time.Millisecond, day), raised[time.Duration](), byStage(time.Minute, 10*time.Second)).
			formerly(always[time.Duration](0))},
		count("explain_rows_warn", func(p *Profile) *int64 { return &p.Limits.ExplainRowsWarn },
			quadrillion, byStage[int64](100_000, 20_000)),
		count("explain_rows_refuse", func(p *Profile) *int64 { return &p.Limits.ExplainRowsRefuse },
			quadrillion, byStage[int64](1_000_000, 200_000)),
		{name: "limits.explain_cost_refuse", setting: field(
			func(p *Profile) *float64 { return &p.Limits.ExplainCostRefuse }, cost, raisedOrOff[float64](), nil)},
		count("max_rows", func(p *Profile) *int64 { return &p.Limits.MaxRows }, billion, always[int64](200)),
		{name: "limits.stream_rows", setting: field(func(p *Profile) *int64 { return &p.Limits.StreamRows },
			whole[int64](1, quadrillion), raised[int64](), byStage[int64](million, 10_000)).
			formerly(func(p *Profile) int64 { return p.Limits.MaxRows })},
		count("max_cell_chars", func(p *Profile) *int { return &p.Limits.MaxCellChars }, 1<<30, always(200)),
		count("max_output_bytes", func(p *Profile) *int { return &p.Limits.MaxOutputBytes }, 1<<30, always(40960)),
		{name: "limits.k_anonymity", setting: field(func(p *Profile) *int64 { return &p.Limits.KAnonymity },
			whole[int64](1, billion), lowered[int64](), byStage[int64](5, 10))},
		{name: "limits.undo_rows", setting: field(func(p *Profile) *int64 { return &p.Limits.UndoRows },
			whole[int64](0, million), raised[int64](), always[int64](100_000))},
		count("reference_probe", func(p *Profile) *int { return &p.Limits.ReferenceProbe }, billion, always(5)),

		count("connections", func(p *Profile) *int { return &p.Limits.Connections }, 64, always(3)),
		period("max_session", func(p *Profile) *time.Duration { return &p.Limits.MaxSession },
			duration(time.Second), byStage(4*time.Hour, 2*time.Hour)),
		period("idle_timeout", func(p *Profile) *time.Duration { return &p.Limits.IdleTimeout },
			duration(time.Second), usualIdleTimeout),

		period("grant_max_duration", func(p *Profile) *time.Duration { return &p.Limits.GrantMaxDuration },
			durationOrOff(time.Second, day), always(time.Hour)),
		count("grant_max_statements", func(p *Profile) *int64 { return &p.Limits.GrantMaxStatements },
			billion, always[int64](200)),
		count("grant_max_rows", func(p *Profile) *int64 { return &p.Limits.GrantMaxRows },
			quadrillion, always[int64](10_000)),
		count("grant_max_bytes", func(p *Profile) *int64 { return &p.Limits.GrantMaxBytes },
			quadrillion, always[int64](1<<20)),

		count("tickets_per_window", func(p *Profile) *int { return &p.Limits.TicketsPerWindow }, million, always(30)),
		{name: "limits.ticket_window", setting: field(func(p *Profile) *time.Duration { return &p.Limits.TicketWindow },
			duration(time.Second), lowered[time.Duration](), always(5*time.Minute))},
		count("max_pending", func(p *Profile) *int { return &p.Limits.MaxPending }, 10_000, always(30)),
	}
}

// fixed has no default, and every change of it needs review.
func fixed[T any](at func(*Profile) *T, form form[T]) setting {
	return field(at, form, anyChange[T](), nil)
}

// ranked is a choice among values, which run from the strictest to the loosest.
func ranked[T ~string](at func(*Profile) *T, usual func(*Profile) T, values ...T) typedSetting[T] {
	return field(at, choice(values...), toward(values...), usual)
}

// flag is false by default.
func flag(at func(*Profile) *bool, looser bool) setting {
	return field(at, boolean, toward(!looser, looser), nil)
}

// count is a limit from 1 to most, which loosens when it is raised.
func count[T int | int64](name string, at func(*Profile) *T, most T, usual func(*Profile) T) key {
	return key{name: "limits." + name, setting: field(at, whole(1, most), raised[T](), usual)}
}

// period is a limit on time, which loosens when it is raised.
func period(name string, at func(*Profile) *time.Duration, form form[time.Duration],
	usual func(*Profile) time.Duration,
) key {
	return key{name: "limits." + name, setting: field(at, form, raised[time.Duration](), usual)}
}

func always[T any](value T) func(*Profile) T { return byStage(value, value) }

func byStage[T any](usual, production T) func(*Profile) T {
	return func(p *Profile) T {
		if p.Production {
			return production
		}
		return usual
	}
}

func usualPort(p *Profile) int { return UsualPort(p.Engine) }

// UsualPort is the port of a profile that names none.
func UsualPort(engine catalog.Engine) int {
	if engine == catalog.Postgres {
		return 5432
	}
	return 3306
}

func usualTLS(p *Profile) TLSMode {
	if p.IsLocal() {
		return TLSPrefer
	}
	return TLSVerifyFull
}

func usualSSHCredentials(p *Profile) Credentials {
	if p.Credentials == CredentialsKeychain {
		return CredentialsKeychain
	}
	return CredentialsAsk
}

func usualIdleTimeout(p *Profile) time.Duration {
	return min(byStage(20*time.Minute, 10*time.Minute)(p), p.Limits.MaxSession)
}
