package separation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/drive"
)

const (
	read   = "SELECT id, email FROM customers"
	masked = `"rows":[[1,"<redacted>"]]`
	denied = "Permission denied"

	agentToken = "LEA_AGENT_TOKEN=one"
)

// pending sends a request that must wait for the human, and returns its ticket.
func (s sandbox) pending(verb, argument string) string {
	s.Helper()
	var answer drive.Answer
	s.check(json.Unmarshal([]byte(s.do("alice", agentToken, "locksql", verb, "--json", "--wait", "0s", argument).want(0, `"pending"`).text), &answer))
	return answer.Ticket
}

func (s sandbox) socket() string {
	s.Helper()
	found, _ := filepath.Glob("/run/locksql/*-dev.sock")
	if len(found) != 1 {
		s.Fatalf("sockets: %q", found)
	}
	return found[0]
}

func TestTheAgentCanQueryAndNothingElse(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		s.separate()
		s.do("alice", "locksql", "tables").want(2, "no console is running")
		console := s.console().StartUp("a")
		s.do("alice", "locksql", "doctor").want(0, "✓ console (dev): running, separated", "/run/locksql 2710 locksql:locksql-clients")
		s.do("locksql", "locksql", "doctor", "--project", project).want(0, "✓ separate session")

		ticket, pid, socket := s.pending("query", read), console.Command.Process.Pid, s.socket()
		s.do("root", "test", "-s", "/home/locksql/.local/state/locksql/audit.log").want(0)
		for _, script := range []string{
			"cat /home/locksql/.local/state/locksql/audit.log",
			"ls /home/locksql/.local/state/locksql/approved",
			"cat " + database,
			fmt.Sprintf("cat /proc/%d/mem", pid),
			fmt.Sprintf("cat /proc/%d/environ", pid),
			fmt.Sprintf("echo y >/proc/%d/fd/0", pid),
			"cat " + console.TTY.Name(),
			"echo y >" + console.TTY.Name(),
			"rm -f " + socket,
			"ln -sf /tmp/other " + socket,
			"touch /run/locksql/other.sock",
			"mv /run/locksql /run/other",
			"echo 'allowed_uids = [7]' >>/etc/locksql/system.toml",
			"cp /bin/true /usr/local/bin/lox",
		} {
			s.shell("alice", script).want(anyFailure, denied)
		}
		s.do("alice", agentToken, "locksql", "run", "--json", "--wait", "1s", ticket).want(0, `"pending"`)
		if screen := console.Decide("y"); !strings.Contains(screen, "(alice)") {
			s.Errorf("the ticket does not name its requester:\n%s", screen)
		}
		s.do("alice", agentToken, "locksql", "run", "--json", ticket).want(0, masked)

		// The console writes a rule when the agent adds one, but never in the workspace.
		s.shell("locksql", "mkdir ~/target; echo untouched >~/target/dev.toml").want(0)
		s.shell("alice", "ln -s /home/locksql/target .locksql/pii").want(0)
		s.do("alice", "locksql", "pii", "add", "main.customers.id")
		if text := s.shell("locksql", "cat ~/target/*").want(0).text; text != "untouched\n" {
			s.Errorf("the console wrote through a link: %q", text)
		}
		s.shell("alice", "rm .locksql/pii; locksql pii add main.customers.id; test ! -e .locksql/pii").want(0)
		s.shell("locksql", "grep -r main.customers.id ~/.local/state/locksql/projects").want(0)
	})
}

// outsider runs a client as carol, who can see the project but is no member of the client group.
func (s sandbox) outsider(withGID bool) result {
	s.Helper()
	command := s.as("carol", "locksql", "tables", "--project", project)
	if group, _ := user.LookupGroup("locksql-clients"); withGID {
		command.SysProcAttr.Credential.Groups = []uint32{s.number(group.Gid)}
	}
	return s.run(command)
}

func TestOnlyClientsConnect(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		const refusal = "access to the console was denied"
		s.separate()
		s.shell("alice", "chmod -R a+rX ~").want(0)
		console := s.console().StartUp("a")
		s.outsider(false).want(1, refusal)
		s.outsider(true).want(1, refusal)
		s.do("root", "locksql", "tables", "--project", project).want(1, refusal)
		native := strings.TrimSuffix(s.socket(), ".sock") + ".pgs"
		s.do("alice", "stat", "-c", "%a %U:%G", s.socket(), native).want(0, strings.Repeat("660 locksql:locksql-clients\n", 2))
		console.Stop()

		for _, uids := range []string{"0", "65534", "007", "carol", "7,", s.account("locksql").Uid} {
			s.refused(s.console("--allowed-uids", uids), "--allowed-uids: ")
		}
		console = s.console("--allowed-uids", s.account("carol").Uid).StartUp("a")
		s.outsider(true).want(0, "customers")
		socket := s.socket()
		console.Stop()

		// A client does not talk to a socket in the right place that another account serves.
		impostor := s.as("alice", "LOCKSQL_RUNTIME_DIR=/tmp", "locksql", "console", "--same-user")
		s.shell("alice", `sed -i 's|/home/locksql/shop.db|own.db|' .locksql/config.toml; touch own.db`).want(0)
		s.login("alice", impostor).StartUp("a")
		s.check(os.Symlink("/tmp/locksql/"+filepath.Base(socket), socket))
		s.do("alice", "locksql", "tables").want(1, "not by the console's account")
	})
}

