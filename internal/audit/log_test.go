package audit

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/testkit"
)

var typicalRun = Record{
	Event: Run, Profile: "dev", Engine: "postgres", Host: "127.0.0.1:5432",
	DB: "shop", DBUser: "reader", Class: "READ", Verdict: "OK",
	SQL:  "SELECT id, status, total FROM orders WHERE id = 4211 LIMIT 200",
	Rows: 1, DurationMS: 1, AutoRule: "auto.read = auto", Peer: &Peer{UID: 1000, PID: 48211, User: "alice"},
}

func open(t testing.TB, path string) *Log {
	t.Helper()
	log, err := Open(path)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

// writeLog returns the path of a closed log that holds the records.
func writeLog(t testing.TB, records ...Record) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "audit.log")
	appendTo(t, path, records...)
	return path
}

func appendTo(t testing.TB, path string, records ...Record) {
	t.Helper()
	log := open(t, path)
	for _, record := range records {
		testkit.NoError(t, log.Append(record))
	}
	testkit.NoError(t, log.Close())
}

func readLines(t *testing.T, path string) []string {
	t.Helper()
	data, err := os.ReadFile(path)
	testkit.NoError(t, err)
	return slices.Collect(strings.Lines(string(data)))
}

func verify(t testing.TB, paths ...string) *Report {
	t.Helper()
	report, err := Verify("", paths...)
	testkit.NoError(t, err)
	return report
}

func TestRecordsReadBackUnchanged(t *testing.T) {
	hostile := Record{
		Event: Refused, SQL: "x\n\",\"prev_hash\":\"" + strings.Repeat("\x01", 1<<20), Code: refusal.NoLimit,
		Span: &refusal.Place{Line: 1, Col: 2}, Peer: &Peer{UID: 0},
	}
	path := writeLog(t, typicalRun, hostile)
	appendTo(t, path, typicalRun)
	lines := readLines(t, path)
	for i, want := range []Record{typicalRun, hostile, typicalRun} {
		entry, err := ParseEntry([]byte(lines[i]))
		if err != nil || !reflect.DeepEqual(entry.Record, want) ||
			entry.Seq != uint64(i+1) || time.Since(entry.Time) > time.Hour {
			t.Errorf("record %d: %.200s, %v", i+1, lines[i], err)
		}
	}
	info, _ := os.Stat(path)
	if info.Mode() != 0o600 || !verify(t, path).OK {
		t.Errorf("mode %v, report %+v", info.Mode(), verify(t, path))
	}
}

func TestSeveralConsolesShareOneChain(t *testing.T) {
	path := writeLog(t)
	var group sync.WaitGroup
	for range 4 {
		log := open(t, path)
		for range 2 {
			group.Go(func() {
				for range 250 {
					if err := log.Append(typicalRun); err != nil {
						t.Error(err)
					}
				}
				if err := log.AppendSynced(typicalRun); err != nil {
					t.Error(err)
				}
			})
		}
	}
	group.Wait()
	report := verify(t, path)
	if !report.OK || report.Records != 8*251 {
		t.Errorf("%+v", report)
	}
}

