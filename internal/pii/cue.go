package pii

import "unicode/utf8"

// cue is what a word says of a number next to it.
type cue uint8

const (
	noCue cue = iota
	// filler may stand between a cue and its number.
	filler
	// weakCue suggests a phone only for a number that is written in groups.
	weakCue
	phoneCue
	cardCue
)

const (
	cueWords = 4
	// cueReach is how far from its number a cue may be, in bytes.
	cueReach = 48
)

func cueOf(word []byte) cue {
	var room [16]byte
	if len(word) > len(room) {
		return noCue
	}
	for i, c := range word {
		if room[i] = c; isUpper(c) {
			room[i] |= 0x20
		}
	}
	switch string(room[:len(word)]) {
	case "phone", "phones", "phonenumber", "telephone", "tel", "mobile", "cell", "cellphone", "fax", "call", "dial",
		"whatsapp", "gsm", "landline", "hotline", "msisdn", "tél", "téléphone", "portable", "appelez", "telefoon",
		"telefoonnummer", "mobiel", "telefon", "telefonnummer", "handy", "mobil", "rufnummer", "teléfono", "telefono",
		"móvil", "movil", "celular", "cellulare", "telefone", "telemóvel":
		return phoneCue
	case "contact", "reach", "ring", "text", "sms", "message", "messages", "voicemail", "answer", "answering",
		"called", "calling", "calls", "office", "desk", "home", "work":
		return weakCue
	case "card", "cards", "cardnumber", "creditcard", "cc", "pan", "visa", "mastercard", "maestro", "amex",
		"carte", "kaart", "karte", "kreditkarte", "tarjeta", "carta", "cartão":
		return cardCue
	case "number", "num", "no", "nr", "n", "is", "at", "on", "to", "me", "us", "him", "her", "them", "my", "back",
		"numéro", "nummer", "número", "numero", "au", "le", "moi", "op", "unter", "al", "es", "est", "ist":
		return filler
	}
	return noCue
}

func inCueWord(c byte) bool { return isLetter(c) || c >= utf8.RuneSelf }

// cueBefore reads the words that lead up to a number, the nearest first.
func (s *scanner) cueBefore(at int) cue {
	floor := max(s.floor, at-cueReach)
	adjacent := true
	for range cueWords {
		for ; at > floor && (!inCueWord(s.text[at-1]) || s.isGap(at)); at-- {
			if isDigit(s.text[at-1]) {
				return noCue
			}
		}
		end := at
		for at > floor && inCueWord(s.text[at-1]) && !s.isGap(at) {
			at--
		}
		switch found := cueOf(s.text[at:end]); {
		case found == noCue:
			adjacent = false
		case found == phoneCue && !adjacent:
			return weakCue
		case found != filler && (adjacent || found == weakCue):
			return found
		}
	}
	return noCue
}

// isGap reports whether the byte before at belongs to an odd space, a full-width mark or a \n.
func (s *scanner) isGap(at int) bool {
	c, _ := s.charBefore(runeStart(s.text, at))
	return c != 0 && !isLetter(c)
}

// cueAfter reads the word that follows a number on its line, as in "555 0199 (fax)".
func (s *scanner) cueAfter(at int) cue {
	for stop := min(len(s.text), at+2); at < stop && (s.text[at] == ' ' || s.text[at] == '-' || s.text[at] == '('); {
		at++
	}
	end := at
	for end < len(s.text) && end-at < cueReach && inCueWord(s.text[end]) {
		end++
	}
	return cueOf(s.text[at:end])
}
