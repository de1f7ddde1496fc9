package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// catchUp returns the link to follow when the file is not as this Log left it:
// another process wrote, a write was torn, or records were lost. It queues the
// lines that say so.
func (l *Log) catchUp(size int64, now time.Time) (link, error) {
	end, err := readTail(l.file, size)
	if err != nil {
		return link{}, fmt.Errorf("%s: %w", l.path, err)
	}
	if end.unterminated {
		l.encoder.buffer.WriteByte('\n')
	}
	note := Record{Event: Recovered, TornBytes: end.torn, Reason: "the last write was cut short"}
	switch {
	case end.last.seq < l.last.seq:
		// Linking to the lost record keeps the gap visible to Verify.
		note.Reason = fmt.Sprintf("records %d to %d are no longer in this file", end.last.seq+1, l.last.seq)
		return l.encoder.add(&note, l.last, now)
	case end.last.seq == l.last.seq && end.last != l.last:
		note.Reason = fmt.Sprintf("record %d is not the one that was written", l.last.seq)
		return l.encoder.add(&note, l.last, now)
	case end.torn > 0:
		return l.encoder.add(&note, end.last, now)
	}
	return end.last, nil
}

// tail is how a file ends.
type tail struct {
	last link
	// torn counts the bytes after the last whole record, line ends aside.
	torn         int64
	unterminated bool
}

func readTail(file io.ReaderAt, size int64) (tail, error) {
	for window := int64(4 << 10); window <= 4*maxLine; window *= 2 {
		data := make([]byte, min(window, size))
		if _, err := file.ReadAt(data, size-int64(len(data))); err != nil {
			return tail{}, err
		}
		whole := window >= size
		end := tail{last: origin(), unterminated: len(data) > 0 && data[len(data)-1] != '\n'}
		for len(data) > 0 {
			start := bytes.LastIndexByte(data, '\n') + 1
			if start == 0 && !whole {
				break
			}
			found, ok := parseFrame(data[start:])
			if ok {
				end.last = found.link
				return end, nil
			}
			if isNewerFormat(data[start:]) {
				return tail{}, errNewerFormat
			}
			end.torn += int64(len(data) - start)
			data = data[:max(start-1, 0)]
		}
		if whole {
			return end, nil
		}
	}
	return tail{}, fmt.Errorf("its last %d MiB hold no record; move it away to start a new log", 4*maxLine>>20)
}

var errNewerFormat = fmt.Errorf("it was written in a newer format than %d; use a newer locksql", formatVersion)

func isNewerFormat(line []byte) bool {
	var versioned struct {
		V int `json:"v"`
	}
	return bytes.HasPrefix(line, []byte(versionMark)) &&
		json.Unmarshal(line, &versioned) == nil && versioned.V > formatVersion
}
