package socket

import "golang.org/x/sys/unix"

func credentials(fd int) (Peer, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	pid, err := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return Peer{UID: int(cred.Uid), PID: pid}, err
}

// program is the name that the peer gives itself.
func (p Peer) program() string {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", p.PID)
	if err != nil {
		return ""
	}
	return "calls itself " + unix.ByteSliceToString(process.Proc.P_comm[:])
}
