package policy

import "slices"

// A release may add a key whose default allows more than the releases before it did. The key then declares
// its former value: field(…).formerly(always(value)). An approved policy that lacks the key holds that value,
// so the new default waits for review like any loosening. If the human says no, it is not offered again,
// until the config names the key.

// isNewDefault reports whether the files move a key away from its former value without naming it.
func (k *Keeper) isNewDefault(key *key) bool {
	current := k.InForce()
	return current != nil && slices.Contains(k.answers.LaterKeys, key.name) && key.isFormer(&current.Profile) &&
		!k.proposed.written.names(key.name)
}

// markNewDefaults flags the differences that no edit asked for.
func (k *Keeper) markNewDefaults(change *Change) {
	for _, key := range keys() {
		at := slices.IndexFunc(change.Differences, func(d Difference) bool { return d.Subject == key.name })
		if at >= 0 && k.isNewDefault(&key) {
			change.Differences[at].NewDefault = true
		}
	}
}

// wanted is what the files propose, but for the accepted keys and the new defaults that the human has declined.
func (k *Keeper) wanted() *Policy {
	if len(k.answers.DeclinedDefaults)+len(k.answers.Accepted) == 0 {
		return k.proposed.Policy
	}
	profile, _ := k.proposed.with(k.answers.Accepted)
	for _, key := range keys() {
		if slices.Contains(k.answers.DeclinedDefaults, key.name) && k.isNewDefault(&key) {
			key.copy(&profile, &k.InForce().Profile)
		}
	}
	return New(profile, k.proposed.Rules)
}

// declineNewDefaults remembers, for every later start, the new defaults in a change that was refused.
func (k *Keeper) declineNewDefaults(refused *Change) error {
	before := len(k.answers.DeclinedDefaults)
	for _, d := range refused.Differences {
		if d.NewDefault {
			k.answers.DeclinedDefaults = sortedSet(append(k.answers.DeclinedDefaults, d.Subject))
		}
	}
	if len(k.answers.DeclinedDefaults) == before {
		return nil
	}
	return k.save()
}
