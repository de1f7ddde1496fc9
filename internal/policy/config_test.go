package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
)

const bastion = "[profiles.dev.ssh]\nhost = 'bastion'\nuser = 'deploy'\nauth = 'key'\nkey = '~/.ssh/id'\n"

func parse(t testing.TB, config string) *Profile {
	t.Helper()
	profiles, err := parseConfig("config.toml", []byte(config))
	testkit.NoError(t, err)
	return profiles["dev"]
}

func TestDefaultsThatDependOnOtherKeys(t *testing.T) {
	for config, want := range map[string]map[string]string{
		local:  {"tls": "prefer", "port": "5432", "pii_rules": "dev", "ssh.port": ""},
		remote: {"tls": "verify-full"},
		"[profiles.dev]\nengine = 'mariadb'\nhost = '/run/m.sock'":                     {"tls": "prefer", "port": "3306"},
		"[profiles.dev]\nengine = 'mysql'\nhost = '[::1]'\nuser = ''\ntls = ''":        {"tls": "prefer", "host": "::1", "user": ""},
		"[profiles.dev]\nengine = 'mysql'\nhost = 'localhost.example.com'":             {"tls": "verify-full"},
		local + "limits.max_session = '5m'":                                            {"limits.idle_timeout": "5m"},
		local + "credentials = 'keychain'\n" + bastion:                                 {"ssh.credentials": "keychain", "ssh.port": "22"},
		local + "credentials = 'vault'\nvault_path = 'secret/data/x'\n" + bastion:      {"ssh.credentials": "ask"},
		local + "auto = 'full-auto'":                                                   {"auto.probe": "auto", "auto.unmask": "auto"},
		local + "auto = {preset = 'full-auto', ddl = 'ask'}":                           {"auto.write": "auto", "auto.ddl": "ask"},
		local + "detectors = []\nlimits.grant_max_duration = 0\ncredentials_ttl = '0'": {"detectors": "[]", "limits.grant_max_duration": "0"},
	} {
		p := parse(t, config)
		for _, k := range keys() {
			if value, checked := want[k.name]; checked && p.show(&k) != value {
				t.Errorf("%q: %s is %q, want %q", config, k.name, p.show(&k), value)
			}
		}
	}
}

func TestSpellingDoesNotMatter(t *testing.T) {
	clean := parse(t, local+"tier = 'write'\ndetectors = ['card', 'email']\n[profiles.dev.limits]\nstatement_timeout = '90s'\nmax_rows = 1000")
	typed := parse(t, "\ufeffVersion = 1\r\n[ Profiles . dev ]  \r\n\tEngine=' Postgres '\r\nHOST = \"LocalHost\" # here\r\ntier = 'WRITE'\r\n"+
		"detectors = ['Email', ' card', 'email',]\r\nLimits = {Statement_Timeout = '1M 30s', max_rows = 1_000}")
	if diff := cmp.Diff(New(*clean, pii.Rules{}), New(*typed, pii.Rules{})); diff != "" {
		t.Error(diff)
	}
}

