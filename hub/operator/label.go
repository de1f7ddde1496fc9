package operator

import (
	"context"
	"slices"

	"github.com/locksql/locksql/internal/terminal"
)

// Labelled is a device on which every line starts with the name of its lock.
type Labelled struct {
	terminal.Device
	Label string
}

func (l Labelled) lines(lines []terminal.Line) []terminal.Line {
	lines = slices.Clone(lines)
	for i, line := range lines {
		switch {
		case line.Margin.Text != "" || line.Ruled:
			lines[i].Margin.Text = l.Label + line.Margin.Text
		case len(line.Spans) > 0:
			lines[i].Margin = terminal.Dim.Span(l.Label)
		}
	}
	return lines
}

// Show implements terminal.Device.
func (l Labelled) Show(message terminal.Message) {
	message.Lines = l.lines(message.Lines)
	l.Device.Show(message)
}

// Ask implements terminal.Device.
func (l Labelled) Ask(ctx context.Context, question terminal.Question) ([]byte, error) {
	label := terminal.Dim.Span(l.Label)
	if question.Kind == terminal.AskTicket && len(question.Prompt) > 0 {
		label.Style = question.Prompt[0].Style
	}
	question.Body, question.Prompt = l.lines(question.Body), append([]terminal.Span{label}, question.Prompt...)
	return l.Device.Ask(ctx, question)
}

// Size implements terminal.Device.
func (l Labelled) Size() terminal.Size {
	size := l.Device.Size()
	if size.Columns > 0 {
		size.Columns = max(size.Columns-terminal.Width(l.Label), 1)
	}
	return size
}
