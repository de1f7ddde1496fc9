package socket

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/locksql/locksql/internal/testkit"
)

// serveName answers each client with name.
func serveName(t *testing.T, path, name string) *Listener {
	listener := testkit.Get(Listen(path, SameUser()))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go listener.Serve(t.Context(), func(_ context.Context, conn net.Conn, _ Peer) { _, _ = io.WriteString(conn, name) })
	return listener
}

func nameAt(path string) string {
	conn, err := net.Dial("unix", path)
	if err != nil {
		return ""
	}
	defer conn.Close()
	name, _ := io.ReadAll(conn)
	return string(name)
}

// shortDir is not t.TempDir, since the path of a socket must be short.
func shortDir(t *testing.T) string {
	dir := testkit.Get(os.MkdirTemp("/tmp", "lsq"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestRemovedFilesAreMadeAgain(t *testing.T) {
	t.Parallel()
	for _, removed := range []string{"a.sock", "a.sock.lock", "a.pg/link", "a.pg", ""} {
		t.Run(removed, func(t *testing.T) {
			t.Parallel()
			dir := shortDir(t)
			testkit.NoError(t, os.Chmod(dir, 0o750|os.ModeSetgid))
			path, link := filepath.Join(dir, "a.sock"), filepath.Join(dir, "a.pg/link")
			testkit.NoError(t, serveName(t, path, "first").Link(link))
			testkit.NoError(t, os.RemoveAll(filepath.Join(dir, removed)))
			testkit.Eventually(t, "the files are back", func() bool {
				_, noLock := os.Stat(path + ".lock")
				return noLock == nil && nameAt(path) == "first" && nameAt(link) == "first"
			})
			if _, err := Listen(path, SameUser()); !errors.Is(err, ErrInUse) {
				t.Errorf("a second listener: %v", err)
			}
			dirMode, socketMode := testkit.Get(os.Stat(dir))(t).Mode(), testkit.Get(os.Stat(path))(t).Mode()
			if dirMode != os.ModeDir|os.ModeSetgid|0o750 || socketMode.Perm() != 0o600 {
				t.Errorf("the folder is %v and the socket %v", dirMode, socketMode)
			}
		})
	}
}

func TestASocketThatAnotherConsoleTookIsLeftToIt(t *testing.T) {
	t.Parallel()
	path := filepath.Join(shortDir(t), "a.sock")
	first, troubles := serveName(t, path, "first"), make(chan error, 1)
	first.OnTrouble(func(err error) { troubles <- err })
	first.mu.Lock()
	testkit.NoError(t, os.RemoveAll(filepath.Dir(path)))
	serveName(t, path, "second")
	first.mu.Unlock()
	if err := <-troubles; !errors.Is(err, ErrInUse) {
		t.Error(err)
	}
	testkit.NoError(t, first.Close())
	name := nameAt(path)
	if name != "second" {
		t.Errorf("%q answers", name)
	}
}

func TestAFolderThatOthersCanWriteIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	dir := shortDir(t)
	listener, troubles := serveName(t, dir+"/a.sock", "first"), make(chan error, 1)
	listener.OnTrouble(func(err error) { troubles <- err })
	listener.mu.Lock()
	testkit.NoError(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777)))
	listener.mu.Unlock()
	testkit.Contains(t, (<-troubles).Error(), "only this account can write")
	testkit.NoError(t, os.Chmod(dir, 0o700))
	testkit.Eventually(t, "it listens again", func() bool { return nameAt(dir+"/a.sock") == "first" })
}
