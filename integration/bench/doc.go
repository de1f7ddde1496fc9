// Package bench times the built programs beside their peers. `make bench` runs
// it, and docs/performance.md gives the method.
package bench
