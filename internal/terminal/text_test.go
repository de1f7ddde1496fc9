package terminal

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func rows(width int, line Line) []string {
	c := canvas{width: width}
	c.line(line)
	return strings.Split(string(c.bytes), "\r\n")
}

func TestWrap(t *testing.T) {
	for _, test := range []struct {
		width int
		line  Line
		want  string
	}{
		{12, Plain.Line("one two three four"), "one two |three four"},
		{0, Plain.Line("one two three four"), "one two three four"},
		{7, Plain.Line("a abcdefghijk"), "a abcd|efghij|k"},
		{6, Plain.Line("日本語の本"), "日本|語の|本"},
		{
			12, Line{Margin: Plain.Span("> "), Hang: 1, Spans: []Span{Plain.Span("SELECT "), Red.Span("email")}},
			"> SELECT |>  email",
		},
		{9, Line{Spans: []Span{Plain.Span("top")}, Ruled: true}, "top ────"},
		{80, Plain.Line("a\n\x1b[1Ab"), `a\n\x1b[1Ab`},
	} {
		got := strings.Join(rows(test.width, test.line), "|")
		if got != test.want {
			t.Errorf("at %d columns: got %q, want %q", test.width, got, test.want)
		}
	}
}

func TestWrapLosesNothingAndFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(1, 40).Draw(t, "width")
		line, want := Line{Margin: Plain.Span("|")}, ""
		for _, text := range rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("ab  é日\n\u202e")))).Draw(t, "spans") {
			line.Spans, want = append(line.Spans, Plain.Span(text)), want+Escape(text)
		}
		got := ""
		for _, row := range rows(width, line) {
			text, framed := strings.CutPrefix(row, "|")
			if !framed || Width(row) >= max(width, 4) {
				t.Fatalf("row %q", row)
			}
			got += text
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestClip(t *testing.T) {
	for text, want := range map[string]string{"abcd": "abcd", "abcde": "abc…", "日本語": "日…", "a\tb": `a\tb`} {
		got := Clip(text, 4)
		if got != want {
			t.Errorf("Clip(%q) = %q, want %q", text, got, want)
		}
	}
}
