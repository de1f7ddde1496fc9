package native

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

func TestBind(t *testing.T) {
	text := func(s string) Value { return Value{Text: s} }
	number := func(s string) Value { return Value{Kind: catalog.KindDecimal, Text: s} }
	for _, c := range []struct {
		dialect   syntax.Dialect
		sql, want string
		values    []Value
	}{
		{syntax.MySQL, "a=? AND '?' /* ? */ LIMIT ?", `a='it''s \\' AND '?' /* ? */ LIMIT 5`, []Value{text(`it's \`), number("5")}},
		{syntax.MySQL, "1-?", "1- (-2.5e3)", []Value{number("-2.5e3")}},
		{syntax.MySQL, "(?,?)", "(X'ff',NULL)", []Value{text("\xff"), {Null: true}}},
		{syntax.Postgres, "$2,$1,$2", `CAST('\x00' AS bytea),TRUE,CAST('\x00' AS bytea)`, []Value{{Kind: catalog.KindBoolean, Text: "t"}, {Kind: catalog.KindBinary, Text: "\x00"}}},
		{syntax.Postgres, "$1", "CAST('NaN' AS float8)", []Value{{Kind: catalog.KindFloat, Text: "NaN", Type: "float8"}}},
		{syntax.MySQL, "?", "", []Value{number("1 OR 1")}},
		{syntax.MySQL, "?,?", "", []Value{number("1")}},
		{syntax.Postgres, "$1", "", []Value{text("a\x00")}},
		{syntax.Postgres, "E'a' -- \n$1", "", []Value{text(`\`)}},
		{syntax.Postgres, "$1,$1", "", []Value{text(strings.Repeat("x", syntax.MaxLength/2))}},
	} {
		if got, err := Bind(c.dialect, c.sql, c.values); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %.80q, %v; want %q", c.sql, got, err, c.want)
		}
	}
}

func TestABoundValueStaysOneLiteralOfThatValue(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"'", `\`, `"`, "`", "--", "/*", "*/", "#", "$$", "$1", "?", ";", "\n", "\x00", "\x1a", "\xbf", "é", "%", "a", " "})
	rapid.Check(t, func(t *rapid.T) {
		dialect := rapid.SampledFrom([]syntax.Dialect{syntax.Postgres, syntax.MySQL, syntax.SQLite}).Draw(t, "dialect")
		value := strings.Join(rapid.SliceOf(rapid.OneOf(pieces, rapid.String())).Draw(t, "value"), "")
		before := rapid.SampledFrom([]string{"(", "a =", "1 -", "x ", "E ", "1 /"}).Draw(t, "before")
		after := rapid.SampledFrom([]string{")", "-1", "*2", " x", ",'b'"}).Draw(t, "after")
		parameter := map[bool]string{true: "?", false: "$1"}[dialect == syntax.MySQL]
		bound, err := Bind(dialect, before+parameter+after, []Value{{Text: value}})
		if err != nil {
			if dialect == syntax.MySQL || utf8.ValidString(value) && !strings.Contains(value, "\x00") {
				t.Fatal(err)
			}
			return
		}
		want := slices.Collect(syntax.Tokens(dialect, before+parameter+after))
		literal := &want[slices.IndexFunc(want, func(t syntax.Token) bool { return t.Text == parameter })]
		if literal.Kind, literal.Text = syntax.TokenString, value; !utf8.ValidString(value) {
			literal.Kind, literal.Text = syntax.TokenBits, "X'"+hex.EncodeToString([]byte(value))+"'"
		}
		got := slices.Collect(syntax.Tokens(dialect, bound))
		if !slices.EqualFunc(got, want, func(a, b syntax.Token) bool { return a.Kind == b.Kind && a.Text == b.Text }) {
			t.Fatalf("%q reads as %+v", bound, got)
		}
	})
}
