// Package analyzer decides what a statement means for hidden values. It does no I/O: it takes SQL, a catalog and
// a policy, and gives an Analysis or a refusal.
//
// A statement goes through these phases. The second to the fourth happen in one walk over its tree.
//
//  1. Parsing. Package syntax gives one tree for all dialects.
//  2. Name binding (bind*.go, scope.go). A binder finds every column that a name may mean. It knows nothing of
//     hidden values.
//  3. Lineage (meanings.go, expr.go, select.go, query.go, from.go, cte.go). Each expression gets a value: the
//     stored columns that it comes from, its mask and a bound on its size. A relation's own lineage is worked out
//     once, by the same walk over its definition (definitions.go), and gives each column its class (classes.go).
//  4. The rules (steering.go, filter.go, counts.go; write.go and command.go for changes). A hidden value that
//     decides anything adds a Cause, which makes the statement a probe. A masked one that is used in a way that
//     the rules forbid goes to breakRule.
//  5. Row order (order.go). Where rows could come in the order of hidden values, the analysis limits the engine's
//     access, adds sort keys to the text that runs, or adds a Cause.
//
// A refusal unwinds the walk as a panic, and never leaves the package as one. The ways in which engines differ are
// listed in behaviours.go, their built-ins in package builtin, and what a write reaches in package effect.
package analyzer
