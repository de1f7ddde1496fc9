package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/hub/link"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/socket"
)

// An attachment opens with the lock's name, padded to nameSize.
const (
	nameSize = 64
	nameWait = 10 * time.Second
)

func attachPath(hubSocket string) string { return hubSocket + "-attach" }

// Attach lends device to one console of a running lox, until the human detaches or ctx ends.
func Attach(ctx context.Context, device terminal.Device, hub *operator.Remote, name string) error {
	conn, err := operator.DialOwn(attachPath(hub.Path))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "%-*.*s", nameSize, nameSize, name); err != nil {
		return errors.Join(err, conn.Close())
	}
	link.Host{Device: device}.Serve(conn)
	device.SetProgress("")
	device.SetStatus(nil)
	return nil
}

// attach hands a console's questions and commands to another terminal. Its tickets stay here.
func (s *supervisor) attach(ctx context.Context, conn net.Conn, _ socket.Peer) {
	name := make([]byte, nameSize)
	_ = conn.SetReadDeadline(time.Now().Add(nameWait))
	if _, err := io.ReadFull(conn, name); err != nil {
		return
	}
	remote, err := link.Connect(conn)
	if err != nil {
		return
	}
	defer remote.Close()
	human, l := screen.New(remote), s.find(strings.TrimSpace(string(name)))
	if l == nil {
		human.Say(ticket.Danger, "lox run has not started this lock: type :start and its name there")
		return
	}
	human.Say(ticket.Dim, "attached to "+l.name+": its questions and commands are here, and its tickets stay in lox run")
	defer human.Say(ticket.Dim, "detached")
	var onDevice context.Context
	l.change(func(v *lockState) { v.moveTo(remote, true); onDevice = v.onDevice })
	defer l.change(func(v *lockState) {
		if v.onDevice == onDevice {
			v.moveTo(l.main, false)
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-onDevice.Done():
			return
		case event := <-remote.Events():
			if event.Kind == terminal.EventQuit || event.Kind == terminal.EventDetach || event.Command == ":detach" {
				return
			}
			l.send(event)
		}
	}
}
