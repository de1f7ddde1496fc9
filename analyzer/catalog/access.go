package catalog

// Access limits how an engine may reach a statement's rows, so that they do not come in the order of
// hidden values. The zero value leaves the planner free. MySQL takes its limits in the statement's text.
type Access struct {
	// SkipIndexes names the indexes that SQLite must not use.
	SkipIndexes []string
	// NoAutomaticIndexes keeps SQLite from building an index of its own, which it sorts by every column read.
	NoAutomaticIndexes bool
	// NoIndexOnlyScans keeps PostgreSQL from reading an index in place of its table.
	NoIndexOnlyScans bool
	// NoIndexScans leaves PostgreSQL only bitmap scans of its indexes, which give rows in the table's order.
	NoIndexScans bool
	// NoCompiling keeps PostgreSQL from compiling a count of ours, which takes seconds for a recursive one.
	NoCompiling bool
}