func TestVerifyFindsTampering(t *testing.T) {
	rewrite := func(lines []string, from, to int) {
		var e encoder
		found, _ := parseFrame([]byte(lines[from-1]))
		for last := found.link; from < to; from++ {
			e.reset()
			last, _ = e.add(&Record{Event: Logout}, last, time.Now())
			lines[from] = e.buffer.String()
		}
	}
	edit := func(i int) func([]string) []string {
		return func(l []string) []string { l[i] = strings.Replace(l[i], "4211", "4212", 1); return l }
	}
	for name, test := range map[string]struct {
		tamper func([]string) []string
		want   []string
	}{
		"edited":      {edit(2), []string{":3: record 3 was edited"}},
		"last edited": {edit(4), []string{":5: record 5 was edited"}},
		"removed": {
			func(l []string) []string { return slices.Delete(l, 1, 3) }, []string{":2: records 2 to 3 are missing"},
		},
		"first removed": {func(l []string) []string { return l[1:] }, []string{":1: record 1 is missing"}},
		"end cut":       {func(l []string) []string { return l[:3] }, []string{"cut off: records 4 to 5"}},
		"emptied":       {func([]string) []string { return nil }, []string{"cut off: records 1 to 5"}},
		"swapped": {
			func(l []string) []string { l[1], l[2] = l[2], l[1]; return l }, []string{
				":2: record 2 is missing", ":3: record 2 is out of order",
			},
		},
		"repeated": {
			func(l []string) []string { return slices.Insert(l, 2, l[1]) },
			[]string{":3: record 2 is out of order or repeated"},
		},
		"inserted": {
			func(l []string) []string { return slices.Insert(l, 2, `{"event":"approved"}`+"\n") },
			[]string{":3: this line is not a record"},
		},
		"huge line": {
			func(l []string) []string { return slices.Insert(l, 2, strings.Repeat("x", 2*maxLine)+"\n") },
			[]string{":3: this line is not a record"},
		},
		"one rehashed": {
			func(l []string) []string { rewrite(l, 2, 3); return l }, []string{":4: record 4 does not follow"},
		},
		"all rehashed": {
			func(l []string) []string { rewrite(l, 2, 5); return l }, []string{
				":5: record 5 is not the one that the checkpoint names",
			},
		},
		"saved with CRLF": {
			func(l []string) []string { return []string{strings.ReplaceAll(strings.Join(l, ""), "\n", "\r\n")} }, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := writeLog(t, slices.Repeat([]Record{typicalRun}, 5)...)
			testkit.NoError(t, os.WriteFile(path, []byte(strings.Join(test.tamper(readLines(t, path)), "")), 0o600))
			report := verify(t, path)
			if !slices.EqualFunc(report.Problems, test.want,
				func(got Finding, want string) bool { return strings.Contains(got.String(), want) }) {
				t.Errorf("got %v, want %v", report.Problems, test.want)
			}
			appendTo(t, path, typicalRun, typicalRun, typicalRun)
			later := verify(t, path)
			if later.OK != (test.want == nil) {
				t.Errorf("after more records: %+v", later)
			}
		})
	}
}

func TestANotedHashOutlivesTheCheckpoint(t *testing.T) {
	path := writeLog(t, typicalRun, typicalRun)
	noted := verify(t, path).LastHash
	appendTo(t, path, typicalRun)
	if report, _ := Verify(noted, path); !report.OK {
		t.Errorf("%+v", report)
	}
	report, _ := Verify(noted, writeLog(t, typicalRun))
	if report.OK {
		t.Error("another log passed")
	}
}

func TestATornLineIsSurvivedAndRecorded(t *testing.T) {
	lines := readLines(t, writeLog(t, typicalRun, typicalRun))
	whole := len(lines[1]) - 1
	for _, kept := range []int{1, len(seqMark), 100, whole - trailerSize, whole - 1, whole} {
		path := filepath.Join(t.TempDir(), "audit.log")
		testkit.NoError(t, os.WriteFile(path, []byte(lines[0]+lines[1][:kept]), 0o644))
		if report := verify(t, path); !report.OK {
			t.Errorf("%d bytes, before the next write: %+v", kept, report)
		}
		appendTo(t, path, typicalRun)
		report, after := verify(t, path), readLines(t, path)
		recorded := strings.Contains(after[2], fmt.Sprintf(`"torn_bytes":%d,`, kept))
		torn := kept < whole
		if !report.OK || report.Records != 3 || recorded != torn || (len(report.Notes) == 1) != torn {
			t.Errorf("%d bytes: %+v\n%s", kept, report, after)
		}
		info, _ := os.Stat(path)
		if info.Mode() != 0o600 {
			t.Errorf("mode %v", info.Mode())
		}
	}
}

func TestARotatedLogKeepsItsChain(t *testing.T) {
	path := writeLog(t)
	first, second := open(t, path), open(t, path)
	testkit.NoError(t, errors.Join(first.Append(typicalRun), second.Append(typicalRun), os.Rename(path, path+".1")))
	testkit.NoError(t, errors.Join(first.Append(typicalRun), second.Append(typicalRun)))
	report := verify(t, path+".1", path)
	if !report.OK || report.Records != 5 {
		t.Errorf("both files: %+v", report)
	}
	if verify(t, path).OK {
		t.Error("the new file passed alone")
	}
}

