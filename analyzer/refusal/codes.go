package refusal

import (
	"maps"
	"slices"
)

// Code names a kind of refusal. Codes are never renamed.
type Code string

// The codes; docs/sql.md says when each applies.
const (
	UnsupportedSyntax Code = "E_UNSUPPORTED_SYNTAX"
	MultiStatement    Code = "E_MULTI_STATEMENT"
	ForbiddenToken    Code = "E_FORBIDDEN_TOKEN"
	StatementKind     Code = "E_STATEMENT_KIND"
	InvalidSQL        Code = "E_INVALID_SQL"
	UnknownName       Code = "E_UNKNOWN_NAME"
	TooComplex        Code = "E_TOO_COMPLEX"
	Size              Code = "E_SIZE"
	Forbidden         Code = "E_FORBIDDEN"
	Function          Code = "E_FUNCTION"
	SystemObject      Code = "E_SYSTEM_OBJECT"
	NoLimit           Code = "E_NO_LIMIT"
	LimitTooHigh      Code = "E_LIMIT_TOO_HIGH"
	Tier              Code = "E_TIER"
	DatabaseNotServed Code = "E_DATABASE_NOT_SERVED"
	UnmaskOff         Code = "E_UNMASK_OFF"
	Cost              Code = "E_COST"
	Engine            Code = "E_ENGINE"
	Placeholder       Code = "E_PLACEHOLDER"
	MaskedFilter      Code = "E_MASKED_FILTER"
	MaskedExpression  Code = "E_MASKED_EXPRESSION"
	MaskedOrder       Code = "E_MASKED_ORDER"
	MaskedSetOp       Code = "E_MASKED_SET_OP"
	MaskUncertain     Code = "E_MASK_UNCERTAIN"
	MaskedWrite       Code = "E_MASKED_WRITE"
	KAnon             Code = "E_K_ANON"
	Stale             Code = "E_STALE"
	GrantsOff         Code = "E_GRANTS_OFF"
	AutoDeny          Code = "E_AUTO_DENY"
	Policy            Code = "E_POLICY"
)

// Retry says what the agent may do after a refusal.
type Retry string

// The retry rules.
const (
	Rewrite Retry = "rewrite"
	AskUser Retry = "ask_user"
	Stop    Retry = "stop"
)

var retryMeanings = map[Retry]string{
	Rewrite: "correct the statement and send it once more",
	AskUser: "only the human can lift this; tell the user",
	Stop:    "final; tell the user, and do not reword or split the question",
}

var rules = map[Code]struct {
	retry Retry
	hint  string
}{
	UnsupportedSyntax: {Rewrite, "use plainer SQL: standard operators, and a CTE or a subquery in place of the construct"},
	MultiStatement:    {Rewrite, "send one statement at a time, or send writes and DDL together with apply"},
	ForbiddenToken:    {Rewrite, "remove it, and write values as literals"},
	StatementKind: {Rewrite,
		"read with SELECT, WITH ... SELECT or EXPLAIN SELECT; get metadata from tables and describe"},
	InvalidSQL:   {Rewrite, "the database would reject this too: correct it as the message says"},
	UnknownName:  {Rewrite, "look the name up with tables and describe"},
	TooComplex:   {Rewrite, "use fewer levels of nesting and fewer CTE steps"},
	Size:         {Rewrite, "select the columns as they are stored"},
	Forbidden:    {Stop, ""},
	Function:     {Rewrite, "use a common built-in function, or the bare column"},
	SystemObject: {Rewrite, "structure, settings and counters can be read with a query; statistics and credentials cannot"},
	NoLimit: {Rewrite,
		"end the statement with LIMIT n (LIMIT 1 for an aggregate), or use query, which adds one"},
	LimitTooHigh:      {Rewrite, "lower the LIMIT to limits.max_rows"},
	Tier:              {AskUser, ""},
	DatabaseNotServed: {AskUser, "use a database that status lists"},
	UnmaskOff:         {AskUser, "run it masked"},
	Cost:              {Rewrite, "filter on an indexed column, narrow the range, or join fewer tables"},
	Engine:            {Stop, ""},
	Placeholder:       {Rewrite, "compare a masked column with '${name}' by = or IN, in WHERE or HAVING"},
	MaskedFilter: {Rewrite,
		"filter on an unmasked key, or use col = 'text', lower(col) = 'text', IN (literals) or IS [NOT] NULL under AND; " +
			"with '${name}' for the text, the user types it"},
	MaskedExpression: {Rewrite,
		"select each masked column bare and by itself, or COUNT it; group and sort by the table's key"},
	MaskedOrder:   {Rewrite, "order or partition by an unmasked column"},
	MaskedSetOp:   {Rewrite, "use UNION ALL between masked columns, with no DISTINCT above it"},
	MaskUncertain: {Rewrite, "name each column plainly"},
	MaskedWrite:   {Stop, ""},
	KAnon:         {Stop, ""},
	Stale:         {Rewrite, "plan the statement again"},
	GrantsOff:     {AskUser, "run each query by itself"},
	AutoDeny:      {AskUser, ""},
	Policy:        {Stop, ""},
}

// Codes lists every code, sorted.
func Codes() []Code { return slices.Sorted(maps.Keys(rules)) }
