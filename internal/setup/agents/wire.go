package agents

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/files"
)

const (
	beginMark = "<!-- locksql:begin -->"
	endMark   = "<!-- locksql:end -->"
)

// Outcome is what happened to a file.
type Outcome string

// The outcomes.
const (
	Created Outcome = "created"
	Updated Outcome = "updated"
	Kept    Outcome = "kept"
)

// Change is one file of the project, and its outcome.
type Change struct {
	File    string
	Outcome Outcome
}

// edit returns a file's new text, or nil to leave it.
type edit func(old []byte, present bool) ([]byte, error)

// Wire adds what the project lacks for the agent. It replaces nothing.
func (a Agent) Wire(entry Entry) (changes []Change, err error) {
	addServer := func(old []byte, _ bool) ([]byte, error) {
		if found, err := a.parse(old); found != nil || err != nil {
			return nil, err
		}
		if a.usesTOML() {
			return addTOML(old, entry.server(a))
		}
		return addJSON(old, entry.server(a))
	}
	for _, file := range []struct {
		name string
		edit edit
	}{{a.servers, addServer}, {a.guide, a.addGuide}} {
		outcome, err := apply(locate(entry.Project, file.name), file.edit)
		if err != nil {
			return changes, err
		}
		changes = append(changes, Change{file.name, outcome})
	}
	return changes, nil
}

func (a Agent) addGuide(old []byte, present bool) ([]byte, error) {
	switch {
	case a.head != "" && present, bytes.Contains(old, []byte(beginMark)):
		return nil, nil
	case a.head != "":
		return []byte(a.head + instructions), nil
	}
	return Append(old, beginMark+"\n## Databases\n\n"+instructions+endMark+"\n"), nil
}

// find returns the project's entry for locksql, or nil.
func (a Agent) find(project files.Project) (found *server, err error) {
	_, err = apply(locate(project, a.servers), func(old []byte, _ bool) (_ []byte, err error) {
		found, err = a.parse(old)
		return nil, err
	})
	return found, err
}

func (a Agent) parse(text []byte) (*server, error) {
	if a.usesTOML() {
		return findTOML(text)
	}
	return findJSON(text)
}

// locate follows a link that stays in the project, as AGENTS.md often is.
func locate(project files.Project, name string) files.Path {
	if target, err := filepath.EvalSymlinks(filepath.Join(project.Root, name)); err == nil {
		if inside, err := filepath.Rel(project.Root, target); err == nil && filepath.IsLocal(inside) {
			name = inside
		}
	}
	return files.Path{Base: project.Root, Name: name}
}

func apply(path files.Path, change edit) (Outcome, error) {
	text, present, err := path.ReadIfPresent()
	if err != nil {
		return Kept, err
	}
	if text, err = files.Text(text); err == nil {
		text, err = change(text, present)
	}
	switch {
	case err != nil:
		return Kept, fmt.Errorf("%s is left as it is: %w", path, err)
	case text == nil:
		return Kept, nil
	case present:
		return Updated, path.Write(text, 0o644)
	}
	return Created, path.Write(text, 0o644)
}

// Append adds a block to a text after an empty line, with the text's own line ends.
func Append(text []byte, block string) []byte {
	switch {
	case bytes.HasSuffix(text, []byte("\n")):
		block = "\n" + block
	case len(text) > 0:
		block = "\n\n" + block
	}
	return slices.Concat(text, likeLinesOf(text, block))
}

func likeLinesOf(text []byte, more string) []byte {
	if bytes.Contains(text, []byte("\r\n")) {
		more = strings.ReplaceAll(more, "\n", "\r\n")
	}
	return []byte(more)
}
