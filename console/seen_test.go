package console

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
)

func TestStoredScans(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	sample, readErr := os.ReadFile("testdata/seen-1.json")
	path, pathErr := files.StateFile("seen", "user-dev.json")
	if err := errors.Join(readErr, pathErr, path.Write(sample, 0o600)); err != nil {
		t.Fatal(err)
	}
	load := func(bastion string) (*seenColumns, error) {
		return loadSeen(files.Project{}, &policy.Profile{
			Name: "dev", Engine: catalog.Postgres, Host: "localhost", Port: 5432, SSH: policy.SSH{Host: bastion, Port: 22},
		})
	}
	email := catalog.ColumnName{Schema: "public", Table: "customers", Column: "email"}

	seen, err := load("staging.example.com")
	err = errors.Join(err, seen.save())
	if saved, _ := path.Read(); err != nil || !seen.has("shop", email) || !bytes.Equal(saved, bytes.TrimSpace(sample)) {
		t.Errorf("the sample was saved again as %s: %v", saved, err)
	}
	if seen, err = load("other.example.com"); err != nil || seen.has("shop", email) {
		t.Errorf("a scan vouches for the server behind another bastion: %v", err)
	}
	err = path.Write([]byte(`{"version":2,"databases":[]}`), 0o600)
	if _, loadErr := load(""); err != nil || !errors.Is(loadErr, files.ErrNewer) {
		t.Errorf("a newer format: %v, %v", err, loadErr)
	}
}
