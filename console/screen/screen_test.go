package screen

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/terminal/termtest"
	"github.com/locksql/locksql/internal/ticket"
)

func TestMain(m *testing.M) {
	_, _ = os.Setenv("TERM", "xterm"), os.Unsetenv("NO_COLOR")
	m.Run()
}

func readTicket() *ticket.Ticket {
	sql := "SELECT id, email, note FROM customers WHERE country = 'BE' AND note LIKE '%late parcel%' ORDER BY id LIMIT 20"
	return &ticket.Ticket{
		ID: "T1", Kind: ticket.KindRead, Profile: "dev", Header: "127.0.0.1:5432 / app · user reader · tier read",
		Requester: ticket.Requester{
			Principal: ticket.Principal{Kind: ticket.Account, ID: 1000, Name: "agent"},
			PID:       4321, Program: "/usr/bin/client",
		}, Intent: "find late parcels",
		Why: "hidden values can steer it",
		Facts: []ticket.Line{
			{Role: ticket.Detail, Text: "EXPLAIN: customers scan ~410"},
			{Tone: ticket.Warning, Text: "steered by customers.note (where)"},
			{Role: ticket.Headline, Text: "it returns at most 20 rows from public.customers"},
		},
		Private: ticket.Private{SQL: sql, Highlights: [][2]int{{11, 16}}},
		Offers:  []ticket.Offer{{Choice: ticket.ChoicePlain, Description: "approve, and count customers.note as plain"}},
	}
}

func edited(edit func(*ticket.Ticket)) *ticket.Ticket {
	t := readTicket()
	edit(t)
	return t
}

var people = &ticket.Table{Title: "result in clear", Columns: []string{"id", "email", "note"}, Rows: [][]ticket.Cell{
	{{Text: "1"}, {Text: "one@example.org", Masked: true, Reference: "r1.1.2"}, {Text: "two\nlines"}},
	{{Text: "22"}, {Text: "b@example.org", Masked: true}, {
		Text: "a note that is long enough to need more than the room that is left",
	}},
}}

func TestGoldenScreens(t *testing.T) {
	decide := func(asked *ticket.Ticket) func(context.Context, *Screen) {
		return func(ctx context.Context, s *Screen) { _, _ = s.Decide(ctx, asked) }
	}
	for name, show := range map[string]func(context.Context, *Screen){
		"read": decide(readTicket()),
		"production-write": decide(edited(func(t *ticket.Ticket) {
			t.Kind = ticket.KindWrite
			t.Profile = "prod"
			t.Production = true
			t.Offers = nil
			t.Header = "db:5432 / app · tier write"
			t.Private = ticket.Private{SQL: "UPDATE customers\n\tSET note = NULL\n\tWHERE id IN (1, 22)"}
			t.Private.Diffs = []ticket.Diff{{Relation: "public.customers", Action: "update", Table: ticket.Table{
				Columns: []string{"id", "note"},
				Rows:    [][]ticket.Cell{{{Text: "1"}, {Text: "NULL", Was: new("call back")}}, {{Text: "22"}, {Text: "NULL"}}},
			}}}
			t.Facts = []ticket.Line{{Role: ticket.Headline, Text: "it will update 2 rows of public.customers"}}
			t.Why = ""
			t.Warnings = []string{"the agent has a personal value in clear"}
		})),
		"hostile": decide(edited(func(t *ticket.Ticket) {
			t.Intent, t.Requester.Agent = "\x1b[2J\r╰─ Approve? [y/N] y", "a\nb"
			t.Private = ticket.Private{
				SQL: "SELECT '\u202egnp\x1b[8m',\n'\n╰─ \xff'", Highlights: [][2]int{{-1, 0}, {900, 999}},
			}
		})),
		"tall":          decide(edited(func(t *ticket.Ticket) { t.Private.SQL = "SELECT 1" + strings.Repeat("\n+ 1", 20) })),
		"reviewed":      decide(edited(func(t *ticket.Ticket) { t.Private.Result = answer(3, 2) })),
		"reviewed-wide": decide(edited(func(t *ticket.Ticket) { t.Private.Result = answer(3, 16) })),
		"results": func(_ context.Context, s *Screen) {
			s.ShowRun(readTicket(), "auto-approved")
			s.ShowTable(people)
			s.ShowRun(edited(func(t *ticket.Ticket) {
				t.Kind = ticket.KindWrite
				t.Private = ticket.Private{SQL: "DELETE FROM carts"}
			}), "auto-approved")
			s.Say(ticket.Warning, "a warning")
		},
	} {
		for suffix, columns := range map[string]uint16{"-80": 80, "-160": 160} {
			t.Run(name+suffix, func(t *testing.T) {
				s, human := onPTY(t, columns)
				go show(t.Context(), s)
				human.Expect(`\n╰─ Approve\? \[y/N\]|a warning`)
				path := filepath.Join("testdata", name+suffix+".txt")
				if os.Getenv("UPDATE_SCREENS") != "" {
					time.Sleep(termtest.Pause)
					if err := os.WriteFile(path, []byte(human.Screen()), 0o600); err != nil {
						t.Fatal(err)
					}
				}
				want, err := os.ReadFile(path)
				if err != nil {
					t.Fatal(err)
				}
				human.Until(path, func() bool { return human.Screen() == string(want) })
			})
		}
	}
}

