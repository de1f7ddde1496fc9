package files

import (
	"strings"
	"testing"
)

// Each case marks the text that goes with ‹ ›, and the text that comes with « ».
var tomlEdits = map[string]string{
	"a value":            "# top\n[p.dev.limits]\nrows   = ‹200›«500» # enough\nother = 1\n",
	"a list over lines":  "[p.dev.limits]\nrows = ‹[\n 1, # one\n 2,\n]›«500»\n",
	"another spelling":   "[p]\n\"dev\" . LIMITS.'Rows'=‹\"\"›«500»",
	"inline":             "[p.dev]\nlimits = { a = 1, rows = ‹2›«500», b = 3 }\n",
	"new, after its kin": "[p.dev.limits]\n  a = 1 # why«\n  rows = 500»\n\n# next\n[p.prod.limits]\nrows = 1\n",
	"new, in no company": "[p.dev.limits] # none yet«\nrows = 500»\n[q]\n",
	"new and dotted":     "[p.dev]\nlimits.a = 1«\nlimits.rows = 500»\nz = 2\n",
	"new and inline":     "[p.dev]\nlimits = { a = 1«, rows = 500» } # c\n",
	"a new table":        "[p.dev]\nrows = 1\n«\n[p.dev.limits]\nrows = 500\n»",
	"no last line end":   "[p.dev]\nx = 1 # c«\n[p.dev.limits]\nrows = 500\n»",
	"BOM and CRLF":       "\ufeff[p.dev.limits]\r\na = 1«\r\nrows = 500»\r\n",
	"a look-alike":       "note = '''\n[p.dev.limits]\nrows = 1\n'''\n[p.dev.limits]\n# rows = 2\nrows = ‹3›«500»\n",
}

func unmark(text, dropFrom, dropTo string) string {
	before, rest, found := strings.Cut(text, dropFrom)
	if found {
		_, after, _ := strings.Cut(rest, dropTo)
		text = before + after
	}
	return strings.NewReplacer("‹", "", "›", "", "«", "", "»", "").Replace(text)
}

var editedKey = []string{"p", "dev", "limits", "rows"}

func TestSetTOMLChangesNothingElse(t *testing.T) {
	for name, marked := range tomlEdits {
		got, err := SetTOML([]byte(unmark(marked, "«", "»")), editedKey, "500")
		if want := unmark(marked, "‹", "›"); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
	for _, text := range []string{"[p.dev]\nlimits = 'x'\n", "p = { dev = {} }\n", "\xff\xfea\x00=\x001\x00", "a = "} {
		if got, err := SetTOML([]byte(text), editedKey, "500"); err == nil {
			t.Errorf("%q became %q", text, got)
		}
	}
	got, _ := SetTOML(nil, []string{"p", "eu.1", "rows"}, "1")
	if string(got) != "\n[p.\"eu.1\"]\nrows = 1\n" {
		t.Errorf("a name with a dot gave %q", got)
	}
}

func FuzzSetTOML(f *testing.F) {
	for _, marked := range tomlEdits {
		f.Add([]byte(unmark(marked, "«", "»")))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		once, err := SetTOML(document, editedKey, "500")
		if err != nil {
			return
		}
		twice, err := SetTOML(once, editedKey, "500")
		if err != nil || string(twice) != string(once) {
			t.Errorf("%q, then %q, %v", once, twice, err)
		}
	})
}
