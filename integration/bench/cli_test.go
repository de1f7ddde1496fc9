package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
)

const cliGoal = 15 // milliseconds

// command times locksql from spawn to exit. The statement, if there is one, is its last argument.
func command(project *drive.Project, args ...string) contender {
	return func(sql string) ([]byte, time.Duration) {
		args := slices.Clip(args)
		if sql != "" {
			args = append(args, sql)
		}
		started := time.Now()
		output := project.Run(args...)
		return []byte(output.Stdout), time.Since(started)
	}
}

func timeCLI(t *testing.T, db *servers.Database) {
	project := shopProject(t, db)
	project.Console("--auto")
	out := newTable(t, "ms from spawn to exit", "p99", "median")
	row := func(s statement, verb string) {
		s.runs = 100
		got := race(t, s, command(project, verb))[0]
		out.row(s.name, figure(got.p99), against(got.median, cliGoal))
	}
	row(statement{name: "status", want: "tier read"}, "status")
	for _, s := range workload(t, "reads")[:2] {
		row(s, "query")
	}
}
