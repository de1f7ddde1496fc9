package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// ParseJSON reads a JSON document into the same nodes as ParseTOML.
func ParseJSON(name string, data []byte) (Node, error) {
	text, err := Text(data)
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", name, err)
	}
	// The library's message may quote the document.
	if located, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); broken {
		row := 1 + bytes.Count(text[:max(located.Offset-1, 0)], []byte("\n"))
		advice := adviceOnSaving(text, row)
		if advice == "" {
			advice = "look for a comment, a comma too many or too few, or a cut end"
		}
		return Node{}, fmt.Errorf("%s:%d: not one complete JSON document: %s", name, row, advice)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var root any
	if err := decoder.Decode(&root); err != nil {
		return Node{}, fmt.Errorf("%s: %w", name, err)
	}
	return Node{value: root, source: &source{name: name}}, nil
}