func TestThreeFailuresInARowBreakTheLog(t *testing.T) {
	path := writeLog(t)
	log := open(t, path)
	for _, failures := range []int{2, 3} {
		testkit.NoError(t, errors.Join(os.Rename(path, path+".away"), os.Mkdir(path, 0o700)))
		for i := 1; i <= failures; i++ {
			if err := log.Append(typicalRun); err == nil || errors.Is(err, errBroken) != (i == 3) {
				t.Errorf("failure %d: %v", i, err)
			}
		}
		select {
		case <-log.Broken():
			if failures < 3 {
				t.Error("broken too early")
			}
		default:
			if failures == 3 {
				t.Error("not broken")
			}
		}
		testkit.NoError(t, errors.Join(os.Remove(path), os.Rename(path+".away", path), log.AppendSynced(typicalRun)))
	}
	report := verify(t, path)
	if !report.OK || report.Records != 2 {
		t.Errorf("%+v", report)
	}
}

func TestWhatCannotBeLoggedFails(t *testing.T) {
	path := writeLog(t, typicalRun)
	log := open(t, path)
	if log.Append(Record{Event: Run, SQL: strings.Repeat("x", maxLine)}) == nil {
		t.Error("an oversized record was accepted")
	}
	testkit.NoError(t, errors.Join(log.Append(typicalRun), log.Close()))
	if log.Append(typicalRun) == nil || !verify(t, path).OK {
		t.Error("a closed log accepted a record, or the chain broke")
	}

	testkit.NoError(t, os.Symlink(path, path+".link"))
	if _, err := Open(path + ".link"); err == nil {
		t.Error("a link was followed")
	}
	testkit.NoError(t, os.WriteFile(path, []byte(`{"v":2,"seq":1}`+"\n"), 0o600))
	if err := open(t, path).Append(typicalRun); !errors.Is(err, errNewerFormat) {
		t.Errorf("a newer log: %v", err)
	}
}

func FuzzAnyFileCanBeContinued(f *testing.F) {
	var e encoder
	e.reset()
	_, _ = e.add(&typicalRun, origin(), time.Now())
	f.Add(e.buffer.Bytes())
	f.Add([]byte("\x00\x00\n\n{\"v\":1,\"seq\":"))
	f.Fuzz(func(t *testing.T, data []byte) {
		end, err := readTail(strings.NewReader(string(data)), int64(len(data)))
		if err != nil {
			return
		}
		var e encoder
		e.reset()
		next, _ := e.add(&typicalRun, end.last, time.Now())
		grown := string(data) + onlyIf(end.unterminated, "\n") + e.buffer.String()
		if end, err = readTail(strings.NewReader(grown), int64(len(grown))); err != nil || end != (tail{last: next}) {
			t.Errorf("%+v, %v", end, err)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	log := open(b, writeLog(b))
	b.ReportAllocs()
	for b.Loop() {
		if err := log.Append(typicalRun); err != nil {
			b.Fatal(err)
		}
	}
}

func TestFilesFindsTheRotatedOnes(t *testing.T) {
	path := writeLog(t, typicalRun)
	testkit.NoError(t, errors.Join(os.Rename(path, path+".old-chain"), os.Remove(path+".head")))
	time.Sleep(2 * time.Millisecond) // records are dated to the millisecond
	check := func(when string, ok bool, records int64) *Report {
		t.Helper()
		report := verify(t, Files(path)...)
		if report.OK != ok || report.Records != records {
			t.Errorf("%s: %v gives %+v", when, Files(path), report)
		}
		return report
	}
	appendTo(t, path, typicalRun, typicalRun)
	check("with another chain beside it", true, 2)

	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	testkit.Must(packer.Write(testkit.Must(os.ReadFile(path))))
	log := open(t, path)
	testkit.NoError(t, errors.Join(packer.Close(), os.WriteFile(path+".2.gz", packed.Bytes(), 0o600), os.Remove(path)))
	check("before the next write", true, 2)
	testkit.NoError(t, os.WriteFile(path, nil, 0o600))
	check("with an empty new file", true, 2)
	testkit.NoError(t, errors.Join(log.Append(typicalRun), os.Rename(path, path+"-20270101"), log.Append(typicalRun)))
	check("after two rotations", true, 6) // each new file opens with a recovered record

	testkit.NoError(t, errors.Join(os.Remove(path+".2.gz"), os.Remove(path+".old-chain")))
	testkit.Contains(t, check("without the oldest", false, 4).Problems[0].Text, "records 1 to 2", "--log")
}
