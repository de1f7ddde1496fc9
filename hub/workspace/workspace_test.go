package workspace

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/files"
)

func TestTheFileOnlyNamesProfiles(t *testing.T) {
	project := files.Project{Root: t.TempDir()}
	path, _ := File(project)
	for text, want := range map[string]string{
		"\ufeffversion = 1\r\n[locks.a]\r\nProfile = \" dev \"\r\n": "map[a:dev]",
		"":            "map[]",
		"version = 2": "version",
		"[locks.a]":   "needs a profile",
		"[locks.a]\nprofile = \"dev\"\nallowed_uids = [1000]":    "allowed_uids",
		"[locks.\"../a\"]\nprofile = \"dev\"":                    "cannot name a lock",
		"locks.a.profile = \"dev\"\nlocks.b.profile = \"dev\"\n": "same profile",
	} {
		if err := path.Write([]byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(Read(project))
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	if err := os.Remove(path.String()); err != nil || os.Symlink(project.Root+"/elsewhere", path.String()) != nil {
		t.Fatal(err)
	}
	if err := Change(project, func(Locks) error { return nil }); err == nil || !strings.Contains(err.Error(), "link") {
		t.Errorf("through a link: %v", err)
	}
}
