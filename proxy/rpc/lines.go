package rpc

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// patience is how long a handler may keep the next line waiting.
const patience = 10 * time.Millisecond

// Reasons that a line cannot be served.
var (
	ErrLineTooLong = fmt.Errorf("the message is longer than %d MiB", MaxRequest>>20)
	ErrBusy        = errors.New("too many requests are under way at once")
)

// ReadLine appends the next line to dst. A line over limit is read to its end
// and dropped, so that the stream stays usable.
func ReadLine(dst []byte, reader *bufio.Reader, limit int) ([]byte, error) {
	for size := 0; ; {
		chunk, err := reader.ReadSlice('\n')
		if size += len(chunk); size <= limit {
			dst = append(WithRoom(dst, len(chunk)), chunk...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil && size > limit:
			return dst[:0], ErrLineTooLong
		default:
			return dst, err
		}
	}
}

// WithRoom doubles a slice that is too full; append's smaller steps would leave more garbage.
func WithRoom[T any](items []T, more int) []T {
	if cap(items)-len(items) >= more {
		return items
	}
	return slices.Grow(items, len(items)+more)
}

// LineHandler answers one line. The next is not read until it returns or calls readOn,
// which it does once before it waits. Given ErrLineTooLong or ErrBusy, it must not wait for anything.
type LineHandler func(ctx context.Context, line []byte, problem error, readOn func())

// ServeLines handles each line of in until it ends, which cancels the handlers
// still running; at most limit of them wait at once.
//
// The goroutine that read a line handles it, because waking another thread costs
// more than a short request does. Only when it takes long does a new one read on.
func ServeLines(ctx context.Context, in io.Reader, limit int, handle LineHandler) error {
	ctx, cancel := context.WithCancel(ctx)
	s := &lineServer{reader: bufio.NewReader(in), limit: limit, ended: make(chan error, 1)}
	readOn := s.readOn
	s.handle = func(line []byte, problem error) { handle(ctx, line, problem, readOn) }
	s.readers.Go(s.read)
	err := <-s.ended
	cancel()
	s.readers.Wait()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type lineServer struct {
	reader  *bufio.Reader
	limit   int
	handle  func(line []byte, problem error)
	readers sync.WaitGroup
	ended   chan error

	mu sync.Mutex
	// current numbers the line that the reading goroutine is handling, or is zero.
	current, lines int
	// mayRelieve says that the current handler has called readOn.
	mayRelieve bool
	// relieved counts the handlers that reading has moved on from.
	relieved int
	watching bool
}

func (s *lineServer) read() {
	for {
		line, err := ReadLine(nil, s.reader, MaxRequest)
		if err != nil && !errors.Is(err, ErrLineTooLong) {
			s.ended <- err
			return
		}
		if err == nil && len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		number, busy := s.begin()
		s.handle(line, cmp.Or(err, busy))
		if !s.finish(number) {
			return
		}
	}
}

func (s *lineServer) begin() (number int, busy error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines++
	s.current, s.mayRelieve = s.lines, false
	if s.relieved == s.limit {
		return s.lines, ErrBusy
	}
	return s.lines, nil
}

func (s *lineServer) readOn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.mayRelieve = s.relieved < s.limit; {
	case s.mayRelieve && s.reader.Buffered() > 0:
		s.relieve()
	case !s.watching:
		s.watch()
	}
}

// watch looks again later. One timer covers many short requests.
func (s *lineServer) watch() {
	watched := s.current
	s.watching = true
	time.AfterFunc(patience, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch s.watching = false; {
		case s.current == watched && s.mayRelieve:
			s.relieve()
		case s.current != 0:
			s.watch()
		}
	})
}

func (s *lineServer) relieve() {
	s.current = 0
	s.relieved++
	s.readers.Go(s.read)
}

// finish reports whether the goroutine that handled a line is still the one to read.
func (s *lineServer) finish(number int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != number {
		s.relieved--
		return false
	}
	s.current = 0
	return true
}
