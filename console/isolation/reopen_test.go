package isolation

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/files"
)

func TestAShellReadsTheWordsBack(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$HOME", "a;b", "`id`", "*", "~", "a\nb", `\`, "é"}
	output, err := exec.Command("sh", "-c", `printf '%s\0' `+ShellLine(words...)).Output()
	got := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
	if err != nil || !slices.Equal(got, words) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheProjectBecomesAbsolute(t *testing.T) {
	for _, line := range []string{"console --auto", "console --project . --auto", "console --auto --project=.."} {
		got := strings.Join(withProject(strings.Fields(line), files.Project{Root: "/p"}), " ")
		if got != "console --auto --project /p" {
			t.Errorf("%s became %s", line, got)
		}
	}
}
