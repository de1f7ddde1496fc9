package pgfront

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
)

// setting is a variable of this socket; the database has no session of the client's.
type setting struct {
	initial string
	// reportedAs is its name in ParameterStatus, if it is sent there.
	reportedAs string
	// free says that any value may be set, to no effect. Otherwise only synonyms of the initial one may.
	free     bool
	synonyms []string
}

var settings = map[string]setting{
	"application_name":                    {reportedAs: "application_name", free: true},
	"client_encoding":                     {initial: "UTF8", reportedAs: "client_encoding", synonyms: []string{"utf8", "utf-8", "unicode"}},
	"datestyle":                           {initial: "ISO, MDY", reportedAs: "DateStyle", synonyms: []string{"iso", "iso,mdy"}},
	"intervalstyle":                       {initial: "postgres", reportedAs: "IntervalStyle", synonyms: []string{"postgres"}},
	"standard_conforming_strings":         {initial: "on", reportedAs: "standard_conforming_strings", synonyms: []string{"on", "true"}},
	"bytea_output":                        {initial: "hex", synonyms: []string{"hex"}},
	"integer_datetimes":                   {initial: "on", reportedAs: "integer_datetimes"},
	"is_superuser":                        {initial: "off", reportedAs: "is_superuser"},
	"server_encoding":                     {initial: "UTF8", reportedAs: "server_encoding"},
	"server_version":                      {reportedAs: "server_version"},
	"timezone":                            {reportedAs: "TimeZone"},
	"max_identifier_length":               {initial: "63"},
	"transaction_isolation":               {initial: "read committed"},
	"transaction_read_only":               {initial: "off"},
	"default_transaction_isolation":       {initial: "read committed", free: true},
	readOnlySetting:                       {initial: "off", free: true},
	"client_min_messages":                 {initial: "notice", free: true},
	"extra_float_digits":                  {initial: "1", free: true},
	"statement_timeout":                   {initial: "0", free: true},
	"lock_timeout":                        {initial: "0", free: true},
	"idle_in_transaction_session_timeout": {initial: "0", free: true},
}

const (
	maxSetting      = 256
	readOnlySetting = "default_transaction_read_only"
)

// resetSettings goes back to the values that the client started with.
func (c *client) resetSettings() {
	for name, value := range c.defaults {
		c.store(name, value)
	}
}

// isCommand reports whether a statement is of a kind that concerns the session, and returns no rows.
func isCommand(words native.Words) bool {
	return len(words) == 0 || words.Take("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SET", "RESET", "DISCARD", "DEALLOCATE")
}

// command applies a statement about the session and returns its tag, or "" to leave it to the gate.
func (c *client) command(words native.Words) (tag string, err error) {
	if control := c.session.Control(words); control != "" {
		return string(control), nil
	}
	switch {
	case words.Take("SET SESSION", "SET LOCAL", "SET"):
		return "SET", c.set(words)
	case words.Take("RESET ALL") && len(words) == 0:
		c.resetSettings()
		return "RESET", nil
	case words.Take("RESET") && len(words) == 1:
		return "RESET", c.assign(strings.ToLower(words[0].Text), "default")
	case words.Take("DISCARD ALL") && len(words) == 0:
		c.resetSettings()
		c.forgetAll()
		return "DISCARD ALL", nil
	case words.Take("DEALLOCATE ALL", "DEALLOCATE PREPARE ALL") && len(words) == 0:
		c.forgetAll()
		return "DEALLOCATE ALL", nil
	case words.Take("DEALLOCATE PREPARE", "DEALLOCATE") && len(words) == 1:
		name := words[0].Text
		if words[0].Kind == syntax.TokenWord {
			name = strings.ToLower(name)
		}
		_, err := c.statement(name)
		c.forget(name)
		return "DEALLOCATE", err
	}
	return "", nil
}

func (c *client) set(words native.Words) error {
	name := "client_encoding"
	if !words.Take("NAMES") {
		name, _ = words.Next(syntax.TokenWord, syntax.TokenQuotedName)
		words.Take("TO", "=")
	}
	var value strings.Builder
	for _, word := range words {
		value.WriteString(word.Text)
	}
	return c.assign(strings.ToLower(name), value.String())
}

func (c *client) assign(name, value string) error {
	s, known := settings[name]
	plain := strings.ToLower(strings.ReplaceAll(value, " ", ""))
	switch {
	case known && plain == "default" || slices.Contains(s.synonyms, plain):
		value = c.defaults[name]
	case !s.free || len(value) > maxSetting:
		return newError("0A000", "this SET is not served: each statement runs alone, under locksql's own settings. "+
			"Qualify names in place of search_path, and use AT TIME ZONE in place of a time zone")
	}
	if c.store(name, value); s.reportedAs != "" {
		c.send(&pgproto3.ParameterStatus{Name: s.reportedAs, Value: value})
	}
	return nil
}

func (c *client) store(name, value string) {
	if c.settings[name] = value; name == readOnlySetting {
		c.session.ReadOnly = !slices.Contains(falseWords, strings.ToLower(value))
	}
}

// answer gives the rows of a query that needs no database, and reports whether it was one.
func (c *client) answer(ctx context.Context, sql string, words native.Words, r *result) (answered bool, err error) {
	one := func(name, value string) (bool, error) {
		return true, mask.WriteText(r, []string{name}, [][]string{{value}}, math.MaxInt)
	}
	is := func(phrases ...string) bool {
		rest := words
		return rest.Take(phrases...) && len(rest) == 0
	}
	calls := func(function string) bool {
		return is("SELECT "+function+" ( )", "SELECT pg_catalog . "+function+" ( )")
	}
	switch {
	case len(words) == 2 && strings.EqualFold(words[0].Text, "SELECT") && words[1].Kind == syntax.TokenNumber && words[1].Text == "1":
		_ = r.Columns([]mask.Column{{Name: "?column?", Kind: catalog.KindInteger, Native: wire.NativeType{ID: pgtype.Int4OID, Size: -1}}})
		return true, r.Row([]mask.Cell{{Data: []byte("1"), Kind: catalog.KindInteger}}, math.MaxInt)
	case calls("version"):
		return one("version", "PostgreSQL "+c.settings["server_version"])
	case calls("current_database"):
		return one("current_database", c.session.DB)
	case calls("current_schema"):
		schema, err := c.server.gate.Browser.Listing(ctx, c.session.Caller, c.session.DB)
		if err != nil {
			return true, err
		}
		return one("current_schema", strings.Join(schema.SearchPath[:min(len(schema.SearchPath), 1)], ""))
	case is("SELECT current_user", "SELECT session_user"):
		return one(strings.ToLower(words[1].Text), "locksql")
	case is("SHOW TRANSACTION ISOLATION LEVEL"):
		return one("transaction_isolation", c.settings["transaction_isolation"])
	case len(words) == 2 && strings.EqualFold(words[0].Text, "SHOW"):
		name := strings.ToLower(words[1].Text)
		if name == readOnlySetting || name == "transaction_read_only" {
			return one(name, map[bool]string{false: "off", true: "on"}[c.session.ReadOnly])
		}
		if value, known := c.settings[name]; known {
			return one(name, value)
		}
	}
	return c.browse(ctx, sql, r)
}
