package scan

import (
	"bytes"
	"hash/maphash"
	"time"

	"github.com/tidwall/gjson"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
)

const (
	// maxDistinct values of a column are described. Any more only pass the detectors.
	maxDistinct = 1000
	// maxCompared values of a column are compared whole with those of masked columns.
	maxCompared = 256
	// maxLeaves bounds the JSON paths of a column, and maxDepth their nesting.
	maxLeaves, maxDepth = 256, 8
	// anyKey stands for the keys that a path cannot name.
	anyKey = "*"
)

// seed makes the hashes of values useless outside this process.
var seed = maphash.MakeSeed()

var booleans = []uint64{maphash.String(seed, "true"), maphash.String(seed, "false")}

var detected = map[pii.Detector]Reason{
	pii.Email: Email, pii.Phone: Phone, pii.PhoneLoose: Phone, pii.IBAN: Account, pii.Card: Account,
	pii.Secret: Secret, pii.BelgianID: Identity, pii.FrenchID: Identity, pii.DutchID: Identity, pii.USSSN: Identity,
}

// profile describes a column's sampled values, and keeps only hashes of them. Blank ones are
// left out. Every count but the first is of distinct values.
type profile struct {
	count, distinct int
	// singles counts the values that came only once, and singlePhrases those of them that have a space.
	singles, singlePhrases int
	shapes                 [shapeCount]int
	// resembles counts the values that look like each kind of personal data.
	resembles map[Reason]int
	// hits counts detector matches, other than in values that are just a number.
	hits int
	// random values are mostly a random stretch, and tokens have a long one anywhere.
	random, tokens int
	// oldDates could be an adult's birth date, and timestamps are numbers that could be times.
	coordinates, oldDates, timestamps int
	// dates counts those with no time of day, and lastYear is the latest among them.
	dates, lastYear int
	// numbers describes the digits of the values that have four or more.
	numbers spread
	// twoWords counts the values of nameShape that have several words.
	twoWords          int
	shortest, longest int
	// personalKey says that markup has a key, or that a value is one, which names personal data.
	personalKey bool

	// values and words are hashes, for finding what repeats a masked column.
	values []uint64
	words  []word
	// leaves describes the values under each path of a JSON column.
	leaves map[catalog.JSONPath]*profile
	// seen counts each value, and is dropped once the table has been sampled.
	seen map[uint64]int
}

// spread describes some numbers, in the order they came.
type spread struct {
	// rises counts those above the one before.
	count, rises, last int
	// fewestDigits and mostDigits include leading zeros.
	fewestDigits, mostDigits int
}

func (s *spread) add(number, digits int) {
	if s.count == 0 {
		s.fewestDigits = digits
	}
	s.count++
	if number > s.last {
		s.rises++
	}
	s.last, s.fewestDigits, s.mostDigits = number, min(s.fewestDigits, digits), max(s.mostDigits, digits)
}

// isCounter reports whether the numbers keep rising, as those of invoices do.
func (s *spread) isCounter() bool { return s.count >= 3 && s.rises*5 >= s.count*4 }

// valueReader is what one goroutine needs to describe values.
type valueReader struct {
	detectors pii.Detectors
	names     nameReader
}

// add takes in a cell, which may be JSON or an array.
func (r *valueReader) add(p *profile, value []byte) {
	value = bytes.TrimSpace(value[:min(len(value), sampleChars)])
	if len(value) == 0 {
		return
	}
	switch opens := value[0] == '{' || value[0] == '['; {
	case opens && (gjson.ValidBytes(value) || len(value) > sampleChars/2 && bytes.Contains(value, []byte(`":`))):
		r.addJSON(p, gjson.ParseBytes(value), "", 0)
	case value[0] == '{' && value[len(value)-1] == '}' && !bytes.ContainsAny(value, ":="):
		for element := range bytes.SplitSeq(value, []byte(",")) {
			r.addScalar(p, bytes.Trim(element, `{}"`))
		}
	default:
		r.addScalar(p, value)
	}
}

