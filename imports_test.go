package locksql_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/locksql/locksql/"

// bans says, for a folder, what nothing in it may reach, directly or not.
var bans = []struct {
	folder, why string
	banned      []string
}{
	{"mcp", "it holds no secret and opens no database", []string{"proxy$", "internal/session", "wire/", "console", "hub"}},
	{"proxy/rpc$", "clients link it", []string{"proxy$", "internal/session", "wire/"}},
	{"analyzer", "it is pure", []string{"wire", "proxy", "internal/", "console", "hub"}},
	{"wire", "engines know no policy", []string{
		"analyzer$", "proxy", "internal/policy", "internal/pii", "internal/audit", "console", "hub",
	}},
	{
		"proxy$", "the gate knows neither its front ends nor its approvers",
		[]string{"proxy/.*front", "mcp", "console", "hub"},
	},
	{"internal/", "it is what the others share", []string{
		"proxy", "mcp", "console", "hub", "setup", "cmd", "integration",
	}},
	{"internal/", "it takes only the analyzer's vocabulary", []string{"analyzer$"}},
	{
		"internal/(audit|files|pii$|policy|secret|system|terminal)",
		"only the session and the scan reach a database", []string{"wire"},
	},
	{"cmd/locksql", "the page's libraries would slow every start of the CLI", []string{"hub/web", "hub/gateway"}},
	{"internal/ticket", "it is a leaf", []string{"analyzer", "wire", "proxy", "internal/policy", "console", "hub"}},
}

func list(t *testing.T, format string) []string {
	t.Helper()
	output, err := exec.Command("go", "list", "-f", format, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(output), module, "./")), "\n")
}

func TestImportsPointOneWay(t *testing.T) {
	packages := list(t, `{{.ImportPath}} {{join .Deps " "}}`)
	for _, ban := range bans {
		inFolder := regexp.MustCompile(`^\./` + ban.folder)
		banned := regexp.MustCompile(`^\./(` + strings.Join(ban.banned, "|") + ")")
		checked := 0
		for _, line := range packages {
			names := strings.Fields(line)
			if inFolder.MatchString(names[0]) {
				checked++
				at := slices.IndexFunc(names[1:], banned.MatchString)
				if at >= 0 {
					t.Errorf("%s reaches %s, but %s", names[0], names[1+at], ban.why)
				}
			}
		}
		if checked == 0 {
			t.Errorf("no package matches %s", ban.folder)
		}
	}
}

func TestNoProgramLinksASchemaValidator(t *testing.T) {
	for _, line := range list(t, `{{.ImportPath}} {{join .Deps " "}}`) {
		if strings.HasPrefix(line, "./cmd/") && strings.Contains(line, "mcp-go/server") {
			t.Errorf("%s links mcp-go's server, whose validator slows every start", strings.Fields(line)[0])
		}
	}
}

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	for _, name := range list(t, `{{if and .GoFiles (not .Doc)}}{{.ImportPath}}{{end}}`) {
		if name != "" {
			t.Errorf("%s has no package comment", name)
		}
	}
}
