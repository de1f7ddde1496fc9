package rpcfront

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/rpc"
)

func FuzzRows(f *testing.F) {
	for _, seed := range []string{
		"", "plain text, eight", "tab\there\n", `quote " and \`,
		"caf\xe9", "\u202e\x1b[2J", "🙂\U000e0041", "007", "NULL", "-12", "12345678\x7f",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRows()
		defer r.release()
		testkit.NoError(t, r.Columns([]mask.Column{{Name: "a"}, {Name: "b"}}))
		testkit.NoError(t, r.Row([]mask.Cell{
			{Data: data, Kind: catalog.KindText}, {Data: data, Kind: catalog.KindInteger},
		}, math.MaxInt))
		parts, _ := r.finish(api.Summary{})
		encoded := rpc.ResultOpening + string(bytes.Join(parts, nil))
		var result struct {
			Text string
			Rows [1][2]json.RawMessage
		}
		var text string
		if err := json.Unmarshal([]byte(encoded), &result); err != nil || json.Unmarshal(result.Rows[0][0], &text) != nil {
			t.Fatalf("%v in %s", err, encoded)
		}
		escaped := terminal.Escape(strings.ReplaceAll(string(data), `\`, `\\`))
		if escaped == "NULL" {
			escaped = `\NULL`
		}
		if result.Text != "a\tb\n"+escaped+"\t"+escaped+"\n" ||
			utf8.Valid(data) && text != string(data) || terminal.Escape(encoded) != encoded {
			t.Errorf("%q became %s", data, encoded)
		}
	})
}

func TestEachCellHasItsOwnTSV(t *testing.T) {
	text := func(data string) mask.Cell { return mask.Cell{Data: []byte(data), Kind: catalog.KindText} }
	for want, cell := range map[string]mask.Cell{
		`NULL`: {Null: true}, `\NULL`: text("NULL"), `\\NULL`: text(`\NULL`), ``: text(""),
		`a\tb`: text("a\tb"), `a\\tb`: text(`a\tb`), `\xe9`: text("\xe9"), `\\x00ff`: text(`\x00ff`),
		`\x00ff`: {Data: []byte{0, 0xff}, Kind: catalog.KindBinary},
	} {
		r := newRows()
		testkit.NoError(t, r.Columns([]mask.Column{{Name: "a"}}))
		testkit.NoError(t, r.Row([]mask.Cell{cell}, math.MaxInt))
		var result struct{ Text string }
		encoded := rpc.ResultOpening + string(bytes.Join(testkit.Get(r.finish(api.Summary{}))(t), nil))
		testkit.NoError(t, json.Unmarshal([]byte(encoded), &result))
		if result.Text != "a\n"+want+"\n" {
			t.Errorf("got %q, want %s", result.Text, want)
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"status","params":{}}`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":null}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if message, err := parseRequest(line); err == nil && message.ID == nil {
			t.Error("accepted a request with no id")
		}
	})
}
