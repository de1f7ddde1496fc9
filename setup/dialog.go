// Package setup takes a project from nothing to a profile that a console can
// serve: the questions, the profile's text, and the steps of `locksql setup`.
//
// A Draft comes from a URL (target.go, url.go) or from questions (wizard.go), and is checked and written by
// profile.go. Of the subpackages, machine makes the accounts and folders, agents edits the files of agent
// clients, and doctor checks all of it.
package setup

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// Dialog asks ordinary questions line by line, and leaves the terminal as it is for sudo.
type Dialog struct {
	lines *bufio.Scanner
	out   io.Writer
	// Err is set once the input has ended; every later answer is empty.
	Err error
}

// NewDialog reads answers from in.
func NewDialog(in io.Reader, out io.Writer) *Dialog {
	return &Dialog{lines: bufio.NewScanner(in), out: out}
}

// Say prints text, escaped line by line.
func (d *Dialog) Say(format string, args ...any) { terminal.Say(d.out, format, args...) }

// Ask returns the answer, or usual for an empty one.
func (d *Dialog) Ask(question, usual string) string {
	if usual != "" {
		question += " [" + usual + "]"
	}
	return cmp.Or(d.read(question+":"), usual)
}

// Choose asks until the answer is one of the choices. An empty answer takes the first.
func (d *Dialog) Choose(question string, choices ...string) string {
	for {
		answer := strings.ToLower(d.Ask(question+" ("+files.Alternatives(choices)+")", choices[0]))
		if slices.Contains(choices, answer) {
			return answer
		}
	}
}

// Confirm asks a question of yes or no.
func (d *Dialog) Confirm(question string, usual bool) bool {
	choices := " [y/N]"
	if usual {
		choices = " [Y/n]"
	}
	answer := d.read(question + choices)
	return ticket.IsYes(answer) || answer == "" && usual && d.Err == nil
}

func (d *Dialog) read(prompt string) string {
	if d.Err != nil {
		return ""
	}
	_, _ = fmt.Fprint(d.out, terminal.Escape(prompt), " ")
	if !d.lines.Scan() {
		d.Err = cmp.Or(d.lines.Err(), errors.New("stopped: the question got no answer"))
		d.Say("")
	}
	return strings.TrimSpace(d.lines.Text())
}
