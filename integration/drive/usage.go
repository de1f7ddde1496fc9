package drive

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/testkit"
)

// Usage is what a process holds, as Linux reports it.
type Usage struct {
	// Resident and Peak are in MiB.
	Resident, Peak float64
	Threads        int
	// Descriptors is 0 for a console unless the test runs as root: it hides them from its own account.
	Descriptors int
}

// UsageOf measures a running process.
func UsageOf(t testing.TB, pid int) Usage {
	t.Helper()
	status := string(testkit.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(t))
	field := func(name string) (value float64) {
		_, rest, _ := strings.Cut(status, "\n"+name+":")
		testkit.Get(fmt.Sscan(rest, &value))(t)
		return value
	}
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return Usage{
		Resident: field("VmRSS") / 1024, Peak: field("VmHWM") / 1024,
		Threads: int(field("Threads")), Descriptors: len(open),
	}
}
