package pii

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
)

var openPaths = []catalog.JSONPath{"code", "error.type", "items.sku"}

func TestOnlyOpenPathsAreShown(t *testing.T) {
	// R stands for the member that replaces all hidden ones, and X for a hidden value.
	for cell, want := range map[string]string{
		`{"code":"ok"}`:                                    `{"code": "ok", R}`,
		`{"a":1,"code":{"n":[1]},"b":2}`:                   `{"code": {"n":[1]}, R}`,
		`{"error":{"type":"card","holder":"Ann"}}`:         `{"error": {"type": "card", R}, R}`,
		`{"error":{"holder":"Ann"},"code":null}`:           `{"code": null, R}`,
		`{"error":"Ann"}`:                                  `{R}`,
		`{"error.type":"Ann","Code":"Ann","codes":"Ann"}`:  `{R}`,
		`{"c\u006fde":1,"x":1}`:                            `{"code": 1, R}`,
		`{"items":[{"sku":"A","for":"Ann"},"Bo",{"x":1}]}`: `{"items": [{"sku": "A", R}], R}`,
		`["Ann",{"code":1},"Ann"]`:                         `["X", {"code": 1, R}]`,
		`"Ann"`:                                            `{R}`,
		`{"code":"ok" Ann`:                                 `{R}`,
		strings.Repeat("[", 5000) + `{"code":1}` + strings.Repeat("]", 5000): `{R}`,
	} {
		want = strings.NewReplacer("R", redactedMember, "X", Redacted).Replace(want)
		if got := AppendPaths(nil, openPaths, []byte(cell), false); string(got) != want {
			t.Errorf("%.80s gave %s, want %s", cell, got, want)
		}
	}
	if got := AppendPaths(nil, openPaths, []byte(`{"code":1}`), true); string(got) != Redacted {
		t.Errorf("a cut cell gave %s", got)
	}
}

func FuzzAppendPaths(f *testing.F) {
	f.Add(`{"code":1,"error":{"type":"a","x":[1]},"items":[{"sku":2},3]}`)
	f.Fuzz(func(t *testing.T, cell string) {
		out := AppendPaths(nil, openPaths, []byte(cell), false)
		if !json.Valid([]byte(cell)) {
			return
		}
		if again := AppendPaths(nil, openPaths, out, false); !json.Valid(out) || string(again) != string(out) {
			t.Errorf("%s gave %s, and then %s", cell, out, again)
		}
	})
}

func TestPathRules(t *testing.T) {
	const own = "[[plain]]\ncolumn = \"s.t.own\"\n[[plain]]\ncolumn = \"s.t.none\"\npaths = []\n"
	added := Rules{Plains: []Pattern{"s.t.status"}, Paths: []PlainPath{{"s.t.c", "code"}, {"s.t.c", "error.type"}}}
	file := testkit.Get(AppendRules([]byte(own), added))(t)
	testkit.Contains(t, string(file), `paths = ["code", "error.type"]`)
	rules := mustParse(t, string(file)).Compile()
	for name, want := range map[string]catalog.Ruling{"s/t/c": {Paths: openPaths[:2]}, "s/t/none": {}} {
		if diff := cmp.Diff(want, rules.Ruling(columnName(name))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if got := AppendedPlains(file); !got.Equal(Rules{Plains: added.Plains}) {
		t.Errorf("appended plain rules: %+v", got)
	}
	for _, path := range []string{"", "$", "a..b", "items[0].sku", "a.*", "0"} {
		_, err := ParseRules([]byte("[[plain]]\ncolumn = \"s.t.c\"\npaths = [\"" + path + "\"]"))
		if err == nil || !strings.Contains(err.Error(), "keys joined by dots") {
			t.Errorf("the path %q gave %v", path, err)
		}
	}
}
