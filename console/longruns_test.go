package console

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/longrun"
)

// progressDevice keeps the last progress line, and delivers the keys that a test sends.
type progressDevice struct {
	terminal.Device
	progress string
	events   chan terminal.Event
}

func (d *progressDevice) SetProgress(text string)       { d.progress = text }
func (d *progressDevice) Events() <-chan terminal.Event { return d.events }
func (*progressDevice) Show(terminal.Message)           {}
func (*progressDevice) Size() terminal.Size             { return terminal.Size{Columns: 80, Rows: 24} }

func TestALongRunShowsItsProgressUntilItIsCancelled(t *testing.T) {
	for _, cancel := range []terminal.Event{{Kind: terminal.EventCtrlX}, {Command: ":cancel"}} {
		synctest.Test(t, func(t *testing.T) {
			device, runs := &progressDevice{events: make(chan terminal.Event)}, &longrun.Runs{Changed: func() {}}
			c := &console{device: device, screen: screen.New(device), gate: &proxy.Gate{LongRuns: runs}}
			c.serving.Store(true)
			go c.handleInput(t.Context())
			ended := make(chan error)
			go func() {
				ended <- runs.Do(t.Context(), "CREATE INDEX i\n  ON t (c)", 10*time.Minute, func(ctx context.Context) error {
					<-ctx.Done()
					return ctx.Err()
				})
			}()
			time.Sleep(61500 * time.Millisecond)
			drawn, next := c.showLongRuns(nil)
			<-next
			drawn, _ = c.showLongRuns(drawn)
			if device.progress != "running 1m2s of 10m · Ctrl-X cancels · CREATE INDEX i ON t (c)" {
				t.Errorf("the progress is %q", device.progress)
			}
			device.events <- cancel
			testkit.Contains(t, (<-ended).Error(), "the human cancelled")
			if _, next = c.showLongRuns(drawn); next != nil || device.progress != "" {
				t.Errorf("%q stays", device.progress)
			}
		})
	}
}
