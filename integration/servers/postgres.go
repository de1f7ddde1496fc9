package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
)

// PgBouncer puts a stock PgBouncer before a PostgreSQL server until the test ends.
// It pools by transaction, with one session for each database and account.
func (s *Server) PgBouncer(t testing.TB) *Server {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			Missing(t, "pgbouncer")
		}
	}
	p := newPostgres(t)
	testkit.NoError(t, p.write(map[string]string{
		"users": fmt.Sprintf("%q %q\n%q %[2]q\n%[4]q %[2]q\n", Admin, Password, Reader, Writer),
		"pgbouncer.ini": fmt.Sprintf("[databases]\n* = host=%s port=%d\n[pgbouncer]\nlisten_addr = %s\nlisten_port = %d\nunix_socket_dir =\n"+
			"auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n", s.Host, s.Port, p.Host, p.Port),
	}))
	testkit.NoError(t, p.supervise(p.commandAt(program, []string{"pgbouncer.ini"})))
	return p.Server
}

// Standby runs a read-only replica of a PostgreSQL server until the test ends.
func (p *Process) Standby(t testing.TB) *Process {
	t.Helper()
	standby := newPostgres(t)
	backup, err := standby.program("pg_basebackup", []string{"-D", "data", "-R", "-N", "-c", "fast", "-h", p.Host, "-p", strconv.Itoa(p.Port), "-U", Admin})
	testkit.NoError(t, err)
	backup.Env = append(os.Environ(), "PGPASSWORD="+Password, "PGSSLMODE=disable")
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", filepath.Base(backup.Path), err, output)
	}
	testkit.NoError(t, standby.serve())
	return standby
}

func newPostgres(t testing.TB) *Process {
	t.Helper()
	p, err := newProcess(catalog.Postgres)
	testkit.NoError(t, err)
	t.Cleanup(p.Close)
	testkit.NoError(t, p.dropRoot())
	return p
}
