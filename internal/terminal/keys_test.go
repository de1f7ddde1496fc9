package terminal

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestKeys(t *testing.T) {
	for input, want := range map[string][]key{
		"a\r\n\n":                       {'a', keyEnter, keyEnter},
		"\x1b[Z\x1b[15~\x1bOA\x1b[1;5C": {keyShiftTab},
		"\x1by\x1b\x03":                 {keyCtrlC},
		"\x1b[200~\r\x1b[Z\x1b[201~\r":  {keyPasted + '\r', keyEnter},
	} {
		got := new(decoder).decode([]byte(input))
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", input, got, want)
		}
	}
}

func TestSilenceEndsALoneEscapeAndAnOpenPaste(t *testing.T) {
	for input, silence := range map[string]time.Duration{"\x1b": sequenceGap, "\x1b[200~": pasteGap} {
		d, now := new(decoder), time.Now()
		d.arrive(now)
		d.decode([]byte(input))
		d.arrive(now.Add(silence + 1))
		got := d.decode([]byte("n"))
		if !slices.Equal(got, []key{'n'}) {
			t.Errorf("after %q: got %v", input, got)
		}
	}
}

func FuzzPastedBytesAreNeverKeys(f *testing.F) {
	f.Add("y\r\x1b[Z\x0f\x1b[")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "\x1b[201~") {
			t.Skip("terminals leave the closing mark out of a paste")
		}
		d := new(decoder)
		keys := d.decode([]byte("\x1b[200~" + text + "\x1b[201~"))
		if d.pasting || slices.ContainsFunc(keys, func(k key) bool { return k < keyPasted }) {
			t.Fatalf("%q gives %v", text, keys)
		}
	})
}