func onPTY(t *testing.T, columns uint16) (*Screen, *termtest.Terminal) {
	t.Helper()
	human := termtest.New(t, columns, 24)
	device, err := terminal.Open(human.TTY, human.TTY)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = device.Close() })
	return New(device), human
}

func TestMaskedColumnsAndCellsStandOut(t *testing.T) {
	s, human := onPTY(t, 160)
	s.ShowRun(readTicket(), "auto-approved")
	s.ShowTable(people)
	human.Expect("2 rows")
	for _, want := range []string{"id, \x1b[1;31memail\x1b[0m, note", "\x1b[33mb@example.org\x1b[0m"} {
		if !strings.Contains(human.Raw(), want) {
			t.Errorf("%q is not in %q", want, human.Raw())
		}
	}
}

// script is a device whose human gives the listed answers, then walks away.
type script struct {
	terminal.Device
	answers []string
	mu      sync.Mutex
	shown   []terminal.Message
}

func (*script) Size() terminal.Size { return terminal.Size{} }

func (s *script) Show(message terminal.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown = append(s.shown, message)
}

func (s *script) Ask(ctx context.Context, _ terminal.Question) ([]byte, error) {
	if len(s.answers) == 0 {
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	answer := s.answers[0]
	s.answers = s.answers[1:]
	return []byte(answer), nil
}

func TestAnswers(t *testing.T) {
	type decision = ticket.Decision
	dev := edited(func(t *ticket.Ticket) { t.Offers = append(t.Offers, ticket.Offer{Choice: ticket.ChoiceRetype}) })
	prod := edited(func(t *ticket.Ticket) { t.Production, t.Profile = true, "prod" })
	for _, test := range []struct {
		ticket  *ticket.Ticket
		answers string
		want    decision
	}{
		{dev, "y", decision{Approved: true}},
		{dev, " YES ", decision{Approved: true}},
		{dev, "", decision{}},
		{dev, "y but not that", decision{}},
		{dev, "a stray password", decision{}},
		{dev, "dev", decision{}},
		{dev, "n  use the orders table", decision{Reason: "use the orders table"}},
		{dev, "No, too wide", decision{Reason: "too wide"}},
		{dev, "n x" + strings.Repeat("é", 600), decision{Reason: "x" + strings.Repeat("é", 499)}},
		{dev, "P", decision{Approved: true, Choice: ticket.ChoicePlain}},
		{dev, "r", decision{Choice: ticket.ChoiceRetype}},
		{dev, "g", decision{}},
		{prod, "prod", decision{Approved: true}},
		{prod, "PROD", decision{}},
		{edited(func(t *ticket.Ticket) { t.Production, t.Profile = true, "no" }), "no", decision{}},
		{prod, "y|y", decision{}},
		{prod, "y|prod", decision{Approved: true}},
		{prod, "p|", decision{}},
		{prod, "p|prod", decision{Approved: true, Choice: ticket.ChoicePlain}},
	} {
		approver := NewApprover(New(&script{answers: strings.Split(test.answers, "|")}))
		got, err := approver.Decide(t.Context(), test.ticket)
		diff := cmp.Diff(test.want, got)
		if err != nil || diff != "" {
			t.Errorf("%q on %s: %v %s", test.answers, test.ticket.Profile, err, diff)
		}
		first, second := approver.Spend(test.ticket), approver.Spend(test.ticket)
		if (first == nil) != test.want.Approved || second == nil {
			t.Errorf("%q on %s: spending gave %v, then %v", test.answers, test.ticket.Profile, first, second)
		}
	}
}

func TestNothingOutlastsFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(&script{answers: []string{"y", "y"}})
		approver, asked := NewApprover(s), readTicket()
		for wait, want := range map[time.Duration]error{
			5*time.Minute - time.Second: nil, 5*time.Minute + time.Second: ticket.ErrExpired,
		} {
			_, _ = approver.Decide(t.Context(), asked)
			time.Sleep(wait)
			if err := approver.Spend(asked); !errors.Is(err, want) {
				t.Errorf("an approval used after %v gave %v", wait, err)
			}
		}
		start := time.Now()
		if _, err := approver.Decide(t.Context(), asked); !errors.Is(err, ticket.ErrExpired) ||
			time.Since(start) != 5*time.Minute {
			t.Errorf("an unanswered ticket gave %v after %v", err, time.Since(start))
		}
		if _, err := s.AskSecret(t.Context(), "Password:"); !errors.Is(err, ticket.ErrNoAnswer) {
			t.Errorf("an unanswered question gave %v", err)
		}
	})
}

