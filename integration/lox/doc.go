// Package lox tests the built lox and its hub, with real consoles and databases.
package lox