// addJSON counts what an array holds as the column's own values, and what an object holds under its path.
func (r *valueReader) addJSON(p *profile, value gjson.Result, path catalog.JSONPath, depth int) {
	switch {
	case value.Type == gjson.Null:
	case value.Type != gjson.JSON || depth == maxDepth:
		r.addScalar(p.leaf(path), bytes.TrimSpace([]byte(value.String())))
	case value.IsArray():
		value.ForEach(func(_, element gjson.Result) bool {
			r.addJSON(p, element, path, depth+1)
			return true
		})
	default:
		if path == "" && value.Raw != "{}" {
			p.count, p.distinct, p.shapes[jsonShape] = p.count+1, p.distinct+1, p.shapes[jsonShape]+1
		}
		value.ForEach(func(key, member gjson.Result) bool {
			if !catalog.IsPathKey(key.Str) || randomLength([]byte(key.Str)) > 0 {
				r.addScalar(p.leaf(path.Child(anyKey)), []byte(key.Str))
				key.Str = anyKey
			}
			r.addJSON(p, member, path.Child(key.Str), depth+1)
			return true
		})
	}
}

func (p *profile) leaf(path catalog.JSONPath) *profile {
	if path == "" {
		return p
	}
	if p.leaves == nil {
		p.leaves = map[catalog.JSONPath]*profile{}
	}
	if p.leaves[path] == nil && len(p.leaves) >= maxLeaves {
		path = anyKey
	}
	if p.leaves[path] == nil {
		p.leaves[path] = &profile{}
	}
	return p.leaves[path]
}

func (r *valueReader) addScalar(p *profile, value []byte) {
	if len(value) == 0 {
		return
	}
	p.count++
	if len(p.seen) >= maxDistinct {
		if !pii.IsNumber(value) && r.detectors.Find(value).Any() {
			p.hits++
		}
		return
	}
	hash := maphash.Bytes(seed, value)
	if p.seen == nil {
		p.seen, p.shortest = map[uint64]int{}, len(value)
	}
	times, repeated := p.seen[hash]
	p.seen[hash]++
	if times < 2 {
		p.singles += 1 - 2*times
		if bytes.IndexByte(value, ' ') >= 0 {
			p.singlePhrases += 1 - 2*times
		}
	}
	if repeated {
		return
	}
	if len(p.values) < maxCompared {
		p.values = append(p.values, hash)
	}
	form := shapeOf(value)
	if form == binaryShape && len(value) == 16 {
		form = uuidShape
	}
	p.distinct++
	p.shapes[form]++
	p.shortest, p.longest = min(p.shortest, len(value)), max(p.longest, len(value))
	switch form {
	case numberShape:
		r.addNumber(p, value)
	case momentShape:
		const adultForLong = 35
		year := yearOf(value)
		if year <= 1900 || len(bytes.Trim(value[10:], " T0:.Z+")) > 0 {
			break
		}
		p.dates, p.lastYear = p.dates+1, max(p.lastYear, year)
		if year < time.Now().Year()-adultForLong {
			p.oldDates++
		}
	case uuidShape:
		p.addWords(value, form)
	case binaryShape:
	default:
		r.addText(p, value, form)
	}
}

func (r *valueReader) addNumber(p *profile, value []byte) {
	if isCoordinate(value) {
		p.coordinates++
	}
	whole, fraction, _ := bytes.Cut(value, []byte("."))
	// Seconds or their thousandths since 1970, or a date written as 20240131.
	if len(value) >= 10 && len(value)%3 == 1 && value[0] == '1' && value[1] >= '2' ||
		len(value)%6 == 2 && hasLayout(value, "209") {
		p.timestamps++
	}
	if len(bytes.Trim(fraction, "0")) == 0 {
		p.addDigits(whole)
	}
	if len(value) >= 8 && len(whole) == len(value) {
		r.detect(p, value)
		p.addWords(value, numberShape)
	}
}

// addDigits reads the digits of a value as one number.
func (p *profile) addDigits(value []byte) {
	const mostInInt = 18
	number, digits := 0, 0
	for _, c := range value {
		if !isDigit(c) {
			continue
		}
		digits++
		if digits <= mostInInt {
			number = number*10 + int(c-'0')
		}
	}
	if digits >= 4 {
		p.numbers.add(number, digits)
	}
}

