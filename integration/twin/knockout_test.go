package twin

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
)

var knockouts = flag.Bool("knockouts", false, "rebuild the product without each rule of testdata/knockouts.txt, and expect a leak")

// A policy can undo what lineage and the inert test do, with no rebuild.
func TestTwinsNoticeADoctoredPolicy(t *testing.T) {
	inprocess.Home(t)
	server := servers.Get(t, catalog.SQLite)
	all := shops{original: createShop(t, server, original), unrelated: createShop(t, server, unrelated)}
	for name, how := range map[string]setup{
		"a view loses its mask":             {rules: shopRules + drive.Rules("allow", "main.v.x")},
		"a generated column loses its mask": {rules: shopRules + drive.Rules("allow", "main.people.folded")},
		"an unvetted column may steer":      {rules: shopRules + drive.Rules("plain", "main.orders.memo", "main.customers.note")},
		"probes need no human":              {settings: `auto.probe = "auto"`},
	} {
		t.Run(name, func(t *testing.T) {
			total := all.twins(t, unrelated, how).compare(4000, 1, newGenerator(t, server.Engine, *seed).reads)
			if len(total.leaks) == 0 {
				t.Fatalf("no leak was noticed in %s", total)
			}
			t.Logf("noticed within %d statements", total.sent)
		})
	}
}

var leakReport = regexp.MustCompile(`the masked value \S+ was shown|the (answers|rows) differ`)

func TestTwinsNoticeAMissingRule(t *testing.T) {
	if !*knockouts {
		t.Skip("this rebuilds the product for each rule: pass -knockouts")
	}
	for _, line := range readLines(t, "knockouts.txt", "") {
		parts := strings.Split(line, " ¦ ")
		engine, file, rule, replacement := parts[0], parts[1], parts[2], parts[3]
		t.Run(rule, func(t *testing.T) {
			overlay := overlayWith(t, file, rule, replacement)
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, "-failfast", "-run", "TestTwins$/"+engine, ".", "-statements", "3000").CombinedOutput()
			if !leakReport.Match(output) {
				t.Fatalf("no leak was noticed:\n%s", output)
			}
			t.Logf("%s", leakReport.Find(output))
		})
	}
}

// overlayWith writes a build overlay in which one piece of a file is replaced.
func overlayWith(t *testing.T, file, old, replacement string) string {
	path, _ := filepath.Abs("../../" + file)
	source, err := os.ReadFile(path)
	if strings.Count(string(source), old) != 1 {
		t.Fatalf("%s does not hold the rule exactly once (%v)", file, err)
	}
	changed, overlay := filepath.Join(t.TempDir(), "changed.go"), filepath.Join(t.TempDir(), "overlay.json")
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	err = errors.Join(err, os.WriteFile(overlay, mapping, 0o600), os.WriteFile(changed, []byte(strings.Replace(string(source), old, replacement, 1)), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return overlay
}
