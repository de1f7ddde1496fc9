package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
)

// errLoosens refuses an import that was not allowed to loosen.
var errLoosens = errors.New("this import loosens the policy, so nothing was written; " +
	"pass --allow-loosen if that is what you want")

// ImportOptions says how to take a shared file.
type ImportOptions struct {
	// Scope is the project whose files are written, or zero for the user's.
	Scope files.Project
	// Profiles is empty for all.
	Profiles []string
	// Local holds assignments of the form NAME.KEY=VALUE.
	Local                []string
	Replace, AllowLoosen bool
}

// Import is what taking a shared file would do. It approves nothing: a console
// reviews the result as it would a hand edit.
type Import struct {
	// Lines tells each change, conflict and skipped profile.
	Lines []ticket.Line

	options  ImportOptions
	source   source
	contents []files.Content
	changed  []string
	loosens  bool
}

// PlanImport checks the shared file called name and merges it in memory.
func PlanImport(name string, data []byte, options ImportOptions) (*Import, error) {
	file, err := parseShared(name, data)
	if err != nil {
		return nil, err
	}
	for _, assignment := range options.Local {
		if err := file.setLocal(assignment); err != nil {
			return nil, err
		}
	}
	names, err := pick(slices.Sorted(maps.Keys(file.profiles)), options.Profiles)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	plan := &Import{options: options}
	sets, err := plan.mergeProfiles(file, names)
	if err != nil {
		return nil, err
	}
	for _, set := range sortedSet(sets) {
		rules, found := file.sets[set]
		if found {
			if err := plan.mergeRules(set, rules); err != nil {
				return nil, err
			}
		}
	}
	return plan, nil
}

// mergeProfiles plans the config file, and returns the rule sets of the imported profiles.
func (i *Import) mergeProfiles(file *sharedFile, names []string) (sets []string, err error) {
	path, err := i.options.Scope.Config()
	if err != nil {
		return nil, err
	}
	text, _, err := i.source.read(path)
	if err != nil {
		return nil, err
	}
	merged, err := parseConfig(path.String(), text)
	if err != nil {
		return nil, err
	}
	old := maps.Clone(merged)
	// A project's new profile takes over from the user's of that name.
	current, err := Load(i.options.Scope)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		imported, missing, err := file.profiles[name].complete(merged[name])
		switch {
		case err != nil:
			return nil, err
		case missing != nil:
			i.say(ticket.Warning, "profile %s is skipped: "+
				"it needs your own %s (give a file with --local %s.KEY=VALUE; write a command in your config first)",
				name, strings.Join(missing, ", "), name)
			continue
		case merged[name] == nil || diffProfiles(merged[name], imported) != nil:
			i.describeProfile(current.profiles[name], imported)
		}
		merged[name], sets = imported, append(sets, imported.RuleSet)
	}
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		if i.options.Replace && !slices.Contains(names, name) {
			delete(merged, name)
			i.changed = append(i.changed, name)
			i.say(ticket.Warning, "profile %s: removed", name)
		}
	}
	if i.changed == nil {
		return sets, nil
	}
	data, err := i.rewriteConfig(text, old, merged)
	i.contents = append(i.contents, files.Content{Path: path, Data: data, Mode: settingsMode(path)})
	return sets, cmp.Or(err, CheckConfig("the merged config", data))
}

// rewriteConfig keeps the user's text where profiles are only added.
func (i *Import) rewriteConfig(text []byte, old, merged map[string]*Profile) ([]byte, error) {
	text, err := files.Text(text)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(i.changed, func(name string) bool { return old[name] != nil }) {
		added := maps.Clone(merged)
		maps.DeleteFunc(added, func(name string, _ *Profile) bool { return old[name] != nil })
		// Nothing can be added to an inline table of profiles.
		if grown, err := appendProfiles(text, added); err == nil && CheckConfig("", grown) == nil {
			return grown, nil
		}
	}
	if bytes.Contains(text, []byte("#")) {
		i.say(ticket.Warning, "config.toml is written anew, without its comments; they stay in config.toml.bak")
	}
	return appendProfiles(nil, merged)
}

func (i *Import) describeProfile(old, imported *Profile) {
	i.changed = append(i.changed, imported.Name)
	if old == nil {
		i.say(ticket.Normal, "profile %s: new, %s at %s, tier %s", imported.Name, imported.Engine, imported.Address(),
			imported.Tier)
		return
	}
	i.say(ticket.Normal, "profile %s:", imported.Name)
	i.describe(diffProfiles(old, imported))
}

func (i *Import) mergeRules(set string, imported pii.Rules) error {
	path, err := i.options.Scope.RuleSet(set)
	if err != nil {
		return err
	}
	data, _, err := i.source.read(path)
	if err != nil {
		return err
	}
	old, err := parseRules(path, data)
	if err != nil {
		return err
	}
	merged := old.With(imported)
	if i.options.Replace {
		data, merged = nil, imported
	} else {
		i.reportConflicts(set, old, imported)
	}
	if merged.Equal(old) {
		return nil
	}
	i.say(ticket.Normal, "rule set %s:", set)
	i.describe(diffRules(old, merged))
	data, err = growRules(path, data, merged)
	i.contents = append(i.contents, files.Content{Path: path, Data: data, Mode: settingsMode(path)})
	return err
}

func (i *Import) reportConflicts(set string, old, imported pii.Rules) {
	modes := modesOf(old)
	for _, mask := range imported.Masks {
		mode := modes[mask.Column]
		if mode != "" && mode != mask.Mode {
			i.say(ticket.Warning, "conflict in rule set %s: %s is masked as %s here and as %s in the file, "+
				"so it is redacted", set, mask.Column, mode, mask.Mode)
		}
	}
}

func (i *Import) describe(differences []Difference) {
	i.loosens = i.loosens || anyLoosens(differences)
	for _, d := range differences {
		i.say(d.Line().Tone, "  %s", d.Line().Text)
	}
}

func (i *Import) say(tone ticket.Tone, format string, args ...any) {
	i.Lines = append(i.Lines, ticket.Line{Tone: tone, Text: fmt.Sprintf(format, args...)})
}

// Files lists what Apply would write.
func (i *Import) Files() (paths []string) {
	for _, content := range i.contents {
		paths = append(paths, content.Path.String())
	}
	return paths
}

// Check returns errLoosens where Apply would.
func (i *Import) Check() error {
	if i.loosens && !i.options.AllowLoosen {
		return errLoosens
	}
	return nil
}

// Apply writes every file and the audit record, or nothing.
func (i *Import) Apply(record func(audit.Record) error) error {
	if err := i.Check(); err != nil {
		return err
	}
	if !i.source.unchanged() {
		return errOutdated
	}
	scope := "project"
	if i.options.Scope.Root == "" {
		scope = "user"
	}
	return files.WriteAll(i.contents, func() error {
		return record(audit.Record{
			Event: audit.ConfigImport, Scope: scope, Profiles: i.changed, AllowLoosen: i.options.AllowLoosen,
		})
	})
}
