// Package corpus tests that public benchmark queries get, through the gate, the answers that the engine itself gives.
package corpus
