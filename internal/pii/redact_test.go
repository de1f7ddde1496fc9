package pii

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/locksql/locksql/analyzer/catalog"
)

const (
	defaults = emailBit | phoneBit | ibanBit | cardBit | secretBit
	everyOne = looseBit<<1 - 1
)

func redact(on Detectors, text string) string {
	out, _ := on.Append(nil, []byte(text), catalog.KindText, false, 0)
	return string(out)
}

// checkMarked expects what stands between « and » to be hidden, and nothing else.
func checkMarked(t *testing.T, on Detectors, cases string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		var text, want string
		for piece := range strings.SplitSeq(strings.TrimSpace(line), "»") {
			shown, hidden, marked := strings.Cut(piece, "«")
			if text, want = text+shown+hidden, want+shown; marked {
				want += Redacted
			}
		}
		if got := redact(on, text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestEmails(t *testing.T) {
	checkMarked(t, defaults, `
		write to «john.doe+tag@mail.example.co.uk».
		'«o'brien@example.ie»', <«josé.müller@exämple.de»>
		{«a@b.co»,«c@d.org»}
		{"note":"to«\tjohn@example.com»","b":"\"«jos\u00e9\u0040example.com»\""}
		«ｊｏｈｎ＠ｅｘａｍｐｌｅ．ｃｏｍ»
		请联系«wang@example.cn»谢谢
		https://example.com/?to=«john%40example.com»&x=1
		«john.0470123456.x@sms.example.com» and «4111111111111111@example.com»
		@handle, 3@1.50, lodash@4.17.21, root@localhost, 50%40`)
}

func TestPhones(t *testing.T) {
	checkMarked(t, defaults, `
		«+32470123456», «+32 (0)470 12 34 56», «(+32) 470/12.34.56» or «+1.4155552671»
		«0032 470 12 34 56» and «0470123456» and «02/123.45.67» and «06.12.34.56.78»
		«(415) 555-2671», «415-555-2671», «415.555.2671 ext. 12», «1-800-555-0199», «415-555-2671x12»
		«(11) 91234-5678», «138 0013 8000», «0151 2345 6789»
		«０４７０１２３４５６» «＋３２ ４７０ １２ ３４ ５６», «٠٤٧٠١٢٣٤٥٦»
		{"a":"x\t«0470123456»","b":"«+32\u00a0470\u00a012\u00a034\u00a056»","phone":«4155552671»}
		«0470 12 34 56 02 123 45 67», «+375 152 45-09-11»
		2024-01-15 «0470 12 34 56» 2024-01-16 10:30
		Tel«0470123456», Téléphone : «612 345 678», call me at «555 0199», «555 0199» (fax)`+
		"\n«+33\u202f6\u00a012\u201134\u00a056\u200978»")
}

func TestAccountsAndCards(t *testing.T) {
	checkMarked(t, defaults, `
		pay «BE68 5390 0754 7034» today, or «nl91abna0417164300», or IBAN«DE89370400440532013000».
		["«GB29-NWBK-6016-1331-9268-19»"]
		«4111111111111111», «4111 1111 1111 1111» 12/25, «3782-822463-10005», 12 «5500 0000 0000 0004»
		{"n":«4111111111111111».0} {1,«4111111111111111»} card«4111111111111111»
		«４１１１１１１１１１１１１１１１»
		card no. «9999999999999995», not 9999999999999995
		BE68539007547035 4111111111111112`)
}

func TestSecrets(t *testing.T) {
	random := strings.Repeat("aB3", 14)
	checkMarked(t, defaults, strings.ReplaceAll(`
		key=«ghp_RANDOM» and «sk-proj-RANDOM», «sk_live_RANDOM», «xoxb-12-RANDOM», «github_pat_RANDOM».
		"«AKIA`+`IOSFODNN7EXAMPLE»" «AIzaRANDOM» x\n«glpat-RANDOM» «lsq_RANDOM» «npm_RANDOM» «hf_RANDOM» «gsk_RANDOM»
		npm_package_devDependencies_typescript_eslint_v8
		«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.RANDOM». Authorization: Bearer «RANDOM»
		«$2b$12$RANDOM» «$argon2id$v=19$m=65536,t=3,p=4$RANDOM» «pbkdf2_sha256$600000$RANDOM»
		a «-----BEGIN RSA PRIVATE KEY-----\nRANDOM\n-----END RSA PRIVATE KEY-----» b
		a «-----BEGIN PRIVATE KEY----- RANDOM and the rest»
		postgres://«app:p@ss»@db.example.com:5432/shop
		sk-learn-is-a-library-for-machine-learning, task-RANDOM, ASIA, $5$, https://example.com:8080/a
		-----BEGIN CERTIFICATE-----`, "RANDOM", random))
}

func TestCellsAsApplicationsStoreThem(t *testing.T) {
	cells, err := os.ReadFile("testdata/cells.txt")
	if err != nil {
		t.Fatal(err)
	}
	checkMarked(t, defaults, strings.ReplaceAll(string(cells), "RANDOM", strings.Repeat("aB3", 14)))
}

func TestOptionalDetectors(t *testing.T) {
	for on, cases := range map[Detectors]string{
		belgianBit: "«85.07.30-033.28» «85073003328», «17073003384», 85073003329",
		frenchBit:  "«2 55 08 14 168 025 38», «255081416802538», «1 80 01 2A 123 456 20», 255081416802539",
		dutchBit:   "«111222333», «1234.56.782», 123456789",
		ssnBit:     "«123-45-6789», «123456789», 666-45-6789, 123-00-6789, 1234-56-789",
		looseBit:   "«612 345 678», «21 234 5678», 612345678, 2024-01-15 10:30, 1234567.89",
	} {
		checkMarked(t, on, cases)
	}
	checkMarked(t, defaults, "85073003328, 123-45-6789, 612 345 678")
}

func TestOrdinaryValuesStayClear(t *testing.T) {
	checkMarked(t, defaults, `
		2024-01-15, 01-02-2024 10:30:00, 01/02/24 1234, 03.04.2024 12, 2024-01-05 09:08:07.012345678+02:00
		20240115103000 1700000000, 1700000000000, 1700000000000000, 2019-2024
		1,234,567.89, 12 045 678 901, 1.012.345.678, +12345678.90, -0.0123456789, 0.4111111111111111, +50.8503396
		01234567-8901-4234-8567-012345678901 and 00000000-0000-0000-0000-000000000001
		INV-0123456789, #0123456789, A0123456789, 000012345, order 12345678, {"call_id":12345678}
		ISBN 0306406152, invoice no. 0090001234, Order: 0090001235; send the invoice to «0470123456»
		192.168.100.200, v1.2.3, 02134-1234, ISBN 0-306-40615-2, 978-0-306-40615-7
		e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855`)
}

func TestKinds(t *testing.T) {
	for _, c := range []struct {
		kind   catalog.TypeKind
		value  string
		hidden bool
	}{
		{catalog.KindText, "4111111111111111", true},
		{catalog.KindInteger, "4111111111111111", false},
		{catalog.KindDecimal, "4111111111111111.000000000000", false},
		{catalog.KindBinary, "\x00\xffjohn@example.com\x00", true},
		{catalog.KindEnum, "john@example.com", true},
		{catalog.KindInteger, "1700000000", false},
		{catalog.KindBinary, "\x00\xff\x01\x02\x03\x04\x05", false},
		{catalog.KindTemporal, "2024-01-15 10:30:00+02", false},
	} {
		want := c.value
		if c.hidden {
			want = Redacted
		}
		if got, hits := defaults.Append([]byte("kept"), []byte(c.value), c.kind, false, 0); string(got) != "kept"+want || hits.Any() != c.hidden {
			t.Errorf("%q gave %q, hits %v", c.value, got, hits)
		}
	}
}

func TestPaddingGivesNoLength(t *testing.T) {
	for _, form := range []string{"%-300s", "%-40s", `{"%-40s",other}`, `(1,"%-300s")`} {
		var shown []string
		for _, address := range []string{"to bo@example.org now", "to bartholomew@example.org now"} {
			out, _ := defaults.Append(nil, fmt.Appendf(nil, form, address), catalog.KindText, false, 200)
			shown = append(shown, string(out))
		}
		if shown[0] != shown[1] || !strings.Contains(shown[0], Redacted) {
			t.Errorf("%s gave %q", form, shown)
		}
	}
	if got := redact(defaults, "nothing here   "); got != "nothing here   " {
		t.Errorf("a cell with no match became %q", got)
	}
}

var hiddenValues = []string{
	"a@b.co", "tom@example.com", "nancy.o'neil+news@mail.example.org", "+32470123456", "+1 (415) 555-2671", "0470 12 34 56",
	"(415) 555-2671", "GB29 NWBK 6016 1331 9268 19", "MT84 MALT 0110 0001 2345 MTLC AST0 01S", "4111 1111 1111 1111",
	"378282246310005", "612 34 56 78", "０４７０ １２ ３４ ５６", "ghp_" + strings.Repeat("aB3", 12),
	"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + strings.Repeat("aB3", 400),
}

func TestNoCutLeavesAFragment(t *testing.T) {
	const lead = "Please contact "
	for _, value := range hiddenValues {
		for size := range len(value) + 1 {
			out, _ := defaults.Append(nil, []byte(lead+value[:size]), catalog.KindText, true, 0)
			if got := strings.TrimSuffix(string(out), Redacted); !strings.HasPrefix(lead, got) || size < 100 && got != lead {
				t.Fatalf("%q cut to %d bytes gave %q", value, size, out)
			}
		}
	}
}

// shown is what a caller keeps of a cell: limit characters, and whether there were more.
func shown(text string, limit int) (kept string, more bool) {
	runes := []rune(text)
	return string(runes[:min(limit, len(runes))]), len(runes) > limit
}

func TestOutputDoesNotDependOnTheMatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text, want string
		for _, words := range rapid.SliceOf(rapid.SampledFrom([]string{", see ", "; é ", `","`, " — 𝒳𝒳𝒳𝒳𝒳𝒳 ", "\n"})).Draw(t, "words") {
			text += words + rapid.SampledFrom(hiddenValues).Draw(t, "value")
			want += words + Redacted
		}
		limit := rapid.IntRange(1, 80).Draw(t, "limit")
		out, _ := defaults.Append(nil, []byte(text), catalog.KindText, false, limit)
		got, gotMore := shown(string(out), limit)
		if want, wantMore := shown(want, limit); got != want || gotMore != wantMore {
			t.Fatalf("got %q (more: %v), want %q (%v)", got, gotMore, want, wantMore)
		}
	})
}

