package files_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/locksql/locksql/internal/files"
)

// readColumns reads documents of the form [[mask]] column = "…".
func readColumns(document string) (string, error) {
	root, err := files.ParseTOML("f", []byte(document))
	if err != nil {
		return "", err
	}
	top, err := root.Document("version", 1, "mask")
	if err != nil {
		return "", err
	}
	masks, err := top["mask"].List()
	var all string
	for _, mask := range masks {
		fields, err := mask.Fields("column")
		if err != nil {
			return "", err
		}
		column, err := fields["column"].Text()
		if err != nil {
			return "", err
		}
		all += column
	}
	return all, err
}

func TestTOMLAsPeopleSaveIt(t *testing.T) {
	const clean = "[[mask]]\ncolumn = \"é\"\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, document := range []string{
		clean, "\ufeff" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"),
		"\t[[ Mask ]]  \n  COLUMN='é'", `mask = [{column = "é"}]`,
	} {
		got, err := readColumns(document)
		if got != "é" {
			t.Errorf("%q: %q, %v", document, got, err)
		}
	}
}

func TestTOMLErrorsNameThePlaceAndNoValue(t *testing.T) {
	for document, want := range map[string]string{
		"[[mask]]\ncolumn = 'a'\n\n[[mask]]\ncolum = 'hunter2'": "f:5: mask.2.colum: unknown key; did you mean column?",
		"mask = [\n {column = 'a'},\n {zzz = 'hunter2'},\n]":    "f:3: mask.2.zzz: unknown key (want column)",
		"[[mask]]\nColumn = 'hunter2'\ncolumn = 'hunter2'":      "f:3: mask.1.column: the key is there twice",
		"\n\ndb_password = 'hunter2'":                           "f:3: db_password: this looks like a secret",
		"'postgres://u:hunter2@h' = 1":                          "f:1: (key not shown): unknown key",
		"[[mask]]\ncolumn = ['hunter2']":                        "f:2: mask.1.column: want text",
		"[mask]\ncolumn = 'hunter2'": "f:1: mask: want a list; a list of tables is " +
			"written [[mask]]",
		"[[mask]]\ncolumn = hunter2":                                "f:2:10: not valid TOML",
		"[[mask]]\ncolumn = “hunter2”":                              "straight quotes",
		"[[mask]]\ncolumn = \"C:\\hunter2\"":                        "backslash",
		"[[mask]]\ncolumn\u00a0= 'hunter2'":                         "no-break",
		"[[mask]]\rcolumn = 'hunter2'\r":                            "lone CR",
		"[[mask]]\ncolumn = 'hunter2\xe9'":                          "UTF-8",
		"version = 1\nversion = 1":                                  "f:2:1: not valid TOML: this key or table is defined twice",
		"\n[[masks]]":                                               "f:2: masks: unknown key; did you mean mask?",
		"Version = 2\nnew = 1":                                      "needs a newer locksql",
		"version = 2":                                               "needs a newer locksql",
		"mask = " + strings.Repeat("[", 2e5):                        "not valid TOML",
		"mask = " + strings.Repeat("{a=", 1e5):                      "not valid TOML",
		"[" + strings.Repeat("a.", 1e3) + "hunter2]\nb = 'hunter2'": "f:1: a: unknown key",
	} {
		_, err := readColumns(document)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q:\n got %v\nwant %s", document, err, want)
		}
	}
}

func TestTOMLCostIsBounded(t *testing.T) {
	numbered := func(format string) string {
		var text strings.Builder
		for i := range 50_000 {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for document, refused := range map[string]bool{
		numbered("[[mask]]\ncolumn = '%d'\n[[allow]]\ncolumn = ''\n"): false,
		"mask = [" + numbered("{column = '%d'},") + "]":               false,

		"x = [" + numbered("[%d],") + "]\n" + numbered("[[a]] # %d\n"): true,

		numbered("k%d = 1\n"):                true,
		numbered("[t%d]\n"):                  true,
		numbered("[[t%d]]\n"):                true,
		"[[a]]\n" + numbered("k%d = 1\n"):    true,
		"x = {" + numbered("k%d = 1,") + "}": true,
		numbered("k%d.") + "k = 1":           true,
		strings.Repeat("\n", 9<<20):          true,
	} {
		if _, err := files.ParseTOML("f", []byte(document)); (err != nil) != refused {
			t.Errorf("%.30q: %v", document, err)
		}
	}
}

func TestHoldsSecret(t *testing.T) {
	for text, want := range map[string]bool{
		"postgres://app:pw@db/shop": true, "app:pw@db": true, "app:pw@tcp(db)/shop": true, "host=db password=pw": true,
		"MYSQL_PWD=pw": true, "hvs.CAESIJlU9JMYEhOPYv4igdhm9PnZDrab": true, "--api-key=abc": true,
		"deploy@bastion": false, "reader@myserver": false, "ssh://deploy@host:22": false, "TCP:127.0.0.1:3306": false,
		"secret/data/reporting": false, "UNIX-CONNECT:/srv/shop/run/mysqld.sock": false, "-field=password": false,
		"generate-db-auth-token": false, "app.users.password_hash": false, "::1": false,
	} {
		if files.HoldsSecret(text) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func FuzzTOML(f *testing.F) {
	f.Add("[[mask]]\ncolumn = 'a'\n[[mask]]\n[mask.x]\ny.z = [{a = [1, {b = 2}]}]")
	f.Add("\ufeffmask = [{colum = 1}]\r\n")
	f.Fuzz(func(t *testing.T, document string) {
		if _, err := readColumns(document); err != nil &&
			(!strings.HasPrefix(err.Error(), "f:") || strings.ContainsAny(err.Error(), "\n\x1b")) {
			t.Errorf("unplaced or unsafe error %q", err)
		}
	})
}

func TestJSONErrorsNameTheLineAndNoValue(t *testing.T) {
	for document, want := range map[string]string{
		"{\n\"a\": \"hunter2\",\n}": "f:3: not one complete JSON document: look for a comment, a comma",
		"```json\n{}\n```":          "f:1: not one complete JSON document: remove the Markdown fence",
		"{\n“a”: 1}":                "f:2: not one complete JSON document: use straight quotes",
		"":                          "f:1: not one complete JSON document",
	} {
		if _, err := files.ParseJSON("f", []byte(document)); err == nil ||
			!strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", document, err)
		}
	}
}
