package screen

import (
	"slices"

	"github.com/locksql/locksql/internal/terminal"
)

// section is a part of a ticket. What finds no room in the frame is printed above it.
type section struct {
	// name heads the part above the frame, and pointer stands for it inside.
	name    string
	pointer terminal.Line
	lines   []terminal.Line
	// spaced leaves an empty row before the section.
	spaced   bool
	overflow overflow
	// height is the rows that the lines take, and rows those that the section gets in the frame.
	height, rows int
}

// overflow says how a section makes do with fewer rows than it needs.
type overflow uint8

const (
	// splits keeps its first lines in the frame.
	splits overflow = iota
	// yields is splits, before any other section loses a row.
	yields
	// repeats keeps its start in the frame, and is printed whole above it.
	repeats
	// moves leaves the frame as a whole.
	moves
)

// fit gives each section its rows. Where room is short, only the statement keeps the empty rows around it.
func fit(sections []*section, columns, room int) {
	needed := len(sections) - 1
	for _, s := range sections {
		s.height = terminal.Height(s.lines, columns)
		needed += s.height
	}
	short := needed > room
	for i, s := range sections {
		s.spaced = s.spaced && (!short || s.overflow == repeats || sections[i-1].overflow == repeats)
		if s.spaced {
			room--
		}
	}
	share(sections, room)
}

// share divides room among sections. The tallest lose rows first, so that padding one cannot push out another.
func share(sections []*section, room int) {
	for _, s := range sections {
		s.rows = min(s.height, max(room+1, 1))
	}
	for _, s := range sections {
		room -= s.rows
	}
	for room < 0 {
		loser := slices.MaxFunc(sections, func(a, b *section) int { return a.rows - b.rows })
		yielding := slices.IndexFunc(sections, func(s *section) bool { return s.overflow == yields && s.rows > 1 })
		if yielding >= 0 {
			loser = sections[yielding]
		}
		if loser.rows <= 1 {
			return
		}
		lost := 1
		if loser.overflow == moves {
			lost = loser.rows - 1
		}
		loser.rows, room = loser.rows-lost, room+lost
	}
	// A section that moved out may have freed more than was needed.
	for _, s := range sections {
		gained := min(s.height-s.rows, room)
		if s.overflow != moves || s.rows+gained == s.height {
			s.rows, room = s.rows+gained, room-gained
		}
	}
}

// split returns the lines that fill the section's rows, and those that go above the frame.
func (s *section) split(columns int) (inside, above []terminal.Line) {
	if s.rows >= s.height {
		return s.lines, nil
	}
	above = s.lines
	for room := s.rows - 1; room > 0; {
		line := above[0]
		height := terminal.Height(above[:1], columns)
		if height <= room {
			above = above[1:]
		}
		line.MaxRows = room
		inside, room = append(inside, line), room-height
	}
	if s.overflow == repeats {
		above = s.lines
	}
	return append(inside, s.pointer), above
}
