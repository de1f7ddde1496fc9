// Package terminal is the human's side of a terminal: text made safe to show, a
// line editor, a status row, and output that never makes its writer wait.
//
// Programs use a Device (device.go). Terminal implements it with one shared state (terminal.go) and two goroutines:
//
//   - The reader turns bytes into keys (tty.go, keys.go) and edits the current line (editor.go).
//     It drops keys that were typed before a question came up.
//   - The painter takes the queued messages and the next question, and writes them (paint.go).
//     All text is escaped (escape.go) and wrapped (text.go) on the way.
//     It also calls the human to a question (attention.go).
package terminal
