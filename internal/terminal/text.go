package terminal

import (
	"fmt"
	"strings"

	"github.com/rivo/uniseg"
)

// Style is how a Span looks.
type Style uint8

// The styles.
const (
	Plain Style = iota
	Dim
	Bold
	Green
	Yellow
	Red
	Cyan
	// Alarm is for what must not be missed.
	Alarm
)

// palette holds the SGR parameters of each style.
type palette [Alarm + 1]string

var (
	colours   = palette{Dim: "2", Bold: "1", Green: "32", Yellow: "33", Red: "1;31", Cyan: "36", Alarm: "1;97;41"}
	noColours = palette{Bold: "1", Yellow: "4", Red: "1", Alarm: "7"}
)

// Span is unescaped text in one style.
type Span struct {
	Style Style
	Text  string
}

// Span returns text in style s.
func (s Style) Span(text string) Span { return Span{Style: s, Text: text} }

// Line returns a line of text in style s.
func (s Style) Line(text string) Line { return Line{Spans: []Span{s.Span(text)}} }

// Line is text that wraps to the terminal's width.
type Line struct {
	// Margin opens every row of the line, and Hang indents the rows after the first.
	Margin Span
	Hang   int
	Spans  []Span
	// MaxRows, unless zero, leaves out the rows after that many.
	MaxRows int
	// Ruled draws a rule from the end of the text to the edge, in the margin's style.
	Ruled bool
	// Unbroken leaves the wrapping to the terminal, so that the line can be copied whole.
	// It is not for text from the agent or the database.
	Unbroken bool
	// Diff, if set, says the same as Spans, for a device that can draw it as a table.
	Diff *Diff `json:",omitzero"`
}

// Diff is a setting that changes. Old is empty for one that is added, and New for one that is removed.
type Diff struct {
	Subject, Old, New string
	Loosens           bool
}

// Width returns the columns that text takes once escaped.
func Width(text string) int { return uniseg.StringWidth(Escape(text)) }

// Head returns as much of text as fits in limit bytes, less what is not UTF-8.
func Head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// Cut is Head, with an ellipsis where text was too long.
func Cut(text string, limit int) string {
	if len(text) > limit {
		return Head(text, limit) + "…"
	}
	return text
}

// Some lists at most limit names, and counts the others.
func Some(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// Clip returns text escaped and, if it is wider than width, cut with an ellipsis.
func Clip(text string, width int) string {
	text = Escape(text)
	size, _ := fit(text, width)
	if size == len(text) {
		return text
	}
	size, _ = fit(text, width-1)
	return text[:size] + "…"
}

// fit returns the bytes and columns of the longest start of escaped text that fits in room.
func fit(text string, room int) (size, width int) {
	for size < len(text) {
		bytes, columns := 1, 1
		if text[size] >= 0x80 || size+1 < len(text) && text[size+1] >= 0x80 {
			var cluster string
			cluster, _, columns, _ = uniseg.FirstGraphemeClusterInString(text[size:], -1)
			bytes = len(cluster)
		}
		if width+columns > room {
			break
		}
		size, width = size+bytes, width+columns
	}
	return size, width
}

// Height returns the rows that lines take on a terminal of that many columns.
func Height(lines []Line, columns int) int {
	c := canvas{width: columns}
	c.lines(lines)
	return c.rows
}

// canvas turns lines into the bytes for a terminal.
type canvas struct {
	bytes   []byte
	palette palette
	// width is 0 when lines are not wrapped.
	width int
	// rows counts the line ends written.
	rows int
	// liveStart is where the bytes of a frame's live line begin.
	liveStart int
}

func (c *canvas) raw(text string) { c.bytes = append(c.bytes, text...) }

func (c *canvas) newline() {
	c.raw("\r\n")
	c.rows++
}

func (c *canvas) styled(style Style, escaped string) {
	if int(style) >= len(c.palette) || c.palette[style] == "" || escaped == "" {
		c.raw(escaped)
		return
	}
	c.raw("\x1b[" + c.palette[style] + "m")
	c.raw(escaped)
	c.raw("\x1b[0m")
}

func (c *canvas) lines(lines []Line) {
	for _, line := range lines {
		c.line(line)
		c.newline()
	}
}

// line writes a line and leaves the cursor at its end.
func (c *canvas) line(line Line) {
	margin := Escape(line.Margin.Text)
	c.styled(line.Margin.Style, margin)
	if c.width == 0 || line.Unbroken {
		for _, span := range line.Spans {
			c.styled(span.Style, Escape(span.Text))
		}
		return
	}
	// The last column stays empty: terminals differ on where the cursor goes from there.
	full := max(c.width-1-Width(margin), line.Hang+2)
	room, fresh, firstRow := full, true, c.rows
	for _, span := range line.Spans {
		for text := Escape(span.Text); ; {
			size, width := fit(text, room)
			if size == len(text) {
				c.styled(span.Style, text)
				room, fresh = room-width, fresh && width == 0
				break
			}
			size = breakPoint(text, size, full-line.Hang, fresh)
			c.styled(span.Style, text[:size])
			if c.rows-firstRow+1 == line.MaxRows {
				return
			}
			c.newline()
			c.styled(line.Margin.Style, margin)
			c.raw(strings.Repeat(" ", line.Hang))
			text, room, fresh = text[size:], full-line.Hang, true
		}
	}
	if line.Ruled && room > 1 {
		c.styled(line.Margin.Style, " "+strings.Repeat("─", room-1))
	}
}

// breakPoint moves a break at size back to the start of its word, if the word fits in a row.
func breakPoint(text string, size, row int, fresh bool) int {
	start := strings.LastIndexByte(text[:size], ' ') + 1
	whole, _ := fit(text[start:], row)
	fits := start+whole == len(text) || strings.Contains(text[start:start+whole], " ")
	switch {
	case fits && (start > 0 || !fresh):
		return start
	case size == 0 && fresh:
		cluster, _, _, _ := uniseg.FirstGraphemeClusterInString(text, -1)
		return len(cluster)
	}
	return size
}

// row writes as much of spans as fits on one row.
func (c *canvas) row(spans []Span) {
	room := c.width - 1
	for _, span := range spans {
		if room < 1 {
			return
		}
		text := Clip(span.Text, room)
		c.styled(span.Style, text)
		room -= Width(text)
	}
}
