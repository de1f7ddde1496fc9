package mcp

import "os"

// Widen does nothing: macOS sizes a pipe by itself.
func Widen(*os.File) {}
