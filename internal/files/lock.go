package files

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const maxLockWait = 5 * time.Second

// errLocked ends a wait for a lock that another process keeps.
var errLocked = errors.New("another process has kept it locked for " + maxLockWait.String())

// Lock takes an exclusive advisory lock on an open file. It polls, because a
// blocking flock cannot give up on a holder that was stopped.
func Lock(fd int) error {
	pause := 20 * time.Microsecond
	for waited := time.Duration(0); waited < maxLockWait; waited += pause {
		err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		pause = min(2*pause, 2*time.Millisecond)
		time.Sleep(pause)
	}
	return errLocked
}

// Claim takes a lock file that the kernel releases however the process ends. It
// fails with inUse while another process has it.
func Claim(path string, inUse error) (*os.File, error) {
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = inUse
		}
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}
