package servers

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/locksql/locksql/analyzer/catalog"
)

// recipe says how to run one engine in a folder, small and with no fsync.
type recipe struct {
	daemon string
	// folders are patterns for where the programs are, tried before PATH.
	folders []string
	// owner runs the server in root's place, where the engine refuses root.
	owner       string
	stop, crash syscall.Signal
	// files are written to the folder before initialize runs.
	files      map[string]string
	initialize func(p *Process) []string
	serve      func(p *Process) []string
	tls, noTLS []string
}

const mysqlAdmin = "CREATE USER IF NOT EXISTS admin IDENTIFIED BY '" + Password + "';\n" +
	"GRANT ALL ON *.* TO admin WITH GRANT OPTION;\n"

func recipeFor(engine catalog.Engine) recipe {
	mysqlTLS := []string{"ssl-cert=../server.crt", "ssl-key=../server.key", "ssl-ca=../ca.crt"}
	switch engine {
	case catalog.Postgres:
		return recipe{
			daemon: "postgres", folders: []string{"/usr/lib/postgresql/*/bin"}, owner: "postgres", stop: syscall.SIGINT, crash: syscall.SIGQUIT,
			files: map[string]string{"password": Password},
			initialize: func(*Process) []string {
				return []string{"initdb", "-N", "-D", "data", "-U", Admin, "--pwfile=password", "-E", "UTF8", "--locale=C", "-A", "scram-sha-256"}
			},
			serve: func(p *Process) []string {
				return []string{"-D", "data", "-F", "-h", p.Host, "-p", strconv.Itoa(p.Port), "-k", p.Dir,
					"--shared_buffers=64MB", "--max_connections=200", "--full_page_writes=off", "--synchronous_commit=off"}
			},
			tls: []string{"ssl=on", "ssl_cert_file=../server.crt", "ssl_key_file=../server.key", "ssl_ca_file=../ca.crt"},
		}
	case catalog.MariaDB:
		return recipe{
			daemon: "mariadbd", folders: []string{"/usr/sbin"}, stop: syscall.SIGTERM, crash: syscall.SIGKILL,
			files: map[string]string{"admin.sql": mysqlAdmin},
			initialize: func(p *Process) []string {
				return mysqlFlags(p, "mariadb-install-db", "--skip-test-db", "--auth-root-authentication-method=normal")
			},
			serve: func(p *Process) []string { return mysqlServe(p, "--character-set-server=utf8mb4") },
			tls:   mysqlTLS, noTLS: []string{"skip-ssl"},
		}
	default:
		cache, _ := os.UserCacheDir()
		return recipe{
			daemon: "mysqld", folders: []string{filepath.Join(cache, "locksql", "mysql", "bin")}, stop: syscall.SIGTERM, crash: syscall.SIGKILL,
			files:      map[string]string{"admin.sql": mysqlAdmin},
			initialize: func(p *Process) []string { return mysqlFlags(p, "mysqld", "--initialize-insecure") },
			serve:      func(p *Process) []string { return mysqlServe(p, "--loose-mysqlx=off", "--skip-log-bin") },
			tls:        mysqlTLS, noTLS: []string{"tls-version="},
		}
	}
}

func mysqlFlags(p *Process, program string, more ...string) []string {
	// A server that starts deletes every temporary table in its tmpdir, those of other servers too.
	return append([]string{program, "--no-defaults", "--datadir=" + filepath.Join(p.Dir, "data"), "--tmpdir=" + p.Dir, "--skip-name-resolve",
		"--innodb-buffer-pool-size=64M", "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync",
		"--innodb-doublewrite=0", "--innodb-use-native-aio=0"}, more...)
}

func mysqlServe(p *Process, more ...string) []string {
	flags := append(mysqlFlags(p, "", more...)[1:], "--bind-address="+p.Host, "--port="+strconv.Itoa(p.Port),
		"--socket="+p.Socket(), "--init-file="+filepath.Join(p.Dir, "admin.sql"), "--max-allowed-packet=1G", "--max-connections=300")
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	return flags
}

// Program finds one of an engine's programs, such as psql or mysqld. The folder
// in LOCKSQL_TEST_<ENGINE>_BIN comes first, to test another version.
func Program(engine catalog.Engine, name string) (string, error) {
	if folder := os.Getenv(Variable(engine) + "_BIN"); folder != "" {
		return exec.LookPath(filepath.Join(folder, name))
	}
	for _, pattern := range recipeFor(engine).folders {
		if found, _ := filepath.Glob(filepath.Join(pattern, name)); len(found) > 0 {
			return slices.Max(found), nil
		}
	}
	return exec.LookPath(name)
}