func (r *valueReader) addText(p *profile, value []byte, form shape) {
	const shortestToken = 16
	if r.detect(p, value) {
		p.hits++
	}
	if form == codeShape || form == labelShape {
		p.addDigits(value)
	}
	random := randomLength(value)
	if random >= shortestToken {
		p.tokens++
	}
	if random*2 > len(value) {
		p.random++
	}
	switch {
	case holdsAddress(value):
		p.resemble(Device)
	case isPosition(value):
		p.resemble(Location)
	case form == nameShape && bytes.ContainsRune(value, ' '):
		p.twoWords++
	case form == markupShape && !p.personalKey:
		p.personalKey = r.hasPersonalKey(value)
	}
	p.addWords(value, form)
}

func (r *valueReader) detect(p *profile, value []byte) (hit bool) {
	hits := r.detectors.Find(value)
	if hits.Any() {
		p.resemble(detected[hits.Names()[0]])
	} else if isIdentityNumber(value) {
		p.resemble(Identity)
	}
	return hits.Any()
}

func (p *profile) resemble(reason Reason) {
	if p.resembles == nil {
		p.resembles = map[Reason]int{}
	}
	p.resembles[reason]++
}

// hasPersonalKey finds keys by punctuation alone, since a sampled value may be cut anywhere.
func (r *valueReader) hasPersonalKey(markup []byte) bool {
	for {
		mark := bytes.IndexAny(markup, ":=>;")
		if mark < 0 {
			return false
		}
		key := bytes.TrimRight(markup[:mark], "\\\" ")
		markup = markup[mark+1:]
		if r.isPersonalKey(key[keyStart(key):]) {
			return true
		}
	}
}

func (r *valueReader) isPersonalKey(key []byte) bool {
	const mostRemembered = 1 << 14
	if len(key) < 2 || len(key) > maxName || isDigit(key[0]) {
		return false
	}
	if len(r.names) > mostRemembered {
		clear(r.names)
	}
	n := r.names.read(string(key), "")
	return n.reason != "" && (!n.doubtful || n.reason == Password) && (n.reason != anyName || n.belongsToPerson())
}

// all reports whether every value has one of the shapes, and most whether over half do.
func (p *profile) all(shapes ...shape) bool  { return p.having(shapes...) == p.distinct }
func (p *profile) most(shapes ...shape) bool { return p.having(shapes...)*2 > p.distinct }

func (p *profile) having(shapes ...shape) (count int) {
	for _, form := range shapes {
		count += p.shapes[form]
	}
	return count
}

// isVocabulary reports whether a few values keep coming back. A phrase that came once is somebody's typing.
func (p *profile) isVocabulary() bool {
	return p.distinct <= 64 && p.count >= 2*p.distinct && (p.singles*8 <= p.count || p.distinct <= 4) && p.singlePhrases == 0
}

// areRandom reports whether most values are UUIDs or other random ids.
func (p *profile) areRandom() bool { return p.most(uuidShape) || p.random*2 > p.distinct }

func (p *profile) areTimestamps() bool { return p.timestamps*10 >= p.distinct*9 }

// rarelyRepeat allows for the rows that a sample reads twice.
func (p *profile) rarelyRepeat() bool { return p.distinct*3 > min(p.count, maxDistinct) }

// countAgain is for when the values so far are about to come a second time.
func (p *profile) countAgain() {
	p.count, p.singles, p.singlePhrases = 0, 0, 0
	for hash := range p.seen {
		p.seen[hash] = 0
	}
}

// isHarmless reports whether the values are numbers, dates or UUIDs, but for the odd "n/a".
func (p *profile) isHarmless() bool {
	typed := p.having(numberShape, momentShape, uuidShape)
	return p.hits == 0 && typed*10 >= p.distinct*9 && typed+p.having(keywordShape, codeShape) == p.distinct
}

// release frees what only sampling needs.
func (p *profile) release() {
	p.seen = nil
	for _, leaf := range p.leaves {
		leaf.release()
	}
}
