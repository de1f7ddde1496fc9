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
		s.shell("alice", "mkdir ~/refusing; ln -s /bin/false ~/refusing/sudo").want(0)
		refused := s.login("alice", s.as("alice", "PATH=/home/alice/refusing", downloaded, "setup"))
		refused.Answer(`with sudo\? \[y/N\]`, "y")
		refused.Expect("(?s)exit status 1.*An administrator")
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
		// sudo has a PATH of its own.
		s.shell("root", "chown alice /usr/local/bin/locksql").want(0)
		s.do("alice", downloaded, "console").want(3, "`sudo "+downloaded+" install --trust-binary`")
		s.shell("root", "chown root /usr/local/bin/locksql").want(0)

		bare := s.as("locksql", "locksql")
		bare.Dir = project
		s.login("locksql", bare).StartUp("a")
		s.do("alice", "locksql", "status", "--json").want(0, `"separated":true`)
	})
}

func TestDoctorFindsWhatUndoesSeparation(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		s.separate()
		s.shell("alice", "chmod 0666 .locksql/config.toml; locksql doctor").want(1, "✗ project .locksql mode")
		s.do("alice", "locksql", "doctor", "--fix", "--yes", "--json").want(0, `"ok":true,"fixed":["make `)
		s.do("alice", "locksql", "doctor", "--fix", "--yes", "--json").want(0, `"ok":true,"fixed":[]`)
		s.shell("alice", "ln -s /tmp .locksql/pii; locksql doctor").want(1, "a link or a special file")
		s.shell("alice", "rm .locksql/pii; sed -i 's|/usr/local/bin|/gone|' .mcp.json; locksql doctor").want(0, "▲ agent wiring")

		s.do("root", "chown", "root", database).want(0)
		s.do("locksql", "locksql", "doctor", "--project", project).want(1, "✗ database file (dev): "+database+": permission denied")
		s.shell("alice", "locksql profile add --non-interactive --profile gone --engine sqlite --path gone.db; locksql doctor").want(0, "▲ database file (gone)")

		s.shell("root", "chmod 0755 /home/locksql; chmod 0644 "+database).want(0)
		s.do("alice", "locksql", "doctor").want(1, "✗ database file (dev)")
		s.do("root", "locksql", "doctor", "--project", project).want(1, "✗ database file (dev)")

		s.shell("alice", "locksql profile add --non-interactive --profile v --engine postgres --host 127.0.0.1 --credentials vault --vault-path db/ro").want(0)
		s.do("alice", "VAULT_TOKEN=x", "locksql", "doctor", "--profile", "v").want(1, "has a Vault token")
		s.shell("root", "gpasswd --add locksql locksql-clients; locksql doctor").want(1, "✗ console account")
		s.do("root", "locksql", "doctor", "--fix", "--yes").want(0, "✓ console account")
	})
}

func TestInstallTakesNothingOfOthers(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		install := []string{downloaded, "install", "--user", "alice", "--trust-binary"}
		s.shell("root", "umask 077; echo private >/run/private").want(0)
		s.shell("alice", "ln -sf /run/private ~/bin/lox").want(0)
		s.do("root", install...).want(3, "lox is a symbolic link")
		s.shell("alice", "rm ~/bin/lox").want(0)

		s.shell("root", `mkdir /etc/locksql /var/shared; touch /var/shared/data; echo 'socket_dir = "/var/shared"' >/etc/locksql/system.toml`).want(0)
		s.do("root", install...).want(3, "/var/shared holds other files")
		s.shell("root", "rm /var/shared/data").want(0)
		s.separate()
		console := s.console().StartUp("a")
		s.do("root", install...).want(0, "nothing to do")
		console.Stop()
		s.shell("root", "touch /var/shared/data; locksql uninstall; test -e /var/shared/data").want(0)
	})
}

func TestAFailedRunCanBeUndoneOrFinished(t *testing.T) {
	inSandbox(t, func(s sandbox) {
		const state = "cat /etc/passwd /etc/group"
		failWithout := func(tool string) {
			s.shell("root", "tool=$(readlink -f $(command -v "+tool+")); mount --bind /bin/false $tool; trap 'umount $tool' EXIT; "+
				downloaded+" install --user alice --trust-binary").want(1, tool+" failed")
		}
		before := s.shell("root", state).want(0).text
		failWithout("gpasswd")
		s.do("root", "locksql", "uninstall").want(0, "Removed")
		if after := s.shell("root", state).want(0).text; after != before {
			s.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		failWithout("chown")
		s.do("root", "locksql", "install", "--user", "alice").want(0)
		s.do("locksql", "touch", "/home/locksql/new").want(0)

		s.separate()
		s.shell("root", "mount -o remount,ro /home").want(0)
		s.do("root", "locksql", "uninstall", "--project", project).want(1, "read-only")
		s.shell("root", "mount -o remount,rw /home").want(0)
		s.do("root", "locksql", "uninstall", "--project", project).want(0)
		s.do("root", "test", "-e", "/run/locksql").want(1)
		s.do("root", "stat", "-c", "%a %U", "/home/alice", "/home/locksql").want(0, "700 alice\n700 root")
	})
}
