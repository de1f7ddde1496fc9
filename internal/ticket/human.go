package ticket

import (
	"context"
	"errors"
	"strings"

	"github.com/locksql/locksql/internal/secret"
)

// Tone is how much attention a line asks for.
type Tone uint8

// The tones.
const (
	Normal Tone = iota
	Dim
	Warning
	Danger
)

// Role is what a fact is to its ticket. Whatever draws the ticket places the fact by it.
type Role uint8

// The roles.
const (
	// Finding is something to weigh before answering. Its tone says how grave it is.
	Finding Role = iota
	// Headline says in a sentence what an approval will change or release.
	Headline
	// Detail is background, and the first to give way where room is short.
	Detail
)

// Line is one line of text for the human.
type Line struct {
	Role Role
	Tone Tone
	Text string
}

// Table is rows shown to the human in clear.
type Table struct {
	Title   string
	Columns []string
	// Notes has, for each column of a Result, what it was computed from if that is masked, or "".
	Notes []string
	Rows  [][]Cell
}

// Cell is one value of a Table.
type Cell struct {
	Text string
	// Masked says that the agent did not get this value, and Reference what it got instead.
	Masked    bool
	Reference string
	// Was is the value that a Diff replaces with Text, if it does.
	Was *string
}

// ErrNoAnswer ends a question that the human left unanswered.
var ErrNoAnswer = errors.New("no answer from the human")

// Human is the person at the console. Implementations escape all text, are safe
// for concurrent use, and put questions one at a time.
type Human interface {
	// Say, ShowTable and ShowRun never wait for the terminal.
	Say(tone Tone, text string)
	ShowTable(table *Table)
	// ShowRun shows a statement that ran with no question, and by what authority.
	ShowRun(t *Ticket, authority string)
	// Ask returns a line, trimmed.
	Ask(ctx context.Context, prompt string) (string, error)
	// AskSecret returns a line exactly as typed, without echo.
	AskSecret(ctx context.Context, prompt string) (secret.Value, error)
}

// IsYes reports whether answer is y or yes.
func IsYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
