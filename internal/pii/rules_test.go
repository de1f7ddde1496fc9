package pii

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/locksql/locksql/analyzer/catalog"
)

const sampleRules = `# Ours.
[[mask]]
column = "app.users.email"
mode = "email"
[[mask]]
column = "*.*.*_ref"
[[allow]]
column = "app.templates.name"
[[plain]]
columns = ["app.orders.total", "app.orders.status"]
`

func mustParse(t testing.TB, text string) Rules {
	t.Helper()
	rules, err := ParseRules([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func columnName(text string) catalog.ColumnName {
	parts := strings.Split(text, "/")
	return catalog.ColumnName{Schema: parts[0], Table: parts[1], Column: parts[2]}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := Rules{
		Masks:  []Mask{{"*.*.*_ref", catalog.MaskRedact}, {"app.users.email", catalog.MaskEmail}},
		Allows: []Pattern{"app.templates.name"},
		Plains: []Pattern{"app.orders.status", "app.orders.total"},
	}
	for _, text := range []string{
		sampleRules,
		"\ufeff" + strings.ReplaceAll(sampleRules, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(sampleRules, ""), "\x00") + "\x00",
		strings.NewReplacer("[[mask]]", "[[Mask]]", `mode = "email"`, `MODE = " Email "`, "app.users.email", " app . users.`email` ").Replace(sampleRules),
		strings.Replace(sampleRules, "[[mask]]", "[[MASK]]", 2) + "[[allow]]\ncolumn = 'app.templates.name'",
	} {
		if diff := cmp.Diff(want, mustParse(t, text)); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
		more := Rules{Masks: []Mask{{Column: "a.b.c"}}}
		if grown, err := AppendRules([]byte(text), more); err != nil || !mustParse(t, string(grown)).Equal(want.With(more)) {
			t.Errorf("adding to %q gave %q, %v", text, grown, err)
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"[[mask]]\ncolumn = 'a.b.c'\nmode = 'hash'":  `unknown mode "hash"`,
		"[[mask]]\ncolum = 'a.b.c'":                  "did you mean column",
		"[[masks]]\ncolumn = 'a.b.c'":                "did you mean mask",
		"[[allow]]\ncolumn = 'a.b.c'\nmode = 'x'":    "unknown key",
		"[mask]\ncolumn = 'a.b.c'":                   "[[mask]]",
		"[[mask]]\nmode = 'email'":                   "want column",
		"[[mask]]\n\ncolumn = 'users.email'":         ":3:",
		"[[mask]]\ncolumn = 'a.b.c.d'":               "three parts",
		"[[mask]]\ncolumn = 'a..c'":                  "empty",
		"[[mask]]\ncolumn = 'a.b.c*d'":               "start or end",
		"[[mask]]\ncolumn = 'a.\"b.c'":               "not closed",
		"[[mask]]\ncolumn = 'a.b.c\u200b'":           "invisible",
		"[[mask]]\ncolumn='a.b.c'\n[[Mask]]\nmode=1": "twice",
		"version = 2":                                "version",
	} {
		if _, err := ParseRules([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q in it", text, err, want)
		}
	}
}

func TestRulings(t *testing.T) {
	matcher := mustParse(t, sampleRules+`
[[mask]]
columns = ['app."a.b"."c*"', "app.users.Émail", "app.log_*.*mail*"]
mode = "partial"
[[mask]]
column = "app.users.customer_ref"
mode = "partial"
[[allow]]
column = "app.orders.*"`).Compile()
	for name, want := range map[string]catalog.Ruling{
		"app/users/email":        {Mask: catalog.MaskEmail},
		"APP/Users/EMAIL":        {Mask: catalog.MaskEmail},
		"app/users/e\u0301MAIL":  {Mask: catalog.MaskPartial},
		"app/users/customer_ref": {Mask: catalog.MaskRedact},
		"app/log_1/old_mails":    {Mask: catalog.MaskPartial},
		"app/a.b/c*":             {Mask: catalog.MaskPartial},
		"app/a.b/cd":             {},
		"app.a/b/c*":             {},
		"app/templates/name":     {AllowExact: true},
		"app/templates/Name":     {},
		"app/orders/total":       {AllowWildcard: true, Plain: true},
		"app/orders/my_ref":      {AllowWildcard: true, Starred: true, Mask: catalog.MaskRedact},
		"app/Orders/total":       {},
	} {
		if got := matcher.Ruling(columnName(name)); !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestMatcherAgreesWithGlobs(t *testing.T) {
	part := rapid.StringMatching(`\*|\*?[ab]{1,2}\*?`)
	word := rapid.StringMatching(`[ab]{1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		name := word.Draw(t, "schema") + "/" + word.Draw(t, "table") + "/" + word.Draw(t, "column")
		var rules Rules
		want := false
		for _, parts := range rapid.SliceOf(rapid.SliceOfN(part, 3, 3)).Draw(t, "patterns") {
			rules.Plains = append(rules.Plains, Pattern(strings.Join(parts, ".")))
			matches, _ := path.Match(strings.Join(parts, "/"), name)
			want = want || matches
		}
		if got := rules.Compile().Ruling(columnName(name)).Plain; got != want {
			t.Fatalf("got %v", got)
		}
	})
}

func TestAnyNameSurvivesAFileAndJSON(t *testing.T) {
	odd := rapid.OneOf(rapid.String(), rapid.StringMatching("[a.*\"`\\\\ \n\u202e]{0,5}"))
	rapid.Check(t, func(t *rapid.T) {
		name := catalog.ColumnName{Schema: odd.Draw(t, "schema"), Table: odd.Draw(t, "table"), Column: odd.Draw(t, "column")}
		rules := Rules{Masks: []Mask{{Exact(name), catalog.MaskEmail}}, Allows: []Pattern{Exact(name)}, Plains: []Pattern{Exact(name)}}
		file, err := AppendRules(nil, rules)
		parsed, _ := ParseRules(file)
		var decoded Rules
		encoded, _ := json.Marshal(parsed)
		if err != nil || json.Unmarshal(encoded, &decoded) != nil || !decoded.Equal(rules) {
			t.Fatalf("%s became %s: %v", file, encoded, err)
		}
		if got := decoded.Compile().Ruling(name); !cmp.Equal(got, catalog.Ruling{Mask: catalog.MaskEmail, AllowExact: true, Plain: true}) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestAppendKeepsTheFile(t *testing.T) {
	file := strings.ReplaceAll(sampleRules+"# No end of line.", "\n", "\r\n")
	grown, err := AppendRules([]byte(file), Rules{Masks: []Mask{{Column: "app.users.email"}, {Column: "*.*.*_ref"}}, Plains: []Pattern{"app.orders.total"}})
	if want := file + "\r\n\r\n[[mask]]\r\ncolumn = \"app.users.email\"\r\n"; err != nil || string(grown) != want {
		t.Errorf("got %q, %v", grown, err)
	}
	for _, broken := range []string{"[[mask", `mask = [{column = "a.b.c"}]`} {
		if grown, err := AppendRules([]byte(broken), Rules{Masks: []Mask{{Column: "a.b.d"}}}); err == nil {
			t.Errorf("%q became %q", broken, grown)
		}
	}
}

func TestDeadRulesAndNewMasks(t *testing.T) {
	shop := &catalog.Catalog{Relations: []*catalog.Relation{
		{Name: catalog.Name{Schema: "public", Table: "customers"}, Columns: []catalog.Column{{Name: "name"}, {Name: "Email"}}},
	}}
	dead := Rules{
		Masks:  []Mask{{Column: "public.customers.email"}, {Column: "*.*.phone"}},
		Allows: []Pattern{"public.customers.email", "public.customers.name"},
	}.Compile().Dead(shop)
	if diff := cmp.Diff([]DeadRule{
		{Rule: Rule{MaskRule, "*.*.phone", catalog.MaskRedact, ""}},
		{Rule{AllowRule, "public.customers.email", "", ""}, []Pattern{"public.customers.Email"}},
	}, dead); diff != "" {
		t.Error(diff)
	}
	for text, want := range map[string]string{
		" public.customers.NAME": "public.customers.NAME  <nil>",
		"shop.customers.name":    "shop.customers.name matches no column; did you mean public.customers.name?",
		"public.custmers.nam":    "did you mean public.customers.name?",
		"customers.name":         "SQLite); did you mean public.customers.name?",
		"shop.customers.*":       "shop.customers.* shop.customers.* matches no column yet; did you mean public.customers.*? <nil>",
		"public.customers.iban":  "public.customers.iban matches no column",
	} {
		pattern, warning, err := CheckMask(text, shop)
		if got := fmt.Sprintf("%s %s %v", pattern, warning, err); !strings.HasSuffix(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestDetectorNames(t *testing.T) {
	if set, err := NewDetectors([]Detector{"Secret ", Email}); err != nil || set.readsDigits() || set.String() != "email, secret" {
		t.Errorf("got %v, %v", set, err)
	}
	if set, _ := NewDetectors(DefaultDetectors()); set != defaults || !set.readsDigits() {
		t.Errorf("got %v", set)
	}
	if _, err := NewDetectors([]Detector{"ssn"}); err == nil || !strings.Contains(err.Error(), "us_ssn") {
		t.Errorf("got %v", err)
	}
}

func FuzzParsePattern(f *testing.F) {
	f.Add(` a . *"b.""c"* .` + "`d`")
	f.Fuzz(func(t *testing.T, text string) {
		if pattern, err := ParsePattern(text); err == nil {
			if again, err := ParsePattern(string(pattern)); again != pattern {
				t.Errorf("%q became %q, then %q: %v", text, pattern, again, err)
			}
		}
	})
}

func BenchmarkFiftyThousandRules(b *testing.B) {
	var rules Rules
	for i := range 25_000 {
		rules.Masks = append(rules.Masks, Mask{Column: Pattern(fmt.Sprintf("*.table_%d*.email", i))})
		rules.Plains = append(rules.Plains, Pattern(fmt.Sprintf("public.table_%d.total", i)))
	}
	file, _ := AppendRules(nil, rules)
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			mustParse(b, string(file)).Compile()
		}
	})
	b.Run("ruling", func(b *testing.B) {
		matcher, name := rules.Compile(), columnName("public/table_12345/email")
		for b.Loop() {
			matcher.Ruling(name)
		}
	})
}
