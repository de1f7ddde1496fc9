package rpc

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
)

// Requester is who a client says it is. It keeps agents from using each other's
// plans by mistake, and is no security boundary.
type Requester struct {
	Agent     string `json:"agent,omitempty"`
	TokenHash string `json:"token_hash,omitempty"`
}

// EnvironmentRequester names the agent after LEA_AGENT and LEA_AGENT_TOKEN, or
// after fallbackToken when that is unset.
func EnvironmentRequester(fallbackToken string) Requester {
	requester := Requester{Agent: os.Getenv("LEA_AGENT")}
	token := os.Getenv("LEA_AGENT_TOKEN")
	if token == "" {
		token = fallbackToken
	}
	if token != "" {
		sum := sha256.Sum256([]byte(token))
		requester.TokenHash = hex.EncodeToString(sum[:])
	}
	return requester
}

// NoParams is for methods that take none.
type NoParams struct{}

// HelloParams opens a conversation; it is optional.
type HelloParams struct {
	ProtocolMajor int    `json:"protocol_major"`
	Client        string `json:"client,omitempty"`
}

// TablesParams asks for a page of relations.
type TablesParams struct {
	DB string `json:"db,omitempty"`
	// Pattern matches anywhere in a name, unless it holds * or %.
	Pattern string `json:"pattern,omitempty"`
	Offset  int    `json:"offset,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// DescribeParams asks for one relation.
type DescribeParams struct {
	DB    string `json:"db,omitempty"`
	Table string `json:"table"`
}

// PlanParams submits a statement.
type PlanParams struct {
	DB        string    `json:"db,omitempty"`
	SQL       string    `json:"sql"`
	Unmask    bool      `json:"unmask,omitempty"`
	Intent    string    `json:"intent,omitempty"`
	Requester Requester `json:"requester,omitzero"`
}

// QueryParams submits a statement to be tidied, planned and run.
type QueryParams struct {
	PlanParams
	WaitMS int64 `json:"wait_ms,omitempty"`
}

// RunParams runs a plan, or resumes a ticket.
type RunParams struct {
	PlanID    string    `json:"plan_id,omitempty"`
	Ticket    string    `json:"ticket,omitempty"`
	WaitMS    int64     `json:"wait_ms,omitempty"`
	Requester Requester `json:"requester,omitzero"`
}

// GrantParams asks for a grant over Tables, or activates one by its Ticket.
type GrantParams struct {
	DB     string   `json:"db,omitempty"`
	Tables []string `json:"tables,omitempty"`
	// Duration reads like 30m.
	Duration string `json:"duration,omitempty"`
	Budget
	Intent    string    `json:"intent,omitempty"`
	Ticket    string    `json:"ticket,omitempty"`
	WaitMS    int64     `json:"wait_ms,omitempty"`
	Requester Requester `json:"requester,omitzero"`
}

// Budget is how much a grant may run and return.
type Budget struct {
	Statements int64 `json:"statements"`
	Rows       int64 `json:"rows"`
	Bytes      int64 `json:"bytes"`
}

// PIIAddParams adds a mask rule.
type PIIAddParams struct {
	Pattern string `json:"pattern"`
}

// ChangeParams proposes a policy change to the human.
type ChangeParams struct {
	Change string `json:"change"`
}
