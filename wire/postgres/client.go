package postgres

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/locksql/locksql/wire"
)

// along has a settingsStep answer with a client's search path, if it has one, in place of the session's.
func (s step) along(path string) step {
	if path == "" {
		return s
	}
	s.args = append(s.args, path)
	s.sql = strings.Replace(s.sql, sessionPathSQL, fmt.Sprintf(
		"CASE WHEN pg_catalog.set_config('search_path', $%d, true) IS NOT NULL THEN %s END", len(s.args), sessionPathSQL), 1)
	return s
}

// with has a settingsStep apply a client's settings after our own.
func (s step) with(settings []wire.Setting) step {
	for _, setting := range settings {
		s.args = append(s.args, setting.Name, setting.Value)
		s.sql = fmt.Sprintf("%s, pg_catalog.set_config($%d, $%d, true))",
			strings.TrimSuffix(s.sql, ")"), len(s.args)-1, len(s.args))
	}
	return s
}

func (c *conn) CheckSetting(ctx context.Context, settings []wire.Setting) (value string, err error) {
	err = c.runVerified(ctx, wire.Statement{Settings: settings}, false, nil, []step{{
		sql: "SELECT pg_catalog.current_setting($1)", reused: true, args: []string{settings[len(settings)-1].Name},
		width: 1, each: func(r row) error {
			value = r.text(0)
			return nil
		},
	}})
	return value, err
}

// conversion makes a step of "SELECT $1", whose argument and result are one value in its two formats.
type conversion struct {
	typeID   uint32
	toBinary bool
}

func (c *conn) Convert(
	ctx context.Context, typeID uint32, value []byte, toBinary bool, settings []wire.Setting,
) (converted []byte, err error) {
	err = c.runVerified(ctx, wire.Statement{Settings: settings}, false, nil, []step{{
		args: []string{string(value)}, converts: &conversion{typeID, toBinary}, width: 1, each: func(r row) error {
			converted = bytes.Clone(r[0].Data)
			return nil
		},
	}})
	return converted, err
}
