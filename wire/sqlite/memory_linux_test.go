package sqlite

import (
	"os"
	"testing"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
)

func TestALargeValueDoesNotStayResident(t *testing.T) {
	c := connect(t, create(t, "CREATE TABLE t (n)"), servers.Reader)
	held := 0.0
	for _, size := range []string{"12000000", "24000000", "48000000"} {
		before := drive.UsageOf(t, os.Getpid()).Resident
		if got := value(t, c, "SELECT length(randomblob("+size+"))"); got != size {
			t.Fatalf("length %s", got)
		}
		held += drive.UsageOf(t, os.Getpid()).Resident - before
	}
	if held > 10 {
		t.Errorf("%.0f MiB stay resident", held)
	}
}
