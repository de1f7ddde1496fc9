// Package twin tests the central promise: random statements get the same answers
// from two databases that differ only in their hidden values.
package twin
