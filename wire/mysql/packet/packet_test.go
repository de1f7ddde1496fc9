package packet

import (
	"bytes"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

func framed(payloads ...[]byte) *bytes.Buffer {
	var out Writer
	var stream bytes.Buffer
	for _, payload := range payloads {
		out.Message(payload)
	}
	_ = out.Flush(&stream)
	return &stream
}

func TestMessagesAtFrameBoundaries(t *testing.T) {
	for _, size := range []int{0, 1, bufferSize, bufferSize + 1, maxFrame - 1, maxFrame, maxFrame + 1, 2 * maxFrame} {
		payload := bytes.Repeat([]byte("abcdefg"), size/7+1)[:size]
		in := NewReader(framed(payload, payload, []byte("next")))
		for _, limit := range []int{size, 10} {
			if got, cut, err := in.Message(limit); err != nil || cut != (size > limit) || !bytes.Equal(got, payload[:min(size, limit)]) {
				t.Errorf("%d bytes under %d: got %d bytes, cut %t, %v", size, limit, len(got), cut, err)
			}
		}
		if got, _, err := in.Message(10); string(got) != "next" {
			t.Errorf("after %d bytes: got %q, %v", size, got, err)
		}
	}
}

// The second cell's length, its bytes and the row's end each meet the end of a frame.
func TestRowsAtFrameBoundaries(t *testing.T) {
	second, filler := strings.Repeat("y", 300), make([]byte, maxFrame)
	for _, room := range []int{0, 1, 2, 3, 303, 304} {
		row := AppendSized(AppendSized(nil, filler[:maxFrame-4-room]), second)
		in, cells := NewReader(framed(row, OK{}.AppendEOF(nil))), make([]wire.Cell, 2)
		if _, err := in.Row(cells, 400); err != nil || !cells[0].Cut || cells[1].Cut || string(cells[1].Data) != second {
			t.Errorf("room %d: got %v", room, err)
		}
		if end, err := in.Row(cells, 400); end == nil {
			t.Errorf("room %d: no end, %v", room, err)
		}
	}
}

func TestAHugeCellIsSkipped(t *testing.T) {
	const frameCount = 32
	body := make([]byte, maxFrame)
	length := AppendLength(nil, frameCount*maxFrame-9)
	var parts []io.Reader
	for i := range byte(frameCount) {
		parts = append(parts, bytes.NewReader(append([]byte{0xff, 0xff, 0xff, i}, length...)), bytes.NewReader(body[len(length):]))
		length = nil
	}
	in, cells := NewReader(io.MultiReader(append(parts, bytes.NewReader([]byte{0, 0, 0, frameCount}))...)), make([]wire.Cell, 1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := in.Row(cells, wire.MaxCell)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || !cells[0].Cut || used > 2*wire.MaxCell {
		t.Errorf("512 MiB took %d bytes, %v", used, err)
	}
}

func TestRowsSurviveAnyLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 600).Draw(t, "limit")
		var row []byte
		var want []wire.Cell
		for _, size := range rapid.SliceOfN(rapid.IntRange(-1, 300), 1, 5).Draw(t, "sizes") {
			if size < 0 {
				row, want = append(row, MarkNull), append(want, wire.Cell{Null: true})
				continue
			}
			data := bytes.Repeat([]byte{byte(size)}, size)
			row, want = AppendSized(row, data), append(want, wire.Cell{Data: data[:min(size, limit)], Cut: size > limit})
		}
		got := make([]wire.Cell, len(want))
		if _, err := NewReader(iotest.OneByteReader(framed(row))).Row(got, limit); err != nil || !cmp.Equal(want, got) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestMessagesRoundTrip(t *testing.T) {
	greeting := Greeting{Version: "8.4.0", ConnectionID: 7, Nonce: [NonceSize]byte{1, 19: 2}, Capabilities: CapBase, Plugin: "p"}
	login := Login{Capabilities: CapBase | CapDatabase, Charset: CharsetUTF8, User: "u", Proof: []byte{0, 1}, Database: "d", Plugin: "p"}
	column := wire.Column{
		Name: "label", Kind: catalog.KindDecimal, Origin: catalog.ColumnName{Schema: "s", Table: "t", Column: "c"},
		Native: wire.NativeType{ID: uint32(TypeDecimal), Size: 12, Flags: FlagNotNull, Charset: CharsetBinary, Decimals: 2},
	}
	ok, failure := OK{Affected: 1 << 40, Status: StatusAutocommit, Warnings: 3}, &Failure{Code: 1064, State: "42000", Message: "m"}
	gotGreeting, _ := ParseGreeting(greeting.Append(nil))
	gotLogin, _ := ParseLogin(login.Append(nil), login.Capabilities)
	gotColumn, _ := ParseColumn(AppendColumn(nil, column, false))
	gotOK, _ := ParseOK(ok.Append(nil))
	if diff := cmp.Diff([]any{greeting, login, column, ok, failure},
		[]any{gotGreeting, gotLogin, gotColumn, gotOK, ParseFailure(failure.Append(nil))}); diff != "" {
		t.Error(diff)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(framed(AppendSized([]byte{MarkNull}, "cell"), OK{}.AppendEOF(nil)).Bytes(), uint8(3))
	f.Add(framed(Greeting{}.Append(nil), AppendColumn(nil, wire.Column{}, false)).Bytes(), uint8(200))
	f.Fuzz(func(t *testing.T, stream []byte, limit uint8) {
		in, cells := NewReader(bytes.NewReader(stream)), make([]wire.Cell, 2)
		for end, err := in.Row(cells, int(limit)); err == nil && end == nil; end, err = in.Row(cells, int(limit)) {
			if max(len(cells[0].Data), len(cells[1].Data)) > int(limit) {
				t.Fatalf("kept more than %d bytes", limit)
			}
		}
		in = NewReader(bytes.NewReader(stream))
		for payload, _, err := in.Message(int(limit)); err == nil; payload, _, err = in.Message(int(limit)) {
			_, _ = ParseGreeting(payload)
			_, _ = ParseLogin(payload, CapBase|CapDatabase)
			_, _ = ParseColumn(payload)
			_, _ = ParseOK(payload)
			_ = ParseFailure(payload)
		}
	})
}