func FuzzAppend(f *testing.F) {
	for _, value := range hiddenValues {
		f.Add("a "+value+`\u0040 1.2e3`, uint8(3), false)
	}
	f.Add(`a%20b%2540c.de {"pwd":\"x1234\"} ;secret=a b;s:5:"token";s:2:"`, uint8(3), false)
	f.Add("\xbc\x90\xbc\x96", uint8(3), true)
	f.Fuzz(func(t *testing.T, text string, limit uint8, cut bool) {
		everyOne.Append(nil, []byte(text), catalog.KindFloat, cut, 0)
		whole, _ := everyOne.Append(nil, []byte(text), catalog.KindText, cut, 0)
		start, _ := everyOne.Append(nil, []byte(text), catalog.KindText, cut, int(limit))
		if !strings.HasPrefix(string(whole), string(start)) || len(start) < len(whole) && utf8.RuneCount(start) <= int(limit) {
			t.Errorf("stopping early gave %q, which does not stand for %q", start, whole)
		}
		if utf8.ValidString(text) && !utf8.Valid(whole) {
			t.Errorf("a character was split: %q", whole)
		}
	})
}

func TestAppendDoesNotAllocate(t *testing.T) {
	text, number := []byte(strings.Join(hiddenValues, ", call 555 0199, ")), []byte("4.111111111111111e+15")
	room := make([]byte, 0, len(text))
	if count := testing.AllocsPerRun(10, func() {
		everyOne.Append(room, text, catalog.KindText, true, 0)
		everyOne.Append(room, number, catalog.KindFloat, false, 0)
		AppendMask(room, catalog.MaskEmail, text[:6], catalog.KindText, false)
	}); count > 0 {
		t.Errorf("%v allocations", count)
	}
}

