package rpcfront

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/rpc"
)

func FuzzRows(f *testing.F) {
	for _, seed := range []string{"", "plain text, eight", "tab\there\n", `quote " and \`, "caf\xe9", "\u202e\x1b[2J", "🙂\U000e0041", "007", "-12", "12345678\x7f"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRows()
		defer r.release()
		r.Columns([]mask.Column{{Name: "a"}, {Name: "b"}})
		r.Row([]mask.Cell{{Data: data, Kind: catalog.KindText}, {Data: data, Kind: catalog.KindInteger}}, math.MaxInt)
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
		escaped := terminal.Escape(string(data))
		if result.Text != "a\tb\n"+escaped+"\t"+escaped+"\n" || utf8.Valid(data) && text != string(data) || terminal.Escape(encoded) != encoded {
			t.Errorf("%q became %s", data, encoded)
		}
	})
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
