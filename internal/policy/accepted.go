package policy

import (
	"maps"
	"slices"
)

// acceptedKey is a value that the human took from a proposal, and that the config file does not hold. It stands
// in for the file's value until the file gives the key another one.
type acceptedKey struct {
	Key string `json:"key"`
	// Value is written as TOML.
	Value string `json:"value"`
	// Replaces is the file's value at the time, as reviews show it, or empty if it named none.
	Replaces string `json:"replaces"`
}

// with returns the profile that the files would give if they held the accepted keys. On an error it is their own.
func (p *proposal) with(accepted []acceptedKey) (Profile, error) {
	profile, edited := p.Profile, p.written
	if len(accepted) == 0 {
		return profile, nil
	}
	edited.nodes = maps.Clone(edited.nodes)
	for _, a := range accepted {
		// A value that does not parse reads as absent.
		edited.nodes[a.Key], _ = valueNode(a.Value)
	}
	resolved, err := edited.profile()
	if err != nil {
		return profile, err
	}
	for _, k := range keys() {
		if k.isProposable() {
			k.copy(&profile, resolved)
		}
	}
	return profile, nil
}

func (p *proposal) writtenValue(name string) string {
	k := findKey(name)
	if k == nil || !p.written.names(name) {
		return ""
	}
	return p.Profile.show(k)
}

func (k *Keeper) acceptedWithout(key string) []acceptedKey {
	return slices.DeleteFunc(slices.Clone(k.answers.Accepted), func(a acceptedKey) bool { return a.Key == key })
}

func (k *Keeper) acceptedWith(request Request) []acceptedKey {
	return append(k.acceptedWithout(request.Key),
		acceptedKey{Key: request.Key, Value: request.Value, Replaces: k.proposed.writtenValue(request.Key)})
}

// dropOvertaken forgets each accepted key that the files have since changed, or hold themselves.
// If they no longer fit the rest of the profile, all go: they must never hold back an edit.
func (k *Keeper) dropOvertaken() {
	profile, err := k.proposed.with(k.answers.Accepted)
	kept := slices.DeleteFunc(slices.Clone(k.answers.Accepted), func(a acceptedKey) bool {
		key := findKey(a.Key)
		return err != nil || key == nil || k.proposed.writtenValue(a.Key) != a.Replaces ||
			key.same(&profile, &k.proposed.Profile)
	})
	if len(kept) < len(k.answers.Accepted) {
		k.answers.Accepted, k.unsaved = kept, true
	}
}

// AcceptedKeys lists, as "key = value", what is in force by a proposal and is not in the config file.
func (k *Keeper) AcceptedKeys() (lines []string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for _, a := range k.answers.Accepted {
		lines = append(lines, a.Key+" = "+a.Value)
	}
	return lines
}

// Withdraw lets the file decide an accepted key again from the next Poll, and reports whether there was one.
func (k *Keeper) Withdraw(key string) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	kept := k.acceptedWithout(key)
	if len(kept) == len(k.answers.Accepted) {
		return false
	}
	k.answers.Accepted, k.unsaved, k.source.seen = kept, true, nil
	return true
}
