package mysqlfront

import (
	"context"
	"math"
	"slices"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire/mysql/packet"
)

var (
	errNotPrepared = &packet.Failure{Code: 1243, State: "HY000", Message: "no such prepared statement"}
	errBadValues   = &packet.Failure{Code: 1210, State: "HY000",
		Message: "the bound values do not match the statement's parameters"}
	errPreparedCap = &packet.Failure{
		Code: 1461, State: "42000", Message: "this connection holds too many prepared statements or values: close some",
	}
)

// prepared is only text: nothing is decided about it until its values are known.
type prepared struct {
	sql, db    string
	parameters int
	// types stand until an execution sends others.
	types []parameterType
	// longData holds the values sent ahead of the next execution, and spoilt says that one was lost.
	longData map[int][]byte
	spoilt   bool
}

func (c *client) prepare(ctx context.Context, sql string) error {
	sql, c.latest = native.OpenComments(c.Database, sql), 0
	parameters, err := syntax.Parameters(syntax.MySQL, sql)
	if err != nil {
		return err
	}
	if len(c.prepared) == native.MaxPrepared || c.preparedBytes+len(sql) > native.MaxPreparedBytes {
		return errPreparedCap
	}
	// Like the servers, it leaves the columns of most other statements to their execution.
	var columns []mask.Column
	if native.FirstWords(syntax.MySQL, sql, 1).Starts("SELECT", "WITH", "(") {
		columns, _, err = c.Describe(ctx, sql, nil)
	}
	// The real values may make valid what is not so without them; else the execution says why.
	if err != nil && len(parameters) == 0 {
		return err
	}
	if c.prepared == nil {
		c.prepared = map[uint32]*prepared{}
	}
	c.lastPrepared++
	c.prepared[c.lastPrepared] = &prepared{sql: sql, db: c.DB, parameters: len(parameters)}
	c.latest = c.lastPrepared
	c.preparedBytes += len(sql)

	answer := packet.AppendUint(packet.AppendUint([]byte{packet.MarkOK}, uint64(c.lastPrepared), 4),
		uint64(len(columns)), 2)
	c.out.Message(append(packet.AppendUint(answer, uint64(len(parameters)), 2), 0, 0, 0))
	c.announce(slices.Repeat([]mask.Column{{Name: "?"}}, len(parameters)))
	c.announce(columns)
	return nil
}

// readID reads a statement's id. MariaDB's clients send -1 for one whose preparing they have not waited for.
func (c *client) readID(fields *packet.Fields) uint32 {
	id := uint32(fields.Uint(4))
	if id == math.MaxUint32 {
		return c.latest
	}
	return id
}

func (c *client) execute(ctx context.Context, body []byte) error {
	fields := packet.Decode(body)
	statement := c.prepared[c.readID(&fields)]
	if statement == nil {
		return errNotPrepared
	}
	defer c.dropLongData(statement)
	fields.Bytes(5) // a wish for a cursor, which a server may ignore, and a count that is always 1
	values, err := statement.readValues(&fields)
	if err != nil {
		return err
	}
	sql, err := native.Bind(syntax.MySQL, statement.sql, values)
	if err != nil {
		return err
	}
	// A prepared statement keeps the database that it was prepared in.
	if current := c.DB; current != statement.db {
		c.DB = statement.db
		defer func() { c.DB = current }()
	}
	return c.query(ctx, sql, true)
}

func (p *prepared) readValues(fields *packet.Fields) ([]native.Value, error) {
	if p.spoilt {
		return nil, errPreparedCap
	}
	if p.parameters == 0 {
		return nil, nil
	}
	nulls := fields.Bytes(uint64(p.parameters+7) / 8)
	if fields.Uint(1) == 1 {
		p.types = make([]parameterType, p.parameters)
		for i := range p.types {
			p.types[i] = parameterType(fields.Uint(2))
		}
	}
	if fields.Err() != nil || p.types == nil {
		p.types = nil
		return nil, errBadValues
	}
	values := make([]native.Value, p.parameters)
	for i, of := range p.types {
		switch data, sent := p.longData[i]; {
		case sent:
			values[i] = sizedValue(of, data)
		case nulls[i/8]&(1<<(i%8)) != 0:
			values[i].Null = true
		default:
			values[i] = readValue(fields, of)
		}
	}
	if fields.Err() != nil || fields.Len() > 0 {
		return nil, errBadValues
	}
	return values, nil
}

// longDataOverhead charges for keeping a value at all, so that empty ones are bounded too.
const longDataOverhead = 64

func (c *client) addLongData(body []byte, cut bool) {
	fields := packet.Decode(body)
	statement, parameter, data := c.prepared[c.readID(&fields)], int(fields.Uint(2)), fields.Rest()
	if statement == nil {
		return
	}
	size := len(data)
	if _, started := statement.longData[parameter]; !started {
		size += longDataOverhead
	}
	if cut || fields.Err() != nil || parameter >= statement.parameters || c.preparedBytes+size > native.MaxPreparedBytes {
		statement.spoilt = true
		return
	}
	if statement.longData == nil {
		statement.longData = map[int][]byte{}
	}
	statement.longData[parameter] = append(statement.longData[parameter], data...)
	c.preparedBytes += size
}

func (c *client) dropLongData(statement *prepared) {
	for _, data := range statement.longData {
		c.preparedBytes -= len(data) + longDataOverhead
	}
	statement.longData, statement.spoilt = nil, false
}

func (c *client) resetPrepared(body []byte) error {
	fields := packet.Decode(body)
	statement := c.prepared[c.readID(&fields)]
	if statement == nil {
		return errNotPrepared
	}
	c.dropLongData(statement)
	return c.done(nil)
}

func (c *client) closePrepared(body []byte) {
	fields := packet.Decode(body)
	id := c.readID(&fields)
	if statement := c.prepared[id]; statement != nil {
		c.dropLongData(statement)
		c.preparedBytes -= len(statement.sql)
		delete(c.prepared, id)
	}
}
