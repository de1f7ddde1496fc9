package stream

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
)

const (
	// maxInMemory is how much of a result waits in memory, and maxSaved how much all results together keep in files.
	maxInMemory = 64 << 10
	maxSaved    = 1 << 30
	// A row is its size and its cells. A cell is its kind, its flags, its size and its data.
	sizeBytes, cellHeader = 4, 6
	isNull, isRedacted    = 1, 2
)

var (
	savedInAll atomic.Int64
	// savedByToken holds an *atomic.Int64 for each token, which may take half of maxSaved.
	savedByToken sync.Map
)

// spool keeps masked rows. All are added before the first is read.
type spool struct {
	// latest holds the rows that follow those in the file.
	latest []byte
	file   *os.File
	saved  int64
	// owner is whose share the file counts toward.
	owner ticket.Principal

	// read counts the bytes that next has passed.
	read   int64
	reader *bufio.Reader
	row    []byte
}

// add reports whether it is time to save.
func (s *spool) add(cells []mask.Cell) (full bool) {
	start := len(s.latest)
	size := sizeBytes
	for i := range cells {
		size += cellHeader + len(cells[i].Data)
	}
	s.latest = binary.BigEndian.AppendUint32(slices.Grow(s.latest, size), uint32(size-sizeBytes))
	for _, cell := range cells {
		var flags byte
		if cell.Null {
			flags = isNull
		} else if cell.Redacted {
			flags = isRedacted
		}
		s.latest = binary.BigEndian.AppendUint32(append(s.latest, byte(cell.Kind), flags), uint32(len(cell.Data)))
		s.latest = append(s.latest, cell.Data...)
	}
	return start+size >= maxInMemory
}

// save moves the latest rows to a file that has no name, and so goes with the process.
func (s *spool) save(owner ticket.Principal) (err error) {
	s.owner = owner
	if !s.charge(int64(len(s.latest))) {
		return refusal.New(refusal.Size, "the results that wait would take more than 1 GiB, or half of that for a token").
			WithHint("close cursors, or read fewer rows at a time")
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "locksql-rows"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.Write(s.latest)
	}
	s.latest = s.latest[:0]
	if err != nil {
		return api.Errorf(api.Failed, "the console could not keep the result in its temporary folder: %v", err)
	}
	return nil
}

// charge counts more saved bytes, and reports whether they are within the limits.
func (s *spool) charge(bytes int64) bool {
	s.saved += bytes
	fits := savedInAll.Add(bytes) <= maxSaved
	if s.owner.Kind != ticket.Token {
		return fits
	}
	own, _ := savedByToken.LoadOrStore(s.owner.ID, new(atomic.Int64))
	return own.(*atomic.Int64).Add(bytes) <= maxSaved/2 && fits
}

// next reads a row, whose data is valid until the next call.
func (s *spool) next(cells []mask.Cell) error {
	row, err := s.nextBytes()
	if err != nil {
		return api.Errorf(api.Failed, "the console could not read the result back: %v", err)
	}
	s.read += int64(sizeBytes + len(row))
	for i := range cells {
		end := cellHeader + binary.BigEndian.Uint32(row[2:])
		cells[i] = mask.Cell{
			Data: row[cellHeader:end:end], Kind: catalog.TypeKind(row[0]), Null: row[1] == isNull,
			Redacted: row[1] == isRedacted,
		}
		row = row[end:]
	}
	return nil
}

func (s *spool) nextBytes() ([]byte, error) {
	if s.read >= s.saved {
		rest := s.latest[s.read-s.saved:]
		return rest[sizeBytes:][:binary.BigEndian.Uint32(rest)], nil
	}
	if s.reader == nil {
		s.reader = bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.saved), maxInMemory)
	}
	header, err := s.reader.Peek(sizeBytes)
	if err != nil {
		return nil, err
	}
	size := sizeBytes + int(binary.BigEndian.Uint32(header))
	s.row = slices.Grow(s.row[:0], size)[:size]
	_, err = io.ReadFull(s.reader, s.row)
	return s.row[sizeBytes:], err
}

func (s *spool) rewind() { s.read, s.reader = 0, nil }

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
	s.charge(-s.saved)
	*s = spool{}
}
