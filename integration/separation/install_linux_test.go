package separation

import (
	"strings"
	"testing"
)

func TestUninstallUndoesInstall(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		const state = `cat /etc/passwd /etc/group; ls /etc/tmpfiles.d /run; ls -d /etc/locksq* || true; ls -ld /home/alice /home/alice/my* | cut -c1-11`
		before := s.shell("root", state).want(0).text
		s.do("root", downloaded, "install", "--user", "alice").want(3, "--trust-binary")
		s.do("root", downloaded, "install", "--user", "root", "--trust-binary").want(3, "cannot run agents")
		s.do("root", downloaded, "install", "--user", "nobody-here", "--trust-binary").want(3, "no local account")
		s.do("alice", downloaded, "install", "--trust-binary").want(3, "needs root")
		s.do("alice", downloaded, "install", "--trust-binary", "--dry-run").want(0, "useradd")
		s.shell("root", "umask 077; SUDO_USER=alice "+downloaded+" install --trust-binary").want(0, "gpasswd --add alice")
		s.separate()
		s.do("root", "locksql", "install", "--user", "alice").want(0, "nothing to do")
		s.do("carol", "ls", project).want(anyFailure, denied)
		s.do("locksql", "ls", "/home/alice").want(anyFailure, denied)
		s.do("locksql", "touch", project+"/.locksql/new").want(anyFailure, denied)

		s.do("root", "locksql", "uninstall", "--project", project).want(0)
		if after := s.shell("root", state).want(0).text; after != before {
			s.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		s.do("root", "stat", "-c", "%U", database).want(0, "root")
		s.do("root", "locksql", "install").want(0)
		s.do("locksql", "test", "-r", database).want(0)
		s.shell("root", "locksql uninstall --purge; test ! -e /home/locksql").want(0)
	})
}

func TestSetupLeadsToAConsole(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		s.shell("alice", "touch shop.db").want(0)
		// With no sudo in PATH, it hands the command to an administrator.
		first := s.login("alice", s.as("alice", "PATH=/nowhere", downloaded, "setup"))
		first.Expect(downloaded + " install --user alice --trust-binary")
		for _, step := range [][2]string{{`Profile name.*:`, ""}, {`production.*\]`, "n"}, {`Engine.*:`, "SQLite"}, {`File.*:`, "shop.db"}} {
			first.Answer(step[0], step[1])
		}
		first.Expect("run `locksql setup` again")
		s.do("root", downloaded, "install", "--user", "alice", "--trust-binary").want(0)

		second := s.login("alice", s.as("alice", "locksql", "setup"))
		text := second.Expect(`/usr/local/bin/locksql console --project '/home/alice/my shop'`)
		if second.Wait() != 0 || !strings.Contains(text, "Your agents can open") {
			s.Errorf("setup said:\n%s", second.Text())
		}
		s.do("alice", "locksql", "doctor").want(1, "✓ project access", "✓ agent wiring: Claude Code", "✗ database file (dev): an agent can open")
		s.do("locksql", "locksql", "doctor", "--project", project).want(1, "✗ database file (dev)")
		s.do("alice", downloaded, "doctor").want(1, "✗ binary")
		s.do("carol", "locksql", "doctor").want(1, "✗ client access")

		bare := s.as("locksql", "locksql")
		bare.Dir = project
		s.login("locksql", bare).StartUp("a")
		s.do("alice", "locksql", "status", "--json").want(0, `"separated":true`)
	})
}
