// Package api holds what clients ask of the gate and what it answers, whichever
// protocol carries them. Clients link it, so it holds no secret and opens no database.
package api

// Statement is SQL that a client wants planned or run.
type Statement struct {
	// DB may be empty when the profile serves one database.
	DB  string
	SQL string
	// Unmask asks for masked columns in clear.
	Unmask bool
	// Intent is the agent's own account of its purpose, for the human.
	Intent string
}

// GrantRequest asks for a grant over Tables, or activates one by its Ticket.
type GrantRequest struct {
	DB     string
	Tables []string
	// Duration reads like 30m.
	Duration string
	Budget   Budget
	Intent   string
	Ticket   string
}

// Budget is how much a grant may run and return.
type Budget struct {
	Statements int64 `json:"statements"`
	Rows       int64 `json:"rows"`
	Bytes      int64 `json:"bytes"`
}

// TablesRequest asks for a page of relations.
type TablesRequest struct {
	DB string `json:"db,omitempty"`
	// Pattern matches anywhere in a name, unless it holds * or %.
	Pattern string `json:"pattern,omitempty"`
	Offset  int    `json:"offset,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// RulesRequest asks for a page of the rules whose column holds Pattern.
type RulesRequest struct {
	Pattern string `json:"pattern,omitempty"`
	Offset  int    `json:"offset,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// SearchRequest asks for the relations whose names, columns or comments have the words of Text.
type SearchRequest struct {
	DB   string `json:"db,omitempty"`
	Text string `json:"text"`
}

// DescribeRequest asks for one relation, or for several with commas between them.
type DescribeRequest struct {
	DB    string `json:"db,omitempty"`
	Table string `json:"table"`
}
