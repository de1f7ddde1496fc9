package manual

import (
	"encoding/json"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/policy"
)

func TestTOMLExamplesLoad(t *testing.T) {
	each(t, blocks("toml"), func(p page, example string) {
		_, err := pii.ParseRules([]byte(example))
		if strings.Contains(example, "[profiles.") {
			err = policy.CheckConfig("the example", []byte(example))
		}
		if err != nil {
			t.Errorf("%s: %v in:\n%s", p.path, err, example)
		}
	})
}

func TestJSONExamplesParse(t *testing.T) {
	each(t, blocks("json"), func(p page, example string) {
		var err error
		for decoder := json.NewDecoder(strings.NewReader(example)); err == nil; {
			err = decoder.Decode(new(map[string]any))
		}
		if err != io.EOF {
			t.Errorf("%s: %v in:\n%s", p.path, err, example)
		}
	})
}

// TestShellExamplesRun runs, as they are written, the lines that need no human and no server.
func TestShellExamplesRun(t *testing.T) {
	db := servers.Get(t, "sqlite").Create(t, "CREATE TABLE customers (id integer PRIMARY KEY, email text, country text)")
	served := drive.NewProject(t, drive.Profile(db, ""))
	served.Console("--auto")
	fresh := drive.NewProject(t, "")
	fresh.Write(drive.ConfigFile, "")
	for _, group := range []struct {
		project *drive.Project
		lines   string
	}{
		{served, `^locksql (tables|query|audit|hub-key)|^lox add .* dev$|^lox hub key`},
		{fresh, `^locksql profile add --non-interactive`},
		{fresh, `^locksql config export`},
	} {
		chosen, ran := regexp.MustCompile(group.lines), 0
		each(t, page.script, func(p page, line string) {
			if !chosen.MatchString(line) {
				return
			}
			ran++
			shell := exec.Command("sh", "-c", line)
			shell.Dir, shell.Env = group.project.Dir, group.project.Env
			shell.Env = append(shell.Env, "PATH="+filepath.Dir(drive.Binary(t, "locksql")))
			if output, err := shell.CombinedOutput(); err != nil {
				t.Errorf("%s: %s: %v\n%s", p.path, line, err, output)
			}
		})
		if ran == 0 {
			t.Errorf("no example matches %s", group.lines)
		}
	}
}

func TestTheSharedConfigurationImports(t *testing.T) {
	project := drive.NewProject(t, "")
	project.Write(drive.ConfigFile, "")
	each(t, matching("(?s)```json\n(\\{\\s+\"locksql_config_format\".*?)```"), func(_ page, example string) {
		project.Write("team.json", example)
	})
	each(t, matching("(?m)^locksql (config import .*)"), func(p page, line string) {
		if output := project.Run(strings.Fields(line + " --yes")...); output.Code != 0 || !strings.Contains(output.Stdout, "wrote") {
			t.Errorf("%s: %s: %+v", p.path, line, output)
		}
	})
}
