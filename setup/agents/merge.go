package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/locksql/locksql/internal/files"
)

// maxBrackets bounds the nesting that the JSON parser, which recurses, can meet.
const maxBrackets = 100_000

// parseJSON keeps comments, order and spacing, so that a merge changes only what it adds.
func parseJSON(text []byte) (hujson.Value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return hujson.Value{}, errors.New("it is too large to edit")
	}
	root, err := hujson.Parse(text)
	if err != nil {
		// The parser wants a line end after a last comment.
		if ended, err := hujson.Parse(slices.Concat(text, likeLinesOf(text, "\n"))); err == nil {
			return ended, nil
		}
		// The parser's message goes on to quote the text, where other servers keep their tokens.
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return root, errors.New("not valid JSON at " + place)
	}
	return root, nil
}

func findJSON(text []byte, key string) (*server, error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	entry := root.Find("/" + key + "/locksql")
	if entry == nil {
		return nil, nil
	}
	entry.Standardize()
	found := &server{}
	_ = json.Unmarshal(entry.Pack(), found) // an entry of another shape is still the user's
	return found, nil
}

func addJSON(text []byte, key string, s server) ([]byte, error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	top, isObject := root.Value.(*hujson.Object)
	if !isObject {
		return nil, errors.New("want one JSON object")
	}
	unit := "  "
	if len(top.Members) > 0 {
		before := string(top.Members[0].Name.BeforeExtra)
		at := strings.LastIndexByte(before, '\n')
		if at >= 0 && strings.TrimSpace(before[at:]) == "" {
			unit = before[at+1:]
		}
	}
	if root.Find("/"+key) == nil {
		addMember(top, key, &hujson.Object{}, likeLinesOf(text, "\n"), unit)
	}
	servers, isObject := root.Find("/" + key).Value.(*hujson.Object)
	if !isObject {
		return nil, errors.New(key + " is not an object")
	}
	encoded, err := json.MarshalIndent(s, unit+unit, unit)
	if err != nil {
		return nil, err
	}
	entry, err := hujson.Parse(likeLinesOf(text, string(encoded)))
	addMember(servers, "locksql", entry.Value, likeLinesOf(text, "\n"+unit), unit)
	return root.Pack(), err
}

// addMember puts a member last, on a line of its own. newline ends with the object's indentation.
func addMember(object *hujson.Object, name string, value hujson.ValueTrimmed, newline []byte, unit string) {
	comments := bytes.TrimRight(object.AfterExtra, " \t\r\n")
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: slices.Concat(comments, newline, []byte(unit)), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: []byte(" "), Value: value},
	})
	object.AfterExtra = newline
}

func findTOML(text []byte) (*server, error) {
	if _, err := files.ParseTOML("line", text); err != nil {
		return nil, err
	}
	var config struct {
		Servers struct {
			Locksql *server `toml:"locksql"`
		} `toml:"mcp_servers"`
	}
	if toml.Unmarshal(text, &config) != nil {
		return nil, errors.New("mcp_servers is not a table of servers")
	}
	return config.Servers.Locksql, nil
}

func addTOML(text []byte, s server) ([]byte, error) {
	text = Append(text, s.toml())
	if _, err := findTOML(text); err != nil {
		return nil, errors.New("mcp_servers is written inline; add locksql to it by hand")
	}
	return text, nil
}
