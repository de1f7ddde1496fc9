package terminal

import (
	"errors"
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// tty is a terminal device in raw mode.
type tty struct {
	in, out int
	saved   *term.State
	// Closing stop makes stopped readable, which ends read without taking another byte.
	stopped, stop *os.File
	resized       chan os.Signal
}

func openTTY(in, out *os.File) (*tty, error) {
	t := &tty{in: int(in.Fd()), out: int(out.Fd()), resized: make(chan os.Signal, 1)}
	if !term.IsTerminal(t.in) || !term.IsTerminal(t.out) {
		return nil, ErrNotTerminal
	}
	var err error
	if t.stopped, t.stop, err = os.Pipe(); err != nil {
		return nil, err
	}
	if t.saved, err = term.MakeRaw(t.in); err != nil {
		return nil, errors.Join(fmt.Errorf("set up the terminal: %w", err), t.stop.Close(), t.stopped.Close())
	}
	signal.Notify(t.resized, unix.SIGWINCH)
	return t, nil
}

func (t *tty) restore() error {
	signal.Stop(t.resized)
	close(t.resized)
	return errors.Join(t.stop.Close(), term.Restore(t.in, t.saved))
}

func (t *tty) size() Size {
	if columns, rows, err := term.GetSize(t.out); err == nil && columns > 0 {
		return Size{Columns: columns, Rows: rows}
	}
	return Size{Columns: 80, Rows: 24}
}

func (t *tty) watchSize(changed func(Size)) {
	for range t.resized {
		changed(t.size())
	}
}

// read hands over input until the terminal is restored or lost.
func (t *tty) read(input func([]byte)) {
	defer t.stopped.Close()
	stopped := int(t.stopped.Fd())
	buffer := make([]byte, 4096)
	for {
		// poll does not work on macOS terminals.
		var ready unix.FdSet
		ready.Set(t.in)
		ready.Set(stopped)
		n, err := unix.Select(max(t.in, stopped)+1, &ready, nil, nil, nil)
		if err == nil && !ready.IsSet(stopped) {
			n, err = unix.Read(t.in, buffer)
		}
		switch {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EAGAIN):
			continue
		case err != nil, n == 0, ready.IsSet(stopped):
			return
		}
		input(buffer[:n])
		clear(buffer[:n])
	}
}
