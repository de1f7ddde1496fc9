package policy

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
)

func TestFirstStartAndRestart(t *testing.T) {
	w := newWorkspace(t, local, rule("mask", "a.b.c"))
	k := w.open()
	if lines := k.Pending().Lines(); k.InForce() != nil || !k.Pending().First() || lines[len(lines)-1].Text != "mask a.b.c: redact" {
		t.Fatalf("in force %v, lines %v", k.InForce(), lines)
	}
	if _, err := k.AddMask("a.b.d"); err == nil {
		t.Error("a rule was added before the first review")
	}
	testkit.NoError(t, k.Approve(k.Pending(), ""))
	if again := w.open(); again.Pending() != nil || again.InForce().Fingerprint != k.InForce().Fingerprint {
		t.Error("an unchanged policy asks again")
	}

	w.write("config.toml", local+"tier = 'write'\nlimits.max_rows = 5")
	k = w.open()
	wantLines(t, k.Started().Applied, "tightens  limits.max_rows: 200 → 5")
	wantLines(t, k.Pending(), "loosens   tier: read → write")
}

func TestAMixedEditTightensAtOnce(t *testing.T) {
	w := newWorkspace(t, local+"detectors = ['email']", rule("mask", "a.b.old")+rule("allow", "a.b.open"))
	k := w.start()
	w.write("config.toml", local+"detectors = ['card']\nproduction = false\nauto.ddl = 'deny'")
	w.write("pii/dev.toml", rule("mask", "a.b.new")+"mode = 'email'\n"+rule("plain", "a.b.n"))
	update := k.Poll()
	wantLines(t, update.Applied,
		"tightens  detectors: [email] → [card, email]",
		"tightens  auto.ddl: ask → deny",
		"tightens  mask a.b.new: redact (new)",
		"tightens  allow a.b.open: shown in clear, with no detector (removed)")
	wantLines(t, update.Pending,
		"loosens   detectors: [card, email] → [card]",
		"loosens   mask a.b.new: redact → email",
		"loosens   plain a.b.n: may steer reads that nobody sees (new)",
		"loosens   mask a.b.old: redact (removed)")
	if k.Poll() != (Update{}) || k.InForce() != update.Applied.To {
		t.Error("a second look found more, or the tightening is not in force")
	}
	testkit.NoError(t, k.Approve(update.Pending, ""))
	var decisions []string
	for _, record := range w.records {
		decisions = append(decisions, record.Decision)
	}
	if k.Pending() != nil || k.InForce() != update.Pending.To || strings.Join(decisions, " ") != "approved tightened pending approved" {
		t.Errorf("pending %v, decisions %v", k.Pending(), decisions)
	}
}

func TestTheConnectionChangesAsAWhole(t *testing.T) {
	w := newWorkspace(t, local, "")
	k := w.start()
	w.write("config.toml", remote)
	if update := k.Poll(); update.Applied != nil || !update.Pending.AltersConnection() {
		t.Errorf("the new host's tls was applied to the old host: %+v", update)
	}
	w.write("config.toml", local+"tls = 'require'")
	if update := k.Poll(); !update.Applied.AltersConnection() || k.Pending() != nil {
		t.Errorf("a stricter tls: %+v", update)
	}
}

func TestOnlyWhatWasShownIsApproved(t *testing.T) {
	w := newWorkspace(t, local, "")
	k := w.start()
	w.write("config.toml", local+"tier = 'write'")
	shown := k.Poll().Pending

	w.write("config.toml", local+"tier = 'admin'")
	k.Poll()
	if err := k.Approve(shown, ""); !errors.Is(err, errOutdated) || k.InForce().Profile.Tier != syntax.TierRead {
		t.Fatalf("%v, tier %s", err, k.InForce().Profile.Tier)
	}

	// A tightening during the review is kept, and an edit that no poll has seen is not taken.
	w.write("config.toml", local+"tier = 'write'\nlimits.max_rows = 5")
	k.Poll()
	w.write("config.toml", local+"tier = 'admin'")
	testkit.NoError(t, k.Approve(shown, ""))
	if p := k.InForce().Profile; p.Tier != syntax.TierWrite || p.Limits.MaxRows != 5 {
		t.Errorf("tier %s, max_rows %d", p.Tier, p.Limits.MaxRows)
	}
}

