// Package doctor checks a set-up from the calling account, and repairs what is safe to repair.
package doctor

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/setup/agents"
)

// Status is how a check came out.
type Status string

// The outcomes. Only Fail makes a set-up not OK.
const (
	Pass Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Check is one finding.
type Check struct {
	Name   string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix says what to do, for a check that did not pass.
	Fix    string  `json:"fix,omitempty"`
	Repair *Repair `json:"-"`
}

// Repair is a change that doctor can make. Checks with one cause share one.
type Repair struct {
	Text string
	Run  func(context.Context) error
}

// Options says what to check. An empty Profile means all of them.
type Options struct {
	Project files.Project
	Profile string
}

type exam struct {
	Options
	accounts system.Accounts
	// separated says that accounts is complete.
	separated bool
	checks    []Check
}

// Run makes every check that applies, and changes nothing.
func Run(ctx context.Context, options Options) []Check {
	e := &exam{Options: options}
	e.checkMachine(ctx)
	if e.asAgent() && agents.Wanted(e.Project) {
		e.checkWiring()
	}
	if e.Project.Root != "" {
		e.checkProject()
	}
	e.checkProfiles(ctx)
	return e.checks
}

// Gateway takes the place of Run for an agent that has only a gateway's address and a token.
func Gateway(ctx context.Context, client *rpc.Client) []Check {
	e := &exam{}
	overview, err := client.Overview(ctx, "")
	if err != nil {
		e.add(Fail, "gateway", err.Error(), "check LOCKSQL_URL and LOCKSQL_TOKEN", nil)
	}
	for _, state := range overview.Profiles {
		if state.Running {
			e.pass("gateway", "the token reaches the profile "+state.Profile)
		} else {
			e.add(Fail, "gateway", state.Error, "ask the gateway's operator to start it", nil)
		}
	}
	return e.checks
}

func (e *exam) pass(name, detail string) { e.add(Pass, name, detail, "", nil) }

func (e *exam) add(status Status, name, detail, fix string, repair *Repair) {
	e.checks = append(e.checks, Check{Name: name, Status: status, Detail: detail, Fix: fix, Repair: repair})
}

func (e *exam) asConsole() bool { return e.separated && os.Geteuid() == e.accounts.ConsoleUID }

// asAgent says that the caller may be the account that runs agents.
func (e *exam) asAgent() bool { return !e.asConsole() && os.Geteuid() != 0 }

// OK reports whether no check failed.
func OK(checks []Check) bool {
	return !slices.ContainsFunc(checks, func(check Check) bool { return check.Status == Fail })
}

// Repairs lists the repairs that checks offer, each once.
func Repairs(checks []Check) (repairs []*Repair) {
	for _, check := range checks {
		if check.Repair != nil && !slices.Contains(repairs, check.Repair) {
			repairs = append(repairs, check.Repair)
		}
	}
	return repairs
}

// Print writes the checks and their counts.
func Print(out io.Writer, checks []Check) {
	marks, counts := map[Status]string{Pass: "✓", Warn: "▲", Fail: "✗"}, map[Status]int{}
	for _, check := range checks {
		counts[check.Status]++
		_, _ = fmt.Fprintln(out, marks[check.Status], terminal.Escape(check.Name+": "+check.Detail))
		if check.Fix != "" {
			_, _ = fmt.Fprintln(out, "    →", terminal.Escape(check.Fix))
		}
	}
	_, _ = fmt.Fprintf(out, "\n%d ok, %s, %d failed\n",
		counts[Pass], terminal.Count(counts[Warn], "warning"), counts[Fail])
}
