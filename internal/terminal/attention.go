package terminal

import "time"

// awayAfter is how long after the last key a question no longer counts as the follow-up to an answer.
const awayAfter = 2 * time.Second

const (
	saveTitle = "\x1b[22;2t"
	// The empty title is for terminals that cannot restore one: they go back to their own.
	restoreTitle      = "\x1b]2;\a\x1b[23;2t"
	startTitle        = "\x1b]2;"
	startNotification = "\x1b]9;"
)

// callHuman rings for a question that was just queued. Only the first to wait also raises a notification.
func (t *Terminal) callHuman(q *asked) {
	if q.Kind == AskTicket || time.Since(t.editor.last) > awayAfter {
		t.bell, t.notify = true, t.notify || len(t.questions) == 1
	}
}

func (t *Terminal) tickets() (count int) {
	for _, q := range t.questions {
		if q.Kind == AskTicket {
			count++
		}
	}
	return count
}

// waiting is the text of the title and the notification. It is made of fixed words and a count, so nothing that
// an agent or a database says can reach either.
func (t *Terminal) waiting() string {
	switch tickets := t.tickets(); {
	case tickets > 0:
		return "locksql: " + Count(tickets, "ticket") + " to decide"
	case len(t.questions) > 0:
		return "locksql: a question to answer"
	}
	return ""
}

// attention writes what calls the human to a frame. before is what was waiting at the last one.
func (c *canvas) attention(f *frame, before string) {
	switch {
	case f.waiting == before:
	case f.waiting == "":
		c.raw(restoreTitle)
	case before == "":
		c.raw(saveTitle)
		fallthrough
	default:
		c.raw(startTitle + f.waiting + "\a")
	}
	if f.notify && f.waiting != "" {
		c.raw(startNotification + f.waiting + "\a")
	}
	if f.bell {
		c.raw("\a")
	}
}
