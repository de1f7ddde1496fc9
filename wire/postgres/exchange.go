package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/wire"
)

// maxOwnCell bounds a plan or a definition, which unlike data is useless when cut.
const maxOwnCell = 32 << 20

const stateCanceled = "57014"

// exchange sends steps in one write, and reads all their answers. After a
// receiver's error the rest is skipped, and stopped on the server if it drags on.
func (c *conn) exchange(ctx context.Context, steps ...step) error {
	if c.lost {
		return wire.ErrConnectionLost
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.tx != nil {
		steps = c.tx.inSavepoints(steps)
	}
	out := c.out[:0]
	for i := range steps {
		if strings.IndexByte(steps[i].sql, 0) >= 0 {
			return &wire.ServerError{State: "22021", Message: "a statement cannot hold a NUL character"}
		}
		out = c.appendStep(out, &steps[i])
	}
	out = appendMessage(out, 'S')

	r := replies{conn: c, steps: steps, watch: c.watch(ctx)}
	_, err := c.stream.Write(out)
	if err == nil {
		err = r.readAll()
	}
	r.watch.end()
	if cap(out) <= maxSpare {
		c.out = out
	}
	if cap(c.in.spill) > maxSpare {
		c.in.spill = nil
	}
	switch {
	case err != nil:
		return c.lose(cmp.Or(context.Cause(ctx), err))
	case r.halted != nil:
		return r.halted
	case r.failure == nil:
		return nil
	case r.failure.State == stateCanceled && ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return r.failure
}

// replies reads the answers to a pipeline. Its steps are those not yet answered.
type replies struct {
	*conn
	steps []step
	watch *watch
	// failure is the server's error, and halted a receiver's.
	failure *wire.ServerError
	halted  error
}

// readAll fails only when the connection is of no more use.
func (r *replies) readAll() error {
	for {
		kind, size, err := r.in.header()
		if err != nil {
			return err
		}
		if kind == 'D' && len(r.steps) > 0 {
			if err := r.readRow(&r.steps[0], size); err != nil {
				return err
			}
			continue
		}
		limit := wire.MaxCell
		if kind == 'T' || kind == 't' {
			limit = maxDescription
		}
		body, err := r.in.body(size, limit)
		if err != nil {
			return err
		}
		if kind == 'Z' && len(r.steps) == 0 && len(body) == 1 {
			r.status = body[0]
			return nil
		}
		if err := r.handle(kind, body); err != nil {
			return err
		}
	}
}

func (r *replies) handle(kind byte, body []byte) error {
	switch kind {
	case 'N', 'S', 'A', '3': // a notice, a setting, a notification, or the answer to Close
		return nil
	case 'E':
		failure, fatal := readError(body)
		if fatal {
			return failure
		}
		r.failure, r.steps = failure, nil
		return nil
	}
	if len(r.steps) == 0 {
		return unexpected(kind)
	}
	s, done := &r.steps[0], false
	switch kind {
	case '1':
		if s.prepares != "" {
			r.prepared[s.sql] = s.prepares
		}
		done = s.phase == keepOnly
	case '2':
		done = s.phase == bindOnly
	case 't':
		var description pgproto3.ParameterDescription
		if s.parameters == nil || description.Decode(body) != nil {
			return errMalformed
		}
		*s.parameters = description.ParameterOIDs
	case 'n':
		done = s.phase == describeOnly
	case 'T':
		fields, err := readFields(body)
		if err != nil || s.result == nil || s.result.cells != nil {
			return errMalformed
		}
		if r.halted == nil {
			r.halt(s.result.describe(fields))
		}
		done = s.phase == describeOnly
	case 'C', 'I':
		done = true
		if s.tag != nil {
			*s.tag = string(bytes.TrimSuffix(body, []byte{0}))
		}
	default:
		return unexpected(kind)
	}
	if done {
		r.steps = r.steps[1:]
	}
	return nil
}

func unexpected(kind byte) error {
	return fmt.Errorf("the server sent an unexpected message of type %q", kind)
}

func (r *replies) readRow(s *step, size int) error {
	switch {
	case r.halted != nil || s.each == nil && (s.result == nil || s.result.full):
		_, err := r.in.body(size, 0)
		return err
	case s.each != nil:
		cells, limits := r.ownRow(s.width)
		if err := r.in.row(size, cells, limits); err != nil {
			return err
		}
		if slices.ContainsFunc(cells, func(cell wire.Cell) bool { return cell.Cut }) {
			r.halt(errors.New("a plan or a definition is longer than 32 MiB"))
			return nil
		}
		r.halt(s.each(cells))
		return nil
	case s.result.cells == nil:
		return errMalformed
	}
	if err := r.in.row(size, s.result.cells, s.result.limits); err != nil {
		return err
	}
	if err := s.result.decode(); err != nil {
		return err
	}
	r.halt(s.result.deliver())
	return nil
}

// ownRow returns room for a row of one of our own queries.
func (c *conn) ownRow(width int) ([]wire.Cell, []int) {
	for len(c.ownCells) < width {
		c.ownCells, c.ownLimits = append(c.ownCells, wire.Cell{}), append(c.ownLimits, maxOwnCell)
	}
	return c.ownCells[:width], c.ownLimits
}

func (r *replies) halt(err error) {
	if err != nil {
		r.halted = err
		r.watch.cancelSoon()
	}
}
