package ticket

import "time"

// Diff is the first rows that a change inserts into, updates in or deletes from one table.
type Diff struct {
	Relation string
	// Action is "insert", "update" or "delete".
	Action string
	Table
}

// Group is one statement of a script, or several that differ only in their values.
type Group struct {
	// First and Last number the statements from 1. Others may stand between them.
	First, Last, Count int
	// SQL is the first one.
	SQL string
}

// Change is a write, a script or a transaction that was committed.
type Change struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Host string    `json:"host"`
	DB   string    `json:"db"`
	// Owner is the principal that made it, and Agent the name that its client gave.
	Owner string `json:"owner"`
	Agent string `json:"agent,omitempty"`
	// SQL is the start of its statements, with personal literals masked.
	SQL      string `json:"sql"`
	Affected int64  `json:"affected"`
	// NotKept says why it cannot be undone.
	NotKept string `json:"not_kept,omitempty"`
	Undoes  string `json:"undoes,omitempty"`
	// UndoneBy is the change that undid it. Unconfirmed says that nobody saw its commit succeed.
	UndoneBy    string `json:"-"`
	Unconfirmed bool   `json:"-"`
}
