package isolation

import "golang.org/x/sys/unix"

// processOwner returns a process's real uid, and its parent.
func processOwner(pid int) (uid, parent int, err error) {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, 0, err
	}
	return int(process.Eproc.Pcred.P_ruid), int(process.Eproc.Ppid), nil
}

func loginUID() []int { return nil }
