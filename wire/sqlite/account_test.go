package sqlite

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

const fileVariable = "LOCKSQL_TEST_READ_AS_NOBODY"

// TestMain lets the test binary stand in for a console under another account.
func TestMain(m *testing.M) {
	path := os.Getenv(fileVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	const nobody = 65534
	if syscall.Setgroups(nil) != nil || syscall.Setgid(nobody) != nil || syscall.Setuid(nobody) != nil {
		os.Exit(1)
	}
	ctx, rows := context.Background(), new(collector)
	c, err := Connect(ctx, wire.Target{Path: path, ReadOnly: true})
	if err == nil {
		err = c.Read(ctx, wire.Statement{SQL: "SELECT id FROM orders"}, rows)
	}
	if err != nil {
		fmt.Print(describe(err))
		return
	}
	privileges, _ := c.Privileges(ctx)
	fmt.Printf("%d rows, %d privileges", len(rows.rows), len(privileges))
}

func TestFileOfAnotherAccount(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to change account")
	}
	for _, test := range []struct {
		name, journal      string
		open               bool
		folder, file, side os.FileMode
		want               string
	}{
		{"rollback journal", "DELETE", false, 0o755, 0o644, 0, "3 rows, 0 privileges"},
		{"unreadable", "DELETE", false, 0o755, 0o600, 0, "may not read it"},
		{"WAL in use", "WAL", true, 0o755, 0o644, 0o644, "3 rows, 0 privileges"},
		{"WAL in use, side files closed", "WAL", true, 0o755, 0o644, 0o600, "needs read access to"},
		{"WAL at rest", "WAL", false, 0o755, 0o644, 0, "write access to the file and its folder"},
		{"WAL at rest, open folder", "WAL", false, 0o777, 0o644, 0, "which its owner could not write"},
		{"WAL at rest, open file", "WAL", false, 0o755, 0o666, 0, "needs write access to"},
		{"WAL at rest, both open", "WAL", false, 0o777, 0o666, 0, "3 rows, 1 privileges"},
	} {
		t.Run(test.name, func(t *testing.T) {
			db := create(t, "PRAGMA journal_mode = "+test.journal, shop)
			folder := filepath.Dir(db.Path)
			if test.open {
				testkit.NoError(t, os.Chmod(db.Path+"-wal", test.side))
				testkit.NoError(t, os.Chmod(db.Path+"-shm", test.side))
			} else {
				testkit.NoError(t, db.DB.Close())
			}
			testkit.NoError(t, os.Chmod(filepath.Dir(folder), 0o755))
			testkit.NoError(t, os.Chmod(folder, test.folder))
			testkit.NoError(t, os.Chmod(db.Path, test.file))
			before, _ := os.ReadDir(folder)

			self, err := os.Executable()
			testkit.NoError(t, err)
			command := exec.Command(self)
			command.Env = append(os.Environ(), fileVariable+"="+db.Path)
			output, err := command.Output()
			testkit.NoError(t, err)
			if !strings.Contains(string(output), test.want) {
				t.Errorf("got %q, want %q", output, test.want)
			}
			if after, _ := os.ReadDir(folder); len(after) != len(before) && test.file&0o002 == 0 {
				t.Errorf("left files that the owner cannot write: %v", after)
			}
		})
	}
}
