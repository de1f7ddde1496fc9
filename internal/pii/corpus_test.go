package pii

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/servers"
)

// score counts the labelled spans that matches cover in full, and the texts without one that stay as they were.
type score struct{ spans, hidden, clean, untouched int }

func scoreFile(t *testing.T, on Detectors, file string) (total score) {
	t.Helper()
	for line := range strings.Lines(servers.ReadShared(t, "corpus", "pii-values", file+".jsonl")) {
		var sample struct {
			Text  string
			Spans []struct{ Start, End int }
		}
		if err := json.Unmarshal([]byte(line), &sample); err != nil {
			t.Fatal(err)
		}
		left := []byte(sample.Text)
		s := scanner{text: []byte(sample.Text), on: on}
		for found := s.next(len(left)); found.by != 0; found = s.next(len(left)) {
			clear(left[found.start:found.end])
		}
		if len(sample.Spans) == 0 {
			if total.clean++; string(left) == sample.Text {
				total.untouched++
			}
		}
		runes := []rune(sample.Text)
		for _, span := range sample.Spans {
			if total.spans++; strings.Trim(string(left[len(string(runes[:span.Start])):len(string(runes[:span.End]))]), "\x00") == "" {
				total.hidden++
			}
		}
	}
	return total
}

func TestLabelledValues(t *testing.T) {
	for _, c := range []struct {
		file              string
		on                Detectors
		recall, untouched int
	}{
		{"iban", defaults, 99, 0},
		{"iban-bad-checksum", defaults, 0, 100},
		{"phone-e164", defaults, 98, 0},
		{"phone-international", defaults, 98, 0},
		{"phone-national", defaults, 65, 0},
		{"phone-national", defaults | looseBit, 70, 0},
		{"free-text", defaults, 88, 98},
	} {
		got := scoreFile(t, c.on, c.file)
		t.Logf("%s (%v): %+v", c.file, c.on, got)
		if got.spans+got.clean == 0 || got.hidden*100 < c.recall*got.spans || got.untouched*100 < c.untouched*got.clean {
			t.Errorf("%s: want %d%% of spans hidden and %d%% of clean texts untouched", c.file, c.recall, c.untouched)
		}
	}
}
