package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/testkit"
)

// BenchmarkKeeper uses a rule set for 5,000 tables of 20 columns.
func BenchmarkKeeper(b *testing.B) {
	var rules strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&rules, "[[mask]]\ncolumn = 'public.table_%d.mail_%d'\n", i/2, i%2)
	}
	rules.WriteString("[[plain]]\ncolumns = [\n")
	for i := range 90_000 {
		fmt.Fprintf(&rules, "'public.table_%d.column_%d',\n", i/18, i%18)
	}
	w := newWorkspace(b, local, rules.String()+"]\n")
	k := w.start()
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			w.open()
		}
	})
	b.Run("idle-poll", func(b *testing.B) {
		k.Poll()
		for b.Loop() {
			k.Poll()
		}
	})
	b.Run("add-mask", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, err := k.AddMask(pattern(b, fmt.Sprintf("public.more.c%d", i)))
			testkit.NoError(b, err)
		}
	})
}
