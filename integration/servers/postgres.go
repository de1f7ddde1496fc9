package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
)

// SkipBefore skips a test of something that PostgreSQL gained in a major version.
func (s *Server) SkipBefore(t testing.TB, major int) {
	t.Helper()
	if testkit.Get(strconv.Atoi(s.Query(t, "SHOW server_version_num")[0][0]))(t) < major*10000 {
		t.Skipf("needs PostgreSQL %d", major)
	}
}

// PgBouncer puts a stock PgBouncer before a PostgreSQL server until the test ends.
// It pools by transaction, with one session for each database and account, unless further settings say otherwise.
func (s *Server) PgBouncer(t testing.TB, settings ...string) *Server {
	t.Helper()
	p := newPostgres(t)
	testkit.NoError(t, p.write(map[string]string{
		"users": fmt.Sprintf("%q %q\n%q %[2]q\n%[4]q %[2]q\n", Admin, Password, Reader, Writer),
		"pgbouncer.ini": fmt.Sprintf("[databases]\n* = host=%s port=%d\n[pgbouncer]\nlisten_addr = %s\nlisten_port = %d\nunix_socket_dir =\n"+
			"auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n%s\n",
			s.Host, s.Port, p.Host, p.Port, strings.Join(settings, "\n")),
	}))
	testkit.NoError(t, p.supervise(p.commandAt(pooler(t, "pgbouncer"), []string{"pgbouncer.ini"})))
	return p.Server
}

// Pgpool puts Pgpool-II before a server until the test ends. It sends the standbys nearly every read that it can.
func (s *Server) Pgpool(t testing.TB, settings string, standbys ...*Server) *Server {
	t.Helper()
	p := newPostgres(t)
	escaped := strings.ReplaceAll(Password, ":", `\:`)
	for i, node := range append([]*Server{s}, standbys...) {
		settings += fmt.Sprintf("\nbackend_hostname%d = '%s'\nbackend_port%[1]d = %[3]d\nbackend_weight%[1]d = %[4]d",
			i, node.Host, node.Port, 1+1000*i)
	}
	testkit.NoError(t, p.write(map[string]string{
		"pcp.conf": "", "pool_passwd": fmt.Sprintf("%s:TEXT%s\n%s:TEXT%[2]s\n%[4]s:TEXT%[2]s\n", Admin, escaped, Reader, Writer),
		"pgpool.conf": settings + fmt.Sprintf(`
			listen_addresses = '%s'
			port = %d
			pcp_listen_addresses = ''
			pcp_port = %[2]d
			socket_dir = '%[3]s'
			unix_socket_directories = '%[3]s'
			pcp_socket_dir = '%[3]s'
			logdir = '%[3]s'
			memqcache_oiddir = '%[3]s'
			pid_file_name = 'pid'
			num_init_children = 8
			sr_check_user = '%s'
			`, p.Host, p.Port, p.Dir, Admin),
	}))
	files := []string{"-n", "-f", p.Dir + "/pgpool.conf", "-F", p.Dir + "/pcp.conf"}
	testkit.NoError(t, p.supervise(p.commandAt(pooler(t, "pgpool"), files)))
	return p.Server
}

func pooler(t testing.TB, name string) string {
	t.Helper()
	program, err := exec.LookPath(name)
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/" + name); err != nil {
			Missing(t, name)
		}
	}
	return program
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
