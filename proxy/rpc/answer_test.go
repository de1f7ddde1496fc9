package rpc

import (
	"reflect"
	"slices"
	"testing"
)

type note struct {
	Note string `json:"note"`
}

func (n note) Text() string { return n.Note }

func FuzzSplitResult(f *testing.F) {
	for _, seed := range []string{"", `"`, `\`, `\\"`, `","note":"`, `{"text":"a",`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = splitResult([]byte(text))
		whole, err := NewAnswer(note{text})
		if err != nil {
			t.Fatal(err)
		}
		split, err := splitResult(slices.Concat([]byte(ResultOpening), whole.QuotedText, []byte(","), whole.Object[1:]))
		if err != nil || !reflect.DeepEqual(split, whole) {
			t.Errorf("%q split into %s and %s: %v", text, split.QuotedText, split.Object, err)
		}
	})
}
