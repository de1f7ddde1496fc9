package manual

import (
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/drive"
)

var flagName = regexp.MustCompile(`(?:^|[ \[])(--[a-z][a-z-]*)`)

// commands maps each command line, such as "locksql audit show", to its flags, as the man pages give them.
func commands(t *testing.T) map[string][]string {
	flags := map[string][]string{}
	name, flag := regexp.MustCompile(`^[a-z-]+(?: [a-z][a-z-]*\b)*`), regexp.MustCompile(`\\fB(--[a-z-]+)`)
	for _, program := range []string{"locksql", "lox"} {
		man, err := exec.Command(drive.Binary(t, program), "man").Output()
		if err != nil {
			t.Fatal(err)
		}
		flags[program] = []string{"--version"}
		for _, section := range strings.Split(strings.NewReplacer(`\&`, "", `\-`, "-").Replace(string(man)), "\n.SS ")[1:] {
			// A first argument in lower case is a choice, not a command.
			command := strings.TrimSuffix(strings.TrimSuffix(name.FindString(section), " claude"), " locksql")
			flags[command] = captures(flag, section)
		}
	}
	return flags
}

// invocations returns the command lines of either program, in shell blocks and code spans.
func (p page) invocations() (found []string) {
	invocation := regexp.MustCompile(`(?:^|^sudo |\$\()((?:locksql|lox) [^)>]*)`)
	for _, line := range slices.Concat(p.script(), p.code()) {
		found = append(found, captures(invocation, line)...)
	}
	return found
}

func TestNamedCommandsAndFlagsExist(t *testing.T) {
	known := commands(t)
	isGroup := func(command string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(known)), func(other string) bool { return strings.HasPrefix(other, command+" ") })
	}
	each(t, page.invocations, func(p page, line string) {
		words := strings.Fields(line)
		command := words[0]
		for _, word := range words[1:] {
			if !isGroup(command) || word[0] == '-' || word[0] == '[' {
				break
			}
			command += " " + word
		}
		flags, found := known[command]
		if !found {
			t.Errorf("%s: there is no `%s`", p.path, command)
		}
		for _, flag := range captures(flagName, line) {
			if found && flag != "--help" && !slices.Contains(flags, flag) {
				t.Errorf("%s: `%s` has no %s", p.path, command, flag)
			}
		}
	})
	// The manual also names the flags that it refuses in a command.
	all := append(slices.Concat(slices.Collect(maps.Values(known))...), "--password", "--token")
	each(t, matching("`(--[a-z][a-z-]*)"), func(p page, flag string) {
		if !slices.Contains(all, flag) {
			t.Errorf("%s: no command has %s", p.path, flag)
		}
	})
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	var code []string
	for _, p := range pages(t) {
		code = slices.Concat(code, p.script(), p.code())
	}
	text := strings.Join(code, "\n")
	named := captures(flagName, strings.ReplaceAll(text, "\n", " "))
	for command, flags := range commands(t) {
		if _, verb, found := strings.Cut(command, " "); found && !strings.Contains(text, verb) {
			t.Errorf("`%s` is missing", command)
		}
		for _, flag := range flags {
			if flag != "--version" && !slices.Contains(named, flag) {
				t.Errorf("%s of `%s` is missing", flag, command)
			}
		}
	}
}
