package packet

import "io"

// Writer gathers messages, so that many leave in one write.
type Writer struct {
	// Sequence is the number that the next frame carries.
	Sequence uint8

	pending []byte
}

// Message frames payload.
func (w *Writer) Message(payload []byte) {
	for {
		size := min(len(payload), maxFrame)
		w.header(size)
		w.pending = append(w.pending, payload[:size]...)
		payload = payload[size:]
		if size < maxFrame {
			return
		}
	}
}

// Command frames a request, which starts a new sequence.
func (w *Writer) Command(command Command, argument string) {
	w.Sequence = 0
	if len(argument)+1 >= maxFrame {
		w.Message(append([]byte{byte(command)}, argument...))
		return
	}
	w.header(len(argument) + 1)
	w.pending = append(append(w.pending, byte(command)), argument...)
}

func (w *Writer) header(size int) {
	w.pending = append(AppendUint(w.pending, uint64(size), 3), w.Sequence)
	w.Sequence++
}

// Pending counts the bytes that Flush would write.
func (w *Writer) Pending() int { return len(w.pending) }

// Flush writes what was gathered, then erases it, since it may hold a password.
func (w *Writer) Flush(to io.Writer) error {
	_, err := to.Write(w.pending)
	clear(w.pending)
	w.pending = w.pending[:0]
	if cap(w.pending) > 2*bufferSize {
		w.pending = nil
	}
	return err
}
