package policy

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
)

// source reads the policy that the files propose.
type source struct {
	project   files.Project
	profile   string
	separated bool
	// seen is what the last proposal was made from.
	seen []observation
}

type observation struct {
	path             files.Path
	data             []byte
	present, healthy bool
}

func (s *source) read(path files.Path) ([]byte, bool, error) {
	data, present, err := path.ReadIfPresent()
	s.seen = append(s.seen, observation{path, data, present, err == nil})
	return data, present, err
}

// unchanged compares contents, since whoever writes a file also sets its times.
func (s *source) unchanged() bool {
	for _, old := range s.seen {
		data, present, err := old.path.ReadIfPresent()
		if present != old.present || old.healthy != (err == nil) || !bytes.Equal(data, old.data) {
			return false
		}
	}
	return s.seen != nil
}

// proposal is the policy that the files describe.
type proposal struct {
	*Policy
	written written
	// A console with its own copy of the rule set has yet to write toCopy there,
	// and leaves ignored in the workspace.
	toCopy, ignored pii.Rules
	copyMissing     bool
}

func (s *source) propose() (proposal, error) {
	s.seen = nil
	config, err := load(s.project, s.read)
	if err != nil {
		return proposal{}, err
	}
	profile, err := config.Profile(s.profile)
	if err != nil {
		return proposal{}, err
	}
	if s.separated {
		if err := profile.checkKeyFiles(s.project); err != nil {
			return proposal{}, err
		}
	}
	if err := checkStrayRules(s.project, profile.RuleSet, s.read); err != nil {
		return proposal{}, err
	}
	proposed, err := s.withRules(profile)
	proposed.written = config.written[profile.Name]
	return proposed, err
}

func (s *source) withRules(profile *Profile) (proposal, error) {
	workspace, own, err := s.rulePaths(profile.RuleSet)
	if err != nil {
		return proposal{}, err
	}
	offered, err := readRules(workspace, s.read)
	if err != nil {
		return proposal{}, err
	}
	if own == workspace {
		return proposal{Policy: New(*profile, offered)}, nil
	}
	data, present, err := s.read(own)
	if err != nil {
		return proposal{}, err
	}
	if !present {
		return proposal{Policy: New(*profile, offered), toCopy: offered, copyMissing: true}, nil
	}
	kept, err := parseRules(own, data)
	if err != nil {
		return proposal{}, err
	}
	var lacking pii.Rules
	modes := modesOf(kept)
	for _, mask := range offered.Masks {
		if modes[mask.Column] == "" {
			lacking.Masks = append(lacking.Masks, mask)
		}
	}
	rules := kept.With(lacking)
	return proposal{Policy: New(*profile, rules), toCopy: lacking, ignored: offered.Without(rules)}, nil
}

// rulePaths returns the workspace's file for a set and the one that counts,
// which is the same unless the console keeps a copy.
func (s *source) rulePaths(set string) (workspace, own files.Path, err error) {
	if workspace, err = s.project.RuleSet(set); err != nil {
		return workspace, own, err
	}
	dir := os.Getenv("LOCKSQL_PII_DIR")
	switch {
	case filepath.IsAbs(dir):
		own = files.Path{Base: dir, Name: files.RuleSetName(set), Trusted: true}
	case dir != "":
		err = errors.New("LOCKSQL_PII_DIR must be an absolute path")
	case s.separated && s.project.Root != "":
		own, err = files.StateFile("projects", s.project.StateID(), files.RuleSetName(set))
	default:
		own = workspace
	}
	return workspace, own, err
}

// editRules changes the set's file as it is on disk, so that edits that wait for review are neither lost nor applied.
func (s *source) editRules(set string, drop, rules pii.Rules) error {
	_, path, err := s.rulePaths(set)
	if err != nil {
		return err
	}
	return path.Update(settingsMode(path), func(old []byte) ([]byte, error) {
		old, _ = pii.DropRules(old, drop)
		return growRules(path, old, rules)
	})
}

// growRules returns a rule file with more rules, and names it in errors.
func growRules(path files.Path, old []byte, more pii.Rules) ([]byte, error) {
	if _, err := parseRules(path, old); err != nil {
		return nil, err
	}
	grown, err := pii.AppendRules(old, more)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return grown, nil
}

// settingsMode leaves a project's files readable by the console account.
func settingsMode(path files.Path) os.FileMode {
	if path.Trusted {
		return 0o600
	}
	return 0o644
}
