package pii

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Matcher answers for a rule set in a time that does not grow with the number
// of rules. It never changes, and is shared freely.
//
// Masks ignore letter case, so that none is missed. Allow and plain rules must
// be spelled as the catalog does, so that none is widened.
type Matcher struct {
	rules            []Rule
	masks, loosening node
}

// RuleKind is the table of a rule file that a rule stands in.
type RuleKind string

// The kinds of rule.
const (
	MaskRule  RuleKind = "mask"
	AllowRule RuleKind = "allow"
	PlainRule RuleKind = "plain"
)

// Rule is one rule of any kind.
type Rule struct {
	Kind   RuleKind `json:"kind"`
	Column Pattern  `json:"column"`
	// Mode is set for a mask.
	Mode catalog.MaskMode `json:"mode,omitempty"`
	// Path is set for a plain rule that opens only one path of a JSON column.
	Path catalog.JSONPath `json:"path,omitempty"`
}

// Subject names what the rule applies to, for a person to read.
func (r Rule) Subject() string {
	if r.Path == "" {
		return string(r.Column)
	}
	return string(r.Column) + " -> " + string(r.Path)
}

// List returns the masks, the allow rules and the plain rules, each sorted.
func (r Rules) List() []Rule {
	r = r.With(Rules{})
	list := make([]Rule, 0, r.Len())
	for _, mask := range r.Masks {
		list = append(list, Rule{Kind: MaskRule, Column: mask.Column, Mode: mask.Mode})
	}
	for _, column := range r.Allows {
		list = append(list, Rule{Kind: AllowRule, Column: column})
	}
	for _, column := range r.Plains {
		list = append(list, Rule{Kind: PlainRule, Column: column})
	}
	for _, open := range r.Paths {
		list = append(list, Rule{Kind: PlainRule, Column: open.Column, Path: open.Path})
	}
	return list
}

// Compile indexes the rules. A pattern that ParsePattern would refuse fails
// closed: as a mask it names every column, otherwise none.
func (r Rules) Compile() *Matcher {
	m := &Matcher{rules: r.List()}
	for i, rule := range m.rules {
		parts, err := splitPattern(string(rule.Column))
		switch {
		case rule.Kind == MaskRule && err != nil:
			m.masks.add(segments{{openEnd: true}, {openEnd: true}, {openEnd: true}}, i)
		case rule.Kind == MaskRule:
			for j := range parts {
				parts[j].text = fold(parts[j].text)
			}
			m.masks.add(parts, i)
		case err == nil:
			m.loosening.add(parts, i)
		}
	}
	return m
}

// Ruling says what the rules hold for a column.
func (m *Matcher) Ruling(name catalog.ColumnName) (ruling catalog.Ruling) {
	named := false
	m.visit(name, func(leaf *node) {
		for _, i := range leaf.rules {
			rule := m.rules[i]
			named = named || rule.Kind != MaskRule && rule.Path == "" && !leaf.starred
			switch {
			case rule.Kind == MaskRule:
				ruling.Mask = combine(ruling.Mask, rule.Mode)
			case rule.Path != "":
				ruling.Paths = append(ruling.Paths, rule.Path)
			case rule.Kind == PlainRule:
				ruling.Plain = true
			case leaf.wild:
				ruling.AllowWildcard = true
			default:
				ruling.AllowExact = true
			}
		}
	})
	ruling.Starred = !named && (ruling.Plain || ruling.AllowWildcard)
	return ruling
}

func (m *Matcher) visit(name catalog.ColumnName, found func(leaf *node)) {
	m.masks.visit([]string{fold(name.Schema), fold(name.Table), fold(name.Column)}, found)
	m.loosening.visit([]string{name.Schema, name.Table, name.Column}, found)
}

// fold gives one spelling to names that differ in letter case or in how accents are composed.
func fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, norm.NFC.String(name))
}

// node is a level of a trie over the three parts of a name.
type node struct {
	children map[segment]*node
	// shapes lists the distinct forms of the starred children: each is one look-up.
	shapes []shape
	// The rest is set on a leaf: wild for a star in any part, starred for one past the schema.
	rules         []int
	wild, starred bool
}

type shape struct {
	length             int
	openStart, openEnd bool
}

func (n *node) add(parts segments, rule int) {
	for _, part := range parts {
		if n.children == nil {
			n.children = map[segment]*node{}
		}
		if n.children[part] == nil {
			n.children[part] = &node{}
		}
		form := shape{len(part.text), part.openStart, part.openEnd}
		if part.wild() && !slices.Contains(n.shapes, form) {
			n.shapes = append(n.shapes, form)
		}
		n = n.children[part]
	}
	n.rules, n.wild, n.starred = append(n.rules, rule), parts.wild(), parts[1].wild() || parts[2].wild()
}

func (n *node) visit(names []string, found func(leaf *node)) {
	if n == nil {
		return
	}
	if len(names) == 0 {
		found(n)
		return
	}
	name := names[0]
	n.children[segment{text: name}].visit(names[1:], found)
	for _, form := range n.shapes {
		first, last := 0, len(name)-form.length
		switch {
		case last < 0:
			continue
		case !form.openStart:
			last = 0
		case !form.openEnd:
			first = last
		}
		for at := first; at <= last; at++ {
			n.children[segment{name[at : at+form.length], form.openStart, form.openEnd}].visit(names[1:], found)
		}
	}
}