func TestARefusalStandsUntilSomethingNewIsAsked(t *testing.T) {
	w := newWorkspace(t, local, "")
	k := w.start()
	w.write("config.toml", local+"tier = 'write'")
	testkit.NoError(t, k.Refuse(k.Poll().Pending))
	_, err := k.AddMask("a.b.c")
	testkit.NoError(t, err)
	if k.Poll(); k.Pending() != nil {
		t.Error("a refused change blocks again")
	}
	wantLines(t, k.Refused(), "loosens   tier: read → write")
	w.write("config.toml", local+"tier = 'write'\nreferences = true")
	wantLines(t, k.Poll().Pending, "loosens   tier: read → write", "loosens   references: false → true")
}

func TestBadFilesLeaveThePolicyInForce(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(w *workspace)
		want  string
	}{
		"cut config":   {func(w *workspace) { w.write("config.toml", local[:30]) }, "config.toml:2:"},
		"empty config": {func(w *workspace) { w.write("config.toml", "") }, "no profile"},
		"bad rules":    {func(w *workspace) { w.write("pii/dev.toml", "[[mask]]\ncolum = 1") }, "dev.toml:2: mask.1.colum"},
		"stray rules":  {func(w *workspace) { w.write("pii.toml", "") }, "move its rules to"},
		"link": {func(w *workspace) {
			testkit.NoError(w.t, errors.Join(os.Rename(w.path("pii"), w.path("real")), os.Symlink("real", w.path("pii"))))
		}, "symbolic link"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, local, rule("allow", "a.b.c"))
			k := w.start()
			before := k.InForce()
			test.spoil(w)
			if update := k.Poll(); update.Problem == nil || !strings.Contains(update.Problem.Error(), test.want) || k.InForce() != before {
				t.Errorf("%+v", update)
			}
			if k.Poll() != (Update{}) || k.Problem() == nil {
				t.Error("the problem was told twice, or forgotten")
			}
			if _, err := w.tryOpen(); err == nil {
				t.Error("a console would start")
			}
		})
	}
}

func TestAValidHalfOfAFileIsNotTaken(t *testing.T) {
	w := newWorkspace(t, local+"tier = 'write'", "")
	k := w.start()
	w.write("config.toml", local)
	k.settle = func() { w.write("config.toml", local+"tier = 'write' # saved") }
	if first, second := k.Poll(), k.Poll(); first != (Update{}) || second != (Update{}) {
		t.Errorf("%+v, then %+v", first, second)
	}
}

func TestFailuresNeverWidenNorHoldBackATightening(t *testing.T) {
	for name, fail := range map[string]func(w *workspace) (mend func()){
		"audit": func(w *workspace) func() {
			w.auditErr = errors.New("disk full")
			return func() { w.auditErr = nil }
		},
		"saving": func(w *workspace) func() {
			dir := filepath.Join(w.home, "state", "locksql", "approved")
			testkit.NoError(w.t, errors.Join(os.Rename(dir, dir+".away"), os.WriteFile(dir, nil, 0o600)))
			return func() { testkit.NoError(w.t, errors.Join(os.Remove(dir), os.Rename(dir+".away", dir))) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, local, "")
			k := w.start()
			mend := fail(w)
			w.write("config.toml", local+"tier = 'write'\nlimits.max_rows = 5")
			if update := k.Poll(); update.Problem == nil || k.Approve(update.Pending, "") == nil {
				t.Errorf("no failure was reported: %+v", update)
			}
			if _, err := k.AddRules(pii.Rules{Masks: []pii.Mask{{Column: "a.b.m"}}, Allows: []pii.Pattern{"a.b.open"}}); err == nil {
				t.Error("AddRules reported no failure")
			}
			mend()
			k.Poll()
			stored, _, err := loadApproved(w.project, "dev")
			testkit.NoError(t, err)
			for _, p := range []*Policy{k.InForce(), stored} {
				if p.Profile.Tier != syntax.TierRead || p.Profile.Limits.MaxRows != 5 || len(p.Rules.Masks) != 1 || len(p.Rules.Allows) != 0 {
					t.Errorf("%+v", p)
				}
			}
			wantLines(t, k.Pending(), "loosens   tier: read → write")
		})
	}
}

