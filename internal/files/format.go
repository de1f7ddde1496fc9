package files

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// ErrNewer is matched by the error for a file in a format that came after this release.
var ErrNewer = errors.New("a newer format needs a newer locksql")

func checkFormat(version, newest int64) error {
	switch {
	case version > newest:
		return fmt.Errorf("it is in format %d, and this locksql reads format %d; %w", version, newest, ErrNewer)
	case version < 1:
		return fmt.Errorf("want a format from 1 to %d", newest)
	}
	return nil
}

// checkVersion fails unless the node, a file's format version, is absent or at most newest.
func (n Node) checkVersion(newest int64) error {
	version, err := n.Int()
	if err != nil || !n.Present() {
		return err
	}
	if err := checkFormat(version, newest); err != nil {
		return n.Errorf("%w", err)
	}
	return nil
}

// Document is Fields for the top of a file. The version comes first, as a newer
// format may well hold keys that are unknown here.
func (n Node) Document(versionKey string, newest int64, known ...string) (map[string]Node, error) {
	entries, _ := n.Entries()
	for _, entry := range entries {
		if !strings.EqualFold(entry.key, versionKey) {
			continue
		}
		if err := entry.checkVersion(newest); err != nil {
			return nil, err
		}
	}
	return n.Fields(append([]string{versionKey}, known...)...)
}

// DecodeState reads a JSON file that only locksql writes, once its "version" says that it can.
func DecodeState(data []byte, newest int64, into any) error {
	var head struct {
		Version int64 `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if err := checkFormat(head.Version, newest); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// ReadState is DecodeState for a file. One that is missing gives the zero value.
func ReadState[T any](path Path, newest int64) (*T, error) {
	data, _, err := path.ReadIfPresent()
	if err != nil {
		return nil, err
	}
	return parseState[T](path, data, newest)
}

// UpdateState is Path.Update for such a file. change must set the version.
func UpdateState[T any](path Path, newest int64, change func(*T) error) error {
	return path.Update(0o600, func(old []byte) ([]byte, error) {
		state, err := parseState[T](path, old, newest)
		if err == nil {
			err = change(state)
		}
		if err != nil {
			return nil, err
		}
		return json.MarshalIndent(state, "", "  ")
	})
}

func parseState[T any](path Path, data []byte, newest int64) (*T, error) {
	state := new(T)
	if data == nil {
		return state, nil
	}
	text, err := Text(data)
	if err = cmp.Or(err, DecodeState(text, newest, state)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}
