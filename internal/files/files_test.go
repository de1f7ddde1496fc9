package files_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/testkit"
)

func content(t *testing.T, path files.Path) string {
	t.Helper()
	data, err := os.ReadFile(path.String())
	testkit.NoError(t, err)
	return string(data)
}

func TestFindProject(t *testing.T) {
	top, err := files.ProjectAt(t.TempDir())
	testkit.NoError(t, err)
	root := filepath.Join(top.Root, "repo", "app")
	deep := filepath.Join(root, "a", "b")
	testkit.NoError(t, os.MkdirAll(deep, 0o755))
	testkit.NoError(t, os.Mkdir(filepath.Join(top.Root, "repo", ".git"), 0o755))
	if found, _ := files.FindProject(deep); found.Root != "" || found.ID() != "user" {
		t.Errorf("found %q with no config", found.Root)
	}
	chosen, _ := files.ChooseProject(deep)
	if chosen.Root != filepath.Dir(root) {
		t.Errorf("chose %q, want the git root", chosen.Root)
	}

	config, _ := files.Project{Root: root}.Config()
	testkit.NoError(t, config.Write(nil, 0o644))
	link := filepath.Join(top.Root, "link")
	testkit.NoError(t, os.Symlink(deep, link))
	for _, start := range []string{root, deep, link} {
		found, _ := files.FindProject(start)
		if found.Root != root {
			t.Errorf("from %s: found %q", start, found.Root)
		}
	}
	if _, err := files.FindProject(filepath.Join(root, "missing")); err == nil {
		t.Error("a missing directory was accepted")
	}
}

func TestUserDirsFollowAbsoluteXDGOnly(t *testing.T) {
	t.Setenv("HOME", "/home/someone")
	t.Setenv("XDG_STATE_HOME", "/state")
	t.Setenv("XDG_CONFIG_HOME", "relative")
	state, _ := files.StateDir()
	config, _ := files.ConfigDir()
	if state != "/state/locksql" || !strings.HasPrefix(config, "/home/someone/") {
		t.Errorf("state %s, config %s", state, config)
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	for _, linked := range []string{".locksql", ".locksql/pii", ".locksql/pii/dev.toml"} {
		t.Run(linked, func(t *testing.T) {
			real := files.Path{Base: t.TempDir(), Name: ".locksql/pii/dev.toml"}
			testkit.NoError(t, real.Write([]byte("elsewhere"), 0o600))
			path := files.Path{Base: t.TempDir(), Name: real.Name}
			testkit.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(path.Base, linked)), 0o755))
			testkit.NoError(t, os.Symlink(filepath.Join(real.Base, linked), filepath.Join(path.Base, linked)))

			if _, err := path.Read(); !errors.Is(err, files.ErrLink) {
				t.Errorf("read: %v", err)
			}
			if err := path.Write([]byte("new"), 0o600); !errors.Is(err, files.ErrLink) {
				t.Errorf("write: %v", err)
			}
			if content(t, real) != "elsewhere" {
				t.Error("the link's target was changed")
			}
			path.Trusted = true
			data, err := path.Read()
			if string(data) != "elsewhere" {
				t.Errorf("the account's own file: %q, %v", data, err)
			}
		})
	}
}

func TestReadIsBounded(t *testing.T) {
	dir := t.TempDir()
	testkit.NoError(t, unix.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	testkit.NoError(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
	testkit.NoError(t, os.WriteFile(filepath.Join(dir, "huge"), nil, 0o600))
	testkit.NoError(t, os.Truncate(filepath.Join(dir, "huge"), 1<<32))
	for name, want := range map[string]error{
		"pipe": files.ErrNotRegular, "folder": files.ErrNotRegular, "huge": files.ErrTooLarge, "no/such": fs.ErrNotExist,
	} {
		if _, err := (files.Path{Base: dir, Name: name}).Read(); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
	if _, err := (files.Path{Base: filepath.Join(dir, "folder"), Name: "../huge"}).Read(); err == nil ||
		errors.Is(err, files.ErrTooLarge) {
		t.Errorf("a name left its base: %v", err)
	}
}

func TestWriteKeepsTheModeAndLeavesNoLitter(t *testing.T) {
	path := files.Path{Base: t.TempDir(), Name: "file"}
	testkit.NoError(t, path.Write([]byte("one"), 0o640))
	testkit.NoError(t, path.Write([]byte("two"), 0o600))
	info, _ := os.Stat(path.String())
	entries, _ := os.ReadDir(path.Base)
	if content(t, path) != "two" || info.Mode() != 0o640 || len(entries) != 1 {
		t.Errorf("%q, mode %v, %d entries", content(t, path), info.Mode(), len(entries))
	}
}

func TestUpdatesTakeTurns(t *testing.T) {
	path := files.Path{Base: t.TempDir(), Name: "sub/file"}
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			if err := path.Update(0o600, func(old []byte) ([]byte, error) { return append(old, 'x'), nil }); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	got := content(t, path)
	if len(got) != 16 {
		t.Errorf("%d updates of 16 survived", len(got))
	}
}

func TestWriteAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	old := files.Path{Base: dir, Name: "old"}
	fresh := files.Path{Base: dir, Name: "fresh"}
	link := files.Path{Base: dir, Name: "link"}
	testkit.NoError(t, old.Write([]byte("before"), 0o640))
	testkit.NoError(t, os.Symlink("old", link.String()))
	contents := []files.Content{{Path: old, Data: []byte("after")}, {Path: fresh, Data: []byte("after"), Mode: 0o600}}
	failure := errors.New("no record")

	for name, err := range map[string]error{
		"a link":        files.WriteAll(append(contents[:2:2], files.Content{Path: link}), nil),
		"the last step": files.WriteAll(contents, func() error { return failure }),
	} {
		_, present, _ := fresh.ReadIfPresent()
		if err == nil || present || content(t, old) != "before" {
			t.Errorf("%s: error %v, old %q, fresh present %v", name, err, content(t, old), present)
		}
	}

	testkit.NoError(t, files.WriteAll(contents, nil))
	if content(t, old) != "after" || content(t, fresh) != "after" || content(t, old.WithSuffix(".bak")) != "before" {
		t.Error("the files or the backup are wrong")
	}
	litter, _ := filepath.Glob(filepath.Join(dir, ".*.tmp"))
	if litter != nil {
		t.Errorf("left behind: %v", litter)
	}
}

func TestUpdateKeepsAnEditThatIsSavedMeanwhile(t *testing.T) {
	path, edits := files.Path{Base: t.TempDir(), Name: "rules"}, []string{"edited"}
	err := path.Update(0o600, func(old []byte) (grown []byte, err error) {
		if len(edits) > 0 {
			err, edits = os.WriteFile(path.String(), []byte(edits[0]), 0o600), nil
		}
		return append(old, " and added"...), err
	})
	got, _ := path.Read()
	if err != nil || string(got) != "edited and added" {
		t.Errorf("%q, %v", got, err)
	}
}
