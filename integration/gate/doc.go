// Package gate tests the gate through its socket, on real databases, with a scripted human.
package gate
