package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/wire"
)

// mostRows is where estimates saturate.
const mostRows = 1e30

// maxPlanDepth is above the 63 levels of SELECT that the servers allow.
const maxPlanDepth = 128

// step is one line of the tabular plan: a table that a SELECT reads.
type step struct {
	id                              int
	role, table, access, key, extra string
	// percent is the share of rows that pass the step's conditions.
	rows, percent float64
	// halved says that InnoDB would have given half its true figure for rows.
	halved bool
}

func (s step) says(note string) bool { return strings.Contains(s.extra, note) }

// source is the first SELECT behind a table such as <derived2> or <union2,5>, and zero for any other.
func (s step) source() (id int) {
	if strings.HasPrefix(s.table, "<") {
		_, _ = fmt.Sscanf(strings.TrimLeft(s.table, "<abcdefghijklmnopqrstuvwxyz_"), "%d", &id)
	}
	return id
}

// block is one SELECT, its tables in join order.
type block struct {
	steps []step
	// dependents run again for each of its rows.
	dependents []*unit
}

// unit is a query: one SELECT, or those of a set operation.
type unit struct {
	blocks             []*block
	role               role
	recursive          bool
	gathers, sortsRows bool
}

// role is what a select_type says.
type role struct{ derived, dependent, arm, result bool }

var roles = map[string]role{
	"SIMPLE": {}, "PRIMARY": {}, "INSERT": {}, "REPLACE": {}, "UPDATE": {}, "DELETE": {},
	"SUBQUERY": {}, "MATERIALIZED": {}, "DERIVED": {derived: true},
	"DEPENDENT SUBQUERY": {dependent: true}, "UNCACHEABLE SUBQUERY": {dependent: true},
	"DEPENDENT DERIVED": {derived: true, dependent: true}, "LATERAL DERIVED": {derived: true, dependent: true},
	"UNCACHEABLE DERIVED": {derived: true, dependent: true},
	"UNION":               {arm: true}, "INTERSECT": {arm: true}, "EXCEPT": {arm: true}, "RECURSIVE UNION": {arm: true},
	"DEPENDENT UNION": {arm: true, dependent: true}, "UNCACHEABLE UNION": {arm: true, dependent: true},
	"DEPENDENT INTERSECT": {arm: true, dependent: true}, "DEPENDENT EXCEPT": {arm: true, dependent: true},
	"UNCACHEABLE INTERSECT": {arm: true, dependent: true}, "UNCACHEABLE EXCEPT": {arm: true, dependent: true},
	"UNION RESULT": {result: true}, "INTERSECT RESULT": {result: true}, "EXCEPT RESULT": {result: true},
	"UNIT RESULT": {result: true}, "UNARY RESULT": {result: true}, "RESULT": {result: true},
}

// readPlan turns the tabular plan into the neutral tree.
func readPlan(steps []step, shape *statementShape) (*wire.Node, error) {
	independent, err := nest(steps)
	if err != nil {
		return nil, err
	}
	planner := planner{statementShape: shape, resultRows: map[int]float64{}, reduced: map[int]bool{}}
	// A stored result comes after the query that reads it, and is needed before.
	var once []*wire.Node
	for _, u := range slices.Backward(independent[1:]) {
		node := planner.subquery(u)
		once = append(once, node)
		planner.store(u, node)
	}
	root := planner.unit(independent[0], shape.top)
	if shape.write {
		if shape.literalRows > 0 {
			root.Rows = float64(shape.literalRows)
		}
		root = above(wire.OpModify, root)
		root.Relation = shape.target
	}
	root.Once = once
	return root, planner.err
}

// nest finds the tree in the lines, and returns the statement's own query and
// then those that run once. Lines come depth first, and a SELECT is numbered
// after the one that holds it.
func nest(steps []step) ([]*unit, error) {
	var independent, open []*unit
	var current *block
	for _, s := range steps {
		role, known := roles[s.role]
		if !known || len(open) > maxPlanDepth || len(open) == 0 && role != roles["PRIMARY"] && s.role != "UNION" {
			return nil, fmt.Errorf("%w: a SELECT of type %.32q", wire.ErrUnreadablePlan, s.role)
		}
		if role.result {
			u := resultOf(s, open)
			u.gathers, u.sortsRows, current = true, u.sortsRows || s.says("Using filesort"), nil
			continue
		}
		if current != nil && current.steps[0].id == s.id {
			current.steps = append(current.steps, s)
			continue
		}
		current = &block{steps: []step{s}}
		for len(open) > 1 && !open[len(open)-1].holds(s, role) {
			open = open[:len(open)-1]
		}
		if role.arm && len(open) > 0 {
			u := open[len(open)-1]
			u.blocks, u.recursive = append(u.blocks, current), u.recursive || s.role == "RECURSIVE UNION"
			continue
		}
		u := &unit{blocks: []*block{current}, role: role}
		if role.dependent {
			parent := open[len(open)-1].last()
			parent.dependents = append(parent.dependents, u)
		} else {
			independent = append(independent, u)
		}
		open = append(open, u)
	}
	if len(independent) == 0 {
		return nil, fmt.Errorf("%w: it is empty", wire.ErrUnreadablePlan)
	}
	return independent, nil
}

func (u *unit) last() *block { return u.blocks[len(u.blocks)-1] }

// holds reports whether s can be the unit's next arm, or a subquery of its last.
func (u *unit) holds(s step, role role) bool {
	return u.last().steps[0].id < s.id && (!role.arm || role.dependent || !u.role.dependent || u.role.derived)
}

// resultOf finds the unit that a RESULT line closes.
func resultOf(s step, open []*unit) *unit {
	first := s.source()
	// If another unit has taken its arms, only the outermost is safe to hold back.
	return open[max(slices.IndexFunc(open, func(u *unit) bool { return u.blocks[0].steps[0].id == first }), 0)]
}
