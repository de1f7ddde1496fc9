package analyzer

import (
	"math"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// maxPasses bounds how often a recursive CTE is walked before its lineage settles.
const maxPasses = 64

// maxCopyPasses keeps a path in a wide CTE from being counted up to maxColumns.
const maxCopyPasses = 8

// withList is the visible part of one WITH clause, and the clauses around it.
type withList struct {
	outer *withList
	node  *syntax.With
	ctes  []cte
}

type cte struct {
	node *syntax.CTE
	// home is the scope that its query is read in.
	home   scope
	fields []field
	state  cteState
	// recursed says that it has named itself.
	recursed      bool
	used          bool
	outermostRead int
	// loose holds the names that an engine may look for outside it.
	loose orderedSet[looseName]
}

// looseName is a column reference, with its likeliest meaning where it is written.
type looseName struct {
	reference *syntax.Expr
	meaning   *field
}

type cteState uint8

const (
	cteUnread cteState = iota
	cteReading
	cteRead
)

// with analyses every CTE of a clause, used or not, and returns the list that the text of over sees.
func (w *walker) with(s *scope, node *syntax.With, over syntax.Span) *withList {
	if w.does(confusesNestedCTEs) {
		w.refuseShadowing(withScope{node, over})
	}
	all := &withList{outer: s.ctes, node: node, ctes: make([]cte, len(node.CTEs))}
	for i, definition := range node.CTEs {
		home := s.nested(s.outer)
		switch {
		case w.does(alwaysRecursive) || node.Recursive && !w.does(recursesBackwardsOnly):
			home.ctes = all
		case node.Recursive:
			home.ctes = &withList{s.ctes, node, all.ctes[:i+1]}
		case i > 0:
			home.ctes = &withList{s.ctes, node, all.ctes[:i]}
		}
		all.ctes[i] = cte{node: definition, home: home}
	}
	for i := range all.ctes {
		if all.ctes[i].state == cteUnread {
			w.readCTE(&all.ctes[i])
		}
	}
	return all
}

func (w *walker) useCTE(s *scope, c *cte, name syntax.Ident) []field {
	switch c.state {
	case cteUnread:
		w.readCTE(c)
	case cteReading:
		inner := w.reading.node.Span
		if c.fields == nil || inner.Start < c.node.Span.Start || inner.End > c.node.Span.End {
			panic(w.refusal(refusal.InvalidSQL, name.Span, "%s is defined in terms of itself", shortened(name.Text)).
				WithHint("write a recursive CTE as a first query, UNION ALL, and a query that names the CTE; " +
					"give any other CTE a name that no table has"))
		}
		c.recursed = true
	case cteRead:
	}
	if c.state == cteRead && c.outermostRead < c.home.depth {
		// Only PostgreSQL resolves a CTE's names where it is written; the others do so where it is used.
		if w.does(bindsCTEsAtUse) && s.outer != c.home.outer {
			panic(w.refusal(refusal.MaskUncertain, name.Span,
				"%s reads an outer query's columns, and is used in a subquery", shortened(name.Text)).
				WithHint("write it as a subquery in place"))
		}
		w.outermostRead = min(w.outermostRead, c.outermostRead)
	}
	w.bindAtUse(s, c)
	w.sharesCTE, c.used = w.sharesCTE || c.used, true
	if len(c.node.Added) == 0 {
		return c.fields
	}
	// PostgreSQL leaves the columns of SEARCH and CYCLE out of * below the query that defines the CTE.
	fields := slices.Clone(c.fields)
	for i := len(fields) - len(c.node.Added); i < len(fields); i++ {
		fields[i].widthUnknown = s.block == nil || s.block.with == nil || !slices.Contains(s.block.with.CTEs, c.node)
	}
	return fields
}

// bindAtUse looks for a CTE's loose names around the place of its use, as MySQL and SQLite may.
func (w *walker) bindAtUse(s *scope, c *cte) {
	w.spend(len(c.loose.items))
	for _, loose := range c.loose.items {
		if w.reading != nil && w.reading != c {
			w.reading.loose.add(loose)
		}
		if s.outer == c.home.outer {
			continue
		}
		b := w.bind(s.outer, loose.reference.Path)
		found := w.meanings(&b)
		if found.first == nil || found.first == loose.meaning && !found.several {
			continue
		}
		if found.masked() {
			panic(w.refusal(refusal.MaskUncertain, loose.reference.Span,
				"%s in %s may mean a column of the query that uses it", dotted(loose.reference.Path),
				shortened(c.node.Name.Text)).
				WithHint("give that value another alias, or qualify it with a table's alias that is used nowhere else"))
		}
		w.steer(&found.value, "a name in "+shortened(c.node.Name.Text))
	}
}

func (w *walker) readCTE(c *cte) {
	w.cteDepth++
	if w.cteDepth > maxPasses*2 {
		panic(w.refusal(refusal.TooComplex, c.node.Name.Span, "the CTEs depend on one another too deeply"))
	}
	outerRead, reading := w.outermostRead, w.reading
	c.state, w.outermostRead, w.reading = cteReading, math.MaxInt, c
	q := c.node.Query
	if c.node.Write != nil {
		c.fields = w.cteColumns(c, w.writeInWith(c))
	} else if len(q.Arms) > 1 && w.namesItself(c) {
		w.readRecursive(c)
	} else {
		c.fields = w.cteColumns(c, w.query(c.home, q))
	}
	c.state, c.outermostRead = cteRead, w.outermostRead
	w.outermostRead, w.reading = min(outerRead, w.outermostRead), reading
	w.cteDepth--
}

// namesItself reports whether a CTE is in its own scope and its query holds its name.
func (w *walker) namesItself(c *cte) bool {
	list := c.home.ctes
	if list == nil || !slices.ContainsFunc(list.ctes, func(other cte) bool { return other.node == c.node }) {
		return false
	}
	w.spend((c.node.Query.Span.End - c.node.Query.Span.Start) / 8)
	for token := range syntax.Tokens(w.dialect, w.text(c.node.Query.Span)) {
		if confusable(token.Text, c.node.Name.Text) {
			return true
		}
	}
	return false
}

func (w *walker) cteColumns(c *cte, fields []field) []field {
	fields = w.renamed(w.asTable(fields), c.node.Columns)
	if len(c.node.Added) == 0 {
		return fields
	}
	s := c.home.in(inOrderBy)
	s.rows.columns = [][]field{fields}
	path := value{traits: computed, size: oneColumn}
	for _, name := range c.node.Tracked {
		v := w.useExpr(s, &syntax.Expr{Kind: syntax.Column, Span: name.Span, Path: syntax.Path{name}})
		w.absorb(&path, &v)
	}
	for _, name := range c.node.Added {
		fields = append(fields, field{name: name.Text, value: path})
	}
	return fields
}

// readRecursive walks a CTE until a pass adds nothing to its columns.
func (w *walker) readRecursive(c *cte) {
	q, home := c.node.Query, c.home
	uses, counts := len(w.result.MaskedUses), len(w.result.Counts)
	seed := q
	for len(seed.Arms) > 0 {
		if seed.With != nil {
			home.ctes = w.with(&home, seed.With, seed.Span)
		}
		seed = seed.Arms[0]
	}
	c.fields = w.cteColumns(c, w.query(home, seed))
	home = c.home
	seeds, growing := c.fields, map[int]bool{}
	w.recursions++
	defer func() { w.recursions-- }()
	for pass := 1; ; pass++ {
		w.result.MaskedUses, w.result.Counts = w.result.MaskedUses[:uses], w.result.Counts[:counts]
		next := w.cteColumns(c, w.query(home, q))
		if !c.recursed {
			c.fields = next
			return
		}
		home.recursive = true
		spread, grown := false, false
		for i := range next {
			old, now := &c.fields[i].value, &next[i].value
			w.absorb(now, old)
			now.size = now.widest(old.size)
			// Copying from column to column has mostly settled by now, so what still grows is taken to go on.
			if w.owner == nil && now.size != old.size && (growing[i] || pass > min(len(next)+2, maxCopyPasses)) {
				w.checkGrowth(c, now)
				grown = grown || !growing[i]
				growing[i], now.size, old.size = true, carriedColumn, carriedColumn
			}
			spread = spread || len(now.sources) != len(old.sources) || now.traits != old.traits ||
				now.mask != old.mask || now.shape != old.shape
			grown = grown || now.size != old.size
		}
		c.fields = next
		switch {
		case pass > 1 && !spread && (!grown || w.owner != nil):
			if w.does(cutsRecursionToSeed) {
				w.cutToSeeds(c.fields, seeds)
			}
			for i := range growing {
				c.fields[i].size = oneColumn
			}
			return
		case pass >= maxPasses:
			panic(w.refusal(refusal.TooComplex, c.node.Name.Span, "%s is too deep to analyse",
				shortened(c.node.Name.Text)))
		}
	}
}

// carriedColumn stands for a value of the previous pass that has been growing.
var carriedColumn = size{columns: 1, stretch: 1, carried: 1}

// checkGrowth lets a path of stored values grow as string_agg does, by one piece at a time.
// It refuses a value that could multiply, and one that literals alone feed.
func (w *walker) checkGrowth(c *cte, v *value) {
	if v.carried > 1 || len(v.sources) == 0 || w.recursions > 1 {
		panic(w.refusal(refusal.Size, c.node.Name.Span, "the values of %s could grow without bound",
			shortened(c.node.Name.Text)).
			WithHint("cut the growing value to a fixed length, as in substr(path, 1, 200)"))
	}
}

// cutToSeeds follows MySQL, which cuts later passes' values to the types of the
// first query. No detector knows the part of a value that is left.
func (w *walker) cutToSeeds(fields, seeds []field) {
	for i := range fields {
		f, seed := &fields[i], &seeds[i]
		// Only a seed that is sure to be the stored column has room for all of that column's values.
		if len(f.sources) > len(seed.sources) || seed.is(computed|mixed|pastDetectors|computedByView) {
			w.steer(&f.value, "converted by a recursion")
			if f.masked() {
				f.mask = catalog.MaskRedact
			}
		}
	}
}
