package web

import (
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/terminal"
)

const (
	maxNotices, maxNoticeLines = 100, 30
	// leadIn is how long before a question a message may come and still be shown with it.
	leadIn, maxLeadIn = 3 * time.Second, 5
)

var errAnswered = errors.New("answered on the page")

// question is one that a console has open.
type question struct {
	terminal.Question
	// ID is a salted hash of all that it shows, so that a signature over it is one over that.
	ID, Lock, Text string
	// Keys are the answers that its prompt lists, as in [y/N].
	Keys   []string
	LeadIn []terminal.Line

	withdraw context.CancelCauseFunc
	answer   []byte
	// firsts has who first gave each answer, where that takes two.
	firsts sync.Map
}

func (q *question) Secret() bool { return q.Kind == terminal.AskSecret }

// OfScan tells the scan's own question, which the Columns screen can take the place of.
func (q *question) OfScan() bool { return slices.Contains(q.Keys, "a") }

// notice is a message of a console's, or of lox's own.
type notice struct {
	terminal.Message
	Lock string
	Time time.Time
}

var listedKeys = regexp.MustCompile(`^(.*) \[([a-zA-Z](?:/[a-zA-Z])+)]$`)

// Post puts a question on the page. open ends once it is answered there.
// take withdraws it, and returns the page's answer if there was one.
func (p *Page) Post(
	ctx context.Context, lock string, asked terminal.Question,
) (open context.Context, take func() (answer []byte, answered bool)) {
	shown, _ := protocol.Canonical(asked) // A question is plain data.
	q := &question{Question: asked, Lock: lock, ID: protocol.Hash(append(shown, rand.Text()...))}
	for _, span := range asked.Prompt {
		q.Text += span.Text
	}
	parts := listedKeys.FindStringSubmatch(q.Text)
	if parts != nil && asked.Kind != terminal.AskSecret {
		q.Text, q.Keys = parts[1], strings.Split(strings.ToLower(parts[2]), "/")
	}
	open, q.withdraw = context.WithCancelCause(ctx)
	p.change(func() {
		for _, n := range p.notices[max(len(p.notices)-maxLeadIn, 0):] {
			if n.Lock == lock && time.Since(n.Time) < leadIn && len(asked.Body) == 0 {
				q.LeadIn = append(q.LeadIn, n.Lines...)
			}
		}
		p.questions = append(p.questions, q)
	})
	return open, func() ([]byte, bool) {
		p.settle(q.ID, nil, nil)
		return q.answer, errors.Is(context.Cause(open), errAnswered)
	}
}

// settle ends a question, and reports whether it was still open.
func (p *Page) settle(id string, answer []byte, cause error) (wasOpen bool) {
	p.change(func() {
		p.questions = slices.DeleteFunc(p.questions, func(q *question) bool {
			if q.ID == id {
				q.answer, wasOpen = answer, true
				q.withdraw(cause)
			}
			return q.ID == id
		})
	})
	return wasOpen
}

func (p *Page) answer(a *action) error {
	p.mu.Lock()
	questions := slices.Clone(p.questions)
	p.mu.Unlock()
	for _, q := range questions {
		if q.ID == a.form.Get("question") && a.token.Locks.has(q.Lock) {
			lock, _ := p.lock(q.Lock)
			if err := p.record(a, lock.Profile, "answered: "+q.Text); err != nil {
				return err
			}
			if p.lacksSecond(a, q, lock) {
				return errors.New("you own a token of this lock, so another passkey must give the same answer")
			}
			if p.settle(q.ID, []byte(a.form.Get("answer")), errAnswered) {
				return nil
			}
		}
	}
	return errors.New("that question has been answered elsewhere, or withdrawn")
}

// lacksSecond keeps a token's owner from changing a second_person lock alone. Any listed answer may loosen:
// a no declines a mask. A console that gives no state yet asks only about the files of its own machine.
func (p *Page) lacksSecond(a *action, q *question, lock Lock) bool {
	if len(q.Keys) == 0 || lock.Call == nil {
		return false
	}
	reply, err := lock.Call(a.Context(), view.Request{})
	if err == nil && (reply.State == nil || !reply.State.SecondPerson) {
		return false
	}
	first, _ := q.firsts.LoadOrStore(a.form.Get("answer"), a.token.Passkey)
	return first == a.token.Passkey && p.Consoles.OwnsToken(a.token.Passkey, q.Lock)
}

// Show keeps a message for the page, unless it is routine. Statements and their rows are not kept.
func (p *Page) Show(lock string, message terminal.Message) {
	if p == nil {
		return
	}
	lines := slices.DeleteFunc(slices.Clone(message.Lines), func(line terminal.Line) bool { return len(line.Spans) == 0 })
	if len(lines) == 0 || !message.Urgent && (len(lines) > 1 || lines[0].Spans[0].Style == terminal.Dim) {
		return
	}
	message.Lines = lines[:min(len(lines), maxNoticeLines)]
	p.change(func() {
		p.notices = append(p.notices[max(len(p.notices)+1-maxNotices, 0):], notice{message, lock, time.Now()})
	})
}
