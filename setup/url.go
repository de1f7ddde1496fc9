package setup

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/system"
)

// schemes names the engine of each URL scheme, less any "+driver".
var schemes = map[string]catalog.Engine{
	"postgres": catalog.Postgres, "postgresql": catalog.Postgres, "pgsql": catalog.Postgres, "postgis": catalog.Postgres,
	"mysql": catalog.MySQL, "mysql2": catalog.MySQL, "trilogy": catalog.MySQL, "mariadb": catalog.MariaDB,
	"sqlite": catalog.SQLite, "sqlite3": catalog.SQLite, "file": catalog.SQLite,
}

// tlsModes translates each driver's way to ask for TLS, written as by plainWord. A driver's
// "true" may or may not check the certificate, so it gets the mode that does.
var tlsModes = map[string]policy.TLSMode{
	"disable": policy.TLSDisable, "disabled": policy.TLSDisable, "false": policy.TLSDisable, "0": policy.TLSDisable,
	"allow": policy.TLSPrefer, "prefer": policy.TLSPrefer, "preferred": policy.TLSPrefer,
	"require": policy.TLSRequire, "required": policy.TLSRequire, "noverify": policy.TLSRequire,
	"skipverify": policy.TLSRequire, "trust": policy.TLSRequire, "acceptinvalidcerts": policy.TLSRequire,
	"verifyca": policy.TLSVerifyCA, "verifyfull": policy.TLSVerifyFull, "verifyidentity": policy.TLSVerifyFull,
	"true": policy.TLSVerifyFull, "1": policy.TLSVerifyFull, "strict": policy.TLSVerifyFull,
	`{"rejectunauthorized":true}`: policy.TLSVerifyFull, `{"rejectunauthorized":false}`: policy.TLSRequire,
}

var errBadURL = errors.New("want a SQLite file, or a URL such as postgres://USER@HOST:PORT/DATABASE or mysql://…")

// plainWord drops what differs between drivers in the spelling of one word.
func plainWord(text string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(text))
}

// splitURL finds a URL as a .env file, a host's page or JDBC writes it. The engine is empty where there is none.
func splitURL(text string) (engine catalog.Engine, rest string) {
	form := regexp.MustCompile(`(?i)^(?:export )?(?:\w+ ?= ?|psql )?["']?(?:jdbc:|r2dbc:)?(\w+)(?:\+\w+)?:(.*?)["']?$`)
	parts := form.FindStringSubmatch(text)
	if parts == nil {
		return "", ""
	}
	return schemes[strings.ToLower(parts[1])], parts[2]
}

// serverDraft reads what follows the scheme in a server's URL.
func serverDraft(engine catalog.Engine, rest string) (Draft, error) {
	address, err := url.Parse(regexp.MustCompile(`\btcp\((.*?)\)`).ReplaceAllString(rest, "$1")) // Go's MySQL driver
	if err != nil || !strings.HasPrefix(rest, "//") || address.Fragment != "" || strings.Contains(address.Host, ",") {
		return Draft{}, errBadURL
	}
	options, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return Draft{}, errBadURL
	}
	password, _ := address.User.Password()
	if password != "" {
		return Draft{}, files.ErrSecret
	}
	draft := Draft{
		Engine: string(engine), Host: cmp.Or(address.Hostname(), "127.0.0.1"), Port: address.Port(),
		User: cmp.Or(address.User.Username(), system.Self()), Database: strings.Trim(address.Path, "/"),
	}
	return draft, draft.takeOptions(options)
}

// takeOptions reads the options that say where and how to connect. The others tune a driver that locksql does not use.
func (d *Draft) takeOptions(options url.Values) error {
	fields := map[string]*string{
		"host": &d.Host, "socket": &d.Host, "unixsocket": &d.Host, "port": &d.Port, "user": &d.User, "username": &d.User,
		"dbname": &d.Database, "database": &d.Database, "sslrootcert": &d.TLSCA, "sslca": &d.TLSCA,
	}
	var mode, onOff string
	verify := false
	for _, name := range slices.Sorted(maps.Keys(options)) {
		word, value := plainWord(name), options.Get(name)
		switch {
		case files.NamesSecret(word):
			return files.ErrSecret
		case fields[word] != nil:
			*fields[word] = value
		case word == "sslmode" || word == "sslaccept":
			mode = value
		case word == "ssl" || word == "tls" || word == "usessl" || word == "requiressl":
			onOff = value
		case word == "channelbinding" || word == "verifyservercertificate":
			verify = verify || value == "require" || value == "true"
		case word == "sslcert" || word == "sslkey" || word == "sslidentity":
			return errors.New("a client certificate goes in the profile, as tls_cert and tls_key")
		case value == "":
			return errBadURL
		}
	}
	asked := cmp.Or(mode, onOff)
	if asked != "" {
		d.TLS = string(tlsModes[plainWord(asked)])
		if d.TLS == "" {
			return errors.New(
				"the URL's TLS mode is unknown: use sslmode=disable, prefer, require, verify-ca or verify-full")
		}
	}
	// Channel binding keeps out a false server. locksql does that by checking the certificate.
	if d.TLSCA == "system" || verify && d.TLS == string(policy.TLSRequire) && !isLoopback(d.Host) {
		d.TLS = string(policy.TLSVerifyFull)
	}
	if d.TLSCA == "system" {
		d.TLSCA = ""
	}
	return nil
}
