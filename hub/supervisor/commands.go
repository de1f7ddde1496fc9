package supervisor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

var help = [][2]string{
	{"Shift+Tab", "switch between auto and manual mode (or :mode)"},
	{":status [LOCK]", "show the connections, the limits and the grants"},
	{":review [LOCK]", "go through policy changes, the agent's proposals and new columns"},
	{":scan [LOCK]", "scan again every column that no rule names"},
	{":results [LOCK]", "show results here in clear, or stop (or Ctrl-O)"},
	{":unmask [LOCK]", "let the agent ask for unmasked output, or stop"},
	{":cancel [LOCK]", "cancel the heavy statements and the DDL that are running (or Ctrl-X)"},
	{":revoke [LOCK] [ID]", "end every grant, a lock's, or one"},
	{":undo [LOCK] [ID]", "list the recent changes, or undo one"},
	{":start [LOCK]", "start stopped locks, and those added since"},
	{":stop [LOCK]", "end a lock's session"},
	{":web", "print a new link to the page"},
	{":quit", "stop every console and the hub (or Ctrl-C)"},
}

// handleInput acts on the human's keys and commands until the run ends.
func (s *supervisor) handleInput() {
	for {
		select {
		case <-s.life.Done():
			return
		case words := <-s.fromPage:
			s.command(words)
		case event := <-s.device.Events():
			switch event.Kind {
			case terminal.EventQuit:
				s.end(errQuit)
			case terminal.EventShiftTab:
				s.flipMode(event.Asking)
			case terminal.EventCtrlO:
				l := s.only(s.all(), ":results")
				if l != nil {
					l.send(event)
				}
			case terminal.EventCtrlX:
				s.command([]string{":cancel"})
			default:
				s.command(strings.Fields(strings.ToLower(event.Command)))
			}
		}
	}
}

func (s *supervisor) command(words []string) {
	if len(words) == 0 {
		return
	}
	verb, rest, locks := words[0], words[1:], s.all()
	if verb == ":start" {
		s.fail(s.startDeclared(rest))
		return
	}
	if len(rest) > 0 {
		named := s.find(rest[0])
		if named != nil {
			locks, rest = []*lock{named}, rest[1:]
		} else if verb != ":revoke" && verb != ":undo" {
			s.say(ticket.Normal, "no lock is called "+rest[0])
			return
		}
	}
	switch verb {
	case ":status", ":revoke":
		for _, l := range locks {
			l.command(verb, rest)
		}
	case ":review", ":scan", ":results", ":unmask", ":undo":
		l := s.only(locks, verb)
		if l != nil {
			l.command(verb, rest)
		}
	case ":cancel":
		busy := slices.DeleteFunc(slices.Clone(locks), func(l *lock) bool { return l.current().progress == "" })
		if len(busy) == 0 {
			busy = locks
		}
		l := s.only(busy, verb)
		if l != nil {
			l.command(verb, rest)
		}
	case ":stop":
		l := s.only(locks, verb)
		if l != nil && l.current().stop != nil {
			l.current().stop()
		}
	case ":web":
		if s.page == nil {
			s.say(ticket.Normal, "there is no page: `lox run --web` serves it")
		} else {
			s.screen.Reply(s.page.Invitation(true)...)
		}
	case ":mode":
		s.flipMode(false)
	case ":quit", ":q":
		s.end(errQuit)
	case ":help", ":?":
		s.screen.Reply(screen.Help(help, 21)...)
	default:
		s.say(ticket.Dim, "that is not a command, and no question is open; :help lists the commands")
	}
}

func (l *lock) command(verb string, arguments []string) {
	state := l.current().state
	if state != serving {
		l.say(ticket.Normal, "the console is "+string(state))
		return
	}
	l.send(terminal.Event{Kind: terminal.EventCommand, Command: strings.Join(append([]string{verb}, arguments...), " ")})
}

// only returns the one lock that a command is for, or says that it must be named.
func (s *supervisor) only(locks []*lock, verb string) *lock {
	if len(locks) == 1 {
		return locks[0]
	}
	var choices []string
	for _, l := range locks {
		choices = append(choices, verb+" "+l.name)
	}
	s.say(ticket.Normal, "name the lock: "+strings.Join(choices, ", "))
	return nil
}

// startDeclared starts the named locks, or all, as the workspace now declares them.
func (s *supervisor) startDeclared(names []string) error {
	declared, err := workspace.Read(s.Project)
	if err == nil {
		err = s.declare(declared)
	}
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = declared.Names()
	}
	var locks []*lock
	for _, name := range names {
		profile, err := declared.Profile(name)
		if err != nil {
			return err
		}
		l := s.find(name)
		if l.current().state == stopped {
			l.change(func(v *lockState) { v.profile = profile })
			locks = append(locks, l)
		}
	}
	if len(locks) == 0 {
		s.say(ticket.Normal, "nothing is stopped")
	}
	s.start(locks...)
	return nil
}

// flipMode never turns auto mode on while a console's own question waits.
func (s *supervisor) flipMode(asking bool) {
	auto := !s.hub.Auto()
	if auto && asking {
		s.say(ticket.Normal, "answer the question first")
		return
	}
	s.fail(s.SetAuto(auto))
}

// SetAuto turns auto mode on only once that is audited, and off whatever happens.
// Each console then records the change for its own profile, and says when it has taken effect.
func (s *supervisor) SetAuto(auto bool) error {
	name := "manual"
	if auto {
		name = "auto"
	}
	err := s.audit.AppendSynced(audit.Record{
		Event: audit.Mode, Decision: name, DecidedBy: "human", Reason: "lox run in " + s.Project.Root,
	})
	if err != nil {
		err = fmt.Errorf("the audit log cannot be written: %w", err)
		if auto {
			return err
		}
	}
	s.hub.SetAuto(auto)
	s.redraw()
	return err
}

// redraw fills the status row: the mode, then each lock with the warnings from its own row.
// The progress line is that of the first lock that has one.
func (s *supervisor) redraw() {
	s.drawing.Lock()
	defer s.drawing.Unlock()
	row := []terminal.Span{terminal.Bold.Span("lox")}
	add := func(gap string, span terminal.Span) { row = append(row, terminal.Dim.Span(gap), span) }
	sameUser, autoMode := terminal.Red.Span("SAME USER"), terminal.Yellow.Span("mode AUTO")
	if !s.Separated {
		add(" · ", sameUser)
	}
	if s.hub.Auto() {
		add(" · ", autoMode)
	} else {
		add(" · ", terminal.Plain.Span("mode manual"))
	}
	progress := ""
	for _, l := range s.all() {
		v := l.current()
		if progress == "" && v.progress != "" {
			progress = l.name + " " + v.progress
		}
		add(" │ ", terminal.Bold.Span(l.name))
		if v.state != serving {
			add(" ", terminal.Dim.Span(string(v.state)))
		}
		if v.attached {
			add(" ", terminal.Cyan.Span("attached"))
		}
		for _, span := range v.status {
			stressed := slices.Contains([]terminal.Style{terminal.Yellow, terminal.Red, terminal.Alarm}, span.Style)
			if stressed && span != sameUser && span != autoMode {
				add(" ", span)
			}
		}
	}
	s.device.SetProgress(progress)
	s.device.SetStatus(row)
	s.page.Changed()
}
