// Package policy reads the profiles, and keeps the policy that the human
// approved in force while the files, which the agent can write, change.
//
// One table (keys.go) gives each key its field, its form, its default and the direction in which it loosens.
// Load reads config files by that table into Profiles. A Keeper compares what the files propose with the
// approved Policy: it applies at once what tightens, and holds the rest as a Change until the human reviews it.
// Export and import carry profiles and rule sets between people, under the same comparison.
package policy

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
)

// Profile is one database and what may be done to it, with every default
// resolved. The table in keys.go describes each field.
type Profile struct {
	Name   string
	Engine catalog.Engine
	// Host is a name, an address, or the path of a Unix socket.
	Host string
	Port int
	// Path is the SQLite file, absolute.
	Path string
	// User is empty when it is asked for, and Database when all are served.
	User, Database string

	Credentials     Credentials
	VaultPath       string
	PasswordCommand []string
	// CredentialsTTL is zero for no limit.
	CredentialsTTL time.Duration

	TLS TLSMode
	// The file names are as written; files.ExpandHome resolves them.
	TLSCA, TLSCert, TLSKey string
	TLSServerName          string
	ProxyCommand           []string
	SSH                    SSH

	Tier       syntax.Tier
	Production bool
	// Detectors and AllowFunctions are sorted, in lower case.
	Detectors      []pii.Detector
	AllowFunctions []string
	// RuleSet is the key pii_rules.
	RuleSet        string
	WriteFunctions WriteFunctions
	MaskedReads    MaskedReads
	MaskedWrites   MaskedWrites
	// NotifyCommand runs when something waits for the human.
	NotifyCommand []string
	References    bool
	// SecondPerson says that the owner of a token cannot approve its tickets.
	SecondPerson bool
	Auto         Auto
	Limits       Limits
}

// SSH is the bastion. Host is empty when there is none.
type SSH struct {
	Host string
	Port int
	User string
	Auth SSHAuth
	// Key is a file name as written.
	Key         string
	Credentials Credentials
}

// Limits bounds a profile's statements, sessions, grants and tickets.
type Limits struct {
	StatementTimeout time.Duration `json:"statement_timeout"`
	LongTimeout      time.Duration `json:"long_timeout"`
	LockTimeout      time.Duration `json:"lock_timeout"`
	// TransactionWait is zero when no client's transaction may keep a connection.
	TransactionWait   time.Duration `json:"transaction_wait"`
	ExplainRowsWarn   int64         `json:"explain_rows_warn"`
	ExplainRowsRefuse int64         `json:"explain_rows_refuse"`
	// ExplainCostRefuse is zero for no limit.
	ExplainCostRefuse float64 `json:"explain_cost_refuse"`
	MaxRows           int64   `json:"max_rows"`
	StreamRows        int64   `json:"stream_rows"`
	UndoRows          int64   `json:"undo_rows"`
	MaxCellChars      int     `json:"max_cell_chars"`
	MaxOutputBytes    int     `json:"max_output_bytes"`
	KAnonymity        int64   `json:"k_anonymity"`
	ReferenceProbe    int     `json:"reference_probe"`

	Connections int           `json:"connections"`
	IdleTimeout time.Duration `json:"idle_timeout"`
	MaxSession  time.Duration `json:"max_session"`

	// GrantMaxDuration is zero when grants are off.
	GrantMaxDuration   time.Duration `json:"grant_max_duration"`
	GrantMaxStatements int64         `json:"grant_max_statements"`
	GrantMaxRows       int64         `json:"grant_max_rows"`
	GrantMaxBytes      int64         `json:"grant_max_bytes"`

	TicketsPerWindow int           `json:"tickets_per_window"`
	TicketWindow     time.Duration `json:"ticket_window"`
	MaxPending       int           `json:"max_pending"`
}

// Credentials says where a secret comes from.
type Credentials string

// The sources of a secret.
const (
	CredentialsAsk      Credentials = "ask"
	CredentialsKeychain Credentials = "keychain"
	CredentialsVault    Credentials = "vault"
	CredentialsCommand  Credentials = "command"
)

// TLSMode is libpq's sslmode.
type TLSMode string

// The TLS modes, weakest first.
const (
	TLSDisable    TLSMode = "disable"
	TLSPrefer     TLSMode = "prefer"
	TLSRequire    TLSMode = "require"
	TLSVerifyCA   TLSMode = "verify-ca"
	TLSVerifyFull TLSMode = "verify-full"
)

// SSHAuth is how the console logs in to the bastion.
type SSHAuth string

// The ways to log in to a bastion.
const (
	SSHKey      SSHAuth = "key"
	SSHAgent    SSHAuth = "agent"
	SSHPassword SSHAuth = "password"
)

// WriteFunctions says which list a write's functions are checked against.
type WriteFunctions string

// The lists.
const (
	WriteAllowlist WriteFunctions = "allowlist"
	WriteDenylist  WriteFunctions = "denylist"
)

// MaskedReads says what becomes of a read that breaks the usage rules of a masked column.
type MaskedReads string

// The choices for such a read.
const (
	MaskedReadsRefuse MaskedReads = "refuse"
	MaskedReadsReview MaskedReads = "review"
)

// MaskedWrites says what a write may store in a masked column, besides NULL and DEFAULT.
type MaskedWrites string

// The choices for masked columns.
const (
	MaskedWritesRefuse   MaskedWrites = "refuse"
	MaskedWritesLiterals MaskedWrites = "literals"
)

// UsesSocket reports whether Host is a Unix socket.
func (p *Profile) UsesSocket() bool { return strings.HasPrefix(p.Host, "/") }

// UsesSSH reports whether the database is reached through a bastion.
func (p *Profile) UsesSSH() bool { return p.SSH.Host != "" }

// IsLocal reports whether the last leg to the database stays on one machine: a
// file, a Unix socket or loopback, as seen from the bastion or command if there is one.
func (p *Profile) IsLocal() bool {
	address, err := netip.ParseAddr(p.Host)
	return p.Engine == catalog.SQLite || p.UsesSocket() || strings.EqualFold(p.Host, "localhost") || err == nil && address.IsLoopback()
}

// Address is the file, the socket, or host:port.
func (p *Profile) Address() string {
	switch {
	case p.Engine == catalog.SQLite:
		return p.Path
	case p.UsesSocket():
		return p.Host
	}
	return net.JoinHostPort(p.Host, strconv.Itoa(p.Port))
}
