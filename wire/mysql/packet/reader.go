// Package packet is the MySQL protocol's framing and messages, for both ends
// of a connection. It knows no socket, and keeps only a bounded part of any message.
package packet

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

const (
	headerSize = 4
	// maxFrame is the longest payload of a frame; a full frame is continued by the next.
	maxFrame   = 1<<24 - 1
	bufferSize = 64 << 10
)

// ErrMalformed reports bytes that do not follow the protocol.
var ErrMalformed = errors.New("malformed MySQL packet")

// Reader splits a stream into messages. What it returns is valid until its next call.
type Reader struct {
	// Sequence is the number that the next frame must carry.
	Sequence uint8

	source *bufio.Reader
	// left counts the unread bytes of this frame, and continued says that another follows.
	left      int
	continued bool
}

// NewReader reads messages from source.
func NewReader(source io.Reader) *Reader {
	return &Reader{source: bufio.NewReaderSize(source, bufferSize)}
}

// NewSmallReader is NewReader for a client's connection, which sends little and may never log in.
func NewSmallReader(source io.Reader) *Reader { return &Reader{source: bufio.NewReader(source)} }

// Buffered counts the bytes that have arrived beyond the last message.
func (r *Reader) Buffered() int { return r.source.Buffered() }

// Wait blocks until a byte has arrived or the stream has ended.
func (r *Reader) Wait() error {
	_, err := r.source.Peek(1)
	return err
}

// Message reads the next message and keeps at most limit bytes of it.
func (r *Reader) Message(limit int) (payload []byte, cut bool, err error) {
	if err := r.startFrame(); err != nil {
		return nil, false, err
	}
	return r.rest(limit)
}

func (r *Reader) rest(limit int) (payload []byte, cut bool, err error) {
	if r.left <= min(limit, r.source.Size()) {
		payload, err = r.take(r.left)
		return payload, false, err
	}
	for {
		kept := min(r.left, limit-len(payload))
		cut = cut || kept < r.left
		if payload, err = r.consume(payload, kept, uint64(r.left)); err != nil || !r.continued {
			return payload, cut, err
		}
		if err := r.startFrame(); err != nil {
			return nil, false, err
		}
	}
}

func (r *Reader) startFrame() error {
	header, err := r.source.Peek(headerSize)
	if err != nil {
		return err
	}
	if header[3] != r.Sequence {
		return fmt.Errorf("%w: frame %d came where %d was due", ErrMalformed, header[3], r.Sequence)
	}
	r.Sequence++
	r.left = int(header[0]) | int(header[1])<<8 | int(header[2])<<16
	r.continued = r.left == maxFrame
	_, err = r.source.Discard(headerSize)
	return err
}

// take returns the next size bytes of this frame without copying them.
func (r *Reader) take(size int) ([]byte, error) {
	data, err := r.source.Peek(size)
	if err != nil {
		return nil, err
	}
	r.left -= size
	_, err = r.source.Discard(size)
	return data, err
}

// consume reads size bytes of the message, across frames, and appends the first keep of them to kept.
func (r *Reader) consume(kept []byte, keep int, size uint64) ([]byte, error) {
	for size > 0 {
		if r.left == 0 {
			if !r.continued {
				return nil, fmt.Errorf("%w: a value runs past its message", ErrMalformed)
			}
			if err := r.startFrame(); err != nil {
				return nil, err
			}
			continue
		}
		if err := r.Wait(); err != nil {
			return nil, err
		}
		data, err := r.take(int(min(size, uint64(min(r.left, r.source.Buffered())))))
		if err != nil {
			return nil, err
		}
		wanted := min(keep, len(data))
		kept = append(kept, data[:wanted]...)
		keep -= wanted
		size -= uint64(len(data))
	}
	return kept, nil
}
