package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// Index knows where each record of a growing log lies, so that a period is counted without reading it again.
// It takes 24 bytes a record, and starts anew when the log is rotated. It is safe for concurrent use.
type Index struct {
	path string

	mu   sync.Mutex
	file os.FileInfo
	// end is how far the file has been read. numbers has the place in Sources of each sourceKey.
	end     int64
	numbers map[string]int32
	Indexed
}

// Indexed is an Index at one moment, with its log open.
type Indexed struct {
	Marks []Mark
	// Sources has the first record with each combination of event, class, project, profile and agent.
	Sources []*Record
	log     *os.File
}

// Mark is one record.
type Mark struct {
	UnixMilli int64
	offset    int64
	size      int32
	Source    int32
}

// NewIndex returns the index of a log, which is made at its first use.
func NewIndex(path string) *Index { return &Index{path: path} }

// Prepare makes the index ahead of its first use.
func (x *Index) Prepare() {
	if indexed, err := x.Open(); err == nil {
		indexed.Close()
	}
}

// Open takes in the records that are new.
func (x *Index) Open() (*Indexed, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	log, err := os.Open(x.path)
	if err != nil {
		return nil, err
	}
	file, err := log.Stat()
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	if x.file == nil || !os.SameFile(x.file, file) || file.Size() < x.end {
		x.file, x.end, x.numbers, x.Indexed = file, 0, map[string]int32{}, Indexed{}
	}
	reader := bufio.NewReaderSize(io.NewSectionReader(log, x.end, file.Size()-x.end), 64<<10)
	// A line that is not whole yet is read again next time.
	for line, err := reader.ReadBytes('\n'); err == nil; line, err = reader.ReadBytes('\n') {
		x.add(line)
		x.end += int64(len(line))
	}
	return &Indexed{Marks: x.Marks, Sources: x.Sources, log: log}, nil
}

func (x *Index) add(line []byte) {
	found, isRecord := parseFrame(line)
	written, err := time.Parse(time.RFC3339, string(found.stamp))
	if !isRecord || err != nil {
		return // Verify reports it.
	}
	key := sourceKey(make([]byte, 0, 256), found.hashed)
	number, known := x.numbers[string(key)]
	if !known {
		entry, _ := ParseEntry(line)
		entry.SQL = ""
		number, x.Sources = int32(len(x.Sources)), append(x.Sources, &entry.Record)
		x.numbers[string(key)] = number
	}
	x.Marks = append(x.Marks, Mark{UnixMilli: written.UnixMilli(), offset: x.end, size: int32(len(line)), Source: number})
}

// sourceKey appends the fields that make a source, as they are spelled. Quotes inside a value are escaped.
func sourceKey(key, line []byte) []byte {
	for _, field := range []string{`event":"`, `project":"`, `profile":"`, `class":"`, `peer_user":"`, `agent":"`} {
		_, rest, _ := bytes.Cut(line, []byte(field))
		value, _, _ := bytes.Cut(rest, []byte(`","`))
		key = append(append(key, value...), '\n')
	}
	return key
}

// Reader returns the way to read the records that pass a filter.
func (i *Indexed) Reader(filter Filter) func(Mark) (entry Entry, passes bool) {
	m := filter.matcher()
	return func(mark Mark) (Entry, bool) {
		line := make([]byte, mark.size)
		_, _ = i.log.ReadAt(line, mark.offset) // What cannot be read is no record.
		found, isRecord := parseFrame(line)
		if !isRecord || !m.matches(line, found) {
			return Entry{}, false
		}
		entry, err := ParseEntry(line)
		return entry, err == nil
	}
}

// Close closes the log.
func (i *Indexed) Close() { _ = i.log.Close() }
