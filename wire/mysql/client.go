package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/locksql/locksql/wire"
)

// clientVariables are those that a client may set. Each is put back after its statement, since it
// can change how the server prints a definition.
var clientVariables = []string{
	"time_zone", "sql_mode", "collation_connection", "lc_time_names", "div_precision_increment", "default_week_format",
	"foreign_key_checks",
}

func (c *conn) CheckSetting(ctx context.Context, settings []wire.Setting) (value string, err error) {
	last := settings[len(settings)-1]
	if !slices.Contains(clientVariables, last.Name) || !keepsMeaning(last) {
		return "", &wire.ServerError{State: "0A000", Message: "the setting would change how a statement is read"}
	}
	ask := &request{sql: "SELECT @@" + last.Name, each: func(r row) { value = r.text(0) }}
	err = c.call(ctx, max(c.timeout, 0), func() error { return c.run(c.withSettings(settings, ask)...) })
	return value, err
}

// keepsMeaning reports whether the server would still read a statement as the lexer does.
func keepsMeaning(setting wire.Setting) bool {
	switch value := strings.ToUpper(setting.Value); setting.Name {
	case "sql_mode":
		return !slices.ContainsFunc(strings.Split(value, ","), func(mode string) bool {
			// The parser refuses ||, whatever it would mean.
			return mode != "" && mode != "PIPES_AS_CONCAT" && !slices.Contains(keptModes, mode)
		})
	case "collation_connection":
		return strings.HasPrefix(value, "UTF8MB4_")
	}
	return true
}

// withSettings runs requests under a client's settings, which have passed CheckSetting.
func (c *conn) withSettings(settings []wire.Setting, requests ...*request) []*request {
	if len(settings) == 0 {
		return requests
	}
	var theirs, ours []string
	for _, setting := range settings {
		theirs = append(theirs, assignment(setting.Name, setting.Value))
		ours = append(ours, assignment(setting.Name, c.reported[setting.Name]))
	}
	c.restore = &request{sql: "SET SESSION " + strings.Join(ours, ", ")}
	return slices.Concat([]*request{{sql: "SET SESSION " + strings.Join(theirs, ", ")}}, requests, []*request{c.restore})
}

func assignment(name, value string) string {
	if value == "" || strings.Trim(value, "0123456789") != "" && value != "true" && value != "false" {
		value = quoteText(value)
	}
	return name + " = " + value
}

// restoreSettings makes sure that no client's settings outlive its call, since a kill can hit any request.
func (c *conn) restoreSettings() {
	if c.restore != nil && (!c.restore.answered || c.restore.err != nil) && c.runToTheEnd(c.restore) != nil {
		c.abandon()
	}
	c.restore = nil
}
