package ticket

import "fmt"

// PrincipalKind says how a principal proved who it is. Its value is the word that screens put before the id.
type PrincipalKind string

const (
	// Account is an account of this machine, which the kernel vouches for. Its id is the uid.
	Account PrincipalKind = "uid"
	// Token is an agent's token, which lox vouches for. A later token of the same name has another id.
	Token PrincipalKind = "token"
)

// Principal is whom a request is known to come from. Plans, tickets and grants belong to one.
type Principal struct {
	Kind PrincipalKind
	ID   int
	// Name is for people to read, and may be empty.
	Name string
}

// Is reports whether two principals are the same one.
func (p Principal) Is(other Principal) bool { return p.Kind == other.Kind && p.ID == other.ID }

func (p Principal) String() string {
	if p.Kind == Token {
		return "token " + p.Name
	}
	return withName(string(p.Kind), p.ID, p.Name)
}

// Requester is the client behind a request: its principal, its process, and what it claims to be.
type Requester struct {
	Principal
	PID     int
	Program string
	// Agent is the name that the client gave, and Session the hash of its token.
	Agent, Session string
	// Owner is who answers for a token, and Address where it connects from. Tier, if set, names its highest tier.
	Owner, Address, Tier string `json:",omitzero"`
}

// SameAgent reports whether two requests come from one agent. Agents of one principal are told
// apart by their own claims, which guards against mistakes and nothing more.
func (r Requester) SameAgent(other Requester) bool {
	return r.Is(other.Principal) && r.Session == other.Session
}

func (r Requester) String() string {
	text := r.Principal.String() + " · " + withName("pid", r.PID, r.Program)
	if r.Kind == Token {
		text = fmt.Sprintf("%s · owner %s · %s from %s", r.Principal, r.Owner, r.Program, r.Address)
	}
	if r.Agent != "" {
		text += fmt.Sprintf(" · claims to be %q", r.Agent)
	}
	return text
}

func withName(kind string, id int, name string) string {
	if name == "" {
		return fmt.Sprintf("%s %d", kind, id)
	}
	return fmt.Sprintf("%s %d (%s)", kind, id, name)
}
