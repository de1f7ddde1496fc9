package policy

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
)

// connections are alternatives; edits lists the values that any other key may take.
var (
	connections = []string{
		"engine = 'sqlite'\npath = 'a.db'", "engine = 'sqlite'\npath = 'b.db'",
		"engine = 'postgres'\nhost = 'localhost'", "engine = 'postgres'\nhost = 'db'", "engine = 'mysql'\nhost = 'db'", "engine = 'mysql'\nhost = '/s'",
	}
	edits = map[string][]string{
		"port": {"1", "2"}, "user": {"'a'", "'b'"}, "database": {"'a'", "'b'"},
		"credentials":     {"'ask'", "'keychain'", "'vault'\nvault_path = 'a'", "'vault'\nvault_path = 'b'", "'command'\npassword_command = ['a']", "'command'\npassword_command = ['b']"},
		"credentials_ttl": {"0", "'1m'", "'1h'"}, "tls": {"'disable'", "'prefer'", "'require'", "'verify-ca'", "'verify-full'"},
		"tls_ca": {"'/a'", "'/b'"}, "tls_cert": {"'/a'\ntls_key = '/a'", "'/a'\ntls_key = '/b'", "'/b'\ntls_key = '/b'"}, "tls_server_name": {"'a'", "'b'"},
		"ssh": {
			"{host = 'a', user = 'a', auth = 'agent'}", "{host = 'b', user = 'a', auth = 'agent'}", "{host = 'a', user = 'b', auth = 'agent', port = 2}",
			"{host = 'a', user = 'a', auth = 'agent', credentials = 'keychain'}", "{host = 'a', user = 'a', auth = 'key', key = '/a'}",
		},
		"notify_command": {"[]", "['a']", "['a', 'b']"},
		"proxy_command":  {"['a']", "['a', 'b']", "['a b']"},
		"tier":           {"'read'", "'write'", "'ddl'", "'admin'"}, "production": {"true", "false"}, "references": {"true", "false"},
		"second_person": {"true", "false"},
		"detectors":     {"[]", "['email']", "['card', 'us_ssn']"}, "allow_functions": {"[]", "['f']", "['g', 'h']", "['f', 'g']"}, "pii_rules": {"'dev'", "'other'"},
		"write_functions": {"'allowlist'", "'denylist'"}, "masked_writes": {"'refuse'", "'literals'"}, "auto.preset": {"'full-auto'"},
	}
	ruleColumns = []string{"s.t.a", "s.t.b", "s.t.*", "*.*.a", "s.u.a"}
	ruleForms   = []string{"mask", "mask/partial", "mask/email", "allow", "plain"}
)

func allEdits() map[string][]string {
	all := maps.Clone(edits)
	for _, action := range actions {
		all["auto."+string(action)] = []string{"'deny'", "'ask'", "'auto'"}
	}
	for field := range reflect.TypeFor[Limits]().Fields() {
		values := []string{"0", "1", "8", "50", "5000000"}
		if field.Type.Name() == "Duration" {
			values = []string{"0", "'1m'", "'15m'", "'3h'", "'24h'"}
		}
		all["limits."+field.Tag.Get("json")] = values
	}
	return all
}

