package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
)

// The members of a shared file, besides the keys of its profiles.
const (
	sharedFormat    = 1
	sharedFormatKey = "locksql_config_format"
	sharedRulesKey  = "pii"
	needsLocalKey   = "needs_local"
)

// ExportOptions says what to share.
type ExportOptions struct {
	// Scope is the project whose own profiles are read, or zero for the user's.
	Scope files.Project
	// Profiles is empty for all.
	Profiles             []string
	NoRules, IncludeUser bool
}

// Export returns a JSON file for a team, and warnings about what it leaves out.
func Export(options ExportOptions) (data []byte, warnings []string, err error) {
	path, err := options.Scope.Config()
	if err != nil {
		return nil, nil, err
	}
	text, _, err := path.ReadIfPresent()
	if err != nil {
		return nil, nil, err
	}
	all, err := parseConfig(path.String(), text)
	if err != nil {
		return nil, nil, err
	}
	names, err := pick(slices.Sorted(maps.Keys(all)), options.Profiles)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	profiles, sets := table{}, table{}
	for _, name := range names {
		p := all[name]
		if !p.canBeShared() {
			warnings = append(warnings, fmt.Sprintf("profile %s is left out: %s", name, notShareable))
			continue
		}
		profiles[name] = p.encodeShared(options.IncludeUser)
		if !options.NoRules && sets[p.RuleSet] == nil {
			if sets[p.RuleSet], err = exportRules(options.Scope, p); err != nil {
				return nil, nil, err
			}
		}
	}
	if len(profiles) == 0 {
		return nil, warnings, errors.New("nothing to export: " + path.String() + " has no profile that can be shared")
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(table{sharedFormatKey: sharedFormat, "profiles": profiles, sharedRulesKey: sets})
	return out.Bytes(), warnings, err
}

// pick returns the wanted names, or all of them when none is asked for.
func pick(all, wanted []string) ([]string, error) {
	for _, name := range wanted {
		if !slices.Contains(all, name) {
			return nil, unknownProfile(name, all)
		}
	}
	if len(wanted) == 0 {
		return all, nil
	}
	return sortedSet(wanted), nil
}

const notShareable = "a SQLite file or a Unix socket only exists on one machine"

func (p *Profile) canBeShared() bool { return p.Engine != catalog.SQLite && !p.UsesSocket() }

func (k *key) isLocal() bool { return k.sharing == localFile || k.sharing == localCommand }

func (p *Profile) encodeShared(includeUser bool) table {
	encoded := p.encode(func(k *key) bool { return k.sharing == shared || k.sharing == personal && includeUser })
	var needed []string
	for _, k := range keys() {
		// A profile connects without its guard's commands.
		if k.isLocal() && p.has(&k) && k.part != guard {
			needed = append(needed, k.name)
		}
	}
	if needed != nil {
		encoded[needsLocalKey] = needed
	}
	return encoded
}

// exportRules gives a profile's set the shape that its file has. Where this
// account's console keeps a copy, that is the one which holds the scan's masks.
func exportRules(scope files.Project, p *Profile) (map[pii.RuleKind][]table, error) {
	proposed, err := (&source{project: scope, separated: true}).withRules(p)
	if err != nil {
		return nil, err
	}
	rules := proposed.Rules
	if err := checkSharedRules(rules); err != nil {
		return nil, fmt.Errorf("rule set %s: %w", p.RuleSet, err)
	}
	encoded := map[pii.RuleKind][]table{}
	for _, rule := range rules.List() {
		entry := table{"column": rule.Column}
		if rule.Mode != "" {
			entry["mode"] = rule.Mode
		}
		if rule.Path != "" {
			entry["paths"] = []catalog.JSONPath{rule.Path}
		}
		encoded[rule.Kind] = append(encoded[rule.Kind], entry)
	}
	return encoded, nil
}

func checkSharedRules(rules pii.Rules) error {
	for _, rule := range rules.List() {
		if err := checkText(string(rule.Column)); err != nil {
			return fmt.Errorf("a rule of kind %s: %w", rule.Kind, err)
		}
	}
	return nil
}
