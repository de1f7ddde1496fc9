// Package manual tests the README and docs/ against the programs and the source tree.
package manual
