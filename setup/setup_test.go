package setup

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/testkit"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]Draft{
		"postgresql://r@db.test:6543/app?sslmode=require": {
			Engine: "postgres", Host: "db.test", Port: "6543", User: "r", Database: "app", TLS: "require",
		},
		" MySQL://r%40corp@[::1]/my%20app ":   {Engine: "mysql", Host: "::1", User: "r@corp", Database: "my app"},
		"postgres:///app?host=/run/pg&user=r": {Engine: "postgres", Host: "/run/pg", User: "r", Database: "app"},
	} {
		if got, err := ParseTarget(files.Project{}, url); err != nil || got != want ||
			(Draft{Name: "a", Engine: got.Engine, Host: got.Host}).Check() != nil {
			t.Errorf("%s: %+v, %v", url, got, err)
		}
	}
	for _, url := range []string{
		"postgres://r:hunter2@h/a", "postgres://:hunter2@h", "postgres://r:hunter2 x@h", "postgres://h/a?password=hunter2",
		"postgres://r:@hunter2@h/a", "jdbc:mysql://h/a?pass=hunter2",
		"mysql://h/a?sslmode=hunter2", "postgres://a,b/hunter2",
		"postgres://h/a?hunter2", "postgres://r:hunter2#@h", "oracle://hunter2",
		"r:hunter2@tcp(h)/a", "host=h password=hunter2", "setup_test.go", ".",
	} {
		if _, err := ParseTarget(files.Project{}, url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestURLsAsHostsAndFrameworksPrintThem(t *testing.T) {
	for url, want := range map[string]string{
		"postgresql://r@h/app?sslmode=require&channel_binding=require":         "postgres h app verify-full",
		"postgresql://r@localhost/app?sslmode=require&channel_binding=require": "postgres localhost app require",
		"postgresql://r@h/app?schema=public&pgbouncer=true&connect_timeout=10": "postgres h app",
		"postgres://r@h/app?options=endpoint%3Dep-1&sslrootcert=system":        "postgres h app verify-full",
		"postgres://r@h/app?sslmode=verify-ca&sslrootcert=/etc/ca.pem":         "postgres h app verify-ca /etc/ca.pem",
		"postgres://r@h/app/":                                     "postgres h app",
		"postgres://r@h?dbname=app":                               "postgres h app",
		"postgresql+psycopg2://r@h/app":                           "postgres h app",
		"jdbc:postgresql://h/app?user=r&ssl=true&sslmode=require": "postgres h app require",
		`export DATABASE_URL="postgis://r@h/app"`:                 "postgres h app",
		"psql 'postgresql://r@h/app?sslmode=no-verify'":           "postgres h app require",
		"mysql://r:@h/app?ssl-mode=REQUIRED":                      "mysql h app require",
		"mysql2://r@h/app?reconnect=true&sslaccept=strict":        "mysql h app verify-full",
		`mysql://r@h/app?ssl={"rejectUnauthorized":true}`:         "mysql h app verify-full",
		"mysql://r@tcp(h)/app?parseTime=true":                     "mysql h app",
		"jdbc:mysql://h/app?user=r&useSSL=false&serverTimezone=Z": "mysql h app disable",
		"mariadb+pymysql://r@/app?unix_socket=/run/m.sock":        "mariadb /run/m.sock app",
	} {
		d, err := ParseTarget(files.Project{}, url)
		got := strings.TrimSpace(strings.Join([]string{d.Engine, d.Host, d.Database, d.TLS, d.TLSCA}, " "))
		d.Name = "dev"
		if err = errors.Join(err, d.Check()); err != nil || got != want || d.User != "r" {
			t.Errorf("%s: %q as %q, %v", url, got, d.User, err)
		}
	}
	project := newProject(t)
	t.Chdir(project.Root)
	testkit.NoError(t, os.WriteFile("my app.db", nil, 0o600))
	for _, url := range []string{
		"sqlite:///my app.db", "sqlite:///" + project.Root + "/my app.db", "sqlite://" + project.Root + "/my%20app.db",
		"sqlite+aiosqlite:///./my app.db", "sqlite3:my app.db", "jdbc:sqlite:my app.db", "file:./my app.db?cache=shared",
	} {
		if d, err := ParseTarget(project, url); err != nil || !strings.HasSuffix(d.Path, "my app.db") {
			t.Errorf("%s: %+v, %v", url, d, err)
		}
	}
}

func newProject(t *testing.T) files.Project {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	return files.Project{Root: t.TempDir()}
}

func TestTextStaysText(t *testing.T) {
	project, user := newProject(t), `a"b\c' <&> é`
	if _, err := AddProfile(project, Draft{Name: "a.b", Engine: "mysql", Host: "h", User: user}); err != nil {
		t.Fatal(err)
	}
	config, err := policy.Load(project)
	if err != nil {
		t.Fatal(err)
	}
	if profile, err := config.Profile("a.b"); err != nil || profile.User != user {
		t.Errorf("%+v, %v", profile, err)
	}
	for _, draft := range []Draft{
		{Name: "x]\n[profiles.y", Engine: "mysql", Host: "h"},
		{Name: "x", Engine: "mysql", Host: "h", Port: "1\ntier = 'admin'"},
	} {
		if _, err := AddProfile(project, draft); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", draft, err)
		}
	}
}

func TestAdopt(t *testing.T) {
	project, dialog := newProject(t), NewDialog(strings.NewReader(""), io.Discard)
	if _, err := AddProfile(project, Draft{Name: "live", Engine: "postgres", Host: "db", Production: true}); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"postgres://r@a/x", "dev"}, {"postgres://r@a/y", "dev2"},
		{"postgres://r@A:5432/x", "dev"}, {"postgres://other@db/x", ""},
	} {
		draft, _ := ParseTarget(project, c[0])
		if name, err := Adopt(dialog, project, draft); name != c[1] || (err == nil) != (name != "") {
			t.Errorf("%s: %q, %v", c[0], name, err)
		}
	}
}

