package system

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// RelaxTimers lets the kernel fire this process's timers a little late. Go's monitor thread otherwise
// wakes every 20 µs while a request is served, which is a third of the work of a short one.
func RelaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(2*time.Millisecond), 0)
}
