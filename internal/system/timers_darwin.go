package system

// RelaxTimers does nothing on macOS.
func RelaxTimers() {}