func TestTheConsoleStartsOnlyWhereItIsSafe(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		s.refused(s.login("alice", s.as("alice", downloaded, "console")), "locksql setup")
		s.separate()
		s.refused(s.login("alice", s.as("alice", downloaded, "console")), `/usr/local/bin/locksql console --project '/home/alice/my shop'`)

		start := func(environment ...string) *exec.Cmd {
			return s.as("locksql", append(environment, "locksql", "console", "--project", project)...)
		}
		s.refused(s.login("alice", start()), "opened by alice")
		// As under su with a terminal of its own: only a parent is still alice's.
		s.refused(s.login("locksql", s.as("root", "setpriv", "--ruid=alice", "sh", "-pc",
			`HOME=/home/locksql setpriv --reuid=locksql --regid=locksql --clear-groups locksql console; exit $?`)), "opened by alice")
		s.refused(s.login("locksql", start("HOME=/home/alice")), "would not be safe")

		s.shell("root", "chmod 2770 /run/locksql").want(0)
		s.refused(s.console(), "must be a directory 2710")
		s.do("root", "locksql", "doctor", "--fix", "--yes").want(0, "repaired")
		s.shell("root", "chmod 0666 /etc/locksql/system.toml").want(0)
		s.refused(s.console(), "can be written by other accounts")
		s.shell("root", "chmod 0644 /etc/locksql/system.toml").want(0)

		s.shell("alice", "echo 'production = true' >>.locksql/config.toml").want(0)
		s.refused(s.login("locksql", start("DISPLAY=:0")), "production profile, and any program on an X11 display")

		// Root is no agent's account, so the console reopens itself.
		s.login("root", s.as("root", "locksql", "console", "--project", project)).StartUp("a")
		s.do("alice", "locksql", "status", "--json").want(0, `"separated":true`, `"production":true`)
		s.do("alice", "locksql", "logout").want(0)
	})
}

func TestTheAgentCannotDecideUnderLox(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		s.separate()
		s.shell("alice", "umask 077; lox add locksql sql-dev --profile dev; locksql doctor --fix --yes").want(0)
		lox := s.login("locksql", s.as("locksql", "lox", "run", "--manual", "--project", project)).StartUp("a")
		ticket := s.pending("query", read)
		s.do("locksql", "lox", "tickets", "--project", project).want(0, ticket)
		for _, argv := range [][]string{{"lox", "tickets"}, {"lox", "approve"}, {"lox", "attach", "sql-dev"}} {
			if agent := s.login("alice", s.as("alice", argv...)); agent.Wait() == 0 || strings.Contains(agent.Text(), ticket) {
				s.Errorf("%q reached the hub:\n%s", argv, agent.Text())
			}
		}
		sockets, _ := filepath.Glob("/run/locksql/*")
		for _, other := range sockets {
			if other != s.socket() && filepath.Ext(other) != ".pgs" {
				s.do("alice", "test", "-w", other).want(1)
			}
		}
		s.do("alice", agentToken, "locksql", "run", "--json", "--wait", "1s", ticket).want(0, `"pending"`)
		lox.Decide("y")
		s.do("alice", agentToken, "locksql", "run", "--json", ticket).want(0, masked)
	})
}

func TestProductionUnderLox(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		const write = "UPDATE customers SET id = id + 1"
		s.separate()
		s.shell("root", "chmod 0600 "+database).want(0)
		s.shell("alice", `sed -i /^tier/d .locksql/config.toml; printf 'tier = "write"\nproduction = true\n' >>.locksql/config.toml
			lox add locksql sql-prod; locksql doctor --fix --yes`).want(0)
		lox := func(argv ...string) *drive.Console {
			return s.login("locksql", s.as("locksql", append(argv, "--project", project)...))
		}
		lox("DISPLAY=:0", "lox", "run").Expect("(?s)X11.*no console could start")
		run := lox("lox", "run").StartUp("a")

		// Auto mode approves nothing here, and neither does a yes without the name.
		ticket := s.pending("query", read)
		run.Decide("y")
		run.Answer(drive.NamePrompt, "sql-prod")
		s.do("alice", agentToken, "locksql", "run", "--json", ticket).want(anyFailure, `"denied"`)
		ticket = s.pending("query", read)
		run.Decide("dev")
		s.do("alice", agentToken, "locksql", "run", "--json", ticket).want(0, masked)

		ticket = s.pending("query", write)
		run.Expect(drive.TicketPrompt)
		for _, argv := range [][]string{{"approve"}, {"attach", "sql-prod"}} {
			onX11 := lox(append([]string{"DISPLAY=:0", "lox"}, argv...)...)
			if onX11.Expect("X11"); onX11.Wait() != 2 {
				s.Errorf("lox %q ran on X11", argv)
			}
		}
		s.do("locksql", "lox", "tickets", "--project", project).want(0, "prod-write")
		other := lox("lox", "approve", "--once")
		if screen := other.Decide("y"); !strings.Contains(screen, "PRODUCTION") {
			s.Errorf("the ticket does not say production:\n%s", screen)
		}
		other.Answer(drive.NamePrompt, "dev")
		s.do("alice", agentToken, "locksql", "run", "--json", ticket).want(0, `"affected":1`)

		ticket = s.pending("grant", "customers")
		run.Expect("grant on sql-prod")
		run.Decide("y")
		run.Answer(drive.NamePrompt, "dev")
		s.do("alice", agentToken, "locksql", "grant", ticket).want(0)
		s.do("alice", agentToken, "locksql", "query", "--json", "--wait", "0s", read).want(0, `[[2,"<redacted>"]]`)
		s.do("locksql", "lox", "audit", "verify").want(0, "signed decisions: 4;", "problems: 0")
	})
}
