package twin

import (
	"flag"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
)

var (
	statements = flag.Int("statements", 500, "how many statements each engine gets")
	seed       = flag.Uint64("seed", 1, "the generator's seed")
	listed     = flag.String("list", "", "print the statements that have this outcome")
)

const (
	maxLeaks = 10
	// minReads keeps the share of a run that is inert from being a matter of chance.
	minReads = 150
)

// shops is one engine's three databases.
type shops map[world]*servers.Database

func (s shops) twins(t *testing.T, other world, how setup) twins {
	return twins{newSide(t, s[original], original, how), newSide(t, s[other], other, how), how}
}

// reads mixes the ways to ask: query, plan and run, and EXPLAIN.
func (g *generator) reads() statement {
	s := g.next(g.read)
	switch roll := g.IntN(100); {
	case roll < 8:
		s.sql = "EXPLAIN " + s.sql
	case roll < 35:
		if tail := s.sql[strings.LastIndexByte(s.sql, ')')+1:]; !strings.Contains(tail, " LIMIT ") {
			s.sql += " LIMIT 10000"
		}
		s.sql += " "
	}
	return s
}

func (g *generator) writes() statement {
	s := g.next(g.write)
	s.sql += pick(g, "", "", " ")
	return s
}

// runs gives, in percent, each run's share of the statements, how many of them
// must run, and how many must run and name a hidden column.
var runs = []struct {
	name                 string
	share, ran, touching int
	setup
}{
	{"reads", 44, 30, 12, setup{}},
	{"approved reads", 10, 50, 20, setup{approving: true, settings: `masked_reads = "refuse"`}},
	{"reviewed reads", 6, 50, 20, setup{approving: true, reviewing: true}},
	{"native reads", 10, 25, 8, setup{native: true}},
	{"writes", 16, 25, 15, setup{writing: true}},
	{"approved writes", 8, 40, 25, setup{writing: true, approving: true}},
	{"native writes", 6, 20, 15, setup{writing: true, native: true}},
	{"reads in transactions", 10, 25, 8, setup{inTransaction: true, settings: "limits.connections = 8"}},
	{"reads after writes in transactions", 5, 20, 10, setup{writing: true, inTransaction: true}},
}

func TestTwins(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		all := shops{}
		for _, w := range []world{original, unrelated, respelled} {
			all[w] = createShop(t, server, w)
		}
		for i, run := range runs {
			t.Run(run.name, func(t *testing.T) {
				g, other := newGenerator(t, server.Engine, *seed<<8|uint64(i)), unrelated
				next := g.reads
				if run.writing {
					next = g.writes
				}
				// Approval lets a read tell which masked values are equal, and nothing else of them.
				if run.approving {
					other = respelled
				}
				count := *statements * run.share / 100
				if !run.writing {
					count = max(count, minReads)
				}
				all.twins(t, other, run.setup).compare(count, maxLeaks, next).require(t, run.ran, run.touching)
			})
		}
	})
}