func TestTheProductionName(t *testing.T) {
	w := newWorkspace(t, local, "")
	k := w.start()
	w.write("config.toml", local+"production = true")
	if !k.Poll().Applied.RepeatsStartChecks() || !k.MustTypeName() || !errors.Is(k.ConfirmName("prod"), errWrongName) || !w.open().MustTypeName() {
		t.Fatal("turning production on does not ask for the name")
	}
	testkit.NoError(t, k.ConfirmName("dev"))
	w.write("config.toml", local+"production = true\nlimits.max_rows = 5")
	if k = w.open(); k.MustTypeName() {
		t.Error("a tightened restart asks for the name")
	}
	w.write("config.toml", local)
	leaving := k.Poll().Pending
	if err := k.Approve(leaving, "y"); !errors.Is(err, errWrongName) || !k.InForce().Profile.Production {
		t.Errorf("production was left without the name: %v", err)
	}
	testkit.NoError(t, k.Approve(leaving, "dev"))
	w.write("config.toml", local+"production = true")
	if !w.open().MustTypeName() {
		t.Error("the name typed to leave production counts for coming back")
	}
}

func TestAddedRulesApplyNoUnconfirmedEdit(t *testing.T) {
	w := newWorkspace(t, local, rule("mask", "a.b.old"))
	k := w.start()
	const edit = "# mine\n[[allow]]\ncolumn = '*.*.*'\n"
	w.write("pii/dev.toml", edit)
	change, err := k.AddMask("a.b.new")
	if err != nil || change.Loosens() {
		t.Fatal(change, err)
	}
	if change, err = k.AddRules(pii.Rules{Plains: []pii.Pattern{"a.b.n"}}); err != nil || !change.Loosens() {
		t.Fatal(change, err)
	}
	if k.Pending() != nil || k.InForce().Rules.Len() != 3 || !strings.HasPrefix(w.read("pii/dev.toml"), edit) {
		t.Errorf("in force %+v, file:\n%s", k.InForce().Rules, w.read("pii/dev.toml"))
	}
	wantLines(t, k.Poll().Pending, "loosens   allow *.*.*: shown in clear, with no detector (new)", "loosens   mask a.b.old: redact (removed)")
}

func TestAMaskHoldsWhenItsFileCannotBeWritten(t *testing.T) {
	w := newWorkspace(t, local, "")
	k := w.start()
	w.write("pii/dev.toml", "[[mask")
	if change, err := k.AddMask("a.b.c"); change == nil || err == nil || w.read("pii/dev.toml") != "[[mask" {
		t.Fatal(change, err)
	}
	w.write("pii/dev.toml", "")
	if k.Poll(); k.Pending() != nil || len(k.InForce().Rules.Masks) != 1 {
		t.Errorf("pending %v, rules %+v", k.Pending(), k.InForce().Rules)
	}
}

