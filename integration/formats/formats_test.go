package formats

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/hub/gateway"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/internal/testkit"
)

var profiles = []string{"prod", "dev", "file"}

func sample(name string) []byte {
	return testkit.Must(os.ReadFile(filepath.Join("testdata", "1", name)))
}

// installed is a project and an account that hold the samples. It maps each to its place.
type installed struct {
	project files.Project
	places  map[string]files.Path
}

func install(t *testing.T) installed {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("LOCKSQL_PII_DIR", "")
	project := testkit.Must(files.ProjectAt(t.TempDir()))
	places := map[string]files.Path{
		"config.toml":    {Base: project.Root, Name: ".locksql/config.toml"},
		"shop.toml":      {Base: project.Root, Name: ".locksql/pii/shop.toml"},
		"locks.toml":     {Base: project.Root, Name: ".lockfamily/locks.toml"},
		"audit.log":      testkit.Must(files.StateFile("audit.log")),
		"audit.log.head": testkit.Must(files.StateFile("audit.log.head")),
	}
	for _, name := range profiles {
		places["approved-"+name+".json"] = testkit.Must(files.StateFile("approved", project.StateID()+"-"+name+".json"))
	}
	for name, place := range places {
		testkit.NoError(t, place.Write(sample(name), 0o600))
	}
	return installed{project, places}
}

func (i installed) open(profile string) (*policy.Keeper, error) {
	return policy.Open(policy.Options{Project: i.project, Profile: profile, Audit: func(audit.Record) error { return nil }})
}

func TestStateKeepsItsPlace(t *testing.T) {
	if got := (files.Project{Root: "/srv/shop"}).StateID(); got != "e7c7ea0ba435fd310e06a812a878b49a" {
		t.Errorf("the state of /srv/shop moved to %s", got)
	}
}

func TestATokenKeepsItsHashAndItsBounds(t *testing.T) {
	data := server.Data(t.TempDir())
	testkit.NoError(t, data.File("tokens.json").Write(sample("tokens.json"), 0o600))
	once, created := sha256.Sum256([]byte("lsq_sample")), time.Date(2026, 3, 1, 14, 0, 0, 0, time.UTC)
	want := []gateway.Token{{
		Name: "nightly", Owner: "alice", Hash: sha256.Sum256(once[:]), Locks: []string{"sql-dev"},
		Created: created, Expires: created.AddDate(0, 0, 90),
	}}
	if diff := cmp.Diff(want, testkit.Must(gateway.TokensOf(data).List())); diff != "" {
		t.Error(diff)
	}
	newer := bytes.Replace(sample("tokens.json"), []byte(`"version": 1`), []byte(`"version": 2`), 1)
	testkit.NoError(t, data.File("tokens.json").Write(newer, 0o600))
	if err := gateway.TokensOf(data).Revoke("nightly"); !errors.Is(err, files.ErrNewer) {
		t.Errorf("a newer file gives %v", err)
	}
}

func TestAnApprovedPolicyStaysApproved(t *testing.T) {
	i := install(t)
	for _, name := range profiles {
		keeper := testkit.Must(i.open(name))
		profile := keeper.InForce().Profile
		if len(edits(keeper)) > 0 || keeper.MustTypeName() || keeper.InForce().Rules.Len() != 7 {
			t.Errorf("%s: %+v, with rules %v", name, keeper.Started(), keeper.InForce().Rules)
		}
		if profile.MaskedReads != policy.MaskedReadsRefuse || profile.Auto.Heavy != policy.RuleDeny ||
			profile.Limits.LongTimeout != profile.Limits.StatementTimeout || keeper.Pending() == nil {
			t.Errorf("%s took a new default with no review: %+v", name, profile)
		}
	}
}

// edits names what waits for review, apart from the defaults that later releases brought.
func edits(keeper *policy.Keeper) (subjects []string) {
	if keeper.Pending() == nil {
		return nil
	}
	for _, difference := range keeper.Pending().Differences {
		if !difference.NewDefault {
			subjects = append(subjects, difference.Subject)
		}
	}
	return subjects
}

