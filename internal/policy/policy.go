package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
)

// Policy is everything that the human approves. It never changes once made.
type Policy struct {
	Profile Profile
	Rules   pii.Rules
	// Fingerprint is equal for equal policies, however their files are spelled.
	Fingerprint string
}

// New returns the policy of a profile and its rule set.
func New(profile Profile, rules pii.Rules) *Policy {
	rules = rules.With(pii.Rules{})
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(table{
		"name": profile.Name, "profile": profile.encode(everyKey), "rules": rules,
	}); err != nil {
		panic(err) // Only strings, booleans and finite numbers get here.
	}
	return &Policy{Profile: profile, Rules: rules, Fingerprint: hex.EncodeToString(hash.Sum(nil))}
}

// tightenedBy returns p with every part of proposed that needs no review.
func (p *Policy) tightenedBy(proposed *Policy) *Policy {
	// A stricter tls for a new host must not be applied to the old one.
	connectionWaits := false
	for _, k := range keys() {
		connectionWaits = connectionWaits || k.part != guard && loosens(&k, &p.Profile, &proposed.Profile)
	}
	profile := p.Profile
	for _, k := range keys() {
		if k.part == guard || !connectionWaits {
			k.tighten(&profile, &proposed.Profile)
		}
	}
	// A key that only the proposed engine has means nothing to the present one.
	for _, k := range keys() {
		if !k.appliesTo(&profile) && !k.same(&profile, &p.Profile) {
			k.copy(&profile, &p.Profile)
		}
	}
	return New(profile, tightenRules(p.Rules, proposed.Rules))
}

func loosens(k *key, old, proposed *Profile) bool {
	tightened := *old
	k.tighten(&tightened, proposed)
	return !k.same(&tightened, proposed)
}

// tightenRules adds the new masks and drops the exceptions that are gone. A new
// mask redacts until its mode is reviewed: the other modes show part of values
// that the detectors were hiding whole.
func tightenRules(old, proposed pii.Rules) pii.Rules {
	gone := old.Without(proposed)
	kept := old.Without(pii.Rules{Allows: gone.Allows, Plains: gone.Plains, Paths: gone.Paths})
	modes := modesOf(old)
	var added pii.Rules
	for _, mask := range proposed.Masks {
		if modes[mask.Column] == "" || mask.Mode == catalog.MaskRedact {
			added.Masks = append(added.Masks, pii.Mask{Column: mask.Column, Mode: catalog.MaskRedact})
		}
	}
	return kept.With(added)
}

func modesOf(rules pii.Rules) map[pii.Pattern]catalog.MaskMode {
	modes := make(map[pii.Pattern]catalog.MaskMode, len(rules.Masks))
	for _, mask := range rules.Masks {
		modes[mask.Column] = mask.Mode
	}
	return modes
}
