package system

import (
	"os"
	"runtime"
	"sync"
)

// ShareCores leaves half the cores to the database and its clients, unless the user has set GOMAXPROCS.
// A process that mostly passes rows on loses more by waking idle threads than it gains from them.
var ShareCores = sync.OnceFunc(func() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS((runtime.GOMAXPROCS(0) + 1) / 2)
	}
})
