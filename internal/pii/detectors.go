package pii

import (
	"fmt"
	"slices"
	"strings"
)

// Detector names a kind of value that is found wherever it stands.
type Detector string

// The detectors.
const (
	Email      Detector = "email"
	Phone      Detector = "phone"
	IBAN       Detector = "iban"
	Card       Detector = "card"
	Secret     Detector = "secret"
	BelgianID  Detector = "be_niss"
	FrenchID   Detector = "fr_nir"
	DutchID    Detector = "nl_bsn"
	USSSN      Detector = "us_ssn"
	PhoneLoose Detector = "phone_loose"
)

// Detectors is a set of detectors: those that are on, or those that hit. Sets combine with |.
type Detectors uint16

const (
	emailBit Detectors = 1 << iota
	phoneBit
	ibanBit
	cardBit
	secretBit
	belgianBit
	frenchBit
	dutchBit
	ssnBit
	looseBit
)

// allDetectors is in the order of the bits.
var allDetectors = []Detector{Email, Phone, IBAN, Card, Secret, BelgianID, FrenchID, DutchID, USSSN, PhoneLoose}

// DefaultDetectors lists those of a profile that names none.
func DefaultDetectors() []Detector { return []Detector{Email, Phone, IBAN, Card, Secret} }

// parseDetector reads a detector's name, whatever its letter case and the spaces around it.
func parseDetector(name string) (Detector, error) {
	detector := Detector(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(allDetectors, detector) {
		return "", fmt.Errorf("unknown detector %q (want %s)", name, ^Detectors(0))
	}
	return detector, nil
}

// NewDetectors returns the set that holds the named detectors.
func NewDetectors(names []Detector) (set Detectors, err error) {
	for _, name := range names {
		if name, err = parseDetector(string(name)); err != nil {
			return 0, err
		}
		set |= 1 << slices.Index(allDetectors, name)
	}
	return set, nil
}

// Any reports whether the set is not empty.
func (d Detectors) Any() bool { return d != 0 }

// readsDigits reports whether any detector of the set looks for numbers.
func (d Detectors) readsDigits() bool { return d&^(emailBit|secretBit) != 0 }

// Names lists the set's detectors.
func (d Detectors) Names() (names []Detector) {
	for i, name := range allDetectors {
		if d&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// String gives the names, as in "email, phone".
func (d Detectors) String() string {
	var names []string
	for _, name := range d.Names() {
		names = append(names, string(name))
	}
	return strings.Join(names, ", ")
}
