package machine

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
)

func TestRightsAreNotSetThroughALink(t *testing.T) {
	project, _ := files.ProjectAt(t.TempDir())
	accounts, target := system.Accounts{ConsoleUID: 4321}, filepath.Join(project.Root, "target")
	if os.WriteFile(target, nil, 0o600) != nil || os.Symlink(".", project.Root+"/folder") != nil ||
		os.Symlink("target", project.Root+"/file") != nil {
		t.Fatal("cannot make the links")
	}
	for _, name := range []string{"folder/target", "file"} {
		err := setRights(filepath.Join(project.Root, name), accounts, read)
		_, found := listedRights(target, accounts.ConsoleUID)
		if err == nil || found {
			t.Errorf("%s: %v, and an entry: %v", name, err, found)
		}
	}
	err := setRights(target, accounts, read)
	if errors.Is(err, unix.ENOTSUP) {
		t.Skip("the file system has no ACLs")
	}
	listed, _ := listedRights(target, accounts.ConsoleUID)
	if err != nil || listed != read {
		t.Errorf("got %o, %v", listed, err)
	}
}
