package pii

import (
	"bytes"
	"unicode/utf8"
)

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
	// documentCue says that the number is that of an invoice, an order or a book.
	documentCue
)

const (
	cueWords = 4
	// cueReach is how far from its number a cue may be, in bytes.
	cueReach = 48
)

func cueOf(word []byte) cue {
	// These scripts put no space between words.
	for _, phone := range [...]string{"电话", "手机", "電話", "携帯", "전화"} {
		if len(word) > 0 && word[len(word)-1] >= utf8.RuneSelf && bytes.Contains(word, []byte(phone)) {
			return phoneCue
		}
	}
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
		"móvil", "movil", "celular", "cellulare", "telefone", "telemóvel", "ph", "mob", "cel", "fon", "fone", "telf",
		"tlf", "tfn", "tfno", "puh",
		"тел", "Тел", "телефон", "Телефон":
		return phoneCue
	case "contact", "reach", "ring", "text", "sms", "message", "messages", "voicemail", "answer", "answering",
		"called", "calling", "calls", "office", "desk", "home", "work":
		return weakCue
	case "card", "cards", "cardnumber", "creditcard", "cc", "pan", "visa", "mastercard", "maestro", "amex",
		"carte", "kaart", "karte", "kreditkarte", "tarjeta", "carta", "cartão":
		return cardCue
	case "isbn", "invoice", "inv", "order", "po", "sku", "ean", "upc", "gtin", "barcode", "tracking", "serial",
		"facture", "factuur", "rechnung", "factura", "fattura", "fatura":
		return documentCue
	case "number", "num", "no", "nr", "n", "is", "at", "on", "to", "me", "us", "him", "her", "them", "my", "back",
		"numéro", "nummer", "número", "numero", "au", "le", "moi", "op", "unter", "al", "es", "est", "ist":
		return filler
	}
	return noCue
}

func inCueWord(c byte) bool { return isLetter(c) || c >= utf8.RuneSelf }

// cueBefore reads the words that lead up to a number, the nearest first.
func (s *scanner) cueBefore(at int) cue {
	at = s.beforeLength(at)
	floor := max(s.floor, at-cueReach)
	// In "send the invoice to 0470123456" the number is not the invoice's, as it is in "invoice no. 0090001234".
	adjacent, naming := true, true
	for range cueWords {
		start, end := s.wordBefore(at, floor)
		if start == end {
			break
		}
		found := cueOf(s.text[start:end])
		if found == noCue {
			start += lastHump(s.text[start:end])
			found = cueOf(s.text[start:end])
		}
		switch at = start; {
		case found == noCue, found == documentCue && !naming:
			adjacent = false
		case found == filler:
			naming = naming && s.text[start]|0x20 == 'n'
		case found == phoneCue && !adjacent:
			return weakCue
		case adjacent || found == weakCue:
			return found
		}
	}
	return noCue
}

// beforeLength steps back over the s:10:" that PHP writes ahead of a string.
func (s *scanner) beforeLength(at int) int {
	for _, size := range [...]int{len(`;s:9:"`), len(`;s:10:"`)} {
		if s.has(at-2, `:"`) && s.has(at-size, ";s:") {
			return at - size
		}
	}
	return at
}

// wordBefore finds no word if another number stands between, but the 2 of phone2 is none.
func (s *scanner) wordBefore(at, floor int) (start, end int) {
	for end = at; end > floor; end = start {
		var c byte
		if c, start = s.charBefore(end); c == 0 || isLetter(c) {
			break
		}
		if earlier, _ := s.charBefore(start); isDigit(c) && !isLetter(earlier) {
			return at, at
		}
	}
	for start = end; start > floor; {
		c, before := s.charBefore(start)
		if c != 0 && !isLetter(c) {
			break
		}
		start = before
	}
	return start, end
}

// lastHump returns where the last word of homePhone starts, and 0 for iPhone.
func lastHump(word []byte) int {
	for at := len(word) - 1; at >= 2; at-- {
		if isUpper(word[at]) && !isUpper(word[at-1]) {
			return at
		}
	}
	return 0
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
