package syntax

import (
	"errors"
	"slices"
)

// Tier is the class of a statement, and the highest class that a profile runs.
// Tiers are ordered: each includes those below it.
type Tier uint8

// The tiers.
const (
	TierRead Tier = iota
	TierWrite
	TierDDL
	TierAdmin
)

var tierNames = []string{"read", "write", "ddl", "admin"}

func (t Tier) String() string { return tierNames[t] }

// MarshalText gives the name used in config files and answers.
func (t Tier) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads the name used in config files and answers.
func (t *Tier) UnmarshalText(text []byte) error {
	index := slices.Index(tierNames, string(text))
	if index < 0 {
		return errors.New("want read, write, ddl or admin")
	}
	*t = Tier(index)
	return nil
}