func TestMaskModes(t *testing.T) {
	for _, c := range []struct {
		mode        catalog.MaskMode
		kind        catalog.TypeKind
		value, want string
	}{
		{catalog.MaskRedact, catalog.KindText, "", Redacted},
		{"unheard of", catalog.KindText, "John", Redacted},
		{catalog.MaskPartial, catalog.KindText, "Émile Zola", "É***(10)"},
		{catalog.MaskPartial, catalog.KindText, "F", "***(1)"},
		{catalog.MaskPartial, catalog.KindBoolean, "t", Redacted},
		{catalog.MaskPartial, catalog.KindBinary, "\x00\x01", "<masked bytes:2>"},
		{catalog.MaskEmail, catalog.KindText, "john@example.com", "j***@example.com"},
		{catalog.MaskEmail, catalog.KindText, "john@example.com, mary@example.com", Redacted},
		{catalog.MaskEmail, catalog.KindText, "no address", Redacted},
		{catalog.MaskEmail, catalog.KindBinary, "john@example.com", Redacted},
	} {
		if got := AppendMask(nil, c.mode, []byte(c.value), c.kind, false); string(got) != c.want {
			t.Errorf("%s of %q = %q, want %q", c.mode, c.value, got, c.want)
		}
	}
	if got := AppendMask(nil, catalog.MaskPartial, []byte("John"), catalog.KindText, true); string(got) != Redacted {
		t.Errorf("a cut cell gave %q", got)
	}
}

func BenchmarkAppend(b *testing.B) {
	const prose = "I ordered the blue lamp on 12 March and it arrived a week late. Good service otherwise: the well-packed box " +
		"held everything, and Julia from support answered my questions about the invoice the same day. "
	long := func(text string) string { return strings.Repeat(text, 64<<10/len(text)) }
	for _, c := range []struct {
		name, value string
		kind        catalog.TypeKind
		limit       int
	}{
		{"prose", long(prose), catalog.KindText, 0},
		{"prose-first-200", long(prose), catalog.KindText, 200},
		{"json", long(`{"order_id":18231,"created_at":"2024-01-15T10:30:00Z","total":129.95,"status":"shipped"},`), catalog.KindJSON, 0},
		{"digits", long("1 "), catalog.KindText, 0},
		{"word", "shipped", catalog.KindText, 200},
		{"integer", "1234567", catalog.KindInteger, 200},
		{"timestamp", "2024-01-15 10:30:00", catalog.KindTemporal, 200},
	} {
		b.Run(c.name, func(b *testing.B) {
			value, room := []byte(c.value), make([]byte, 0, len(c.value))
			b.SetBytes(int64(len(value)))
			for b.Loop() {
				defaults.Append(room, value, c.kind, false, c.limit)
			}
		})
	}
}
