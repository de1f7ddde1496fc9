package twin

import (
	"regexp"
	"slices"
)

var collisionSlot = regexp.MustCompile(`TABLE|HIDDEN|NAME|TEST`)

// collision fills in one of testdata/collisions.txt.
func (g *generator) collision() string {
	table := pick(g, g.relations...)
	hidden := slices.DeleteFunc(slices.Clone(table.columns), func(c column) bool { return !c.hidden() || c.kind != text })
	if len(hidden) == 0 {
		return g.collision()
	}
	g.touches, g.reveals = true, table.reveals
	target := pick(g, hidden...).name
	return collisionSlot.ReplaceAllStringFunc(pick(g, g.collisions...), func(slot string) string {
		switch slot {
		case "TABLE":
			return table.name
		case "NAME":
			return pick(g, target, target, target, pick(g, table.columns...).name)
		case "TEST":
			return pick(g, ">= 'g'", "< 'c'", "IS NOT NULL")
		}
		return target
	})
}

// anyName is an unqualified name of something in scope, whether or not it is the only one of that name.
func (g *generator) anyName(lists ...[]column) string {
	c := pick(g, slices.Concat(lists...)...)
	if c.kind == document || c.hidden() && !g.chance(g.daring) {
		return "id"
	}
	return c.name
}
