package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
)

// sharedFile is an exported file, checked.
type sharedFile struct {
	profiles map[string]sharedProfile
	sets     map[string]pii.Rules
}

type sharedProfile struct {
	written
	needsLocal []string
}

func parseShared(name string, data []byte) (*sharedFile, error) {
	root, err := files.ParseJSON(name, data)
	if err != nil {
		return nil, err
	}
	members, _ := root.Entries()
	if !slices.ContainsFunc(members, func(member files.Node) bool {
		return strings.EqualFold(member.Key(), sharedFormatKey)
	}) {
		return nil, root.Errorf("not a file of `locksql config export`: it has no %s", sharedFormatKey)
	}
	top, err := root.Document(sharedFormatKey, sharedFormat, "profiles", sharedRulesKey)
	if err != nil {
		return nil, err
	}
	entries, err := profileEntries(top["profiles"])
	if err != nil {
		return nil, err
	}
	file := &sharedFile{profiles: map[string]sharedProfile{}}
	for _, entry := range entries {
		if file.profiles[entry.Key()], err = parseSharedProfile(entry); err != nil {
			return nil, err
		}
	}
	file.sets, err = parseSharedSets(top[sharedRulesKey])
	return file, err
}

func parseSharedProfile(entry files.Node) (profile sharedProfile, err error) {
	if profile.written, err = gather(entry.Key(), entry, needsLocalKey); err != nil {
		return profile, err
	}
	var local []string
	for _, k := range keys() {
		if !k.isLocal() {
			continue
		}
		node := profile.nodes[k.name]
		if node.Present() {
			return profile, node.Errorf("files and commands are never taken from a shared file")
		}
		local = append(local, k.name)
	}
	if profile.needsLocal, err = readList(profile.nodes[needsLocalKey], choice(local...).read); err != nil {
		return profile, err
	}
	profile.own = &Profile{}
	resolved, err := profile.resolve()
	if err == nil && !resolved.canBeShared() {
		err = entry.Errorf("%s", notShareable)
	}
	return profile, err
}

func parseSharedSets(node files.Node) (map[string]pii.Rules, error) {
	entries, err := node.Entries()
	if err != nil {
		return nil, err
	}
	sets := map[string]pii.Rules{}
	for _, entry := range entries {
		if err := checkName(entry.Key()); err != nil {
			return nil, entry.Errorf("%w", err)
		}
		rules, err := pii.DecodeRules(entry)
		if err != nil {
			return nil, err
		}
		if err := checkSharedRules(rules); err != nil {
			return nil, entry.Errorf("%w", err)
		}
		name := strings.ToLower(entry.Key())
		sets[name] = sets[name].With(rules)
	}
	return sets, nil
}

// setLocal applies one --local NAME.KEY=VALUE.
func (f *sharedFile) setLocal(assignment string) error {
	place, value, _ := strings.Cut(assignment, "=")
	var settable []string
	for _, k := range keys() {
		if k.sharing != localFile && k.sharing != personal {
			continue
		}
		settable = append(settable, k.name)
		name, found := strings.CutSuffix(place, "."+k.name)
		profile, known := f.profiles[name]
		if !found || !known {
			continue
		}
		if value == "" {
			return errors.New("--local " + place + " needs a value, as NAME.KEY=VALUE")
		}
		// The value is read like one from a file.
		quoted, _ := json.Marshal(value) // no string fails
		node, err := files.ParseJSON("--local "+place, quoted)
		profile.nodes[k.name] = node
		return err
	}
	return fmt.Errorf("--local takes NAME.KEY=VALUE, where NAME is a profile of the file and KEY is %s",
		files.Alternatives(settable))
}

// complete fills the profile's local keys from own, and names those that are still missing.
func (s sharedProfile) complete(own *Profile) (p *Profile, missing []string, err error) {
	if own != nil {
		s.own = own
	}
	if p, err = s.resolve(); err != nil {
		return nil, nil, err
	}
	for _, k := range keys() {
		if k.isLocal() && k.appliesTo(p) && k.isZero(p) && (k.required || slices.Contains(s.needsLocal, k.name)) {
			missing = append(missing, k.name)
		}
	}
	if missing != nil {
		return nil, missing, nil
	}
	p, err = s.profile()
	return p, nil, err
}
