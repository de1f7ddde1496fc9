package machine

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/system"
)

func TestHidingLosesNoDatabase(t *testing.T) {
	accounts := system.Accounts{Config: system.Config{ServiceUser: "no-such-account"}}
	home := filepath.Join(homes, accounts.ServiceUser)
	copyOf := func(database string) string {
		return regexp.MustCompile(home + `/\S*app\.db`).FindString(HowToHide(accounts, database))
	}
	a, b := copyOf("/a/app.db"), copyOf("/b/app.db")
	if a == "" || a == b {
		t.Errorf("the copies go to %q and %q", a, b)
	}
	advice := HowToHide(accounts, home+"/app.db")
	if strings.Contains(advice, "delete") || !strings.Contains(advice, "chmod 0700 "+home) {
		t.Errorf("for a file that is already there: %s", advice)
	}
}
