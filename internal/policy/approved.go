package policy

import (
	"encoding/json"
	"fmt"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
)

const approvedFormat = 1

// approvedFile is the last approved policy, in the console account's state.
type approvedFile struct {
	Version int `json:"version"`
	// Project is for the human who looks through the folder.
	Project string          `json:"project"`
	Name    string          `json:"name"`
	Profile json.RawMessage `json:"profile"`
	Rules   pii.Rules       `json:"rules"`
	answers
}

// answers is what the human has said about a policy, and need not say again.
type answers struct {
	// NameTyped says that the production name was typed for this policy, or a looser one.
	NameTyped bool `json:"name_typed"`
	// LaterKeys names the keys that did not exist yet when the policy was first approved.
	LaterKeys []string `json:"later_keys,omitempty"`
	// DeclinedDefaults names the keys whose new default was offered and refused.
	DeclinedDefaults []string      `json:"declined_defaults,omitempty"`
	Accepted         []acceptedKey `json:"accepted_keys,omitempty"`
}

func approvedPath(project files.Project, profile string) (files.Path, error) {
	return files.StateFile("approved", project.StateID()+"-"+profile+".json")
}

func loadApproved(project files.Project, profile string) (policy *Policy, given answers, err error) {
	path, err := approvedPath(project, profile)
	if err != nil {
		return nil, given, err
	}
	data, present, err := path.ReadIfPresent()
	if !present {
		return nil, given, err
	}
	var saved approvedFile
	if err = files.DecodeState(data, approvedFormat, &saved); err == nil {
		policy, err = saved.policy(profile)
	}
	if err != nil {
		return nil, given, fmt.Errorf("the approved policy in %s cannot be read (%w); "+
			"remove it to review the whole policy again", path, err)
	}
	return policy, saved.answers, nil
}

func (f *approvedFile) policy(name string) (*Policy, error) {
	root, err := files.ParseJSON("profile", f.Profile)
	if err != nil {
		return nil, err
	}
	w, err := gather(name, root)
	if err != nil {
		return nil, err
	}
	w.approved = true
	// Conflicts are not checked: the tightening half of an edit may hold one.
	profile, err := w.resolve()
	if err != nil {
		return nil, err
	}
	for _, key := range keys() {
		if !w.names(key.name) && key.isFormer(profile) {
			f.LaterKeys = sortedSet(append(f.LaterKeys, key.name))
		}
	}
	return New(*profile, f.Rules), nil
}

func saveApproved(project files.Project, policy *Policy, given answers) error {
	path, err := approvedPath(project, policy.Profile.Name)
	if err != nil {
		return err
	}
	profile, err := json.Marshal(policy.Profile.encode(everyKey))
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(approvedFile{
		Version: approvedFormat, Project: project.Root, Name: policy.Profile.Name,
		Profile: profile, Rules: policy.Rules, answers: given,
	}, "", " ")
	if err != nil {
		return err
	}
	return path.Write(append(data, '\n'), 0o600)
}
