// Package stress holds the built programs under load and faults. Its tests read
// /proc, so they run on Linux only; -soak lengthens the load.
package stress