func TestInvalidConfigs(t *testing.T) {
	for config, want := range map[string]string{
		"[profile.dev]":                             ":1: profile: unknown key; did you mean profiles?",
		"version = 2":                               "newer locksql",
		"[profiles.dev]":                            ":1: profiles.dev: engine is missing",
		"[profiles.'../x']":                         "a name is 1 to 64",
		"[profiles.dev]\nengine = 'postgresql'":     "did you mean postgres?",
		"[profiles.dev]\nengine = 'mysql'":          "host is missing",
		"[profiles.dev]\nengine = 'sqlite'":         "path is missing",
		local + "[profiles.Dev]":                    "two profiles have this name",
		local + "teir = 'read'":                     ":4: profiles.dev.teir: unknown key; did you mean tier?",
		local + "tier = 'read'\nTier = 'admin'":     "twice",
		local + "tier = 'hunter2'":                  "want read, write, ddl or admin",
		local + "password = 'hunter2'":              "looks like a secret",
		local + "ssh.passphrase = 'hunter2'":        "looks like a secret",
		local + "password_comand = []":              "did you mean password_command?",
		local + "user = 'me:hunter2@db'":            "looks like a secret",
		local + "database = 'x password=hunter2'":   "looks like a secret",
		local + "database = \"a\\u001b[2J\"":        "control or invisible",
		local + "database = \"a\\u202eb\"":          "control or invisible",
		local + "port = '5432'":                     "whole number",
		local + "port = 70000":                      "from 1 to 65535",
		local + "production = 'true'":               "true or false",
		local + "path = 'x.db'":                     `needs engine = "sqlite"`,
		local + "max_rows = 5":                      "belongs in the profile's limits table",
		local + "[profiles.dev.limits]\ntier = 'a'": ":5: profiles.dev.limits.tier: this key belongs to the profile itself",
		local + "limits = 5":                        "want a table",
		local + "limits.max_rows = 0":               "from 1 to",
		local + "limits.statement_timeout = 30":     "with its unit",
		local + "limits.statement_timeout = '0'":    "from 1ms to 24h",
		local + "limits.explain_cost_refuse = nan":  "from 0 (off)",
		local + "limits.grant_max_duration = '25h'": "0 (off), or from 1s to 24h",
		local + "limits.idle_timeout = '5h'":        "longer than limits.max_session (4h)",
		local + "credentials_ttl = '-1s'":           "from 1s",
		local + "auto = 'yes'":                      "the only preset",
		local + "auto.read = 'always'":              "want deny, ask or auto",
		local + "detectors = ['emial']":             "did you mean email?",
		local + "detectors = 'email'":               "want a list",
		local + "detectors = ['']":                  "want email",
		local + "allow_functions = ['f()']":         "without parentheses",
		local + "pii_rules = '../../x'":             "a name is",
		local + "credentials = 'vault'":             "vault_path is missing",
		local + "credentials = 'command'":           "password_command is missing",
		local + "vault_path = 'a/b'":                `needs credentials = "vault"`,
		local + "tls_cert = '~/c'":                  "needs tls_key",
		local + "tls = 'verify-ca'":                 "needs tls_ca",
		local + "ssh.user = 'deploy'":               "needs ssh.host",
		local + "ssh = {host = 'b', user = 'u'}":    "ssh.auth is missing",
		local + "proxy_command = 'nc db 5432'":      "list of arguments",

		local + "credentials = 'vault'\nvault_path = '-address=x'":     "no leading -",
		local + "proxy_command = ['nc']\n" + bastion:                   "no ssh table",
		local + "production = true\nmasked_writes = 'literals'":        "never writes literals",
		remote + "production = true\ntls = 'prefer'":                   "production profile on a remote host",
		"[profiles.dev]\nengine = 'mysql'\nhost = 'db:3306'":           "keys of their own",
		"[profiles.dev]\nengine = 'mysql'\nhost = 'x://u:hunter2@db'":  "looks like a secret",
		"[profiles.dev]\nengine = 'mysql'\nhost = '/s'\n" + bastion:    "over the network",
		"[profiles.dev]\nengine = 'sqlite'\npath = 'a'\nhost = 'here'": "other than sqlite",
	} {
		err := CheckConfig("config.toml", []byte(config))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "config.toml:") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\n got %v\nwant %s", config, err, want)
		}
	}
}

