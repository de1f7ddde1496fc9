package termtest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var token = regexp.MustCompile(`(?s)\x1b\[([0-9;?]*)([A-Za-z])|\x1b[78]|\x1b\][^\a]*|.`)

// Screen returns what a terminal of the present size would show, scrollback
// first. It knows the few sequences that locksql sends, and counts every
// character as one column.
func (term *Terminal) Screen() string {
	term.t.Helper()
	columns, height := int(term.size.Cols), int(term.size.Rows)
	rows := slices.Repeat([][]string{nil}, height)
	var x, y, savedX, savedY int
	down := func() {
		y++
		if y == len(rows) {
			rows = append(rows, nil)
		}
	}
	for _, match := range token.FindAllStringSubmatch(term.Raw(), -1) {
		top := len(rows) - height
		first, _, _ := strings.Cut(match[1], ";")
		count, _ := strconv.Atoi(first)
		text, command := match[0], match[2]
		switch {
		case command == "A":
			y = max(y-max(count, 1), top)
		case command == "H":
			x, y = 0, top+min(max(count, 1), height)-1
		case command == "J":
			rows[y] = rows[y][:min(x, len(rows[y]))]
			clear(rows[y+1:])
		case command == "m", command == "h", command == "l", command == "t", text == "\a":
		case strings.HasPrefix(text, "\x1b]"):
		case command != "":
			term.t.Fatalf("unknown control sequence %q", text)
		case text == "\x1b7":
			savedX, savedY = x, y
		case text == "\x1b8":
			x, y = savedX, savedY
		case text == "\r":
			x = 0
		case text == "\b":
			x = max(x-1, 0)
		case text == "\n":
			down()
		default:
			if x == columns {
				x = 0
				down()
			}
			for len(rows[y]) <= x {
				rows[y] = append(rows[y], " ")
			}
			rows[y][x] = text
			x++
		}
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.TrimRight(strings.Join(row, ""), " ")
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n") + "\n"
}
