package pii

// nationalID matches the identity numbers that start here.
func (s *scanner) nationalID(at int, before byte) match {
	if s.on&(belgianBit|frenchBit|dutchBit|ssnBit) == 0 || isLetter(before) {
		return match{}
	}
	var code [15]byte
	if end := s.readCode(at, code[:]); s.on&frenchBit != 0 && end > 0 && isFrenchID(code) {
		return match{at, end, frenchBit}
	}
	var run digitRun
	s.readRun(at, &run)
	if last := run.ending(11); s.on&belgianBit != 0 && last >= 0 && isBelgianID(run.upTo(last)) {
		return match{at, run.groups[last].end, belgianBit}
	}
	last := run.ending(9)
	if last < 0 || run.isDecimal() {
		return match{}
	}
	found := match{start: at, end: run.groups[last].end}
	if (last == 0 || run.shaped(0, 3, 3, 3) || run.shaped(0, 4, 2, 3)) && isDutchID(run.upTo(last)) {
		found.by |= s.on & dutchBit
	}
	if (last == 0 || run.shaped(0, 3, 2, 4)) && isSSN(run.upTo(last)) {
		found.by |= s.on & ssnBit
	}
	return found
}

// isBelgianID checks the key, which counts a leading 2 for births from 2000 on.
func isBelgianID(digits []byte) bool {
	key := 97 - decimal(digits[9:])
	month, day := decimal(digits[2:4])%20, decimal(digits[4:6])
	return month <= 12 && day <= 31 && (mod97(0, digits[:9]) == key || mod97(2, digits[:9]) == key)
}

func isFrenchID(code [15]byte) bool {
	// Corsica's departments count as 19 and 18.
	switch string(code[5:7]) {
	case "2A", "2a":
		copy(code[5:], "19")
	case "2B", "2b":
		copy(code[5:], "18")
	}
	return countDigits(code[:]) == len(code) && code[0] != '0' && mod97(0, code[:13]) == 97-decimal(code[13:])
}

func isDutchID(digits []byte) bool {
	sum := -int(digits[8] - '0')
	for i, c := range digits[:8] {
		sum += (9 - i) * int(c-'0')
	}
	return sum > 0 && sum%11 == 0
}

func isSSN(digits []byte) bool {
	area := decimal(digits[:3])
	return area != 0 && area != 666 && area < 900 && decimal(digits[3:5]) != 0 && decimal(digits[5:]) != 0
}
