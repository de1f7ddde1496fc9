package agents

import (
	"bytes"
	"cmp"
	"errors"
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

// Change is one file and its outcome.
type Change struct {
	File    string
	Outcome Outcome
}

// Wire adds what the entry's project, or else the account, lacks for the agent. It replaces nothing.
func (a Agent) Wire(entry Entry) (changes []Change, err error) {
	site, err := a.siteFor(entry.Project)
	if err != nil {
		return nil, err
	}
	addServer := func(old []byte, _ bool) ([]byte, error) {
		found, err := a.parse(old)
		if found != nil && entry.URL != "" && found.URL+found.HTTPURL != entry.URL {
			err = errors.New("it has another entry for locksql: delete that, and run this again")
		}
		if found != nil || err != nil {
			return nil, err
		}
		if a.usesTOML() {
			return addTOML(old, entry.server(a))
		}
		return addJSON(old, a.key(), entry.server(a))
	}
	for _, file := range []struct {
		name string
		edit edit
	}{{site.servers, addServer}, {site.guide, a.addGuide}} {
		if file.name == "" {
			continue
		}
		outcome, err := site.apply(file.name, file.edit)
		if err != nil {
			return changes, err
		}
		changes = append(changes, Change{site.label(file.name), outcome})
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

// find returns the entry for locksql of a project, or else of the account; nil if there is none.
func (a Agent) find(project files.Project) (found *server, err error) {
	site, err := a.siteFor(project)
	if err != nil {
		return nil, err
	}
	_, err = site.apply(site.servers, func(old []byte, _ bool) (_ []byte, err error) {
		found, err = a.parse(old)
		return nil, err
	})
	return found, err
}

func (a Agent) parse(text []byte) (*server, error) {
	if a.usesTOML() {
		return findTOML(text)
	}
	return findJSON(text, a.key())
}

func (a Agent) key() string { return cmp.Or(a.serversKey, "mcpServers") }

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
