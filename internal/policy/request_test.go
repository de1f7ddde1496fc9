package policy

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
)

func TestParseRequest(t *testing.T) {
	for text, want := range map[string]string{
		"limits.max_rows=500":          "500",
		"LIMITS.Max_Rows=1_000 # more": "1000",
		"tier=WRITE":                   `"write"`,
		"tier='write'":                 `"write"`,
		"limits.lock_timeout=90s":      `"1m30s"`,
		"references=true":              "true",
		"allow_functions=b, a":         `["a", "b"]`,
		"detectors=[email]":            `["email"]`,
		"detectors=[]":                 "[]",
		"limits.max_rows=0":            "limits.max_rows: want a number from 1 to 1000000000",
		"limits.max_rows=5 for a job":  "limits.max_rows: want a whole number, without quotes or a point",
		"tier=writ":                    "tier: want read, write, ddl or admin",
		"tier=":                        "tier: give it a value",
		"tier=' '":                     "tier: give it a value",
		"max_rows=500":                 "there is no such key; did you mean limits.max_rows?",
		"limits.maxrows=500":           "there is no such key; did you mean limits.max_rows?",
		"alow=a.b.c":                   "there is no such key; did you mean allow?",
		"colour=hunter2":               "there is no such key; to leave",
	} {
		key, value, _ := strings.Cut(text, "=")
		request, err := ParseRequest(key, value)
		if err == nil && request.Value != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %q, %v; want %s", text, request.Value, err, want)
		}
	}
}

func TestNoProposalChangesTheTargetOrACommand(t *testing.T) {
	for _, k := range keys() {
		_, err := ParseRequest(k.name, "x")
		forbidden := k.part != guard || strings.HasSuffix(k.name, "_command") ||
			k.name == "production" || k.name == "pii_rules" || k.name == "second_person"
		if errors.Is(err, ErrHumanOnly) != forbidden {
			t.Errorf("%s: %v", k.name, err)
		}
	}
}

func preview(t *testing.T, k *Keeper, key, value string) (Request, *Change) {
	t.Helper()
	request, err := ParseRequest(key, value)
	testkit.NoError(t, err)
	change, err := k.Preview(request)
	testkit.NoError(t, err)
	return request, change
}

func accept(t *testing.T, k *Keeper, key, value string) error {
	t.Helper()
	request, change := preview(t, k, key, value)
	return k.Accept(request, change, "")
}

// wantSettled checks max_rows now, after a look at the files, and after a restart.
func wantSettled(t *testing.T, w *workspace, k *Keeper, maxRows int64, accepted ...string) {
	t.Helper()
	k.Poll()
	for _, k := range []*Keeper{k, w.open()} {
		got := k.InForce().Profile.Limits.MaxRows
		if got != maxRows || k.Pending() != nil || k.Refused() != nil || !slices.Equal(k.AcceptedKeys(), accepted) {
			t.Fatalf("max_rows is %d, accepted %q, pending %v, refused %v", got, k.AcceptedKeys(), k.Pending(), k.Refused())
		}
	}
}

func TestAnAcceptedKeyGoesIntoTheConfig(t *testing.T) {
	w := newWorkspace(t, local+"limits.max_rows = 50 # one screen\n", "")
	k, before := w.start(), w.read("config.toml")
	request, change := preview(t, k, "limits.max_rows", "500")
	wantLines(t, change, "loosens   limits.max_rows: 50 → 500")
	testkit.NoError(t, k.Accept(request, change, ""))
	wantSettled(t, w, k, 500)
	if w.read("config.toml") != strings.Replace(before, "50 #", "500 #", 1) {
		t.Errorf("the config became:\n%s", w.read("config.toml"))
	}
	if _, change := preview(t, k, "limits.max_rows", "500"); change != nil {
		t.Error("what is in force can be proposed")
	}
}

func TestASeparatedConsoleKeepsAnAcceptedKeyInItsState(t *testing.T) {
	w := newWorkspace(t, local, "")
	w.separated = true
	k, before := w.start(), w.read("config.toml")
	testkit.NoError(t, accept(t, k, "limits.max_rows", "500"))
	if w.read("config.toml") != before || k.ConfigFile() != "" {
		t.Error("the console writes in the workspace")
	}
	wantSettled(t, w, k, 500, "limits.max_rows = 500")
	w.write("config.toml", local+"auto.ddl = 'deny'\n")
	wantSettled(t, w, k, 500, "limits.max_rows = 500")
	if !k.Withdraw("limits.max_rows") || k.Withdraw("tier") {
		t.Error("the wrong key was withdrawn")
	}
	wantSettled(t, w, k, 200)

	// An edit of the key has the last word, and going back on the edit is a loosening like any other.
	testkit.NoError(t, accept(t, k, "limits.max_rows", "500"))
	w.write("config.toml", local+"auto.ddl = 'deny'\nlimits.max_rows = 100\n")
	wantSettled(t, w, k, 100)
	w.write("config.toml", local+"auto.ddl = 'deny'\n")
	wantLines(t, k.Poll().Pending, "loosens   limits.max_rows: 100 → 200")
}

