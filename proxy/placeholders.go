package proxy

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
)

const (
	maxTypedValues       = 256
	maxTypedPerStatement = 64
)

// typedValues holds, in memory only, what the human typed for each name.
type typedValues struct {
	// asking keeps two tickets from asking for one name.
	asking turn

	mu     sync.Mutex
	byName map[string]string
}

func (v *typedValues) get(name string) (value string, known bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	value, known = v.byName[name]
	return value, known
}

func (v *typedValues) set(name, value string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byName == nil || len(v.byName) == maxTypedValues {
		v.byName = map[string]string{}
	}
	v.byName[name] = value
}

func (v *typedValues) forget(names map[string]bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for name := range names {
		delete(v.byName, name)
	}
}

func (v *typedValues) forgetAll() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.byName = nil
}

// typedNames is the set of the statement's placeholders that are no cell references.
func (p *plan) typedNames() map[string]bool {
	names := map[string]bool{}
	for _, placeholder := range p.analysis.Placeholders {
		if _, isReference := parseReference(placeholder.Name); !isReference {
			names[placeholder.Name] = true
		}
	}
	return names
}

// checkPlaceholders refuses, with no look at any value, placeholders that cannot be filled.
func (g *Gate) checkPlaceholders(p *plan) error {
	for _, placeholder := range p.analysis.Placeholders {
		if name, isReference := parseReference(placeholder.Name); isReference {
			if _, _, err := g.references.lookup(name); err != nil {
				return err
			}
		}
	}
	if len(p.typedNames()) > maxTypedPerStatement {
		return refusal.New(refusal.Placeholder, "the human would have to type more than %d values", maxTypedPerStatement)
	}
	return nil
}

// fillPlaceholders finds the value of each placeholder, asking the human for new names.
func (g *Gate) fillPlaceholders(ctx context.Context, p *plan) (err error) {
	p.values = map[string]string{}
	referenced := map[reference]*referencedResult{}
	for _, placeholder := range p.analysis.Placeholders {
		var cell referencedCell
		name, isReference := parseReference(placeholder.Name)
		if isReference {
			cell, referenced[name], err = g.references.lookup(name)
		} else {
			cell.value, err = g.typedValue(ctx, p, placeholder.Name)
		}
		if err != nil {
			return err
		}
		if isReference && !cell.usable {
			p.withheld = errUnusableCell(name)
		}
		p.values[placeholder.Name] = cell.value
	}
	if len(referenced) == 1 {
		for name, result := range referenced {
			p.referenceWarnings = g.references.probe(result, name, p.lens.limits().ReferenceProbe)
		}
	}
	return nil
}

func (g *Gate) typedValue(ctx context.Context, p *plan, name string) (string, error) {
	if value, known := g.typed.get(name); known {
		return value, nil
	}
	if err := g.typed.asking.take(ctx); err != nil {
		return "", err
	}
	defer g.typed.asking.release()
	if value, known := g.typed.get(name); known {
		return value, nil
	}
	g.config.Human.Say(ticket.Normal, "The agent needs a value that it will not see, for: "+oneLine(p.sql, maxChange))
	answer, err := g.config.Human.AskSecret(ctx, fmt.Sprintf("Value for ${%s}:", name))
	if err != nil {
		return "", err
	}
	defer answer.Wipe()
	value := strings.TrimSpace(string(answer.Reveal()))
	if value == "" {
		return "", fmt.Errorf("the human gave no value for ${%s}", name)
	}
	g.typed.set(name, value)
	return value, nil
}

// bind puts the placeholders' values into the statement, or into a query made from it, as literals.
func (p *plan) bind(sql string) string {
	if len(p.values) == 0 {
		return sql
	}
	dialect := p.lens.dialect()
	return syntax.MaskLiterals(dialect, sql, func(_ syntax.Span, literal string) (string, bool) {
		name, opens := strings.CutPrefix(literal, "${")
		name, closes := strings.CutSuffix(name, "}")
		value, known := p.values[name]
		return dialect.QuoteString(value), opens && closes && known
	})
}
