package audit

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/testkit"
)

func refusedAt(code refusal.Code, sql, token string) Record {
	return Record{
		Event: Refused, Profile: "acme", Engine: "postgres", Host: "acme.internal", SQL: sql, Error: "about acme",
		Code: code, Span: &refusal.Place{Line: 1, Col: 1, Token: token},
	}
}

func TestSelect(t *testing.T) {
	path := writeLog(t,
		Record{Event: Login, Profile: "dev"},
		Record{Event: Denied, Profile: "prod", Ticket: "T1", SQL: `SELECT '"event":"login"', "Été" < 1`},
		Record{Event: Run, Profile: "dev2", Ticket: "T2", Grant: "G"},
		refusedAt(refusal.NoLimit, "SELECT 1", ""),
	)
	for name, test := range map[string]struct {
		filter Filter
		want   []uint64
	}{
		"all":               {Filter{}, []uint64{1, 2, 3, 4}},
		"events":            {Filter{Events: []Event{Login, Run}}, []uint64{1, 3}},
		"profile":           {Filter{Profile: "dev"}, []uint64{1}},
		"ticket and grant":  {Filter{Ticket: "T2", Grant: "G"}, []uint64{3}},
		"code":              {Filter{Code: "E_NO_LIMIT"}, []uint64{4}},
		"text":              {Filter{Contains: `"éTÉ" <`}, []uint64{2}},
		"not in the hashes": {Filter{Contains: "00000000"}, nil},
		"last":              {Filter{Last: 3}, []uint64{2, 3, 4}},
		"last of few":       {Filter{Last: 3, Profile: "prod"}, []uint64{2}},
		"this hour": {
			Filter{Since: time.Now().Add(-time.Hour), Until: time.Now().Add(time.Hour)}, []uint64{1, 2, 3, 4},
		},
		"future": {Filter{Since: time.Now().Add(time.Hour)}, nil},
		"past":   {Filter{Until: time.Now().Add(-time.Hour)}, nil},
	} {
		var got []uint64
		_, err := Select(path, test.filter, func(line []byte) error {
			entry, err := ParseEntry(line)
			got = append(got, entry.Seq)
			return err
		})
		if err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%s: %v, %v; want %v", name, got, err, test.want)
		}
	}
}

func TestAStatementCannotPoseAsAnotherEntry(t *testing.T) {
	entry := Entry{
		Seq: 7, Time: time.Unix(0, 0), Record: Record{
			Event: Denied, Decision: "denied", Profile: "dev", SQL: "SELECT 1\n#8 approved", Reason: "no", Peer: &Peer{},
		},
	}
	want := []string{
		"1970-01-01 00:00:00  #7  denied    dev  uid=0", "    | SELECT 1", "    | #8 approved", "    reason: no",
	}
	diff := cmp.Diff(want, entry.Lines(time.UTC))
	if diff != "" {
		t.Error(diff)
	}
}

func TestRefusalStatistics(t *testing.T) {
	path := writeLog(t, typicalRun,
		refusedAt(refusal.MaskedFilter, "SELECT acme_id FROM acme WHERE acme_mail LIKE 'acme%' LIMIT 5", "LIKE"),
		refusedAt(refusal.MaskedFilter, "SELECT b FROM c WHERE d LIKE 'e' LIMIT 9", "LIKE"),
		refusedAt(refusal.Function, `SELECT acme_fn(lower("acme")) /* acme */`, "acme_fn"),
		Record{Event: Refused, Engine: "acme", Code: "acme", SQL: "acme"},
	)
	stats, err := CountRefusals(path)
	testkit.NoError(t, err)
	want := &Stats{
		Format: 1, Refusals: 4, Shapes: []Count{},
		Codes: []Count{{Kind{Code: "E_MASKED_FILTER"}, 2}, {Kind{Code: "E_FUNCTION"}, 1}, {Kind{Code: "uncoded"}, 1}},
		Constructs: []Count{
			{Kind{Code: "E_MASKED_FILTER", Construct: "LIKE"}, 2}, {Kind{Code: "E_FUNCTION", Construct: "acme_fn"}, 1},
		},
	}
	diff := cmp.Diff(want, stats)
	if diff != "" {
		t.Error(diff)
	}

	stats, err = ExportRefusals(path, func(name string) bool { return name == "lower" })
	testkit.NoError(t, err)
	exported, _ := json.Marshal(stats)
	if strings.Contains(strings.ToLower(string(exported)), "acme") || len(stats.Shapes) != 2 ||
		stats.Shapes[0].Count != 2 || stats.Constructs[1].Construct != "id" {
		t.Errorf("%s", exported)
	}
}

func TestATallyIsBounded(t *testing.T) {
	counts := tally{}
	for i := range maxDistinct + 10 {
		counts.add(Kind{Code: "E", Construct: strconv.Itoa(i)})
	}
	first := counts.ranked()[0]
	if len(counts) != maxDistinct+1 || first != (Count{Kind{Code: "E", Construct: other}, 10}) {
		t.Errorf("%d kinds, first %+v", len(counts), first)
	}
}

func TestTheManualNamesEveryEventAndField(t *testing.T) {
	manual, err := os.ReadFile("../../docs/audit.md")
	testkit.NoError(t, err)
	for _, event := range Events() {
		if !strings.Contains(string(manual), "`"+string(event)+"`") {
			t.Errorf("event %s is missing", event)
		}
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Entry]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("field %s is missing", name)
		}
	}
}

// BenchmarkRead reads a million records, of which one in ten is a refusal.
func BenchmarkRead(b *testing.B) {
	path := writeLog(b)
	log := open(b, path)
	for i := range 1_000_000 {
		record := typicalRun
		if i%10 == 0 {
			record = refusedAt(refusal.NoLimit, typicalRun.SQL, "SELECT")
		}
		testkit.NoError(b, log.Append(record))
	}
	show := func(line []byte) error {
		entry, err := ParseEntry(line)
		entry.Lines(time.UTC)
		return err
	}
	for name, read := range map[string]func() error{
		"verify":   func() error { _, err := Verify("", path); return err },
		"export":   func() error { _, err := ExportRefusals(path, func(string) bool { return false }); return err },
		"show-all": func() error { _, err := Select(path, Filter{}, show); return err },
		"show-20":  func() error { _, err := Select(path, Filter{Last: 20}, show); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				testkit.NoError(b, read())
			}
		})
	}
}