func TestTheWizardStartsAgainAfterARefusal(t *testing.T) {
	answers := "\n\n\n\n\n\n" + "prod\ny\noracle\nMariaDB\ndb.test\n\nr\napp\n\nvault\ndatabase/creds/ro\n"
	var shown strings.Builder
	got, err := Wizard(NewDialog(strings.NewReader(answers), &shown), Draft{Engine: "mysql", Port: "x"}, nil)
	want := Draft{
		Name: "prod", Production: true, Engine: "mariadb", Host: "db.test", User: "r",
		Database: "app", TLS: "verify-full", Credentials: "vault", VaultPath: "database/creds/ro",
	}
	if err != nil || got != want || !strings.Contains(shown.String(), "--port") {
		t.Errorf("%+v, %v\n%s", got, err, &shown)
	}
	if _, err := Wizard(NewDialog(strings.NewReader("dev\n"), io.Discard), Draft{}, nil); err == nil {
		t.Error("the end of the input gave a profile")
	}
}

func TestTheWizardSettlesTheNameFirst(t *testing.T) {
	dialog := NewDialog(strings.NewReader("my db\nDEV\n\nn\n"), io.Discard)
	got, err := Wizard(dialog, Draft{Name: "dev", Engine: "sqlite", Path: "a.db"}, []string{"dev"})
	want := (Draft{Name: "dev2", Engine: "sqlite", Path: "a.db"})
	if err != nil || got != want {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestProductionIsKnownByItsOtherNames(t *testing.T) {
	project, _ := files.ProjectAt(newProject(t).Root)
	if os.WriteFile(project.Root+"/live.db", nil, 0o600) != nil ||
		os.Symlink("live.db", project.Root+"/current.db") != nil {
		t.Fatal("cannot make the link")
	}
	for target, live := range map[string]Draft{
		project.Root + "/current.db": {Name: "file", Engine: "sqlite", Path: "current.db", Production: true},
		"postgres://r@localhost/x":   {Name: "tunnel", Engine: "postgres", Host: "127.0.0.1", Production: true},
	} {
		if _, err := AddProfile(project, live); err != nil {
			t.Fatal(err)
		}
		draft, _ := ParseTarget(project, target)
		if name, err := Adopt(NewDialog(strings.NewReader(""), io.Discard), project, draft); err == nil ||
			!strings.Contains(err.Error(), "production profile "+live.Name) {
			t.Errorf("%s: %q, %v", target, name, err)
		}
	}
}
