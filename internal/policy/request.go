package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
)

// Request is one change that an agent proposes: a value for a key, or else rules.
type Request struct {
	// Value is written as TOML.
	Key, Value string
	Rules      pii.Rules
	// Drop is for Preview alone: it holds the rules that ReplaceRules would take out.
	Drop pii.Rules
}

// byProposal is the reason in the audit record of a request's decision.
const byProposal = "proposed by a client"

// ErrHumanOnly is ParseRequest's answer for a key that no proposal may change.
var ErrHumanOnly = errors.New("only an edit of the config changes it")

// isProposable is false for whatever says which database this is, how it is reached, which programs run, and who approves.
func (k *key) isProposable() bool {
	return k.part == guard && k.sharing == shared && !slices.Contains([]string{"production", "pii_rules", "second_person"}, k.name)
}

func findKey(name string) *key {
	at := slices.IndexFunc(keys(), func(k key) bool { return k.name == name })
	if at < 0 {
		return nil
	}
	return &keys()[at]
}

// ParseRequest reads the two sides of KEY=VALUE. Text needs no quotes, and a list no brackets.
func ParseRequest(name, value string) (Request, error) {
	k := findKey(strings.ToLower(name))
	switch {
	case k == nil:
		return Request{}, unknownKey(name)
	case !k.isProposable():
		return Request{}, fmt.Errorf("%s: %w", k.name, ErrHumanOnly)
	}
	var profile Profile
	node, err := valueNode(value)
	if err != nil {
		quoted := strconv.Quote(value)
		if reflect.ValueOf(k.encoded(&profile)).Kind() == reflect.Slice {
			quoted = "[" + strings.ReplaceAll(strconv.Quote(strings.Trim(value, "[]")), ",", `","`) + "]"
		}
		node, err = valueNode(quoted)
	}
	if err != nil || value == "" || isUnset(node) {
		return Request{}, fmt.Errorf("%s: give it a value", k.name)
	}
	if err := k.read(&profile, node); err != nil {
		return Request{}, fmt.Errorf("%s: %w", k.name, errors.Unwrap(err))
	}
	// JSON spells these texts, numbers and lists as TOML does.
	written, err := json.Marshal(k.encoded(&profile))
	return Request{Key: k.name, Value: strings.ReplaceAll(string(written), `","`, `", "`)}, err
}

func valueNode(value string) (files.Node, error) {
	root, err := files.ParseTOML("the proposal", []byte("value = "+value))
	if err != nil {
		return root, err
	}
	fields, err := root.Fields("value")
	return fields["value"], err
}

func unknownKey(name string) error {
	// A key is often named without its table.
	meanings := map[string]string{"allow": "allow", "plain": "plain"}
	for _, k := range slices.Backward(keys()) {
		_, leaf := splitKey(k.name)
		meanings[leaf], meanings[k.name] = k.name, k.name
	}
	name = strings.ToLower(name)
	meant := cmp.Or(meanings[name], meanings[refusal.Closest(name, slices.Values(slices.Sorted(maps.Keys(meanings))))])
	if meant != "" {
		return fmt.Errorf("there is no such key; did you mean %s?", meant)
	}
	return errors.New("there is no such key; to leave the human a note, write it with no = after its first word")
}

// Preview returns the change that a request would make, which is nil if it is in force already.
func (k *Keeper) Preview(request Request) (*Change, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.preview(request)
}

func (k *Keeper) preview(request Request) (*Change, error) {
	current := k.InForce()
	profile := current.Profile
	if request.Key != "" {
		before, _ := k.proposed.with(k.answers.Accepted)
		after, err := k.proposed.with(k.acceptedWith(request))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", request.Key, errors.Unwrap(err))
		}
		// Other defaults may follow this key, and are part of the same answer.
		for _, key := range keys() {
			if key.name == request.Key || !key.same(&before, &after) {
				key.copy(&profile, &after)
			}
		}
		name, problem := profile.conflict()
		if problem != "" {
			return nil, fmt.Errorf("%s: %s", name, problem)
		}
	}
	return changeBetween(current, New(profile, current.Rules.Without(request.Drop).With(request.Rules))), nil
}

// Accept puts in force a request whose Preview the human has approved. typedName is as for Approve. A key goes
// into ConfigFile. Where there is none, or it cannot be edited, the key is kept among the AcceptedKeys.
func (k *Keeper) Accept(request Request, shown *Change, typedName string) error {
	if shown.NeedsName() && !k.isName(typedName) {
		return errWrongName
	}
	if request.Key == "" {
		_, err := k.replace(pii.Rules{}, request.Rules, byProposal)
		return err
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	change, err := k.preview(request)
	if err != nil || change == nil || !sameRequest(change, shown) {
		return errOutdated
	}
	// It is stored with the approval first, so that a file which cannot be written undoes nothing.
	before := k.answers.Accepted
	k.answers.Accepted = k.acceptedWith(request)
	if err := k.widen(change, k.answers.NameTyped, byProposal); err != nil {
		k.answers.Accepted = before
		return err
	}
	k.source.seen = nil
	k.hold()
	if !k.mayEditConfig() {
		return nil
	}
	if err := k.proposed.written.set(request); err != nil {
		return fmt.Errorf("the change is in force and saved, but not in the config file: %w", err)
	}
	return nil
}

// ConfigFile returns the file that Accept writes keys into. It is empty where that file is the agent's.
func (k *Keeper) ConfigFile() string {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if !k.mayEditConfig() {
		return ""
	}
	return k.proposed.written.file.String()
}

func (k *Keeper) mayEditConfig() bool { return !k.source.separated || k.proposed.written.file.Trusted }

// set edits the profile's file as it is on disk, so that edits that wait for review are neither lost nor applied.
func (w written) set(request Request) error {
	path := append([]string{"profiles", w.name}, strings.Split(request.Key, ".")...)
	return w.file.Update(settingsMode(w.file), func(old []byte) ([]byte, error) {
		edited, err := files.SetTOML(old, path, request.Value)
		if err != nil {
			return nil, err
		}
		return edited, CheckConfig(w.file.String(), edited)
	})
}

// Reject records that the human said no to a request's Preview.
func (k *Keeper) Reject(shown *Change) error { return k.record(shown, "refused", byProposal) }
