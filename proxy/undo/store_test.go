package undo

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

// version1 is a file as the first release that kept rows wrote it.
const version1 = `{"version":1,"id":"A","time":"TIME","host":"h","db":"shop","owner":"uid 7","sql":"UPDATE t","affected":1}
[[{"schema":"public","table":"t","columns":["id","name"],"key":1,"rows":[{"old":"1\u0000'a'","new":"1\u0000NULL"}]}]]
`

func TestKeptRowsOutliveTheConsoleForAWeek(t *testing.T) {
	dir := files.Path{Base: t.TempDir(), Name: "undo"}
	write := func(name, text string, age time.Duration) {
		text = strings.Replace(text, "TIME", time.Now().Add(-age).Format(time.RFC3339), 1)
		testkit.NoError(t, files.Path{Base: dir.String(), Name: name}.Write([]byte(text), 0o600))
	}
	testkit.NoError(t, os.Mkdir(dir.String(), 0o700))
	write("A.json", version1, time.Hour)
	write("B.json", strings.Replace(version1, `"A"`, `"B"`, 1), Life+time.Hour)
	write("C.json", strings.Replace(version1, `"version":1`, `"version":2`, 1), 0)
	store, err := OpenStore(dir)
	if !errors.Is(err, files.ErrNewer) {
		t.Errorf("a newer format gave %v", err)
	}
	old, err := store.Load("A")
	testkit.NoError(t, err)
	if old.Steps[0][0].Edits[0] != (Edit{Old: "1\x00'a'", New: "1\x00NULL"}) {
		t.Errorf("read %+v", old.Steps[0][0])
	}

	for id, outcome := range map[string]error{"D": nil, "E": wire.ErrTimeout, "F": wire.ErrOutcomeUnknown} {
		change := Change{Change: ticket.Change{ID: id, Undoes: "A"}, Steps: old.Steps}
		err := store.Keep(change, func() error {
			_, err := os.Stat(filepath.Join(dir.String(), id+unconfirmed))
			return errors.Join(err, outcome)
		})
		if !errors.Is(err, outcome) || errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s: %v", id, err)
		}
	}
	names, _ := filepath.Glob(filepath.Join(dir.String(), "*"))
	left := strings.ReplaceAll(strings.Join(names, " "), dir.String()+"/", "")
	store, _ = OpenStore(dir)
	if left != "A.json C.json D.json F.unconfirmed" || store.List()[2].UndoneBy != "D" {
		t.Errorf("%s are left, and list as %+v", left, store.List())
	}
}

func TestNothingCommitsIfTheRowsCannotBeSaved(t *testing.T) {
	store, _ := OpenStore(files.Path{Base: os.DevNull, Name: "undo"})
	err := store.Keep(Change{}, func() error { panic("committed") })
	if !errors.Is(err, ErrNotSaved) {
		t.Error(err)
	}
}

func TestRowsBeyondTheLimitOfSettingsFilesAreKept(t *testing.T) {
	store, err := OpenStore(files.Path{Base: t.TempDir(), Name: "undo", Trusted: true})
	testkit.NoError(t, err)
	row := Row(strings.Repeat("x", files.MaxSize/2))
	change := Change{Change: ticket.Change{ID: "large"}, Steps: []Step{{{Edits: []Edit{{Old: row, New: row}}}}}}
	testkit.NoError(t, store.Keep(change, func() error { return nil }))
	loaded, err := store.Load("large")
	testkit.NoError(t, err)
	if loaded.Steps[0][0].Edits[0].Old != row {
		t.Error("the row did not come back")
	}
}