// widened names the ways in which now gives more than approved. It is written
// from the meaning of each field, without the table of keys.
func widened(approved, now *Policy) (ways []string) {
	check := func(name string, wider bool) {
		if wider {
			ways = append(ways, name)
		}
	}
	later := func(order string, old, current any) bool {
		words := strings.Fields(order)
		return slices.Index(words, reflect.ValueOf(current).String()) > slices.Index(words, reflect.ValueOf(old).String())
	}
	a, n := approved.Profile, now.Profile
	check("notify_command", n.NotifyCommand != nil && !slices.Equal(n.NotifyCommand, a.NotifyCommand))
	check("tier", n.Tier > a.Tier)
	check("production", a.Production && !n.Production)
	check("second_person", a.SecondPerson && !n.SecondPerson)
	check("references", n.References && !a.References)
	check("tls", later("verify-full verify-ca require prefer disable", a.TLS, n.TLS))
	check("write_functions", later("allowlist denylist", a.WriteFunctions, n.WriteFunctions))
	check("masked_reads", later("refuse review", a.MaskedReads, n.MaskedReads))
	check("masked_writes", later("refuse literals", a.MaskedWrites, n.MaskedWrites))
	check("credentials", n.Credentials != a.Credentials && n.Credentials != "ask" || n.SSH.Credentials != a.SSH.Credentials && n.SSH.Credentials != "ask")
	check("credentials_ttl", a.CredentialsTTL != 0 && (n.CredentialsTTL == 0 || n.CredentialsTTL > a.CredentialsTTL))
	check("detectors", slices.ContainsFunc(a.Detectors, func(d pii.Detector) bool { return !slices.Contains(n.Detectors, d) }))
	check("allow_functions", slices.ContainsFunc(n.AllowFunctions, func(f string) bool { return !slices.Contains(a.AllowFunctions, f) }))
	for field, old := range reflect.ValueOf(a.Auto).Fields() {
		check(field.Name, later("deny ask auto", old.String(), reflect.ValueOf(n.Auto).FieldByName(field.Name).String()))
	}
	for field := range reflect.TypeFor[Limits]().Fields() {
		room := func(limits Limits) float64 {
			value := reflect.ValueOf(limits).FieldByName(field.Name).Convert(reflect.TypeFor[float64]()).Float()
			switch {
			case field.Name == "KAnonymity" || field.Name == "TicketWindow":
				return -value
			case field.Name == "ExplainCostRefuse" && value == 0:
				return math.Inf(1)
			}
			return value
		}
		check(field.Name, room(n.Limits) > room(a.Limits))
	}
	// No other field may move at all.
	n.Tier, n.Production, n.References, n.TLS, n.WriteFunctions, n.MaskedWrites = a.Tier, a.Production, a.References, a.TLS, a.WriteFunctions, a.MaskedWrites
	n.SecondPerson = a.SecondPerson
	n.Credentials, n.SSH.Credentials, n.CredentialsTTL = a.Credentials, a.SSH.Credentials, a.CredentialsTTL
	n.Detectors, n.AllowFunctions, n.Auto, n.Limits = a.Detectors, a.AllowFunctions, a.Auto, a.Limits
	n.MaskedReads, n.NotifyCommand = a.MaskedReads, a.NotifyCommand
	check("target", !reflect.DeepEqual(a, n))

	oldRules, newRules := approved.Rules.Compile(), now.Rules.Compile()
	for _, name := range []catalog.ColumnName{{Schema: "s", Table: "t", Column: "a"}, {Schema: "s", Table: "t", Column: "b"}, {Schema: "s", Table: "t", Column: "c"}, {Schema: "s", Table: "u", Column: "a"}, {Schema: "x", Table: "u", Column: "a"}} {
		old, current := oldRules.Ruling(name), newRules.Ruling(name)
		check(name.String(), current.Mask != old.Mask && current.Mask != catalog.MaskRedact ||
			current.AllowExact && !old.AllowExact || current.AllowWildcard && !old.AllowWildcard || current.Plain && !old.Plain)
	}
	return ways
}

// editor changes the files as an agent might.
type editor struct {
	w          *workspace
	edits      map[string][]string
	connection string
	values     map[string]string
}

func (e *editor) config() string {
	config := "[profiles.dev]\n" + e.connection + "\n"
	for _, name := range slices.Sorted(maps.Keys(e.values)) {
		config += name + " = " + e.values[name] + "\n"
	}
	return config
}

// editConfig keeps only the edits that load, so that runs are not wasted on invalid files.
func (e *editor) editConfig(t *rapid.T) {
	for range rapid.IntRange(1, 6).Draw(t, "edits") {
		connection, values := e.connection, maps.Clone(e.values)
		// Sampling favours the first of a list; the remainder of a large number does not.
		names := slices.Sorted(maps.Keys(e.edits))
		name := names[rapid.Uint32().Draw(t, "key")%uint32(len(names))]
		switch rapid.IntRange(0, 7).Draw(t, "how") {
		case 6:
			e.connection = rapid.SampledFrom(connections).Draw(t, "connection")
		case 7:
			delete(e.values, name)
		default:
			e.values[name] = rapid.SampledFrom(e.edits[name]).Draw(t, name)
		}
		if CheckConfig("", []byte(e.config())) != nil {
			e.connection, e.values = connection, values
		}
	}
	e.w.write("config.toml", e.config())
}

