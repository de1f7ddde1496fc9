package mcp

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/locksql/locksql/internal/testkit"
)

// sameAs checks that each lenient spelling decodes as its strict one does, and that the others fail.
func sameAs[A arguments](t *testing.T, strict string, lenient []string, bad ...string) {
	t.Helper()
	var want A
	testkit.NoError(t, json.Unmarshal([]byte(strict), &want))
	for _, raw := range lenient {
		var got A
		if err := decode([]byte(raw), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", raw, got, err)
		}
	}
	for _, raw := range bad {
		if decode([]byte(raw), new(A)) == nil {
			t.Errorf("%s passes", raw)
		}
	}
}

func TestArgumentsAsClientsSendThem(t *testing.T) {
	sameAs[tablesArgs](t, `{"limit":5}`, []string{
		`{"limit":"5"}`, `{"limit":5.0}`, `{"limit":" 5.0 ","offset":""}`, `{"limit":5e0,"offset":null,"db":null}`,
		`{"limit":5,"wait_for_previous":true,"_trace":{}}`, `"{\"limit\":5}"`,
	}, `{"limit":5.5}`, `{"limit":"five"}`, `{"limit":true}`, `{"limit":"NaN"}`, `{"limit":1e30}`, `{"schema":"a"}`, `[]`)

	sameAs[queryArgs](t, `{"sql":" SELECT \"5\" ","unmask":true,"wait_seconds":0.5}`, []string{
		`{"sql":" SELECT \"5\" ","unmask":"True","wait_seconds":"0.5","wait_for_previous":false}`,
	}, `{"sql":"x","params":[1]}`, `{"sql":"x","dry_run":true}`, `{"sql":"x","limit":1}`, `{"sql":1}`,
		`{"sql":"x","unmask":"yes"}`, `{"sql":"x","unmask":1}`, `{"sql":"x","wait_for_previous":true,"database":"b"}`)
	sameAs[queryArgs](t, `{}`, []string{`{"unmask":"false","wait_seconds":""}`, `{"unmask":"","wait_seconds":null}`})

	sameAs[grantArgs](t, `{"tables":["a","b c"],"rows":100}`, []string{
		`{"tables":"a, b c","rows":"100"}`, `{"tables":"[\"a\",\"b c\"]","rows":100.0}`,
		`{"tables":["a","b c"],"rows":1e2}`,
	}, `{"tables":5}`, `{"tables":"[a"}`)
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"tables":"a, b","rows":"1.0","wait_seconds":"","_x":1}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		normal := normalise(raw, reflect.TypeFor[grantArgs]())
		if json.Valid(raw) && !json.Valid(normal) {
			t.Errorf("%s became %s", raw, normal)
		}
	})
}
