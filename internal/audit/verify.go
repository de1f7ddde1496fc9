package audit

import (
	"encoding/json"
	"fmt"
)

// maxFindings bounds a report, whatever the state of the log.
const maxFindings = 100

// Report is the outcome of Verify.
type Report struct {
	OK      bool  `json:"ok"`
	Records int64 `json:"records"`
	// LastSeq and LastHash end the chain. Kept elsewhere, the hash shows a later rewrite of all of it.
	LastSeq  uint64 `json:"last_seq"`
	LastHash string `json:"last_hash"`
	// Checkpoint is the record up to which a cut end would have shown, or zero.
	Checkpoint uint64 `json:"checkpoint"`
	// Problems holds the first of ProblemCount.
	Problems     []Finding `json:"problems"`
	ProblemCount int64     `json:"problem_count"`
	// Notes are about writes that a crash cut short, which break nothing.
	Notes []Finding `json:"notes"`
}

// Finding is something noticed at a line of a log. Line is zero for the file as a whole.
type Finding struct {
	File string `json:"file"`
	Line int64  `json:"line,omitempty"`
	Text string `json:"text"`
}

func (f Finding) String() string {
	if f.Line == 0 {
		return f.File + ": " + f.Text
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Text)
}

// Verify follows the chain through the files of one log, oldest first. When
// anchor is not empty, it is the hash of a record that must still be there.
func Verify(anchor string, paths ...string) (*Report, error) {
	v := verifier{
		report: Report{Problems: []Finding{}, Notes: []Finding{}}, previous: origin(), highest: origin(), anchor: anchor,
	}
	var err error
	// Read first: a console may move the checkpoint on while the log is being read.
	if v.checkpoint, err = readCheckpoint(paths[len(paths)-1]); err != nil {
		return nil, err
	}
	for _, v.path = range withoutUnwritten(paths) {
		if err := scan(v.path, v.visit); err != nil {
			return nil, err
		}
		v.endFile()
	}
	if v.highest.seq < v.checkpoint.seq {
		v.problem(0, "the end was cut off: %s missing", recordRange(v.highest.seq+1, v.checkpoint.seq))
	}
	if v.anchor != "" {
		v.problem(0, "no record has the expected hash: the log was cut or rewritten since it was noted")
	}
	v.report.OK = v.report.ProblemCount == 0
	v.report.LastSeq, v.report.LastHash, v.report.Checkpoint = v.highest.seq, string(v.highest.hash[:]), v.checkpoint.seq
	return &v.report, nil
}

type verifier struct {
	report Report
	path   string
	// previous is the record just read, and highest the furthest one. A record may
	// follow either, so one misplaced record is reported once.
	previous, highest, checkpoint link
	// anchor is emptied once found.
	anchor string
	// torn is the first of the unreadable lines since previous, with the size of all.
	torn rawLine
}

func (v *verifier) visit(line rawLine) error {
	found, ok := parseFrame(line.text)
	if !ok {
		if isNewerFormat(line.text) {
			return fmt.Errorf("%s:%d: %w", v.path, line.number, errNewerFormat)
		}
		if v.torn.size == 0 {
			v.torn.number = line.number
		}
		v.torn.size, v.torn.terminated = v.torn.size+line.size, line.terminated
		return nil
	}
	if v.torn.size > 0 {
		var next Record
		v.endTorn(json.Unmarshal(line.text, &next) == nil && next.Event == Recovered && next.TornBytes == v.torn.size)
	}
	v.report.Records++
	v.check(line.number, found)
	v.previous = found.link
	if found.seq >= v.highest.seq {
		v.highest = found.link
	}
	return nil
}

func (v *verifier) check(number int64, found frame) {
	follows := func(last link) bool { return found.seq == last.seq+1 && found.prev == last.hash }
	switch {
	case digestOf(found.hashed) != found.hash:
		v.problem(number, "record %d was edited: it does not match its hash", found.seq)
		return
	case follows(v.previous) || follows(v.highest):
	case found.seq == v.highest.seq+1:
		v.problem(number, "record %d does not follow the one before it: one of them was rewritten", found.seq)
	case found.seq > v.highest.seq && v.highest.seq == 0:
		v.problem(number, "%s missing before this line; if the log was rotated, name each file with --log, oldest first",
			recordRange(1, found.seq-1))
	case found.seq > v.highest.seq:
		v.problem(number, "%s missing before this line", recordRange(v.highest.seq+1, found.seq-1))
	default:
		v.problem(number, "record %d is out of order or repeated: it stands after record %d", found.seq, v.highest.seq)
	}
	if found.seq == v.checkpoint.seq && found.hash != v.checkpoint.hash {
		v.problem(number, "record %d is not the one that the checkpoint names: the log was rewritten up to here",
			found.seq)
	}
	if v.anchor == string(found.hash[:]) {
		v.anchor = ""
	}
}

func (v *verifier) endFile() {
	if v.torn.size > 0 {
		v.endTorn(!v.torn.terminated)
	}
}

func (v *verifier) endTorn(explained bool) {
	switch {
	case !explained:
		v.problem(v.torn.number, "this line is not a record")
	case len(v.report.Notes) < maxFindings:
		v.report.Notes = append(v.report.Notes, Finding{
			v.path, v.torn.number, fmt.Sprintf("a write was cut short after %d bytes", v.torn.size),
		})
	}
	v.torn = rawLine{}
}

func (v *verifier) problem(line int64, format string, args ...any) {
	v.report.ProblemCount++
	if v.report.ProblemCount <= maxFindings {
		v.report.Problems = append(v.report.Problems, Finding{v.path, line, fmt.Sprintf(format, args...)})
	}
}

func recordRange(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("record %d is", first)
	}
	return fmt.Sprintf("records %d to %d are", first, last)
}