func (e *editor) editRules(t *rapid.T) {
	var file string
	for range rapid.IntRange(0, 4).Draw(t, "rules") {
		kind, mode, _ := strings.Cut(rapid.SampledFrom(ruleForms).Draw(t, "form"), "/")
		if file += rule(kind, rapid.SampledFrom(ruleColumns).Draw(t, "column")); mode != "" {
			file += "mode = '" + mode + "'\n"
		}
	}
	e.w.write("pii/"+rapid.SampledFrom([]string{"dev", "other"}).Draw(t, "set")+".toml", file)
}

func TestNoEditWidensAccessWithoutReview(t *testing.T) {
	w := newWorkspace(t, local, "")
	rapid.Check(t, func(t *rapid.T) {
		testkit.NoError(w.t, errors.Join(os.RemoveAll(w.home+"/state"), os.RemoveAll(w.path("pii"))))
		w.separated, w.records = rapid.Bool().Draw(t, "separated"), nil
		e := &editor{w: w, edits: allEdits(), connection: connections[3], values: map[string]string{}}
		e.editConfig(t)
		e.editRules(t)
		k := w.start()
		before := k.InForce()
		t.Repeat(map[string]func(*rapid.T){
			"edit the config": e.editConfig,
			"edit more":       e.editConfig,
			"edit the rules":  e.editRules,
			"restart": func(*rapid.T) {
				if restarted, err := w.tryOpen(); err == nil {
					k = restarted
				}
			},
			"cut the config": func(t *rapid.T) {
				w.write("config.toml", e.config()[:rapid.IntRange(0, len(e.config())).Draw(t, "cut")])
			},
			"add a mask": func(t *rapid.T) { _, _ = k.AddMask(pii.Pattern(rapid.SampledFrom(ruleColumns).Draw(t, "column"))) },
			"review": func(t *rapid.T) {
				shown := k.Pending()
				switch {
				case shown == nil:
				case rapid.Bool().Draw(t, "yes"):
					testkit.NoError(w.t, k.Approve(shown, "dev"))
					before = shown.To
				default:
					testkit.NoError(w.t, k.Refuse(shown))
				}
			},
			"": func(t *rapid.T) {
				k.Poll()
				now := k.InForce()
				if ways := widened(before, now); ways != nil {
					t.Fatalf("widened without review: %v", ways)
				}
				before = now
				if stored, _, err := loadApproved(w.project, "dev"); err != nil || !reflect.DeepEqual(stored, now) {
					t.Fatalf("stored %+v (%v), in force %+v", stored, err, now)
				}
				if waiting := cmp.Or(k.Pending(), k.Refused()); waiting == nil && now.Fingerprint != k.proposed.Fingerprint || waiting != nil && !waiting.Loosens() {
					t.Fatalf("a change is neither in force nor a loosening that waits: %v", diffPolicies(now, k.proposed.Policy))
				}
			},
		})
	})
}

// Every pair of values of one key, so that no direction depends on the luck of a draw.
func TestEachKeyLoosensExactlyWhenItWidens(t *testing.T) {
	compared := map[string]bool{}
	groups := [][]string{connections}
	for name, values := range allEdits() {
		group := []string{connections[3]}
		for _, value := range values {
			group = append(group, connections[3]+"\n"+name+" = "+value)
		}
		groups = append(groups, group)
	}
	for _, group := range groups {
		var policies []*Policy
		for _, config := range group {
			if profiles, err := parseConfig("", []byte("[profiles.dev]\n"+config)); err == nil {
				policies = append(policies, New(*profiles["dev"], pii.Rules{}))
			}
		}
		for _, from := range policies {
			for _, to := range policies {
				differences := diffPolicies(from, to)
				if anyLoosens(differences) != (widened(from, to) != nil) || (differences == nil) != (from.Fingerprint == to.Fingerprint) {
					t.Errorf("%v: widens %v", differences, widened(from, to))
				}
				for _, d := range differences {
					compared[d.Subject] = true
				}
			}
		}
	}
	for _, k := range keys() {
		if !compared[k.name] {
			t.Errorf("%s is never edited", k.name)
		}
	}
}
