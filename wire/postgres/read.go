package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/locksql/locksql/wire"
)

func (c *conn) Read(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
	err := c.read(ctx, statement, step{phase: executeOnly, result: &result{sink: rows, relations: statement.Relations}})
	if errors.Is(err, wire.ErrEnough) && !c.lost {
		return nil
	}
	return err
}

func (c *conn) read(ctx context.Context, statement wire.Statement, run step) error {
	if statement.Hash != "" || c.keepsSnapshot() {
		return c.transact(ctx, timeoutOf(statement), func(ctx context.Context) error {
			if err := c.lockAndVerify(ctx, statement, beginRead); err != nil {
				return err
			}
			return c.exchange(ctx, run, rollback)
		})
	}
	// If the short check fails, the statement runs twice. So it is tried only when the snapshot was seen just now.
	recent := time.Since(c.verified.seenAt) < recentTime
	if statement.Brief > 0 {
		return c.readBriefly(ctx, statement, recent, run)
	}
	bind := step{sql: statement.SQL, phase: bindOnly}
	if c.kept.serves(statement) {
		bind.name = keptName
	}
	return c.runVerified(ctx, statement, recent, []step{bind}, []step{run})
}

// keptTemplate is a prepared read, with what its plan was made under.
type keptTemplate struct{ sql, catalog, settings string }

// readBriefly limits only the run, since planning takes no longer than weighing would have.
// Where the session is ours, the server keeps the template, and after a few runs may keep its plan too.
func (c *conn) readBriefly(ctx context.Context, statement wire.Statement, recent bool, run step) error {
	after := []step{{sql: "SET LOCAL statement_timeout = " + milliseconds(statement.Brief), reused: true}, run}
	template := statement.Template
	if !c.direct || !template.Timeless {
		return c.runVerified(ctx, statement, recent, []step{{sql: statement.SQL, phase: bindOnly}}, after)
	}
	settings := accessSettings(statement.Access) + fmt.Sprint(statement.Settings)
	wanted := keptTemplate{template.SQL, statement.Catalog.Fingerprint, settings}
	at := slices.Index(c.templates[:], wanted)
	isNew := at < 0
	if isNew {
		at, c.nextTemplate = c.nextTemplate, (c.nextTemplate+1)%wire.MaxTemplates
	}
	name := "locksql_read" + strconv.Itoa(at)
	before := []step{{sql: template.SQL, name: name, phase: keepOnly}, {name: name, phase: bindOnly}}
	for _, value := range template.Values {
		before[1].args = append(before[1].args, value.Text)
	}
	if !isNew {
		before = before[1:]
	}
	// After a failure it is prepared anew, which also drops a plan that did not suit these values.
	c.templates[at] = keptTemplate{}
	err := c.runVerified(ctx, statement, recent, before, after)
	if err == nil || errors.Is(err, wire.ErrEnough) {
		c.templates[at] = wanted
	}
	return err
}

func (c *conn) Describe(
	ctx context.Context, statement wire.Statement, declared []uint32, columns wire.RowSink,
) ([]uint32, error) {
	describe := step{sql: statement.SQL, phase: describeOnly, parameters: &declared, result: &result{
		sink: columns, relations: statement.Relations,
	}}
	err := c.runVerified(ctx, statement, false, []step{describe}, nil)
	return declared, err
}
