package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
)

// Reasons why a decision has no effect.
var (
	errOutdated  = errors.New("the files changed after this was shown; review them again")
	errWrongName = errors.New("that is not the profile's name")
	errNoPolicy  = errors.New("no policy is approved yet")
)

// sameRequest reports whether two changes ask the human for the same thing.
// They may differ by tightenings that applied in between.
func sameRequest(a, b *Change) bool {
	if a.First() || b.First() {
		return a.First() == b.First() && a.To.Fingerprint == b.To.Fingerprint
	}
	return slices.Equal(a.Differences, b.Differences)
}

// undecided returns the change that waits, provided that it is the one shown.
func (k *Keeper) undecided(shown *Change) (*Change, error) {
	for _, change := range []*Change{k.Pending(), k.Refused()} {
		if change != nil && sameRequest(change, shown) {
			return change, nil
		}
	}
	return nil, errOutdated
}

// Approve puts in force the change that was shown, and nothing else. Where the
// change NeedsName, typedName is what the human typed. On an error nothing has changed.
func (k *Keeper) Approve(shown *Change, typedName string) error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	change, err := k.undecided(shown)
	if err != nil {
		return err
	}
	if change.NeedsName() && !k.isName(typedName) {
		return errWrongName
	}
	if err := k.widen(change, change.To.Profile.Production, ""); err != nil {
		return err
	}
	k.hold()
	if k.copyRules() != nil {
		// The next Poll tries again, and reports the failure.
		k.source.seen = nil
	}
	return nil
}

// widen puts a change in force once it is audited and saved.
func (k *Keeper) widen(change *Change, nameTyped bool, reason string) error {
	if err := k.record(change, "approved", reason); err != nil {
		return err
	}
	given := k.answers
	given.NameTyped = nameTyped
	if err := saveApproved(k.source.project, change.To, given); err != nil {
		return fmt.Errorf("the policy was not changed, since it cannot be saved: %w", err)
	}
	k.inForce.Store(change.To)
	k.answers, k.unsaved = given, false
	return nil
}

// Refuse keeps the policy in force, and lets plans through again until the
// files propose a loosening that the human has not seen.
func (k *Keeper) Refuse(shown *Change) error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.decline(shown.Differences)
	err := k.declineNewDefaults(shown)
	k.hold()
	return errors.Join(k.record(shown, "refused", ""), err)
}

func (k *Keeper) decline(differences []Difference) {
	if k.declined == nil {
		k.declined = map[Difference]bool{}
	}
	for _, d := range differences {
		k.declined[d] = true
	}
}

// MustTypeName reports whether the policy in force is a production one for
// which the human has not typed the name yet.
func (k *Keeper) MustTypeName() bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	policy := k.InForce()
	return policy != nil && policy.Profile.Production && !k.answers.NameTyped
}

// ConfirmName records that the human typed the name, so that a plain restart does not ask.
func (k *Keeper) ConfirmName(typedName string) error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	policy := k.InForce()
	if policy == nil {
		return errNoPolicy
	}
	if !k.isName(typedName) {
		return errWrongName
	}
	return k.widen(&Change{From: policy, To: policy}, policy.Profile.Production, "profile name typed")
}

func (k *Keeper) isName(typed string) bool { return strings.TrimSpace(typed) == k.source.profile }

// AddMask redacts the columns of a pattern, at anyone's request. The change is
// nil if that rule is in force already. A change comes with an error when the
// mask is in force but could not be recorded everywhere.
func (k *Keeper) AddMask(column pii.Pattern) (*Change, error) {
	mask := pii.Mask{Column: column, Mode: catalog.MaskRedact}
	return k.replace(pii.Rules{}, pii.Rules{Masks: []pii.Mask{mask}}, "mask requested by a client")
}

// AddRules puts in force rules that the human accepted, and adds them to the
// set's file, which it creates even for no rule. Results are as for AddMask:
// whatever fails, the masks among the rules are in force.
func (k *Keeper) AddRules(rules pii.Rules) (*Change, error) {
	return k.ReplaceRules(pii.Rules{}, rules)
}

// ReplaceRules is AddRules, and takes out rules that are Removable.
func (k *Keeper) ReplaceRules(drop, rules pii.Rules) (*Change, error) {
	return k.replace(drop, rules, "rules accepted at the console")
}

// Removable returns those of some rules that can be taken out of the set's file.
func (k *Keeper) Removable(rules pii.Rules) pii.Rules {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	// A file that cannot be read has none.
	_, path, _ := k.source.rulePaths(k.InForce().Profile.RuleSet)
	data, _ := path.Read()
	_, dropped := pii.DropRules(data, rules)
	return dropped
}

func (k *Keeper) replace(drop, rules pii.Rules, reason string) (*Change, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	current := k.InForce()
	if current == nil {
		return nil, errNoPolicy
	}
	grown := New(current.Profile, current.Rules.Without(drop).With(rules))
	change, set := changeBetween(current, grown), current.Profile.RuleSet
	var err error
	if change != nil && change.Loosens() {
		if err = k.widen(change, k.answers.NameTyped, reason); err != nil {
			grown = current.tightenedBy(grown)
			change = changeBetween(current, grown)
			drop, rules = current.Rules.Without(grown.Rules), grown.Rules.Without(current.Rules)
		}
	}
	if change != nil && !change.Loosens() {
		err = errors.Join(err, k.tighten(change, reason))
	}
	k.source.seen = nil
	if writeErr := k.source.editRules(set, drop, rules.With(k.seedFor(set))); writeErr != nil {
		// Their absence from the file is not a request to remove them.
		k.decline(diffPolicies(grown, current))
		err = errors.Join(err, fmt.Errorf("the rules are in force, but not in their file: %w", writeErr))
	} else {
		// This stands in until the next Poll reads the file.
		k.proposed.Policy = New(k.proposed.Profile, k.proposed.Rules.Without(drop).With(rules))
	}
	k.hold()
	return change, err
}

// seedFor returns what a console's own copy of the set must start with.
func (k *Keeper) seedFor(set string) pii.Rules {
	if k.proposed.copyMissing && k.proposed.Profile.RuleSet == set {
		return k.proposed.toCopy
	}
	return pii.Rules{}
}
