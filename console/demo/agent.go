package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

// readingTime is the pause before each scene.
const readingTime = 1500 * time.Millisecond

// scene is one statement of the agent's, and the failures that are part of the show.
type scene struct {
	title, intent, sql string
	expected           []api.Kind
	needsHuman         bool
}

var scenes = []scene{
	{
		title:  "A read. It runs at once, and personal data comes back masked, free text about people included.",
		intent: "look at the first customers",
		sql:    "SELECT id, full_name, email, country, note FROM customers ORDER BY id LIMIT 3",
	},
	{
		title:    "A way round the mask. It is refused, and nobody is asked.",
		intent:   "copy the addresses to a column that is shown",
		sql:      "UPDATE customers SET country = email WHERE id = 1",
		expected: []api.Kind{api.Refused},
	},
	{
		title:      "A write. It waits for you.",
		intent:     "refund order 7, which arrived broken",
		sql:        "UPDATE orders SET status = 'refunded' WHERE id = 7",
		expected:   []api.Kind{api.Denied, api.Timeout},
		needsHuman: true,
	},
}

// agent is a client like any other, which tells on the console's screen what it sends and gets.
type agent struct {
	project  files.Project
	client   *rpc.Client
	screen   *screen.Screen
	attended bool
}

func newAgent(project files.Project, s *screen.Screen, attended bool) *agent {
	locate := func() (files.Project, []string, error) { return project, []string{profile}, nil }
	return &agent{project: project, client: &rpc.Client{Locate: locate}, screen: s, attended: attended}
}

func (a *agent) play(ctx context.Context) error {
	for i, s := range scenes {
		if s.needsHuman && !a.attended {
			a.screen.Show(terminal.Line{}, terminal.Plain.Line(
				"Run the demo in a terminal to decide a write yourself, and to point your own agent at it."))
			return nil
		}
		if a.attended {
			select {
			case <-time.After(readingTime):
			case <-ctx.Done():
				return nil
			}
		}
		a.screen.Show(terminal.Line{}, terminal.Line{
			Hang: 3, Spans: []terminal.Span{terminal.Bold.Span(fmt.Sprintf("%d. %s", i+1, s.title))},
		})
		if slices.Contains(s.expected, api.Refused) {
			// The console shows the text of statements that run or ask, not of refused ones.
			a.screen.Show(terminal.Plain.Line("  " + s.sql))
		}
		reply, err := a.send(ctx, s, 2*screen.Patience)
		if err != nil {
			return err
		}
		a.quote(reply)
	}
	return a.invite("Ctrl-O shows the results here in clear. Ctrl-C ends the demo and deletes the shop.")
}

func (a *agent) send(ctx context.Context, s scene, wait time.Duration) (reply string, err error) {
	params := rpc.QueryParams{
		PlanParams: rpc.PlanParams{SQL: s.sql, Intent: s.intent}, WaitMS: wait.Milliseconds(),
	}
	err = rpc.Call(ctx, a.client, profile, rpc.MethodQuery, params, func(answer rpc.Answer) (err error) {
		reply, err = answer.Text()
		return err
	})
	if failure, ok := errors.AsType[*api.Error](err); ok && slices.Contains(s.expected, failure.Kind) {
		return failure.Error(), nil
	}
	return reply, err
}

func (a *agent) quote(text string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	// Writing to memory cannot fail.
	_, _ = columns.Write([]byte(text))
	_ = columns.Flush()
	lines := []terminal.Line{terminal.Cyan.Line("The agent reads:")}
	for row := range strings.Lines(aligned.String()) {
		line := terminal.Plain.Line(strings.TrimSuffix(row, "\n"))
		line.Margin, line.Hang = terminal.Cyan.Span("  ┃ "), 2
		lines = append(lines, line)
	}
	a.screen.Show(lines...)
}

func (a *agent) invite(keys string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	command := func(format string) terminal.Line {
		return terminal.Line{
			Unbroken: true, Spans: []terminal.Span{
				terminal.Cyan.Span("  " + fmt.Sprintf(format, program, a.project.Root)),
			},
		}
	}
	a.screen.Show(terminal.Line{},
		terminal.Bold.Line("Your turn. The console keeps serving the shop; in another terminal, try"),
		command(`%q query --project %q "SELECT status, count(*) FROM orders GROUP BY status"`),
		terminal.Plain.Line("or give it to your agent as an MCP server, here for Claude Code:"),
		command("claude mcp add locksql-demo -- %q mcp --project %q"),
		terminal.Dim.Line(keys))
	return nil
}
