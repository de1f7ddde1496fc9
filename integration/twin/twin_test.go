package twin

import (
	"flag"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
)

var (
	statements = flag.Int("statements", 240, "how many reads each engine gets with no human; the other runs get a share of that")
	seed       = flag.Uint64("seed", 1, "the generator's seed")
	listed     = flag.String("list", "", "print the statements that have this outcome")
)

const maxLeaks = 5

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
	s.sql, s.ordered = s.sql+pick(g, "", "", " "), false
	return s
}

func TestTwins(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		all := shops{}
		for _, w := range []world{original, unrelated, respelled} {
			all[w] = createShop(t, server, w)
		}
		generate := func(t *testing.T, stream uint64) *generator { return newGenerator(t, server.Engine, *seed<<8|stream) }

		t.Run("reads with no human", func(t *testing.T) {
			all.twins(t, unrelated, setup{}).compare(*statements, maxLeaks, generate(t, 0).reads).require(t, 30, 10)
		})
		// Approval lets a read tell which masked values are equal, and nothing else of them.
		t.Run("reads approved", func(t *testing.T) {
			all.twins(t, respelled, setup{approving: true}).compare(*statements/3, maxLeaks, generate(t, 1).reads).require(t, 45, 20)
		})
		t.Run("native reads with no human", func(t *testing.T) {
			all.twins(t, unrelated, setup{native: true}).compare(*statements/3, maxLeaks, generate(t, 2).reads).require(t, 30, 10)
		})
		t.Run("writes with no human", func(t *testing.T) {
			all.twins(t, unrelated, setup{writing: true}).compare(*statements/3, maxLeaks, generate(t, 3).writes).require(t, 20, 15)
		})
		t.Run("native writes with no human", func(t *testing.T) {
			all.twins(t, unrelated, setup{native: true, writing: true}).compare(*statements/6, maxLeaks, generate(t, 5).writes).require(t, 20, 15)
		})
		t.Run("writes approved", func(t *testing.T) {
			all.twins(t, respelled, setup{writing: true, approving: true}).compare(*statements/6, maxLeaks, generate(t, 4).writes).require(t, 30, 25)
		})
	})
}
