package sqlite

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

const (
	// maxHeap bounds all that SQLite holds, over every connection of the process.
	maxHeap = 256 << 20
	// largeBlock is the size from which freed memory goes back to the system.
	largeBlock = 4 << 20
)

// allocator holds SQLite's own routines.
var allocator struct {
	free func(*libc.TLS, uintptr)
	size func(*libc.TLS, uintptr) int32
}

// Neither setting can change after SQLite's first use. It enforces maxHeap only if it counts its memory.
func init() {
	tls := libc.NewTLS()
	defer tls.Close()
	const methodsSize = int(unsafe.Sizeof(lib.Tsqlite3_mem_methods{}))
	arguments, address := tls.Alloc(scratchSize), tls.Alloc(methodsSize)
	defer tls.Free(scratchSize)
	defer tls.Free(methodsSize)
	lib.Xsqlite3_config(tls, lib.SQLITE_CONFIG_MEMSTATUS, libc.VaList(arguments, int32(1)))

	lib.Xsqlite3_config(tls, lib.SQLITE_CONFIG_GETMALLOC, libc.VaList(arguments, address))
	methods := at[lib.Tsqlite3_mem_methods](address)
	allocator.free = *(*func(*libc.TLS, uintptr))(unsafe.Pointer(&methods.FxFree))
	allocator.size = *(*func(*libc.TLS, uintptr) int32)(unsafe.Pointer(&methods.FxSize))
	methods.FxFree = callback(free)
	lib.Xsqlite3_config(tls, lib.SQLITE_CONFIG_MALLOC, libc.VaList(arguments, address))
}

// free gives a large block's pages back first. The allocator keeps a block of each
// size for good, so one huge value would stay resident for the rest of the session.
func free(tls *libc.TLS, block uintptr) {
	size := uintptr(allocator.size(tls, block))
	if size >= largeBlock {
		page := uintptr(os.Getpagesize())
		start, end := (block+page-1)&^(page-1), (block+size)&^(page-1)
		_ = unix.Madvise(unsafe.Slice(at[byte](start), end-start),
			unix.MADV_DONTNEED) // failing only leaves them resident
	}
	allocator.free(tls, block)
}
