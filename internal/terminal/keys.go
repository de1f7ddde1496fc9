package terminal

import "time"

// key is a byte typed, or one of the values above 255.
type key int

const (
	keyCtrlC     key = 0x03
	keyCtrlD     key = 0x04
	keyCtrlH     key = 0x08
	keyCtrlO     key = 0x0f
	keyCtrlP     key = 0x10
	keyCtrlQ     key = 0x11
	keyCtrlU     key = 0x15
	keyCtrlW     key = 0x17
	keyCtrlX     key = 0x18
	keyEscape    key = 0x1b
	keyBackspace key = 0x7f
)

const (
	keyNone key = 256 + iota
	keyEnter
	keyShiftTab
	// keyPasted is added to a byte that was pasted.
	keyPasted key = 512
)

const (
	// sequenceGap is the silence that ends an unfinished escape sequence: it was the Escape key.
	sequenceGap = 250 * time.Millisecond
	// pasteGap is the silence that ends a paste whose closing mark was lost.
	pasteGap    = 2 * time.Second
	maxSequence = 32
)

// decoder turns bytes into keys, however reads split them.
type decoder struct {
	sequence []byte
	pasting  bool
	afterCR  bool
	last     time.Time
}

// arrive notes the time of a read.
func (d *decoder) arrive(now time.Time) {
	silence := now.Sub(d.last)
	if silence > pasteGap {
		d.pasting, d.sequence = false, d.sequence[:0]
	} else if silence > sequenceGap && !d.pasting {
		d.sequence = d.sequence[:0]
	}
	d.last = now
}

func (d *decoder) decode(chunk []byte) []key {
	keys := make([]key, 0, len(chunk))
	for _, b := range chunk {
		k := d.next(b)
		if k != keyNone {
			keys = append(keys, k)
		}
	}
	return keys
}

func (d *decoder) next(b byte) key {
	afterCR := d.afterCR
	d.afterCR = b == '\r'
	switch {
	case key(b) == keyEscape:
		d.sequence = append(d.sequence[:0], b)
		return keyNone
	case len(d.sequence) > 0 && b >= ' ':
		return d.extend(b)
	}
	d.sequence = d.sequence[:0]
	switch {
	case d.pasting:
		return keyPasted + key(b)
	case b == '\n' && afterCR:
		return keyNone
	case b == '\r', b == '\n':
		return keyEnter
	}
	return key(b)
}

func (d *decoder) extend(b byte) key {
	d.sequence = append(d.sequence, b)
	opens := len(d.sequence) == 2 && (b == '[' || b == 'O')
	parameter := len(d.sequence) > 2 && b < '@'
	if (opens || parameter) && len(d.sequence) < maxSequence {
		return keyNone
	}
	sequence := string(d.sequence[1:])
	d.sequence = d.sequence[:0]
	switch {
	case sequence == "[200~", sequence == "[201~":
		d.pasting = sequence == "[200~"
	case sequence == "[Z" && !d.pasting:
		return keyShiftTab
	}
	return keyNone
}
