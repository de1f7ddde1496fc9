package pgfront

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/native"
)

const (
	// maxPortals bounds the bound statements of one connection, each of which may hold a result.
	maxPortals    = 16
	maxParameters = 65535
)

var errTooManyPrepared = newError("54000", "a connection keeps at most %d prepared statements, of %d MiB in all: close some",
	native.MaxPrepared, native.MaxPreparedBytes>>20)

// statement is a prepared statement. Nothing is decided about it until it runs.
type statement struct {
	sql        string
	parameters []parameter
	// columns is what the client was told to expect, once it has asked.
	columns []column
	size    int
}

// portal is a statement with its values.
type portal struct {
	sql string
	// asWritten says that sql is the client's own text, with no value put in.
	asWritten bool
	formats   []int16
	columns   []column
	// result is set once it has run, and sent counts the rows given so far.
	result *result
	sent   int
}

func (c *client) parse(m *pgproto3.Parse) error {
	if m.Name == "" {
		c.forget("")
	} else if c.statements[m.Name] != nil {
		return newError("42P05", "the prepared statement %.64q already exists", m.Name)
	}
	s := &statement{sql: m.Query}
	for _, typeID := range m.ParameterOIDs {
		s.parameters = append(s.parameters, parameter{declared: typeID})
	}
	if err := s.findParameters(c.dialect); err != nil {
		return err
	}
	const parameterSize = 12
	s.size = len(m.Name) + len(s.sql) + parameterSize*len(s.parameters)
	if len(c.statements) >= native.MaxPrepared || c.keptBytes+s.size > native.MaxPreparedBytes {
		return errTooManyPrepared
	}
	c.statements[m.Name], c.keptBytes = s, c.keptBytes+s.size
	c.send(&pgproto3.ParseComplete{})
	return nil
}

// findParameters counts the parameters, and notes those that count rows.
func (s *statement) findParameters(dialect syntax.Dialect) error {
	var previous syntax.Token
	for token := range syntax.Tokens(dialect, s.sql) {
		if dialect.IsParameter(token) {
			number, err := strconv.Atoi(token.Text[1:])
			if err != nil || token.Text[0] != '$' || number < 1 || number > maxParameters {
				return newError("42P02", "parameters are written $1 to $%d", maxParameters)
			}
			s.parameters = append(s.parameters, make([]parameter, max(number-len(s.parameters), 0))...)
			if precedesCount(previous) {
				s.parameters[number-1].counts = true
			}
		}
		if token.Kind != syntax.TokenComment {
			previous = token
		}
	}
	return nil
}

func precedesCount(token syntax.Token) bool {
	return token.Kind == syntax.TokenWord && slices.Contains([]string{"LIMIT", "OFFSET", "FIRST", "NEXT"}, strings.ToUpper(token.Text))
}

func (c *client) forget(name string) {
	if s := c.statements[name]; s != nil {
		c.keptBytes -= s.size
		delete(c.statements, name)
	}
}

func (c *client) forgetAll() {
	clear(c.statements)
	c.keptBytes = 0
}

func (c *client) statement(name string) (*statement, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	return nil, newError("26000", "the prepared statement %.64q does not exist", name)
}

func (c *client) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, newError("34000", "the portal %.64q does not exist", name)
}

func (c *client) bind(m *pgproto3.Bind) error {
	s, err := c.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	delete(c.portals, "")
	switch {
	case c.portals[m.DestinationPortal] != nil:
		return newError("42P03", "the portal %.64q already exists", m.DestinationPortal)
	case len(c.portals) >= maxPortals:
		return newError("54000", "a connection keeps at most %d portals: close some", maxPortals)
	case len(m.Parameters) != len(s.parameters):
		return newError("08P01", "%d values were bound to a statement that takes %d", len(m.Parameters), len(s.parameters))
	case !validFormats(m.ParameterFormatCodes, len(s.parameters)) || !validFormats(m.ResultFormatCodes, len(m.ResultFormatCodes)):
		return newError("08P01", "the format codes do not fit the statement")
	}
	p := &portal{sql: s.sql, asWritten: len(s.parameters) == 0, formats: slices.Clone(m.ResultFormatCodes), columns: s.columns}
	if !p.asWritten {
		values := make([]native.Value, len(s.parameters))
		for i, parameter := range s.parameters {
			if values[i], err = parameter.value(c.dialect, m.Parameters[i], formatAt(m.ParameterFormatCodes, i)); err != nil {
				return newError("22P03", "parameter $%d: %v", i+1, err)
			}
		}
		if p.sql, err = native.Bind(c.dialect, s.sql, values); err != nil {
			return err
		}
	}
	c.portals[m.DestinationPortal] = p
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *client) describe(ctx context.Context, kind byte, name string) error {
	if kind == 'S' {
		return c.describeStatement(ctx, name)
	}
	p, err := c.portal(name)
	if err != nil {
		return err
	}
	// Nearly always the portal runs next, and its result describes it.
	if next, ok := c.peek().(*pgproto3.Execute); ok && next.Portal == name {
		c.ahead = nil
		return c.execute(ctx, name, next.MaxRows, true)
	}
	if p.columns == nil && p.result == nil {
		if p.columns, _, err = c.outline(ctx, p.sql, nil); err != nil {
			return err
		}
	}
	c.sendColumns(p.columns, p.formats)
	return nil
}

func (c *client) describeStatement(ctx context.Context, name string) error {
	s, err := c.statement(name)
	if err != nil {
		return err
	}
	declared := make([]uint32, len(s.parameters))
	for i, parameter := range s.parameters {
		declared[i] = parameter.declared
	}
	columns, types, err := c.outline(ctx, s.sql, declared)
	if err != nil {
		return err
	}
	for i := range min(len(types), len(declared)) {
		if types[i] < firstUserOID {
			s.parameters[i].inferred, declared[i] = types[i], types[i]
		} else if declared[i] == 0 {
			// A client could not look a user's type up, but can send it as text.
			s.parameters[i].inferred, declared[i] = textOID, textOID
		}
	}
	if s.columns == nil {
		const columnSize = 96
		s.size, c.keptBytes = s.size+columnSize*len(columns), c.keptBytes+columnSize*len(columns)
	}
	if s.columns = columns; c.keptBytes > native.MaxPreparedBytes {
		c.forget(name)
		return errTooManyPrepared
	}
	c.send(&pgproto3.ParameterDescription{ParameterOIDs: declared})
	c.sendColumns(columns, nil)
	return nil
}

// outline finds a statement's columns and the types of its parameters, and changes nothing.
func (c *client) outline(ctx context.Context, sql string, declared []uint32) (columns []column, types []uint32, err error) {
	r := &result{}
	err = c.watched(ctx, func(ctx context.Context) (err error) {
		words, short := native.ReadWords(c.dialect, sql)
		if short && isCommand(words) {
			return nil
		}
		if answered, err := c.answer(ctx, sql, words, r); answered {
			return err
		}
		types, err = c.server.gate.Prepare(ctx, proxy.Call{Caller: c.session.Caller, Output: r}, api.Statement{DB: c.session.DB, SQL: sql}, declared)
		return err
	})
	return r.describe(false), types, err
}
