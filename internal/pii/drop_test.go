package pii

import "testing"

func TestDropRules(t *testing.T) {
	const (
		maskA, maskB = "[[mask]]\ncolumn = \"s.t.a\"\n", "[[mask]]\ncolumn = \"s.t.b\"\n"
		list         = "[[plain]]\ncolumns = [\n  \"s.t.a\",\n  \"s.t.b\",\n]\n"
	)
	unwanted := Rules{Masks: []Mask{{Column: "s.t.a", Mode: "redact"}}, Plains: []Pattern{"s.t.b"}}
	for _, c := range []struct {
		name, file, want string
		dropped          int
	}{
		{"a mask among others", "# mine\n" + maskA + "\n" + maskB, "# mine\n" + maskB, 1},
		{"CRLF", "[[mask]]\r\ncolumn = \"s.t.a\"\r\n", "", 1},
		{"one entry of a list", list, "[[plain]]\ncolumns = [\n  \"s.t.a\",\n]\n", 1},
		{"a list's last entry", "[[plain]]\ncolumns = [\n  \"s.t.b\",\n]\n", "", 1},
		{name: "a rule with a mode", file: maskA + "mode = \"partial\"\n"},
		{name: "a mode that would pass to the rule before", file: maskB + "\n" + maskA + "\nmode = \"partial\"\n"},
		{name: "a rule written by hand", file: "[[mask]]\ncolumn = 's.t.a' # why\n"},
		{name: "a file that does not parse", file: maskA + "\n= 1\n"},
	} {
		if c.dropped == 0 {
			c.want = c.file
		}
		got, dropped := DropRules([]byte(c.file), unwanted)
		if string(got) != c.want || dropped.Len() != c.dropped {
			t.Errorf("%s: dropped %d and left %q, want %d and %q", c.name, dropped.Len(), got, c.dropped, c.want)
		}
	}
}
