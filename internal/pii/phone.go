package pii

import "slices"

// international matches a plus sign and a country code.
func (s *scanner) international(at int, run *digitRun) match {
	c, start := s.charBefore(at)
	if c == ' ' || c == '(' {
		c, start = s.charBefore(start)
	}
	if c != '+' || s.on&phoneBit == 0 || run.digits[0] == '0' {
		return match{}
	}
	before, beforeAt := s.charBefore(start)
	if before == '(' && run.groups[1].separator == ')' {
		start = beforeAt
	}
	digits := run.upTo(run.count - 1)
	shortest := 8
	if string(digits[:2]) == "68" || string(digits[:2]) == "69" {
		shortest = shortestPhone // The Pacific islands.
	}
	// +1.4155552671 is how domain registries write a number; +50.8503396 is a latitude.
	signedDecimal := run.count == 2 && run.groups[1].separator == '.' && run.groups[1].size < 9
	if len(digits) < shortest || run.groups[0].size > 15 || signedDecimal || isDigit(before) {
		return match{}
	}
	return match{start, s.phoneEnd(run), phoneBit}
}

// national matches a number with no plus sign, by its shape or by the words
// around it. In a code such as INV-0123456789, only the words count.
func (s *scanner) national(at int, run *digitRun, inCode bool) match {
	if s.on&(phoneBit|looseBit) == 0 {
		return match{}
	}
	c, start := s.charBefore(at)
	bracketed := c == '(' && run.groups[1].separator == ')'
	if !bracketed {
		start = at
	}
	if run.count == 1 && run.digits[0] == '0' && s.cueBefore(start) == documentCue {
		return match{}
	}
	by := s.on & phoneBit
	if by == 0 || (inCode || !run.hasPhoneShape(bracketed) && !s.isGroupedAsPhone(at, run)) && !s.calledPhone(start, run) {
		if by = s.on & looseBit; by == 0 || inCode || run.count < 2 || run.isDecimal() || !run.breaksWithin(9, 11) {
			return match{}
		}
	}
	return match{start, s.phoneEnd(run), by}
}

func (r *digitRun) hasPhoneShape(bracketed bool) bool {
	first := r.groups[0].size
	switch {
	case r.isDecimal():
		return false
	case bracketed && (first == 2 || first == 3 || r.digits[0] == '0'):
		return r.breaksWithin(8, 12)
	case string(r.digits[:2]) == "00":
		return r.digits[2] != '0' && first > 1 && r.breaksWithin(10, 17)
	case r.digits[0] == '0':
		zipCode := r.count == 2 && r.shaped(0, 5, 4) && r.groups[1].separator == '-'
		return first > 1 && !zipCode && (r.breaksWithin(9, 11) || r.count > 1 && first <= 5 && r.breaksWithin(12, 12))
	case r.digits[0] == '1' && (r.shaped(0, 1, 3, 3, 4) || r.shaped(0, 3, 4, 4)): // North America, China
		return true
	case r.digits[0] == '8' && r.shaped(0, 1, 3, 3, 2, 2): // Russia
		return true
	case r.shaped(0, 2, 5, 4): // Brazil
		return r.digits[2] == '9' && r.groups[2].separator == '-'
	}
	return r.shaped(0, 3, 3, 4)
}

// groupings are how countries with no trunk prefix space their numbers, less those that amounts and years share.
var groupings = [...][]uint8{{2, 2, 2, 2}, {1, 2, 2, 2, 2}, {3, 2, 2, 2}, {2, 3, 2, 2}, {3, 3, 2, 2}, {2, 3, 4},
	{2, 4, 4}, {5, 5}}

// isGroupedAsPhone is weak evidence, so the number must stand apart from any other.
func (s *scanner) isGroupedAsPhone(at int, run *digitRun) bool {
	if run.count < 2 || run.digits[0] == '0' || !slices.ContainsFunc(groupings[:],
		func(sizes []uint8) bool { return len(sizes) == run.count && run.shaped(0, sizes...) }) {
		return false
	}
	for _, group := range run.groups[1:run.count] {
		if group.separator != ' ' {
			return false
		}
	}
	before, beforeAt := s.charBefore(at)
	if earlier, _ := s.charBefore(beforeAt); isDigit(earlier) && before != ',' && before != ';' && before >= ' ' {
		return false
	}
	digits := run.upTo(run.count - 1)
	switch {
	case run.count == 2: // India's mobiles, and not two round amounts.
		return digits[0] >= '6' && string(digits[8:]) != "00"
	case len(digits) == 8: // Not the sizes 36 38 40 42.
		step := decimal(digits[2:4]) - decimal(digits[:2])
		return decimal(digits[4:6])-decimal(digits[2:4]) != step || decimal(digits[6:])-decimal(digits[4:6]) != step
	}
	return true
}

// isVersion reports whether the run is like the 124.0.6367.179 of a browser.
func (r *digitRun) isVersion() bool {
	second := r.groups[1]
	return r.count > 2 && second.size == 1 && r.digits[second.total-1] == '0' && second.separator == '.' &&
		r.groups[2].separator == '.'
}

func (r *digitRun) isDecimal() bool {
	return r.count == 2 && r.groups[1].separator == '.' && (r.digits[0] != '0' || r.groups[0].size == 1)
}

// breaksWithin reports whether the number can end after this many digits.
func (r *digitRun) breaksWithin(least, most uint8) bool {
	for i, group := range r.groups[:r.count] {
		last := i == r.count-1 || r.groups[i+1].separator != '.' && r.groups[i+1].separator != '-' || group.size >= least
		if group.total >= least && group.total <= most && group.closed && last {
			return true
		}
	}
	return false
}

// phoneEnd takes every group that follows: where one number ends and the next
// starts cannot be told, and what stays clear must not depend on the first one's length.
func (s *scanner) phoneEnd(run *digitRun) int {
	return s.extensionEnd(s.groupsEnd(run.groups[0].end))
}

// groupsEnd returns the end of the groups of digits that follow the one that ends here.
func (s *scanner) groupsEnd(end int) int {
	for separator, start := s.nextGroup(end); separator != 0; separator, start = s.nextGroup(end) {
		end = s.digitsEnd(start)
	}
	return end
}

// extensionEnd returns the end of "x12" or " ext. 12", or at itself.
func (s *scanner) extensionEnd(at int) int {
	for _, mark := range [...]string{"x", " x", " ext. ", " ext ", " ext."} {
		if s.has(at, mark) {
			if _, size, after := s.field(at + len(mark)); size > 0 && !isLetter(after) {
				return s.digitsEnd(at + len(mark))
			}
		}
	}
	return at
}

// calledPhone reports whether the words around a number say that it is a phone's.
func (s *scanner) calledPhone(start int, run *digitRun) bool {
	if run.isDecimal() || run.isVersion() || !run.breaksWithin(shortestPhone, 15) {
		return false
	}
	found := s.cueBefore(start)
	if found == phoneCue || run.count == 1 {
		return found == phoneCue
	}
	after := s.cueAfter(run.groups[run.count-1].end)
	return after == phoneCue || (found == weakCue || after == weakCue) && !run.isAmount()
}
