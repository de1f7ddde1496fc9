package lox

import (
	"slices"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
)

// BenchmarkAutoRead sends one read by turns to a console in auto mode and to one
// under lox run, each through its MCP server, and reports the medians.
func BenchmarkAutoRead(b *testing.B) {
	for _, engine := range []catalog.Engine{catalog.SQLite, catalog.Postgres} {
		b.Run(string(engine), func(b *testing.B) {
			alone, underLox := newShop(b, engine), newShop(b, engine)
			alone.Console("--auto")
			underLox.run()
			agents, took := [2]*drive.Agent{alone.MCP(), underLox.MCP()}, [2][]time.Duration{}
			for b.Loop() {
				for i, agent := range agents {
					started := time.Now()
					answer := agent.Call("query", map[string]any{"sql": read + " WHERE id = 1"})
					took[i] = append(took[i], time.Since(started))
					want(b, answer, "ok", rows)
				}
			}
			median := func(times []time.Duration) float64 {
				slices.Sort(times)
				return times[len(times)/2].Seconds() * 1000
			}
			b.ReportMetric(median(took[0]), "console-ms")
			b.ReportMetric(median(took[1]), "lox-ms")
			b.ReportMetric(median(took[1])-median(took[0]), "added-ms")
		})
	}
}
