package native

import (
	"context"
	"regexp"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/stream"
)

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// setPostgres reads and applies what follows SET.
func (s *Session) setPostgres(ctx context.Context, words Words) error {
	local := words.Take("LOCAL")
	words.Take("SESSION")
	name := s.settingName(&words)
	words.Take("TO", "=")
	if words.Is("DEFAULT", "LOCAL") {
		return s.assign(ctx, name, nil, local)
	}
	var items []string
	for more := true; more; more = words.Take(",") {
		item, ok := words.Value()
		if ok && name == "timezone" && item == "interval" {
			item, ok = words.Next(syntax.TokenString)
			item = "INTERVAL '" + item + "'"
			words.Take("HOUR TO MINUTE")
		}
		if !ok {
			return errSyntax
		}
		if name == "search_path" && !plainName.MatchString(item) {
			item = syntax.Postgres.QuoteName(item)
		}
		items = append(items, item)
	}
	if len(words) > 0 {
		return errSyntax
	}
	return s.assign(ctx, name, new(strings.Join(items, ", ")), local)
}

// settingName reads the name in PostgreSQL's SET, RESET or SHOW.
func (s *Session) settingName(words *Words) string {
	switch {
	case words.Take("TIME ZONE"):
		return "timezone"
	case words.Take("NAMES"):
		return "client_encoding"
	case words.Take("SESSION AUTHORIZATION", "AUTHORIZATION"):
		return "session_authorization"
	case words.Take("SCHEMA"):
		return "search_path"
	case words.Take("TRANSACTION ISOLATION LEVEL"):
		return "transaction_isolation"
	}
	name, _ := words.Name()
	for words.Take(".") {
		part, _ := words.Name()
		name += "." + part
	}
	return strings.ToLower(name)
}

// setMySQL reads and applies what follows SET. Like the server, it applies all or nothing.
func (s *Session) setMySQL(ctx context.Context, sql string, words Words) (err error) {
	before := s.settings
	for more := true; more && err == nil; more = words.Take(",") {
		if words.Take("NAMES", "CHARACTER SET", "CHARSET") {
			err = s.setNames(ctx, &words)
			continue
		}
		words.Take("SESSION", "LOCAL")
		name, _ := words.Next(syntax.TokenWord, syntax.TokenQuotedName, syntax.TokenVariable)
		if !words.Take("=", ":=") {
			err = errSyntax
			break
		}
		var value *string
		if value, err = s.evaluate(ctx, sql, words.Item()); err == nil {
			err = s.assign(ctx, name, value, false)
		}
	}
	if err == nil && s.settings.now["foreign_key_checks"] == "0" && s.Gate.StatusFor(s.Caller).Tier < syntax.TierDDL {
		err = notServed("turning foreign_key_checks off needs tier ddl")
	}
	if err == nil && len(words) > 0 {
		err = errSyntax
	}
	if err != nil {
		s.useSettings(before)
	}
	return err
}

func (s *Session) setNames(ctx context.Context, words *Words) error {
	charset, _ := words.Value()
	if charset != "default" {
		if err := s.assign(ctx, "character_set_client", &charset, false); err != nil {
			return err
		}
	}
	if !words.Take("COLLATE") {
		return s.assign(ctx, "collation_connection", nil, false)
	}
	collation, _ := words.Value()
	// Text is always utf8mb4, which has each collation of the narrower utf8.
	_, order, _ := strings.Cut(collation, "_")
	return s.assign(ctx, "collation_connection", new("utf8mb4_"+order), false)
}

// evaluate gives a value of MySQL's SET, or nil for DEFAULT. An expression is a query like any other.
func (s *Session) evaluate(ctx context.Context, sql string, item Words) (*string, error) {
	rest := item
	value, ok := rest.Value()
	switch {
	case len(item) == 0:
		return nil, errSyntax
	case item.Is("DEFAULT"):
		return nil, nil
	case ok && len(rest) == 0:
		return &value, nil
	}
	rows := stream.Rows{To: eachRow(func(cells []mask.Cell) error {
		value = string(cells[0].Data)
		return nil
	})}
	defer rows.Close()
	if _, err := s.query(ctx, "SELECT "+item.Text(sql), &rows); err != nil {
		return nil, err
	}
	return &value, rows.Finish()
}

// eachRow is a stream.Sink for the session's own use.
type eachRow func(cells []mask.Cell) error

func (eachRow) Columns([]mask.Column) error   { return nil }
func (f eachRow) Row(cells []mask.Cell) error { return f(cells) }