func TestAnAcceptedKeyNeverHoldsBackAnEdit(t *testing.T) {
	w := newWorkspace(t, local, "")
	w.separated = true
	k := w.start()
	testkit.NoError(t, accept(t, k, "masked_writes", "literals"))
	w.write("config.toml", local+"production = true\n")
	k.Poll()
	if profile := k.InForce().Profile; !profile.Production || profile.MaskedWrites != MaskedWritesRefuse {
		t.Errorf("in force: %+v", profile)
	}
}

func TestAcceptingFollowsNoLink(t *testing.T) {
	w := newWorkspace(t, local, "")
	k, elsewhere := w.start(), w.home+"/elsewhere.toml"
	testkit.NoError(t, os.Rename(w.path("config.toml"), elsewhere))
	testkit.NoError(t, os.Symlink(elsewhere, w.path("config.toml")))
	if accept(t, k, "limits.max_rows", "500") == nil || strings.Contains(w.read(elsewhere), "500") {
		t.Error("the key was written through the link")
	}
	testkit.NoError(t, os.Rename(elsewhere, w.path("config.toml")))
	wantSettled(t, w, k, 500, "limits.max_rows = 500")
}

func TestAcceptingAppliesWhatWasShownAndNoMore(t *testing.T) {
	w := newWorkspace(t, local+"limits.max_session = '5m'\n", "")
	k := w.start()
	request, change := preview(t, k, "limits.max_session", "1h")
	wantLines(t, change, "loosens   limits.max_session: 5m → 1h", "loosens   limits.idle_timeout: 5m → 20m")
	w.auditErr = errors.New("disk full")
	if k.Accept(request, change, "") == nil || k.InForce() != change.From || k.AcceptedKeys() != nil {
		t.Error("it was applied with no record")
	}
	w.auditErr = nil
	w.write("config.toml", local+"limits.max_session = '5m'\ntier = 'admin'\n")
	testkit.NoError(t, k.Accept(request, change, ""))
	wantLines(t, k.Poll().Pending, "loosens   tier: read → admin")

	request, change = preview(t, k, "limits.max_rows", "500")
	w.write("config.toml", local+"limits.max_rows = 5\n")
	k.Poll()
	if !errors.Is(k.Accept(request, change, ""), errOutdated) {
		t.Error("an answer to another diff counted")
	}
}

func TestOnProductionAProposalTakesTheName(t *testing.T) {
	w := newWorkspace(t, local+"production = true\n", "")
	k := w.start()
	for _, request := range []Request{{Key: "tier", Value: `"write"`}, {Rules: pii.Rules{Allows: []pii.Pattern{"a.b.c"}}}} {
		change, err := k.Preview(request)
		testkit.NoError(t, err)
		if !errors.Is(k.Accept(request, change, "y"), errWrongName) || k.InForce() != change.From {
			t.Errorf("%v needed no name", request)
		}
		testkit.NoError(t, k.Accept(request, change, "dev"))
	}
	// Nor does an edit that the human has not approved make room for one.
	w.write("config.toml", local)
	k.Poll()
	if _, err := k.Preview(Request{Key: "masked_writes", Value: `"literals"`}); err == nil {
		t.Error("literals may be proposed on production")
	}
}

func TestASummaryShowsTheTargetAndAllThatLoosens(t *testing.T) {
	summary := func(config, rules string) (text string) {
		for _, line := range newWorkspace(t, config, rules).open().Pending().To.Summary() {
			text += line.Text + "\n"
		}
		return text
	}
	testkit.Contains(t, summary(local, ""), "read, and change nothing", "no hidden value steers", "No limit or rule is looser")
	testkit.Contains(t, summary(remote+`user = "app"
		database = "shop"
		tls = "disable"
		tier = "ddl"
		auto = "full-auto"
		detectors = []
		pii_rules = "other"
		notify_command = ["/bin/true", "a b"]
		limits.k_anonymity = 1
		limits.max_rows = 9
	`, ""), "rows and the schema", "even those that hidden values steer, and writes and schema changes", "No detector",
		"shop at ", "user = app", "tls = disable", "tier = ddl", "auto.unmask = auto", "pii_rules = other",
		`notify_command = "/bin/true" "a b"`, "limits.k_anonymity = 1", "at most 9 rows")
	testkit.Contains(t, summary(local, rule("allow", "*.*.*")), "allow *.*.* (shown in clear")
}

func TestNotifyCommandIsReviewedAndRestricted(t *testing.T) {
	w := newWorkspace(t, local, "")
	k := w.start()
	w.write("config.toml", local+"notify_command = ['/bin/true']")
	wantLines(t, k.Poll().Pending, `loosens   notify_command: "/bin/true" (new)`)
	testkit.NoError(t, k.Approve(k.Pending(), ""))
	w.write("config.toml", local+"notify_command = ['/bin/sh', '"+w.path("notify.sh")+"']")
	testkit.Contains(t, k.Poll().Problem.Error(), "notify_command", "inside the project")
	w.write("config.toml", local)
	wantLines(t, k.Poll().Applied, `tightens  notify_command: "/bin/true" (removed)`)
}