// An approved policy that lacks a key is what a release that adds the key will find.
func TestAKeyThatCameAfterTheApprovalLoosensOnlyByReview(t *testing.T) {
	for key, subject := range map[string]string{
		"references": "references", "write_functions": "write_functions", "connect": "auto.connect", "tier": "tier",
	} {
		i := install(t)
		older := regexp.MustCompile(`"`+key+`": [^,\n]+,|,\s*"`+key+`": [^,\n]+\n`).ReplaceAll(sample("approved-prod.json"), nil)
		testkit.NoError(t, i.places["approved-prod.json"].Write(older, 0o600))
		keeper := testkit.Must(i.open("prod"))
		if !slices.Equal(edits(keeper), []string{subject}) || keeper.Pending().First() {
			t.Errorf("without %s, this waits: %+v", key, keeper.Pending())
		}
	}
}

func TestAnExportImportsWhole(t *testing.T) {
	i := install(t)
	// The same profile, with the defaults of keys that came after the export.
	want := testkit.Must(i.open("prod")).Pending().To
	i.project = testkit.Must(files.ProjectAt(t.TempDir()))
	plan := testkit.Must(policy.PlanImport("export.json", sample("export.json"), policy.ImportOptions{Scope: i.project, AllowLoosen: true, Local: []string{
		"prod.tls_ca=/etc/ssl/shop/ca.pem", "prod.tls_cert=/etc/ssl/shop/client.pem", "prod.tls_key=/etc/ssl/shop/client.key", "prod.ssh.key=~/.ssh/id_ed25519",
	}}))
	testkit.NoError(t, plan.Apply(func(audit.Record) error { return nil }))
	if diff := cmp.Diff(want, testkit.Must(i.open("prod")).Pending().To); diff != "" {
		t.Error(diff)
	}
}

func TestALogIsReadWholeAndContinued(t *testing.T) {
	path := install(t).places["audit.log"].String()
	unreadable := testkit.Must(audit.Select(path, audit.Filter{}, func(line []byte) error {
		var stored, read map[string]any
		err := errors.Join(json.Unmarshal(line, &stored), json.Unmarshal(testkit.Must(json.Marshal(testkit.Must(audit.ParseEntry(line)))), &read))
		for _, frame := range []string{"v", "ts", "prev_hash", "hash"} {
			read[frame] = stored[frame]
		}
		if diff := cmp.Diff(stored, read); diff != "" {
			t.Error(diff)
		}
		return err
	}))
	if report := testkit.Must(audit.Verify("", path)); !report.OK || unreadable > 0 || report.Checkpoint != 3 {
		t.Errorf("%d lines unread, %+v", unreadable, report)
	}
	log := testkit.Must(audit.OpenDefault())
	testkit.NoError(t, errors.Join(log.Append(audit.Record{Event: audit.Logout}), log.Close()))
	if report := testkit.Must(audit.Verify("", path)); !report.OK || report.Records != 4 {
		t.Errorf("%+v", report)
	}
}

func TestLocksAndSystemSettings(t *testing.T) {
	if locks := testkit.Must(workspace.Read(install(t).project)); !cmp.Equal(locks, workspace.Locks{"shop": "prod"}) {
		t.Errorf("%v", locks)
	}
	if c := testkit.Must(system.Parse(sample("system.toml"))); c.ServiceUser != "gate" || c.ClientGroup != "agents" || c.SocketDir != "/run/gate" || len(c.AllowedUIDs) != 1 || !c.RefuseX11 {
		t.Errorf("%+v", c)
	}
}

func TestANewerFormatIsNamedAndLeftAlone(t *testing.T) {
	later := strings.NewReplacer("version = 1", "version = 2\nadded = 1", `"version": 1`, `"version": 2, "name": []`, `"version":1`, `"version":2,"seq":[]`, `{"v":1`, `{"v":2`)
	openPolicy := func(i installed) error { _, err := i.open("prod"); return err }
	verify := func(i installed) error { _, err := audit.Verify("", i.places["audit.log"].String()); return err }
	show := func(i installed) error {
		_, err := audit.Select(i.places["audit.log"].String(), audit.Filter{}, func([]byte) error { return nil })
		return err
	}
	for name, open := range map[string]func(installed) error{
		"config.toml": openPolicy, "shop.toml": openPolicy, "approved-prod.json": openPolicy, "audit.log": show, "audit.log.head": verify,
	} {
		i, newer := install(t), []byte(later.Replace(string(sample(name))))
		testkit.NoError(t, i.places[name].Write(newer, 0o600))
		if err := open(i); err == nil || !strings.Contains(err.Error(), "a newer locksql") || !bytes.Equal(testkit.Must(i.places[name].Read()), newer) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
