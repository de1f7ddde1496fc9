// Package endtoend tests the main job through the built programs: the console, the CLI and the MCP server.
package endtoend
