package server

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/testkit"
)

// storedHub copies a folder that format 1 wrote, whose files are never edited.
func storedHub(t *testing.T) Data {
	data := Data(filepath.Join(t.TempDir(), "hub"))
	testkit.NoError(t, errors.Join(data.Create(), os.CopyFS(string(data), os.DirFS("testdata/format1"))))
	return data
}

func TestAStoredHubOpensWhole(t *testing.T) {
	data := storedHub(t)
	var states []State
	testkit.NoError(t, data.Records(func(r *Record) error {
		states = append(states, r.State)
		if r.Instance != "one" || !bytes.Contains(r.Ticket, []byte(r.ID)) || (r.Decision == nil) != (r.State == Pending) {
			t.Errorf("%+v", r)
		}
		return nil
	}))
	slices.Sort(states)
	if !slices.Equal(states, []State{Approved, Denied, Pending}) {
		t.Errorf("states %v", states)
	}
	locks := testkit.Must(data.Locks())
	if len(locks) != 2 || !locks["one"].Equal(protocol.Public(keyOf("one"))) {
		t.Errorf("locks %v", locks)
	}
	pinned := testkit.Must(os.ReadFile(data.PublicKeyFile()))
	f := start(t, data)
	f.expect("", f.decide(f.submit(), Verdict{Approved: true}))
	if !bytes.Equal(pinned, testkit.Must(os.ReadFile(data.PublicKeyFile()))) {
		t.Error("the hub has another key than the one that consoles pinned")
	}
}

func TestANewerHubIsRefused(t *testing.T) {
	data := storedHub(t)
	stored := testkit.Must(openStore(data.database()))
	testkit.Must(stored.db.Exec("PRAGMA user_version = 2"))
	testkit.NoError(t,
		errors.Join(stored.db.Close(), data.File("locks.json").Write([]byte(`{"version": 2, "locks": []}`), 0o600)))
	_, storeErr := Open(data)
	if _, locksErr := data.Locks(); !errors.Is(storeErr, errNewer) || !errors.Is(locksErr, errNewer) {
		t.Errorf("%v; %v", storeErr, locksErr)
	}
}