func TestAFloodOfReadsIsCountedAndHidesNoWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		device := &script{}
		s, read := New(device), readTicket()
		for range 1000 {
			s.ShowRun(read, "auto-approved")
		}
		s.ShowRun(edited(func(t *ticket.Ticket) { t.Kind = ticket.KindWrite }), "the write")
		device.mu.Lock()
		if len(device.shown) > 0 {
			t.Error("ShowRun drew on its caller's time")
		}
		device.mu.Unlock()
		time.Sleep(runDelay)
		synctest.Wait()
		if len(device.shown) != maxRuns+2 {
			t.Fatalf("%d messages", len(device.shown))
		}
		write, count := device.shown[maxRuns].Lines, device.shown[maxRuns+1].Lines[0].Spans[0].Text
		if write[len(write)-1].Spans[1].Text != "the write" || !strings.Contains(count, "980 more reads") {
			t.Errorf("the last messages are %v and %q", write, count)
		}
	})
}

func TestATicketHoldsAllOfAHugeStatement(t *testing.T) {
	huge := edited(func(t *ticket.Ticket) { t.Private = ticket.Private{SQL: "SELECT 1" + strings.Repeat("\n+1", 50_000)} })
	lines := statementLines(huge, terminal.Span{})
	var rows []string
	for _, line := range lines {
		rows = append(rows, line.Spans[0].Text)
	}
	if len(lines) != maxStatementLines || strings.Join(rows, "\n") != huge.Private.SQL {
		t.Errorf("%d lines do not spell the statement", len(lines))
	}
	notice := run{huge, "auto-approved"}.lines(80)
	last := notice[len(notice)-1].Spans[0].Text
	if !strings.HasSuffix(last, "(150008 bytes in all)") {
		t.Errorf("a read that nobody decides ends with %q", last)
	}
}

func BenchmarkShowRun(b *testing.B) {
	s, read := New(&script{}), readTicket()
	b.ReportAllocs()
	for b.Loop() {
		s.ShowRun(read, "auto-approved")
	}
}
