package pii

import "strings"

// ibanLengths gives each country's code and then the length of its IBANs.
const ibanLengths = "AD24 AE23 AL28 AO25 AT20 AX18 AZ28 BA20 BE16 BF28 BG22 BH22 BI27 BJ28 BL27 BR29 BY28 CF27 CG27 CH21 " +
	"CI28 CM27 CR22 CV25 CY28 CZ24 DE22 DJ27 DK18 DO28 DZ26 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GA27 GB22 GE22 GF27 GG22 " +
	"GI23 GL18 GP27 GQ27 GR27 GT28 GW25 HN28 HR21 HU28 IE22 IL23 IM22 IQ23 IR26 IS26 IT27 JE22 JO30 KM27 KW30 KZ20 LB28 " +
	"LC32 LI21 LT20 LU20 LV21 LY25 MA28 MC27 MD24 ME22 MF27 MG27 MK19 ML28 MN20 MQ27 MR27 MT31 MU30 MZ25 NC27 NE28 NI28 " +
	"NL18 NO15 OM23 PF27 PK24 PL28 PM27 PS29 PT25 QA29 RE27 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SN28 SO23 " +
	"ST25 SV28 TD27 TF27 TG28 TL23 TN24 TR26 UA29 VA22 VG24 WF27 XK20 YE30 YT27"

// iban matches a country's code, check digits that start here, and an account
// of that country's length that passes the check.
func (s *scanner) iban(at int, before, earlier byte) match {
	if s.on&ibanBit == 0 || !isLetter(earlier) || !isLetter(before) && (before != ' ' || !isUpper(earlier)) {
		return match{}
	}
	second, start := s.charBefore(at)
	if second == ' ' {
		second, start = s.charBefore(start)
	}
	first, start := s.charBefore(start)
	if outside, _ := s.charBefore(start); !isLetter(first) || isAlnum(outside) && !s.has(start-len("IBAN"), "IBAN") {
		return match{}
	}
	country := [2]byte{first &^ 0x20, second &^ 0x20}
	entry := strings.Index(ibanLengths, string(country[:]))
	if entry < 0 {
		return match{}
	}
	var room [32]byte
	account := room[:decimal([]byte(ibanLengths[entry+2:entry+4]))-len(country)]
	end := s.readCode(at, account)
	if end == 0 || !isDigit(account[1]) || countDigits(account) < 9 {
		return match{}
	}
	if mod97(mod97(mod97(0, account[2:]), country[:]), account[:2]) != 1 {
		return match{}
	}
	return match{start, end, ibanBit}
}

// readCode fills code with letters and digits, which single separators may
// space out. It returns their end, or 0 if there are fewer, or if the word goes on.
func (s *scanner) readCode(at int, code []byte) int {
	for i := range code {
		c, next := s.char(at)
		if c == ' ' || c == '-' || c == '.' {
			c, next = s.char(next)
		}
		if !isAlnum(c) {
			return 0
		}
		code[i], at = c, next
	}
	if c, _ := s.char(at); isAlnum(c) {
		return 0
	}
	return at
}

// mod97 carries a remainder through more characters; a letter counts as two digits.
func mod97(remainder int, code []byte) int {
	for _, c := range code {
		if !isDigit(c) {
			remainder *= 10
		}
		remainder = (remainder*10 + alnumValue(c)) % 97
	}
	return remainder
}

func countDigits(code []byte) (count int) {
	for _, c := range code {
		if isDigit(c) {
			count++
		}
	}
	return count
}
