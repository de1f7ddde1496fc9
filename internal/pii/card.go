package pii

// issuers lists ranges of the first four digits, and as bits the lengths issued in each.
var issuers = [...]struct{ first, last, lengths int }{
	{1800, 1800, 1 << 15}, {2131, 2131, 1 << 15}, {3500, 3599, 1<<16 | 1<<19}, // JCB
	{2200, 2204, 1<<16 | 1<<19},                  // Mir
	{2221, 2720, 1 << 16},                        // Mastercard
	{3400, 3499, 1 << 15}, {3700, 3799, 1 << 15}, // American Express
	{3000, 3059, 1<<14 | 1<<16}, {3600, 3699, 1<<14 | 1<<16}, {3800, 3999, 1<<14 | 1<<16}, // Diners Club
	{4000, 4999, 1<<13 | 1<<16 | 1<<19},                                          // Visa
	{5000, 6999, 1<<16 | 1<<19},                                                  // Mastercard, Discover, RuPay
	{5018, 5018, 0xFF << 12}, {5020, 5020, 0xFF << 12}, {5038, 5038, 0xFF << 12}, // Maestro
	{5893, 5893, 0xFF << 12}, {6304, 6304, 0xFF << 12}, {6759, 6763, 0xFF << 12}, // Maestro
	{6200, 6299, 0xF << 16}, {8100, 8299, 1 << 16}, // UnionPay, RuPay
	{9792, 9792, 1 << 16}, // Troy
}

// card matches 12 to 19 digits that pass the Luhn check, and that start as an
// issuer's do or follow a word such as "card". After a capital, only the word counts.
func (s *scanner) card(at int, run *digitRun, inCode bool) (found match) {
	if s.on&cardBit == 0 || run.groups[0].size < 4 {
		return match{}
	}
	for i, group := range run.groups[:run.count] {
		if group.total > 19 || i > 0 && (run.groups[i-1].size < 3 || group.separator == '.' && run.groups[i-1].size != 4) {
			break
		}
		digits := run.upTo(i)
		if len(digits) < 12 || !group.closed || !passesLuhn(digits) {
			continue
		}
		if !inCode && hasIssuer(digits) && !isBarcode(digits) || s.cueBefore(at) == cardCue {
			found = match{at, group.end, cardBit}
		}
	}
	return found
}

func hasIssuer(digits []byte) bool {
	prefix := decimal(digits[:4])
	for _, issuer := range &issuers {
		if prefix >= issuer.first && prefix <= issuer.last && issuer.lengths&(1<<len(digits)) != 0 {
			return true
		}
	}
	return false
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		digit := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			digit = digit*2 - digit/5*9
		}
		sum += digit
	}
	return sum%10 == 0
}

// isBarcode reports whether digits are an EAN-13, far commoner than a card of that length.
func isBarcode(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		sum += int(c-'0') * (1 + i%2*2)
	}
	return len(digits) == 13 && sum%10 == 0
}

func decimal(digits []byte) (value int) {
	for _, c := range digits {
		value = value*10 + int(c-'0')
	}
	return value
}