func TestTheProjectWinsOverTheUser(t *testing.T) {
	w := newWorkspace(t, "[profiles.dev]\nengine = 'sqlite'\npath = 'data/app.db'", "")
	w.write(w.home+"/config/locksql/config.toml", local+"[profiles.mine]\nengine = 'sqlite'\npath = '~/mine.db'")
	config, err := Load(w.project)
	testkit.NoError(t, err)
	dev, _ := config.Profile("dev")
	mine, _ := config.Profile("mine")
	if dev.Path != w.project.Root+"/data/app.db" || mine.Path != w.home+"/mine.db" {
		t.Errorf("paths %s and %s", dev.Path, mine.Path)
	}
	for name, want := range map[string]string{"": "choose dev or mine", "deb": "did you mean dev?"} {
		if _, err := config.Profile(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestCommandChecks(t *testing.T) {
	w := newWorkspace(t, local, "")
	root := w.project.Root
	w.write(root+"/bin/relay", "")
	testkit.NoError(t, os.Chmod(root+"/bin/relay", 0o755))
	t.Setenv("PATH", root+"/bin")
	for link, destination := range map[string]string{
		w.home + "/to app": "app", w.home + "/dangling": root + "/not-yet", root + "/out": "/etc", w.home + "/via": root + "/out",
	} {
		testkit.NoError(t, os.Symlink(destination, link))
	}
	const inside, expanded, secret = "inside the project", "would be expanded", "looks like a secret"
	for command, want := range map[string]string{
		"docker|exec|-i|shop-db|socat|-|TCP:127.0.0.1:3306":                        "",
		"ssh|-p2222|-o|BatchMode=yes|deploy@host|socat|-|UNIX-CONNECT:/srv/m.sock": "",
		"kubectl|exec|-i|-n|shop|db-0|--|nc|localhost|5432":                        "",
		"aws|rds|generate-db-auth-token|--hostname|db|--port=5432|--profile|ro":    "",
		"aws|secretsmanager|get-secret-value|--secret-id|db":                       "",
		"/usr/bin/ssh|-F|~/.ssh/config|-i|" + root + "-keys/id|a..b":               "",
		"ssh|-F/mnt" + root: "",

		"./relay":                              "absolute path",
		"~/relay":                              "absolute path",
		"relay":                                inside,
		root + "/bin/relay":                    inside,
		"ssh|-F" + root + "/x":                 inside,
		"ssh|--config=" + root:                 inside,
		"socat|-|UNIX:" + root + ",retry=1":    inside,
		"tool|file://" + root + "/x":           inside,
		"tool|/etc/a:" + root + "/x":           inside,
		"ssh|-F|~/app/x":                       inside,
		"ssh|-F|~/.//app":                      inside,
		"ssh|-F|~/to app/x":                    inside,
		"ssh|-F|~/dangling":                    inside,
		"ssh|-F|~/via/hosts":                   inside,
		"ssh|-F|../app/x":                      expanded,
		"ssh|-F../x":                           expanded,
		"ssh|-F|/tmp/../x":                     expanded,
		"ssh|-F|~root/x":                       expanded,
		"ssh|-F~+/x":                           expanded,
		"ssh|-oIdentityFile=%d/x":              expanded,
		"ssh|$HOME":                            expanded,
		"ssh|${A}":                             expanded,
		"sh|-c|nc $(cat h)":                    expanded,
		"sh|-c|nc `cat h`":                     expanded,
		"tool|--password=hunter2":              secret,
		"tool|--token|hunter2":                 secret,
		"env|MYSQL_PWD=hunter2|tool":           secret,
		"sh|-c|mysql -phunter2":                secret,
		"mysql|-p1234":                         secret,
		"sshpass|-p|hunter2|ssh":               "takes a password",
		"tool|a\nb":                            "control",
		"tool|" + strings.Repeat("/a:", 1_000): "too many",
	} {
		argv := strings.ReplaceAll(fmt.Sprintf("%q", strings.Split(command, "|")), `" "`, `", "`)
		for _, key := range []string{"proxy_command", "credentials = 'command'\npassword_command"} {
			w.write("config.toml", local+key+" = "+argv)
			_, err := w.profile()
			if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
				t.Errorf("%.80s: %v, want %q", command, err, want)
			}
		}
	}
}

// A field that no key describes would be neither reviewed nor stored.
func TestEveryFieldHasOneKey(t *testing.T) {
	var fields int
	var visit func(profile *Profile, value reflect.Value)
	visit = func(profile *Profile, value reflect.Value) {
		for field, leaf := range value.Fields() {
			switch {
			case field.Name == "Name":
				continue
			case leaf.Kind() == reflect.Struct:
				visit(profile, leaf)
				continue
			case leaf.Kind() == reflect.Slice:
				leaf.Set(reflect.MakeSlice(leaf.Type(), 1, 1))
			case leaf.Kind() == reflect.Bool:
				leaf.SetBool(true)
			default:
				leaf.Set(reflect.ValueOf(1).Convert(leaf.Type()))
			}
			fields++
			if owners := slices.DeleteFunc(slices.Clone(keys()), func(k key) bool { return k.isZero(profile) }); len(owners) != 1 || owners[0].loosensWhen() == "" {
				t.Errorf("%s has %d keys, or no direction", field.Name, len(owners))
			}
			leaf.SetZero()
		}
	}
	profile := &Profile{}
	if visit(profile, reflect.ValueOf(profile).Elem()); fields != len(keys()) {
		t.Errorf("%d fields for %d keys", fields, len(keys()))
	}
}

func TestTheManualMatchesTheKeys(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join("..", "..", "docs", "configuration.md"))
	testkit.NoError(t, err)
	rows := map[string][]string{}
	for line := range strings.Lines(string(manual)) {
		if cells := strings.Split(strings.Trim(line, "| \n"), " | "); len(cells) == 5 && strings.HasPrefix(cells[0], "`") {
			rows[strings.Trim(cells[0], "`")] = cells
		}
	}
	if len(rows) != len(keys()) {
		t.Errorf("%d rows for %d keys", len(rows), len(keys()))
	}
	usual, production := parse(t, remote+bastion), parse(t, remote+"production = true\n"+bastion)
	exported := map[sharing]string{shared: "yes", personal: "on request", localFile: "no", localCommand: "no"}
	for _, k := range keys() {
		want := "`" + usual.show(&k) + "`"
		switch {
		case k.required:
			want = "required"
		case k.name == "ssh.host" || !usual.has(&k):
			want = "none"
		case k.name == "pii_rules":
			want = "the profile's name"
		case k.name != "production" && !k.same(usual, production):
			want += " (production `" + production.show(&k) + "`)"
		}
		row := rows[k.name]
		if row == nil || !strings.HasPrefix(row[1], want) || strings.Contains(row[1], "production") != strings.Contains(want, "production") ||
			row[2] != k.loosensWhen() || row[3] != exported[k.sharing] {
			t.Errorf("want the row | `%s` | %s | %s | %s |, got %q", k.name, want, k.loosensWhen(), exported[k.sharing], row)
		}
	}
	for i, block := range strings.Split(string(manual), "```toml\n")[1:] {
		example, _, _ := strings.Cut(block, "```")
		if err := CheckConfig(fmt.Sprint("example ", i+1), []byte(example)); err != nil {
			t.Error(err)
		}
	}
}

// FuzzConfig checks that whatever loads is written back, as TOML and as JSON, to the same policy.
func FuzzConfig(f *testing.F) {
	f.Add(remote + "production = true\nauto = 'full-auto'\nlimits.explain_cost_refuse = 1.5\n" + bastion)
	f.Add(local + "proxy_command = ['nc', \"it's\", '']\ndetectors = []\ncredentials_ttl = '1h1m1.5s'")
	f.Add("[profiles.'a.b']\nengine = 'sqlite'\npath = 'a \"b\"'\nallow_functions = ['A.b']")
	f.Fuzz(func(t *testing.T, config string) {
		profiles, err := parseConfig("f", []byte(config))
		if err != nil {
			return
		}
		rendered, err := appendProfiles(nil, profiles)
		testkit.NoError(t, err)
		again, err := parseConfig("rendered", rendered)
		if diff := cmp.Diff(profiles, again); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		for name, p := range profiles {
			encoded, err := json.Marshal(p.encode(everyKey))
			testkit.NoError(t, err)
			stored, err := (&approvedFile{Version: approvedFormat, Profile: encoded}).policy(name)
			if diff := cmp.Diff(New(*p, pii.Rules{}), stored); err != nil || diff != "" {
				t.Fatal(err, diff)
			}
		}
	})
}
