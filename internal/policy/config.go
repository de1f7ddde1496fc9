package policy

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
)

const (
	configFormat = 1
	maxProfiles  = 1024
	maxConfig    = 1 << 20
)

// Config is the profiles that a project can use: its own, and the user's of other names.
type Config struct {
	project  files.Project
	profiles map[string]*Profile
	written  map[string]written
}

// Load reads the user's config and the project's. Either may be missing.
func Load(project files.Project) (*Config, error) { return load(project, files.Path.ReadIfPresent) }

func newConfig(project files.Project) *Config {
	return &Config{project: project, profiles: map[string]*Profile{}, written: map[string]written{}}
}

// reader is files.Path.ReadIfPresent, or a stand-in that notes what was read.
type reader func(files.Path) (data []byte, present bool, err error)

func load(project files.Project, read reader) (*Config, error) {
	config := newConfig(project)
	for _, scope := range slices.Compact([]files.Project{{}, project}) {
		path, err := scope.Config()
		// A client that was started with an empty environment has no home, and still has its project.
		if err != nil && scope != project {
			continue
		}
		if err != nil {
			return nil, err
		}
		data, _, err := read(path)
		if err == nil {
			err = config.add(path, path.String(), data)
		}
		if err != nil {
			return nil, err
		}
	}
	return config, nil
}

// CheckConfig reports why data, a config file called name, would not load.
func CheckConfig(name string, data []byte) error {
	_, err := parseConfig(name, data)
	return err
}

func parseConfig(name string, data []byte) (map[string]*Profile, error) {
	config := newConfig(files.Project{})
	err := config.add(files.Path{}, name, data)
	return config.profiles, err
}

// add reads a config file called name, whose profiles replace those of the same names.
func (c *Config) add(file files.Path, name string, data []byte) error {
	if len(data) > maxConfig {
		return fmt.Errorf("%s is larger than %d MiB", name, maxConfig>>20)
	}
	root, err := files.ParseTOML(name, data)
	if err != nil {
		return err
	}
	top, err := root.Document("version", configFormat, "profiles")
	if err != nil {
		return err
	}
	entries, err := profileEntries(top["profiles"])
	if err != nil {
		return err
	}
	for _, entry := range entries {
		w, err := gather(entry.Key(), entry)
		if err != nil {
			return err
		}
		w.file = file
		c.written[w.name] = w
		if c.profiles[w.name], err = w.profile(); err != nil {
			return err
		}
	}
	return nil
}

func profileEntries(profiles files.Node) ([]files.Node, error) {
	entries, err := profiles.Entries()
	if err != nil {
		return nil, err
	}
	if len(entries) > maxProfiles {
		return nil, profiles.Errorf("more than %d profiles", maxProfiles)
	}
	seen := map[string]bool{}
	for _, entry := range entries {
		// They would share a rule set, and on macOS a socket.
		folded := strings.ToLower(entry.Key())
		if seen[folded] {
			return nil, entry.Errorf("two profiles have this name, in different letter case; keep one")
		}
		seen[folded] = true
	}
	return entries, nil
}

// Names lists the profiles in order.
func (c *Config) Names() []string { return slices.Sorted(maps.Keys(c.profiles)) }

// Profile returns the named profile, or the only one when name is empty.
func (c *Config) Profile(name string) (*Profile, error) {
	names := c.Names()
	switch {
	case len(names) == 0:
		path, _ := c.project.Config()
		return nil, fmt.Errorf("no profile is configured in %s; add one with `locksql profile add`", path)
	case name == "" && len(names) > 1:
		return nil, fmt.Errorf("there are several profiles; choose %s with --profile", files.Alternatives(names))
	case name == "":
		name = names[0]
	case c.profiles[name] == nil:
		return nil, unknownProfile(name, names)
	}
	p := *c.profiles[name]
	if err := p.place(c.project); err != nil {
		return nil, fmt.Errorf("profile %s: %w", name, err)
	}
	return &p, nil
}

func unknownProfile(name string, names []string) error {
	if checkName(name) != nil {
		name = "of that name"
	}
	closest := refusal.Closest(name, slices.Values(names))
	if closest != "" {
		return fmt.Errorf("there is no profile %s; did you mean %s?", name, closest)
	}
	if len(names) == 0 {
		return fmt.Errorf("there is no profile %s, nor any other", name)
	}
	return fmt.Errorf("there is no profile %s (want %s)", name, files.Alternatives(names))
}

// place does what depends on where the project is.
func (p *Profile) place(project files.Project) (err error) {
	if p.Path, err = files.ExpandHome(p.Path); err != nil {
		return fmt.Errorf("path: %w", err)
	}
	if p.Path != "" && !filepath.IsAbs(p.Path) {
		if project.Root == "" {
			return errors.New("path: outside a project, give an absolute path or one that starts with ~/")
		}
		p.Path = filepath.Join(project.Root, p.Path)
	}
	for _, k := range keys() {
		if k.sharing != localCommand {
			continue
		}
		if err := CheckCommand(k.encoded(p).([]string), project); err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
	}
	return nil
}

// parseRules reads a rule file, and names it in errors.
func parseRules(path files.Path, data []byte) (pii.Rules, error) {
	rules, err := pii.ParseRules(data)
	if err != nil {
		return rules, fmt.Errorf("%s%w", path, err)
	}
	return rules, nil
}

// readRules takes a missing file for an empty set.
func readRules(path files.Path, read reader) (pii.Rules, error) {
	data, _, err := read(path)
	if err != nil {
		return pii.Rules{}, err
	}
	return parseRules(path, data)
}

// checkStrayRules refuses to run without the masks that the user believes are on.
func checkStrayRules(project files.Project, set string, read reader) error {
	stray, err := project.File("pii.toml")
	if err != nil {
		return err
	}
	_, present, err := read(stray)
	if !present && err == nil {
		return nil
	}
	proper, _ := project.RuleSet(set)
	return fmt.Errorf("%s is never read; move its rules to %s", stray, proper)
}
