package isolation

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// processOwner returns a process's real uid, and its parent.
func processOwner(pid int) (uid, parent int, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, err
	}
	for name, into := range map[string]*int{"\nUid:": &uid, "\nPPid:": &parent} {
		_, value, _ := strings.Cut(string(status), name)
		if _, err := fmt.Sscan(value, into); err != nil {
			return 0, 0, err
		}
	}
	return uid, parent, nil
}

// loginUID is the account that logged in, if the kernel keeps it; su and sudo do not change it.
func loginUID() []int {
	text, _ := os.ReadFile("/proc/self/loginuid")
	if uid, err := strconv.Atoi(string(text)); err == nil {
		return []int{uid}
	}
	return nil
}
