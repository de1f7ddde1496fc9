package gateway

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/ticket"
)

const (
	tokensVersion = 1
	maxTokens     = 1000
	// secretPrefix lets a scanner for secrets know a token.
	secretPrefix = "lsq_"
)

// Token is all that is kept of an agent's token.
type Token struct {
	Name string `json:"name"`
	// Owner is the person who answers for it, named as their passkey is.
	Owner string   `json:"owner"`
	Hash  Hash     `json:"hash"`
	Locks []string `json:"locks"`
	// Tier is the most that it may ask for, within each profile's own tier.
	Tier    syntax.Tier `json:"tier"`
	Created time.Time   `json:"created"`
	Expires time.Time   `json:"expires"`
}

// Hash is SHA-256 applied twice, which is what a MySQL client's proof of its password can be checked against.
type Hash [sha256.Size]byte

func hashOf(secret string) Hash {
	once := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	return sha256.Sum256(once[:])
}

// MarshalText gives hexadecimal digits.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads them.
func (h *Hash) UnmarshalText(text []byte) error {
	decoded, err := hex.AppendDecode(nil, text)
	if err != nil || len(decoded) != len(h) {
		return errors.New("a hash is 64 hexadecimal digits")
	}
	*h = Hash(decoded)
	return nil
}

func (t Token) principal() ticket.Principal {
	return ticket.Principal{Kind: ticket.Token, ID: int(binary.BigEndian.Uint64(t.Hash[:]) >> 11), Name: t.Name}
}

// Tokens is the file of a project's tokens. A running gateway follows it.
type Tokens struct{ path files.Path }

// TokensOf returns the tokens in a hub's folder.
func TokensOf(data server.Data) Tokens { return Tokens{data.File("tokens.json")} }

type tokensFile struct {
	Version int     `json:"version"`
	Tokens  []Token `json:"tokens"`
}

// List returns the tokens in the order of their making, expired ones included.
func (ts Tokens) List() ([]Token, error) {
	file, err := files.ReadState[tokensFile](ts.path, tokensVersion)
	if err != nil {
		return nil, err
	}
	return file.Tokens, nil
}

func (ts Tokens) update(change func([]Token) ([]Token, error)) error {
	return files.UpdateState(ts.path, tokensVersion, func(file *tokensFile) (err error) {
		file.Version = tokensVersion
		file.Tokens, err = change(file.Tokens)
		return err
	})
}

var namePattern = regexp.MustCompile(`^[\pL\pN]([\pL\pM\pN .@_'-]{0,62}[\pL\pM\pN])?$`)

func named(name string) func(Token) bool {
	return func(t Token) bool { return strings.EqualFold(t.Name, name) }
}

// Add keeps a new token once record has succeeded, and returns its secret. It replaces an expired one of that name.
func (ts Tokens) Add(token Token, record func() error) (secret string, err error) {
	if !namePattern.MatchString(token.Name) || !namePattern.MatchString(token.Owner) {
		return "", errors.New("a name is up to 64 letters and digits, with spaces or . @ _ ' - between them")
	}
	secret = secretPrefix + rand.Text() + rand.Text()
	token.Hash = hashOf(secret)
	return secret, ts.update(func(tokens []Token) ([]Token, error) {
		at := slices.IndexFunc(tokens, named(token.Name))
		switch {
		case at >= 0 && time.Now().Before(tokens[at].Expires):
			return nil, fmt.Errorf("a token is already called %q: revoke it first, or choose another name", token.Name)
		case at < 0 && len(tokens) >= maxTokens:
			return nil, fmt.Errorf("a project has at most %d tokens: revoke some", maxTokens)
		}
		return append(slices.DeleteFunc(tokens, named(token.Name)), token), record()
	})
}

// Revoke forgets a token.
func (ts Tokens) Revoke(name string) error {
	return ts.update(func(tokens []Token) ([]Token, error) {
		if !slices.ContainsFunc(tokens, named(name)) {
			return nil, fmt.Errorf("no token is called %q", name)
		}
		return slices.DeleteFunc(tokens, named(name)), nil
	})
}
