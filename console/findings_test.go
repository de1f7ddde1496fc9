package console

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/testkit"
)

func TestStoredScans(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	path := testkit.Get(files.StateFile("seen", "user-dev.json"))(t)
	load := func(content []byte, bastion string) (*findingStore, error) {
		testkit.NoError(t, path.Write(content, 0o600))
		return loadFindings(files.Project{}, &policy.Profile{
			Name: "dev", Engine: catalog.Postgres, Host: "localhost", Port: 5432, SSH: policy.SSH{Host: bastion, Port: 22},
		})
	}
	email := func(store *findingStore) catalog.ScanState {
		return store.of([]string{"shop"})[0].Effect(catalog.ColumnName{Schema: "public", Table: "customers", Column: "email"}).State
	}

	sample := testkit.Get(os.ReadFile("testdata/seen-2.json"))(t)
	store := testkit.Get(load(sample, "staging.example.com"))(t)
	testkit.NoError(t, store.save())
	saved := testkit.Get(path.Read())(t)
	if email(store) != catalog.Suspected || !bytes.Equal(saved, bytes.TrimSpace(sample)) {
		t.Errorf("the sample was saved again as %s", saved)
	}
	if email(testkit.Get(load(sample, "other.example.com"))(t)) != catalog.Unscanned {
		t.Error("a scan vouches for the server behind another bastion")
	}
	first := testkit.Get(os.ReadFile("testdata/seen-1.json"))(t)
	if email(testkit.Get(load(first, "staging.example.com"))(t)) != catalog.Unscanned {
		t.Error("what the first release's scan passed is not scanned again")
	}
	if _, err := load([]byte(`{"version":3,"findings":[]}`), ""); !errors.Is(err, files.ErrNewer) {
		t.Errorf("a newer format: %v", err)
	}
}
