package pgfront

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

const (
	// maxPortals bounds the bound statements and cursors of one connection, each of which may hold a result.
	maxPortals    = 32
	maxParameters = 65535
)

var errTooManyPrepared = native.Errorf("54000",
	"a connection keeps at most %d prepared statements, of %d MiB in all: close some",
	native.MaxPrepared, native.MaxPreparedBytes>>20)

// statement is a prepared statement. Nothing is decided about it until it runs.
type statement struct {
	sql        string
	parameters []parameter
	// typeNames are those that SQL's PREPARE gave the parameters.
	typeNames []string
	// columns is what the client was told to expect, once it has asked.
	columns []column
	size    int
}

func (c *client) prepare(name, sql string, types []uint32) error {
	if name == "" {
		c.forget("")
	} else if c.statements[name] != nil {
		return native.Errorf("42P05", "the prepared statement %.64q already exists", name)
	}
	s := &statement{sql: sql}
	for _, typeID := range types {
		s.parameters = append(s.parameters, parameter{declared: typeID})
	}
	for token := range syntax.Tokens(c.Dialect, sql) {
		if !c.Dialect.IsParameter(token) {
			continue
		}
		number, err := strconv.Atoi(token.Text[1:])
		if err != nil || token.Text[0] != '$' || number < 1 || number > maxParameters {
			return native.Errorf("42P02", "parameters are written $1 to $%d", maxParameters)
		}
		s.parameters = append(s.parameters, make([]parameter, max(number-len(s.parameters), 0))...)
	}
	// The parameters of a PREPARE are those of the statement that it makes.
	if native.FirstWords(c.Dialect, sql, 1).Starts("PREPARE") {
		s.parameters = nil
	}
	const parameterSize = 8
	s.size = len(name) + len(sql) + parameterSize*len(s.parameters)
	if len(c.statements) >= native.MaxPrepared || c.keptBytes+s.size > native.MaxPreparedBytes {
		return errTooManyPrepared
	}
	c.statements[name], c.keptBytes = s, c.keptBytes+s.size
	return nil
}

func (c *client) forget(name string) {
	s := c.statements[name]
	if s != nil {
		c.keptBytes -= s.size
		delete(c.statements, name)
	}
}

func (c *client) forgetAll() {
	clear(c.statements)
	c.keptBytes = 0
}

func (c *client) statement(name string) (*statement, error) {
	if c.statements[name] == nil {
		return nil, native.Errorf("26000", "the prepared statement %.64q does not exist", name)
	}
	return c.statements[name], nil
}

func (c *client) portal(name string) (*portal, error) {
	if c.portals[name] == nil {
		return nil, native.Errorf("34000", "the portal or cursor %.64q does not exist", name)
	}
	return c.portals[name], nil
}

func (c *client) addPortal(name string, p *portal) error {
	switch {
	case name == "":
		c.closePortal(name)
	case c.portals[name] != nil:
		return native.Errorf("42P03", "the portal or cursor %.64q already exists", name)
	case len(c.portals) >= maxPortals:
		return native.Errorf("54000", "a connection keeps at most %d portals and cursors: close some", maxPortals)
	}
	c.portals[name] = p
	return nil
}

func (c *client) bind(ctx context.Context, m *pgproto3.Bind) error {
	s, err := c.statement(m.PreparedStatement)
	switch {
	case err != nil:
		return err
	case len(m.Parameters) != len(s.parameters):
		return native.Errorf("08P01", "%d values were bound to a statement that takes %d", len(m.Parameters),
			len(s.parameters))
	case !validFormats(m.ParameterFormatCodes, len(s.parameters)) ||
		!validFormats(m.ResultFormatCodes, len(m.ResultFormatCodes)):
		return errFormats
	}
	p := &portal{sql: s.sql, asWritten: len(s.parameters) == 0, formats: slices.Clone(m.ResultFormatCodes),
		columns: s.columns}
	if !p.asWritten {
		values := make([]native.Value, len(s.parameters))
		for i, parameter := range s.parameters {
			if values[i], err = c.value(ctx, parameter, m.Parameters[i], formatAt(m.ParameterFormatCodes, i)); err != nil {
				return native.Errorf("22P03", "parameter $%d: %v", i+1, err)
			}
		}
		if p.sql, err = native.Bind(c.Dialect, s.sql, values); err != nil {
			return err
		}
	}
	return c.addPortal(m.DestinationPortal, p)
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
	next, runsNext := c.peek().(*pgproto3.Execute)
	switch {
	case runsNext && next.Portal == name:
		c.ahead = nil
		return c.execute(ctx, name, next.MaxRows, true)
	case p.columns == nil && p.rows != nil && p.from == nil:
		p.columns = describeColumns(p.rows.Heading(), true)
	case p.columns == nil:
		columns, _, err := c.outline(ctx, p.sql, nil)
		if err != nil {
			return err
		}
		p.columns = describeColumns(columns, false)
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
		s.parameters[i].inferred, declared[i] = types[i], types[i]
	}
	if s.columns == nil {
		const columnSize = 128
		s.size, c.keptBytes = s.size+columnSize*len(columns), c.keptBytes+columnSize*len(columns)
	}
	if c.keptBytes > native.MaxPreparedBytes {
		c.forget(name)
		return errTooManyPrepared
	}
	s.columns = describeColumns(columns, false)
	c.send(&pgproto3.ParameterDescription{ParameterOIDs: declared})
	c.sendColumns(s.columns, nil)
	return nil
}
