// Package rpc is the console's socket protocol, JSON-RPC 2.0 with one message a
// line, and its client. It holds no secret and opens no database.
package rpc

// ProtocolMajor changes when a client and a console can no longer understand each other.
const ProtocolMajor = 1

// MaxRequest is the longest request line. It leaves room for a script of
// 4 MiB to reach the analyzer and be refused there.
const MaxRequest = 8 << 20

// Method names a request.
type Method string

// The methods. None approves anything.
const (
	MethodHello    Method = "hello"
	MethodStatus   Method = "status"
	MethodTables   Method = "catalog.list"
	MethodDescribe Method = "catalog.describe"
	MethodSearch   Method = "catalog.search"
	MethodPlan     Method = "query.plan"
	MethodRun      Method = "query.run"
	MethodQuery    Method = "query"
	MethodApply    Method = "apply"
	MethodUndo     Method = "undo"
	MethodGrant    Method = "scope.request"
	MethodPIIList  Method = "pii.list"
	MethodPIIAdd   Method = "pii.add"
	MethodChange   Method = "change.request"
	MethodExport   Method = "query.export"
	MethodPort     Method = "native.port"
	MethodLogout   Method = "logout"
)

// PartOpening starts each notification that precedes the answer to MethodExport.
const PartOpening = `{"jsonrpc":"2.0","method":"export.part","params":`

// Part is the next piece of an exported file, with the number of rows so far.
type Part struct {
	Rows int64  `json:"rows"`
	Data []byte `json:"data"`
}

// Hello answers HelloParams.
type Hello struct {
	ProtocolMajor  int    `json:"protocol_major"`
	ConsoleVersion string `json:"console_version"`
	Profile        string `json:"profile"`
}

// Text implements api.Result.
func (h Hello) Text() string { return "locksql " + h.ConsoleVersion + "\n" }
