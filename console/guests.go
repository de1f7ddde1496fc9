package console

import (
	"context"
	"errors"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/rpcfront"
	"github.com/locksql/locksql/proxy/socket"
)

// serveGuests answers the clients that lox hands in, until ctx ends. lox bounds their number.
func (c *console) serveGuests(ctx context.Context, server *native.Server, nativePurpose socket.Purpose) {
	defer context.AfterFunc(ctx, func() { _ = c.Door.Close() })()
	for {
		guest, err := c.Door.Accept(socket.ForRPC, nativePurpose, socket.ForRevocation)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if c.fail(err); guest != nil {
			c.spawn(func() { c.serveGuest(ctx, server, guest) })
		}
	}
}

func (c *console) serveGuest(ctx context.Context, server *native.Server, guest *socket.Guest) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	defer c.guests.Delete(&end)
	context.AfterFunc(ctx, func() { _ = guest.Close() })
	// A request to cancel a statement comes with no token, and cannot log in.
	identify := func(func(string) bool) (ticket.Requester, bool) {
		who, err := guest.Who()
		c.guests.Store(&end, who.Principal)
		return who, err == nil && who.Kind == ticket.Token
	}
	if guest.Purpose == socket.ForPostgres || guest.Purpose == socket.ForMySQL {
		server.ServeConn(ctx, guest, identify)
		return
	}
	switch who, known := identify(nil); {
	case known && guest.Purpose == socket.ForRPC:
		rpcfront.ServeConn(ctx, guest, who, c.gate)
	case known:
		// lox has hung up on them, but a client's unread input can hide that.
		for other, token := range c.guests.Range {
			if token == who.Principal {
				(*other.(*context.CancelFunc))()
			}
		}
		c.gate.Forget(who.Principal)
	}
}

// countingLog counts the gate's records on their way to the audit log, for the gateway's metrics.
type countingLog struct {
	report.Log

	mu     sync.Mutex
	counts view.Counts
}

func (l *countingLog) Append(record audit.Record) error {
	l.count(&record)
	return l.Log.Append(record)
}

func (l *countingLog) AppendSynced(record audit.Record) error {
	l.count(&record)
	return l.Log.AppendSynced(record)
}

func (l *countingLog) count(record *audit.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts.Events == nil {
		l.counts.Events = map[audit.Event]int64{}
	}
	l.counts.Events[record.Event]++
	l.counts.RunTime += time.Duration(record.DurationMS) * time.Millisecond
}

func (l *countingLog) read() view.Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return view.Counts{Events: maps.Clone(l.counts.Events), RunTime: l.counts.RunTime}
}