func TestAConsoleWithItsOwnRuleSets(t *testing.T) {
	for name, arrange := range map[string]func(w *workspace){
		"separated":       func(w *workspace) { w.separated = true },
		"LOCKSQL_PII_DIR": func(w *workspace) { w.t.Setenv("LOCKSQL_PII_DIR", w.home+"/volume") },
	} {
		t.Run(name, func(t *testing.T) {
			seed := rule("mask", "a.b.seed") + rule("plain", "a.b.n")
			w := newWorkspace(t, local, seed)
			arrange(w)
			k := w.start()
			_, err := k.AddRules(pii.Rules{Allows: []pii.Pattern{"a.b.accepted"}})
			testkit.NoError(t, err)
			if k.Poll() != (Update{}) || w.read("pii/dev.toml") != seed || !strings.Contains(w.read(k.RuleFile()), "a.b.seed") {
				t.Fatalf("the workspace was written, or the copy was not seeded:\n%s", w.read(k.RuleFile()))
			}

			w.write("pii/dev.toml", rule("mask", "a.b.more")+rule("allow", "*.*.*"))
			update := k.Poll()
			wantLines(t, update.Applied, "tightens  mask a.b.more: redact (new)")
			if k.Pending() != nil || !strings.Contains(update.Notice, k.RuleFile()) || w.open().Started().Notice == "" {
				t.Errorf("%+v", update)
			}

			w.write(k.RuleFile(), strings.Replace(w.read(k.RuleFile()), "a.b.seed", "a.b.more", 1))
			wantLines(t, k.Poll().Pending, "loosens   mask a.b.seed: redact (removed)")
		})
	}
}

func TestASeparatedConsoleTakesNoKeyFromTheWorkspace(t *testing.T) {
	for file, accepted := range map[string]bool{"~/ca.pem": true, "~/app/ca.pem": false, "ca.pem": false} {
		w := newWorkspace(t, remote+"tls_ca = '"+file+"'", "")
		w.open()
		w.separated = true
		if _, err := w.tryOpen(); (err == nil) != accepted {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestApprovalsAreKeptApart(t *testing.T) {
	w := newWorkspace(t, local, "")
	w.start()
	if other, _, err := loadApproved(files.Project{Root: w.home}, "dev"); other != nil || err != nil {
		t.Errorf("another project has %v, %v", other, err)
	}
	path, _ := approvedPath(w.project, "dev")
	w.write(path.String(), strings.Replace(w.read(path.String()), `"version": 1`, `"version": 2`, 1))
	if _, err := w.tryOpen(); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer approval: %v", err)
	}
}

func TestConcurrentUseLosesNoMask(t *testing.T) {
	w := newWorkspace(t, local, "")
	k := w.start()
	var group sync.WaitGroup
	for _, column := range strings.Fields("a b c d e f g h") {
		group.Go(func() {
			if _, err := k.AddMask(pii.Pattern("s.t." + column)); err != nil || k.Poll() != (Update{}) || k.Pending() != nil {
				t.Error(column, err)
			}
		})
	}
	group.Wait()
	if again := w.open(); len(again.InForce().Rules.Masks) != 8 || again.Pending() != nil {
		t.Errorf("%+v", again.InForce().Rules)
	}
}

func TestPaddingHidesNothingFromTheReviewOrTheLog(t *testing.T) {
	w := newWorkspace(t, local, rule("mask", "a.b.c"))
	k := w.start()
	rules := rule("allow", "*.*.*")
	for i := range 500 {
		rules += rule("plain", "a.b.c"+strconv.Itoa(i))
	}
	w.write("pii/dev.toml", rules)
	w.write("config.toml", local+"tier = 'admin'")
	const want = "in all, this loosens: tier: read → admin; masks removed or partly shown: 1 (0 with a wildcard); " +
		"allow rules: 1 (1 with a wildcard); plain rules: 500 (0 with a wildcard)"
	lines := k.Poll().Pending.Lines()
	logged := w.records[len(w.records)-1].Changes
	if len(lines) != 504 || lines[503].Text != want || len(logged) != 201 || logged[200] != want {
		t.Errorf("%d lines end with %q; %d are logged", len(lines), lines[len(lines)-1].Text, len(logged))
	}
}
