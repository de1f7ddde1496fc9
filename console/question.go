package console

import (
	"context"

	"github.com/locksql/locksql/internal/terminal"
)

// announcingDevice is a device whose start-up questions clients can read, so that an agent
// does not ask for a console that only waits for an answer. Later questions run notify_command.
type announcingDevice struct {
	terminal.Device
	console *console
}

func (p announcingDevice) Ask(ctx context.Context, question terminal.Question) ([]byte, error) {
	c := p.console
	if !c.serving.Load() && c.Profile != "" {
		prompt := ""
		for _, span := range question.Prompt {
			prompt += span.Text
		}
		// A directory that cannot be written is reported when the console listens.
		if remove, err := c.Isolation.Place.PostQuestion(c.Project, c.Profile, prompt, c.Isolation.Access); err == nil {
			defer remove()
		}
	}
	if question.Kind != terminal.AskTicket {
		defer p.console.notifyOf(questionWaits)()
	}
	return p.Device.Ask(ctx, question)
}
