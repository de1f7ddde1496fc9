package session

import (
	"fmt"
	"os"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/wire/dial"
)

// checkOwner fails, in a separated console, for a file that another account could change:
// the human approved its name, and not what the agent may put there later.
func (s *Session) checkOwner(path string) error {
	if !s.config.Separated {
		return nil
	}
	return system.Guarded(path, os.Geteuid())
}

// CheckCommand runs before each start of a program.
func (s *Session) CheckCommand(argv []string) error {
	if err := policy.CheckCommand(argv, s.config.Project); err != nil {
		return err
	}
	for _, path := range policy.CommandFiles(argv) {
		if err := s.checkOwner(path); err != nil {
			return errReplaceable(path, err)
		}
	}
	return nil
}

func (s *Session) checkKeyOwners(profile *policy.Profile) error {
	names := []string{profile.TLSCA, profile.TLSCert, profile.TLSKey, profile.SSH.Key}
	if profile.UsesSSH() {
		names = append(names, "~/"+dial.KnownHostsFile)
	}
	for _, name := range names {
		if path, err := files.ExpandHome(name); err == nil && name != "" {
			if err := s.checkOwner(path); err != nil {
				return errReplaceable(path, err)
			}
		}
	}
	return nil
}

func errReplaceable(path string, why error) error {
	return fmt.Errorf("an agent could replace %s (%w): keep it where only root or the console's account can write",
		path, why)
}
