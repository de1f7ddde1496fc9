package postgres

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Citus shows a distributed statement as one node with fixed figures, which holds the plans of its workers' tasks.

// maxExplainedTasks bounds how many tasks are planned one by one. Past it, the first stands for all.
const maxExplainedTasks = 256

// tasksNode is our own type of node, for tasks that each run to their end.
const tasksNode = "Tasks"

// passSettingsOn has Citus repeat each later SET LOCAL on its workers. It never passes on set_config.
var passSettingsOn = step{sql: "SET LOCAL citus.propagate_set_commands = 'local'"}

var explainAllTasks = step{sql: "SET LOCAL citus.explain_all_tasks = on"}

// citusPlan is the part of a node that Citus adds.
type citusPlan struct {
	Distributed *struct {
		Subplans []struct{ PlannedStmt []planEntry }
		Job      struct {
			Count float64 `json:"Task Count"`
			Tasks []struct {
				Plans [][]planEntry `json:"Remote Plan"`
			}
		}
	} `json:"Distributed Query"`
	// Select and Source give the rows of an INSERT or a MERGE that passes through the coordinator.
	Select []planEntry `json:"Select Query"`
	Source []planEntry `json:"Source Query"`

	// copies is how many tasks each of a tasksNode's stands for, and onShard marks the nodes below it.
	copies  float64
	onShard bool
}

// unfoldTasks makes the workers' plans ordinary children, and returns the cost that they add.
func unfoldTasks(p *planNode) (added float64) {
	if p == nil {
		return 0
	}
	for _, entry := range slices.Concat(p.Select, p.Source) {
		p.Type, p.Plans = "ModifyTable", append(p.Plans, entry.Plan)
	}
	for _, sub := range p.Plans {
		added += unfoldTasks(sub)
	}
	if p.Distributed != nil {
		added += adoptTasks(p)
	} else if added > 0 && len(p.Plans) == 1 && p.Type != "ProjectSet" {
		// The coordinator planned its own steps for a fixed number of rows.
		p.Rows = min(p.Rows, p.Plans[0].Rows)
	}
	p.Startup, p.Total = p.Startup+added, p.Total+added
	return added
}

func adoptTasks(p *planNode) (cost float64) {
	job := p.Distributed.Job
	// The tasks of a join that repartitions its tables are not shown, so it stays a scan of unknown size.
	if len(job.Tasks) > 0 || job.Count == 0 {
		p.Type, p.Rows, p.copies = tasksNode, 0, job.Count/float64(max(len(job.Tasks), 1))
	}
	for _, task := range job.Tasks {
		for _, entry := range slices.Concat(task.Plans...) {
			p.Plans = append(p.Plans, entry.Plan)
			if entry.Plan != nil {
				nameShards(entry.Plan)
				p.Rows, cost = p.Rows+entry.Plan.Rows*p.copies, cost+entry.Plan.Total*p.copies
			}
		}
	}
	for _, subplan := range p.Distributed.Subplans {
		for _, entry := range subplan.PlannedStmt {
			p.Plans = append(p.Plans, entry.Plan)
			if entry.Plan != nil {
				unfoldTasks(entry.Plan)
				entry.Plan.Relationship, cost = "InitPlan", cost+entry.Plan.Total
			}
		}
	}
	return cost
}

// nameShards gives the shards and their indexes in a task the names that the catalog knows.
func nameShards(p *planNode) {
	if p == nil {
		return
	}
	withoutID := func(name string) string { return strings.TrimSuffix(strings.TrimRight(name, "0123456789"), "_") }
	p.Table, p.Index, p.onShard = withoutID(p.Table), withoutID(p.Index), true
	for _, sub := range p.Plans {
		nameShards(sub)
	}
}

// hidesTasks reports whether a plan leaves out tasks that are few enough to ask for. Shards differ in size.
func (p *planNode) hidesTasks() bool {
	return p.copies > 1 && p.Distributed.Job.Count <= maxExplainedTasks
}

// workerAccess repeats for Citus's workers the limits of accessSettings that keep rows out of an index's order.
func (c *conn) workerAccess(access catalog.Access) []step {
	switch {
	case c.citus && access.NoIndexScans:
		return []step{passSettingsOn, {sql: "SET LOCAL enable_indexscan = off"}, {sql: "SET LOCAL enable_seqscan = on"}}
	case c.citus && access.NoIndexOnlyScans:
		return []step{passSettingsOn, {sql: "SET LOCAL enable_indexonlyscan = off"}}
	}
	return nil
}
