package pii

const (
	maxDigits = 24
	maxGroups = 12
	// shortestPhone is also the fewest digits that any detector matches.
	shortestPhone = 7
)

// digitRun is a number written as groups of digits, as far as a match could reach.
type digitRun struct {
	digits [maxDigits]byte
	groups [maxGroups]digitGroup
	count  int
}

type digitGroup struct {
	end int
	// size counts this group's digits, and total those up to its end.
	size, total uint8
	// separator is what precedes the group: one of " -./()", or 0 for the first.
	separator byte
	// closed says that no letter follows.
	closed bool
}

// upTo returns the digits up to the end of a group.
func (r *digitRun) upTo(group int) []byte { return r.digits[:r.groups[group].total] }

// shaped reports whether the groups from first on start with these sizes.
func (r *digitRun) shaped(first int, sizes ...uint8) bool {
	if first+len(sizes) > r.count {
		return false
	}
	for i, size := range sizes {
		if r.groups[first+i].size != size {
			return false
		}
	}
	return r.groups[first+len(sizes)-1].closed
}

// ending returns the group that ends after exactly this many digits, or -1.
func (r *digitRun) ending(digits uint8) int {
	for i, group := range r.groups[:r.count] {
		if group.total == digits && group.closed {
			return i
		}
	}
	return -1
}

// isAmount reports whether the run is one number with thousands separators.
func (r *digitRun) isAmount() bool {
	if r.count < 2 || r.groups[0].size > 3 || r.digits[0] == '0' {
		return false
	}
	for _, group := range r.groups[1:r.count] {
		if group.size != 3 || group.separator != r.groups[1].separator {
			return false
		}
	}
	return r.groups[1].separator == ' ' || r.groups[1].separator == '.'
}

// number looks at the digits that start here.
func (s *scanner) number(at int) match {
	before, beforeAt := s.charBefore(at)
	earlier, _ := s.charBefore(beforeAt)
	if found := s.iban(at, before, earlier); found.by != 0 {
		return found
	}
	if end := s.uuidEnd(at); end > 0 {
		return match{end: end}
	}
	if found := s.nationalID(at, before); found.by != 0 {
		return found
	}
	if end, _ := s.momentEnd(at); end > 0 && (before != '+' || isDigit(earlier)) {
		return match{end: end}
	}
	var run digitRun
	skip := match{end: s.readRun(at, &run)}
	inFraction := before == '.' && isDigit(earlier)
	inWord := isLetter(before) && !isLetter(earlier)
	if run.count == 0 || len(run.upTo(run.count-1)) < shortestPhone || inFraction || inWord {
		return skip
	}
	if found := s.international(at, &run); found.by != 0 {
		return found
	}
	if found := s.card(at, &run, isUpper(before)); found.by != 0 {
		return found
	}
	inCode := isLetter(before) || before == '#' || before == '-' && (isUpper(earlier) || isDigit(earlier))
	if found := s.national(at, &run, inCode); found.by != 0 {
		return found
	}
	if run.isAmount() {
		skip.end = run.groups[run.count-1].end
	}
	return skip
}

// readRun fills run, and returns the end of its first group.
func (s *scanner) readRun(at int, run *digitRun) (firstEnd int) {
	total := 0
	for separator := byte(0); run.count < maxGroups; run.count++ {
		first := total
		c, next := s.char(at)
		for ; isDigit(c); c, next = s.char(at) {
			if total < maxDigits {
				run.digits[total] = c
			}
			total, at = total+1, next
		}
		if first == 0 {
			firstEnd = at
		}
		if total > maxDigits {
			break
		}
		closed := !isLetter(c) || s.extensionEnd(at) > at
		run.groups[run.count] = digitGroup{at, uint8(total - first), uint8(total), separator, closed}
		if separator, at = s.nextGroup(at); separator == 0 {
			run.count++
			break
		}
	}
	return firstEnd
}

// nextGroup reads the separator after a group, and returns 0 if no group follows it.
func (s *scanner) nextGroup(at int) (separator byte, start int) {
	var room [3]byte
	between := room[:0]
	for {
		c, next := s.char(at)
		if isDigit(c) {
			break
		}
		if len(between) == len(room) || c != ' ' && c != '-' && c != '.' && c != '/' && c != '(' && c != ')' {
			return 0, at
		}
		between, at = append(between, c), next
	}
	switch string(between) {
	case "-", ".", "/":
		return between[0], at
	case "(", " (", "-(":
		return '(', at
	case ")", ") ", ")-", ").", ") (":
		return ')', at
	case " ", "  ", " - ", " / ":
		if _, certain := s.momentEnd(at); !certain {
			return ' ', at
		}
	}
	return 0, at
}

// digitsEnd returns the end of the digits that start here.
func (s *scanner) digitsEnd(at int) int {
	for c, next := s.char(at); isDigit(c); c, next = s.char(at) {
		at = next
	}
	return at
}

// field reads up to five ASCII digits, and the byte after them.
func (s *scanner) field(at int) (value, size int, after byte) {
	for ; at+size < len(s.text) && size < 5; size++ {
		if after = s.text[at+size]; !isDigit(after) {
			return value, size, after
		}
		value = value*10 + int(after-'0')
	}
	return value, size, 0
}

// momentEnd returns the end of the date or the time of day that starts here, or 0.
// A date with a short year is not certain: a phone number may end in 45-09-11.
func (s *scanner) momentEnd(at int) (end int, certain bool) {
	a, sizeA, mark := s.field(at)
	if mark != ':' && mark != '-' && mark != '/' && mark != '.' {
		return 0, false
	}
	b, sizeB, second := s.field(at + sizeA + 1)
	end = at + sizeA + 1 + sizeB
	c, sizeC, third := s.field(end + 1)
	if mark == ':' && sizeA <= 2 && sizeB == 2 {
		if second == ':' && sizeC == 2 {
			end += 1 + sizeC
		}
		return end, true
	}
	end += 1 + sizeC
	if _, more, _ := s.field(end + 1); second != mark || sizeB > 2 || third == mark && more > 0 && sizeA+sizeC < 5 {
		return 0, false
	}
	isYear := func(value, size int) bool { return size == 2 || size == 4 && value >= 1800 && value < 2200 }
	isDay := func(x, y int) bool { return x > 0 && y > 0 && min(x, y) <= 12 && max(x, y) <= 31 }
	if isYear(a, sizeA) && sizeC <= 2 && isDay(b, c) || isYear(c, sizeC) && sizeA <= 2 && isDay(a, b) {
		return end, sizeA == 4 || sizeC == 4
	}
	return 0, false
}

// uuidEnd returns the end of the UUID whose first digit is here, or 0.
func (s *scanner) uuidEnd(at int) int {
	const layout = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	dash := at
	for dash < len(s.text) && dash-at < 8 && isHex(s.text[dash]) {
		dash++
	}
	start := dash - 8
	if start < 0 || start+len(layout) > len(s.text) || s.text[dash] != '-' {
		return 0
	}
	for i, c := range s.text[start : start+len(layout)] {
		if layout[i] == '-' && c != '-' || layout[i] == 'x' && !isHex(c) {
			return 0
		}
	}
	return start + len(layout)
}
