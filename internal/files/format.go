package files

import (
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
