package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxLast bounds Filter.Last, since those records are held in memory.
const MaxLast = 100_000

// Filter picks records. Every field that is set must match.
type Filter struct {
	// Events matches any of them.
	Events                              []Event
	Profile, Ticket, Grant, Code, Class string
	Since, Until                        time.Time
	// Contains is text anywhere in the record, in any letter case.
	Contains string
	// Last keeps only so many matches, from the end.
	Last int
}

// matcher decides on the raw line.
type matcher struct {
	anyOf, allOf           [][]byte
	since, until, contains []byte
}

func (f Filter) matcher() (m matcher) {
	for _, event := range f.Events {
		m.anyOf = append(m.anyOf, encodedField("event", string(event)))
	}
	for field, value := range map[string]string{
		"profile": f.Profile, "ticket": f.Ticket, "grant": f.Grant, "code": f.Code, "class": f.Class,
	} {
		if value != "" {
			m.allOf = append(m.allOf, encodedField(field, value))
		}
	}
	// Times are written in UTC at a fixed width, so they compare as text.
	if !f.Since.IsZero() {
		m.since = f.Since.UTC().AppendFormat(nil, timeLayout)
	}
	if !f.Until.IsZero() {
		m.until = f.Until.UTC().AppendFormat(nil, timeLayout)
	}
	quoted := bytes.TrimPrefix(encodedField("", f.Contains), []byte(`"":"`))
	m.contains = bytes.ToLower(quoted[:len(quoted)-1])
	return m
}

func (m *matcher) matches(line []byte, found frame) bool {
	holds := func(text []byte) bool { return bytes.Contains(line, text) }
	lacks := func(text []byte) bool { return !holds(text) }
	return (m.anyOf == nil || slices.ContainsFunc(m.anyOf, holds)) && !slices.ContainsFunc(m.allOf, lacks) &&
		bytes.Compare(found.stamp, m.since) >= 0 && (m.until == nil || bytes.Compare(found.stamp, m.until) < 0) &&
		(len(m.contains) == 0 ||
			bytes.Contains(bytes.ToLower(line[:len(found.hashed)-len(prevMark)-hashSize]), m.contains))
}

// Select visits the JSON of each matching record, which is valid until visit
// returns. It counts the lines that are not records.
func Select(path string, filter Filter, visit func(line []byte) error) (unreadable int64, err error) {
	m := filter.matcher()
	ring, kept := make([][]byte, min(filter.Last, MaxLast)), 0
	err = scan(path, func(line rawLine) error {
		found, ok := parseFrame(line.text)
		switch {
		case !ok && isNewerFormat(line.text):
			return fmt.Errorf("%s:%d: %w", path, line.number, errNewerFormat)
		case !ok:
			unreadable++
		case !m.matches(line.text, found):
		case len(ring) == 0:
			return visit(line.text)
		default:
			slot := &ring[kept%len(ring)]
			*slot = append((*slot)[:0], line.text...)
			kept++
		}
		return nil
	})
	for i := max(kept-len(ring), 0); i < kept && err == nil; i++ {
		err = visit(ring[i%len(ring)])
	}
	return unreadable, err
}

// ParseEntry decodes a line that Select visited.
func ParseEntry(line []byte) (entry Entry, err error) {
	err = json.Unmarshal(line, &entry)
	return entry, err
}

// Lines words the entry for a reader: a headline, then indented details. The
// text comes from agents and databases, and must be escaped.
func (e *Entry) Lines(zone *time.Location) []string {
	head := fmt.Appendf(make([]byte, 0, 160), "%s  #%d  %-9s %s",
		e.Time.In(zone).Format(time.DateTime), e.Seq, e.Event, e.Profile)
	head = e.appendFacts(head)
	lines := append(make([]string, 0, 2), strings.TrimRight(string(head), " "))
	details := func(label string, texts ...string) {
		for _, text := range texts {
			for line := range strings.Lines(text) {
				lines = append(lines, "    "+label+strings.TrimRight(line, "\r\n"))
			}
		}
	}
	details("| ", e.SQL)
	details("intent: ", e.Intent)
	details("reason: ", e.Reason)
	details("error: ", e.Error)
	details("warning: ", e.Warnings...)
	details("scope: ", e.Scope)
	details("", e.Changes...)
	return lines
}

func (e *Entry) appendFacts(head []byte) []byte {
	number := func(n int64) string { return onlyIf(n != 0, strconv.FormatInt(n, 10)) }
	var uid string
	var peer Peer
	if e.Peer != nil {
		uid, peer = strconv.Itoa(e.UID), *e.Peer
	}
	facts := []struct{ label, value string }{
		{"", onlyIf(e.Decision != string(e.Event), e.Decision)}, {"", string(e.Code)},
		{"", e.Class}, {"verdict=", e.Verdict}, {"", onlyIf(e.Unmasked, "UNMASKED")},
		{"rows=", number(e.Rows)}, {"affected=", number(e.Affected)},
		{"", onlyIf(e.Truncated, "truncated")}, {"ms=", number(e.DurationMS)},
		{"host=", onlyIf(e.Event == Login, e.Host)}, {"db=", e.DB},
		{"db_user=", e.DBUser}, {"ssh=", e.SSHHost}, {"host_key=", e.SSHHostKey},
		{"ticket=", e.Ticket}, {"grant=", e.Grant}, {"change=", e.Change}, {"undoes=", e.Undoes},
		{"statements=", number(e.StatementsUsed)}, {"bytes=", number(e.BytesUsed)},
		{"by=", e.DecidedBy}, {"approver=", e.Approver}, {"approval=", e.Approval}, {"", e.AutoRule},
		{"profiles=", strings.Join(e.Profiles, ",")},
		{"", onlyIf(e.AllowLoosen, "loosening allowed")}, {"torn_bytes=", number(e.TornBytes)},
		{"uid=", onlyIf(peer.UID >= 0, uid)}, {"user=", peer.User}, {"pid=", number(int64(peer.PID))},
		{"owner=", peer.Owner}, {"from=", peer.Address},
	}
	for _, fact := range facts {
		if fact.value != "" {
			head = append(append(append(head, "  "...), fact.label...), fact.value...)
		}
	}
	return head
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
