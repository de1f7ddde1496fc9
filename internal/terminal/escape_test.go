package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"":                     "",
		`plain \ é 日本 �`:       `plain \ é 日本 �`,
		"a\tb\r\n":             `a\tb\r\n`,
		"\x1b[2J\x00\x7f":      `\x1b[2J\x00\x7f`,
		"\u009b31m":            `\u009b31m`,
		"\u202eabc\u2066":      `\u202eabc\u2066`,
		"a\u200bb\u2028":       `a\u200bb\u2028`,
		"\U000e0041":           `\U000e0041`,
		"caf\xe9 \xe6\x97":     `caf\xe9 \xe6\x97`,
		"👩\u200d💻 می\u200cرود": "👩\u200d💻 می\u200cرود",
	} {
		got := Escape(text)
		if got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzEscape(f *testing.F) {
	f.Add("a\x1b[\xc2\u202e")
	f.Fuzz(func(t *testing.T, text string) {
		got := Escape(text)
		acts := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, acts) {
			t.Fatalf("Escape(%q) = %q", text, got)
		}
		bytes := string(AppendEscape(nil, []byte(text)))
		if bytes != got || Escape(got) != got {
			t.Fatalf("%q gives %q, %q as bytes and %q twice", text, got, bytes, Escape(got))
		}
	})
}

func BenchmarkAppendEscape(b *testing.B) {
	text := []byte(strings.Repeat("an ordinary cell, déjà vu ", 40))
	out := make([]byte, 0, len(text))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		out = AppendEscape(out[:0], text)
	}
}

func TestJSONIsSafeToShowAndKeepsItsValue(t *testing.T) {
	const text = "a\u009b31m\u202e\x7f\x1b\U000e0041<é>\\\""
	var line strings.Builder
	var back string
	if err := PrintJSON(&line, text); err != nil || json.Unmarshal([]byte(line.String()), &back) != nil || back != text {
		t.Errorf("%q reads back as %q: %v", line.String(), back, err)
	}
	want := `"a\u009b31m\u202e\u007f\u001b\udb40\udc41<é>\\\""` + "\n"
	if line.String() != want {
		t.Errorf("got %s, want %s", line.String(), want)
	}
}
