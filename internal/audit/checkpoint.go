package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/locksql/locksql/internal/files"
)

// checkpoint names a record that reached the disk. A chain alone cannot show
// that its end was cut off.
type checkpoint struct {
	Version int    `json:"version"`
	Seq     uint64 `json:"seq"`
	Hash    string `json:"hash"`
}

func checkpointPath(log string) files.Path {
	return files.Path{Base: filepath.Dir(log), Name: filepath.Base(log) + ".head", Trusted: true}
}

// readCheckpoint returns the origin when the log has no checkpoint.
func readCheckpoint(log string) (link, error) {
	path := checkpointPath(log)
	data, present, err := path.ReadIfPresent()
	if !present {
		return origin(), err
	}
	var saved checkpoint
	switch err := files.DecodeState(data, formatVersion, &saved); {
	case errors.Is(err, files.ErrNewer):
		return link{}, fmt.Errorf("%s: %w", path, err)
	case err != nil || len(saved.Hash) != hashSize:
		return link{}, fmt.Errorf("%s is damaged; remove it to go on without it", path)
	}
	return link{seq: saved.Seq, hash: digest([]byte(saved.Hash))}, nil
}

func writeCheckpoint(log string, at link) error {
	return checkpointPath(log).Update(0o600, func(old []byte) ([]byte, error) {
		var saved checkpoint
		if json.Unmarshal(old, &saved) == nil && saved.Seq > at.seq {
			return old, nil
		}
		data, err := json.Marshal(checkpoint{Version: formatVersion, Seq: at.seq, Hash: string(at.hash[:])})
		return append(data, '\n'), err
	})
}
