// Package placeholder fills in the values that a statement uses and the agent does not know:
// '${name}' is typed by the human, and '${r1.2.3}' is a masked cell of an earlier result.
// Values stay in memory, and only until the session ends.
package placeholder

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/queue"
	"github.com/locksql/locksql/proxy/report"
)

const (
	maxKept              = 256
	maxTypedPerStatement = 64
)

// Stores keeps each principal's values apart from every other's.
type Stores struct {
	Human ticket.Human

	// asking keeps a statement's questions together on the screen.
	asking  queue.Lock
	byOwner sync.Map
}

// Of returns a caller's store.
func (s *Stores) Of(caller ticket.Requester) *Store {
	store, found := s.byOwner.Load(caller.Principal)
	if !found {
		store, _ = s.byOwner.LoadOrStore(caller.Principal, &Store{all: s})
	}
	return store.(*Store)
}

// Forget drops a principal's values.
func (s *Stores) Forget(owner ticket.Principal) { s.byOwner.Delete(owner) }

// Clear drops everyone's.
func (s *Stores) Clear() { s.byOwner.Clear() }

// Store holds the values that the human chose to keep for one principal, and the cells that it can refer to.
type Store struct {
	References References

	all  *Stores
	mu   sync.Mutex
	kept map[keptName]string
}

// keptName belongs to one agent, so that another's '${email}' never means the same person.
type keptName struct{ session, name string }

func keyFor(caller ticket.Requester, name string) keptName {
	return keptName{session: caller.Session, name: name}
}

// Filled is the values of one statement's placeholders.
type Filled struct {
	values map[string]string
	// Typed lists the names whose value the human typed just now, and Reused those whose value was kept.
	Typed, Reused []string
	// Warnings tell the human of probing through cell references.
	Warnings []string
	// Unusable refuses the statement because of a referenced cell's value, so it waits for the decision.
	Unusable error
}

// Check refuses placeholders that cannot be filled, with no look at any value.
func (s *Store) Check(placeholders []analyzer.Placeholder) error {
	typed := map[string]bool{}
	for _, placeholder := range placeholders {
		cell, isReference := parseReference(placeholder.Name)
		if !isReference {
			typed[placeholder.Name] = true
		} else if _, _, err := s.References.lookup(cell); err != nil {
			return err
		}
	}
	if len(typed) > maxTypedPerStatement {
		return refusal.New(refusal.Placeholder, "the human would have to type more than %d values", maxTypedPerStatement)
	}
	return nil
}

// Request is a statement whose placeholders are to be filled.
type Request struct {
	Caller       ticket.Requester
	SQL          string
	Placeholders []analyzer.Placeholder
	// ProbeLimit is how many cells of one result can be filtered on, one by one, with no warning.
	ProbeLimit int
}

// Fill finds the value of each placeholder. It asks the human for every name that they did not choose to keep.
func (s *Store) Fill(ctx context.Context, request Request) (Filled, error) {
	filled := Filled{values: map[string]string{}}
	// One cell can be spelled in several ways, and counts once.
	references := map[Reference]bool{}
	for _, placeholder := range request.Placeholders {
		name := placeholder.Name
		if _, done := filled.values[name]; done {
			continue
		}
		reference, isReference := parseReference(name)
		value, isKept := s.keptValue(keyFor(request.Caller, name))
		switch {
		case isReference:
			cell, _, err := s.References.lookup(reference)
			if err != nil {
				return Filled{}, err
			}
			if !cell.usable {
				filled.Unusable = errUnusableCell(reference)
			}
			value, references[reference] = cell.value, true
		case isKept:
			filled.Reused = append(filled.Reused, name)
		default:
			filled.Typed = append(filled.Typed, name)
		}
		filled.values[name] = value
	}
	if len(references) == 1 {
		for only := range references {
			filled.Warnings = s.References.noteProbe(only, request.ProbeLimit)
		}
	}
	return filled, s.ask(ctx, request, filled)
}

func (s *Store) ask(ctx context.Context, request Request, filled Filled) error {
	if len(filled.Typed) == 0 {
		return nil
	}
	if err := s.all.asking.Acquire(ctx); err != nil {
		return err
	}
	defer s.all.asking.Release()
	agent := "The agent"
	if request.Caller.Kind == ticket.Token {
		agent += " with the " + request.Caller.Principal.String()
	}
	s.all.Human.Say(ticket.Normal, agent+" needs a value that it will not see, for: "+report.OneLine(request.SQL, report.MaxReason))
	for _, name := range filled.Typed {
		answer, err := s.all.Human.AskSecret(ctx, fmt.Sprintf("Value for ${%s}:", name))
		if err != nil {
			return err
		}
		filled.values[name] = strings.TrimSpace(string(answer.Reveal()))
		answer.Wipe()
		if filled.values[name] == "" {
			return fmt.Errorf("the human gave no value for ${%s}", name)
		}
	}
	return nil
}

func (s *Store) keptValue(key keptName) (value string, kept bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, kept = s.kept[key]
	return value, kept
}

// Keep lets the caller's later statements use the values that were typed for this one.
func (s *Store) Keep(caller ticket.Requester, filled Filled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept == nil || len(s.kept)+len(filled.Typed) > maxKept {
		s.kept = map[keptName]string{}
	}
	for _, name := range filled.Typed {
		s.kept[keyFor(caller, name)] = filled.values[name]
	}
}

// Forget drops the kept values that a statement used, so that they are asked for again.
func (s *Store) Forget(caller ticket.Requester, filled Filled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range filled.Reused {
		delete(s.kept, keyFor(caller, name))
	}
}

// Names writes placeholders' names as a statement does: ${a}, ${b}.
func Names(names ...[]string) string {
	return "${" + strings.Join(slices.Concat(names...), "}, ${") + "}"
}

// Bind puts the values into a statement, or into a query made from it, as literals.
func (f Filled) Bind(dialect syntax.Dialect, sql string) string {
	if len(f.values) == 0 {
		return sql
	}
	return syntax.MaskLiterals(dialect, sql, func(_ syntax.Span, literal string) (string, bool) {
		name, opens := strings.CutPrefix(literal, "${")
		name, closes := strings.CutSuffix(name, "}")
		value, known := f.values[name]
		return dialect.QuoteString(value), opens && closes && known
	})
}
