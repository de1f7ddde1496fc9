package rpc

import (
	"crypto/sha256"
	"encoding/hex"
	"os"

	"github.com/locksql/locksql/proxy/api"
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

// PlanParams submits a statement.
type PlanParams struct {
	DB        string    `json:"db,omitempty"`
	SQL       string    `json:"sql"`
	Unmask    bool      `json:"unmask,omitempty"`
	Intent    string    `json:"intent,omitempty"`
	Requester Requester `json:"requester,omitzero"`
}

// Statement is what the parameters ask of the gate.
func (p PlanParams) Statement() api.Statement {
	return api.Statement{DB: p.DB, SQL: p.SQL, Unmask: p.Unmask, Intent: p.Intent}
}

// QueryParams submits a statement to be tidied, planned and run, or a script.
type QueryParams struct {
	PlanParams
	WaitMS int64 `json:"wait_ms,omitempty"`
}

// ExportParams submits a read whose whole result is wanted as a file, or resumes its Ticket.
type ExportParams struct {
	QueryParams
	Format string `json:"format"`
	Ticket string `json:"ticket,omitempty"`
}

// The formats of export, named as their files end.
const (
	CSV       = ".csv"
	JSONLines = ".jsonl"
)

// RunParams runs a plan, or resumes a ticket.
type RunParams struct {
	PlanID    string    `json:"plan_id,omitempty"`
	Ticket    string    `json:"ticket,omitempty"`
	WaitMS    int64     `json:"wait_ms,omitempty"`
	Requester Requester `json:"requester,omitzero"`
}

// UndoParams asks to undo a change.
type UndoParams struct {
	Change    string    `json:"change"`
	Intent    string    `json:"intent,omitempty"`
	WaitMS    int64     `json:"wait_ms,omitempty"`
	Requester Requester `json:"requester,omitzero"`
}

// GrantParams asks for a grant over Tables, or activates one by its Ticket.
type GrantParams struct {
	DB     string   `json:"db,omitempty"`
	Tables []string `json:"tables,omitempty"`
	// Duration reads like 30m.
	Duration string `json:"duration,omitempty"`
	api.Budget
	Intent    string    `json:"intent,omitempty"`
	Ticket    string    `json:"ticket,omitempty"`
	WaitMS    int64     `json:"wait_ms,omitempty"`
	Requester Requester `json:"requester,omitzero"`
}

// Request is what the parameters ask of the gate.
func (p GrantParams) Request() api.GrantRequest {
	return api.GrantRequest{DB: p.DB, Tables: p.Tables, Duration: p.Duration, Budget: p.Budget, Intent: p.Intent, Ticket: p.Ticket}
}

// PIIAddParams adds a mask rule.
type PIIAddParams struct {
	Pattern string `json:"pattern"`
}

// ChangeParams proposes a policy change to the human.
type ChangeParams struct {
	Change string `json:"change"`
}
