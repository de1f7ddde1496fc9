package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// A line is {"v":1,"seq":N,"ts":"…",FIELDS,"prev_hash":"…","hash":"…"}. The
// frame is fixed, so that the chain is followed without decoding JSON.
const (
	formatVersion = 1

	versionMark = `{"v":`
	seqMark     = versionMark + `1,"seq":`
	timeMark    = `,"ts":"`
	timeLayout  = "2006-01-02T15:04:05.000Z"
	prevMark    = `,"prev_hash":"`
	hashMark    = `","hash":"`
	endMark     = `"}`

	hashSize    = 2 * sha256.Size
	trailerSize = len(prevMark) + hashSize + len(hashMark) + hashSize + len(endMark)

	// maxLine leaves room for a statement of 1 MiB in which every byte needs an escape.
	maxLine = 8 << 20
)

// digest is a SHA-256 sum in hexadecimal.
type digest [hashSize]byte

func digestOf(data []byte) (d digest) {
	sum := sha256.Sum256(data)
	hex.Encode(d[:], sum[:])
	return d
}

// link is a record's place in the chain.
type link struct {
	seq  uint64
	hash digest
}

// origin is the link that the first record follows.
func origin() link { return link{hash: digest(bytes.Repeat([]byte("0"), hashSize))} }

// frame is the fixed part of a line.
type frame struct {
	link
	prev digest
	// stamp is the time as written, and hashed the bytes that hash covers.
	stamp, hashed []byte
}

// parseFrame reads the frame of a line, and fails on one that is incomplete.
func parseFrame(line []byte) (f frame, ok bool) {
	line = bytes.TrimRight(line, "\r\n")
	if len(line) < len(seqMark)+trailerSize || !bytes.HasPrefix(line, []byte(seqMark)) {
		return f, false
	}
	body, trailer := line[len(seqMark):len(line)-trailerSize], line[len(line)-trailerSize:]
	digits, rest, _ := bytes.Cut(body, []byte(timeMark))
	seq, err := strconv.ParseUint(string(digits), 10, 63)
	prev, hasPrev := bytes.CutPrefix(trailer, []byte(prevMark))
	hash, hasHash := bytes.CutPrefix(prev[hashSize:], []byte(hashMark))
	if err != nil || len(rest) < len(timeLayout) || !hasPrev || !hasHash || !bytes.HasSuffix(hash, []byte(endMark)) {
		return f, false
	}
	return frame{
		link:   link{seq: seq, hash: digest(hash)},
		prev:   digest(prev),
		stamp:  rest[:len(timeLayout)],
		hashed: line[:len(line)-len(hashMark)-hashSize-len(endMark)],
	}, true
}

// encoder builds lines in a buffer that it reuses.
type encoder struct {
	buffer bytes.Buffer
	json   *json.Encoder
	// record is a copy that is already on the heap, which spares an allocation.
	record Record
}

func (e *encoder) reset() {
	const keptSize = 64 << 10
	if e.buffer.Cap() > keptSize {
		e.buffer = bytes.Buffer{}
	}
	e.buffer.Reset()
	if e.json == nil {
		e.json = json.NewEncoder(&e.buffer)
		e.json.SetEscapeHTML(false)
	}
}

// add appends the line of the record that follows last, and returns its link.
func (e *encoder) add(record *Record, last link, now time.Time) (link, error) {
	start := e.buffer.Len()
	next := link{seq: last.seq + 1}
	head := strconv.AppendUint(append(e.buffer.AvailableBuffer(), seqMark...), next.seq, 10)
	e.buffer.Write(append(now.UTC().AppendFormat(append(head, timeMark...), timeLayout), '"'))

	brace := e.buffer.Len()
	e.record = *record
	if err := e.json.Encode(&e.record); err != nil {
		return last, err
	}
	e.buffer.Bytes()[brace] = ','
	e.buffer.Truncate(e.buffer.Len() - len("}\n"))

	e.buffer.WriteString(prevMark)
	e.buffer.Write(last.hash[:])
	next.hash = digestOf(e.buffer.Bytes()[start:])
	e.buffer.WriteString(hashMark)
	e.buffer.Write(next.hash[:])
	e.buffer.WriteString(endMark + "\n")
	if e.buffer.Len()-start > maxLine {
		return last, fmt.Errorf("the record is larger than %d MiB", maxLine>>20)
	}
	return next, nil
}
