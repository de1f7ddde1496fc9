package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/rpc"
)

// server is an MCP server on stdio. A library's client would put its own decoding into the time.
type server struct {
	t       *testing.T
	command *exec.Cmd
	// tool takes the SQL.
	tool    string
	started time.Time

	in     io.Writer
	pipe   *os.File
	out    *bufio.Reader
	line   []byte
	lastID int
}

func serve(t *testing.T, command *exec.Cmd, tool string) *server {
	pipe, stdout, err := os.Pipe()
	testkit.NoError(t, err)
	in, err := command.StdinPipe()
	testkit.NoError(t, err)
	s := &server{t: t, command: command, tool: tool, started: time.Now(), in: in, pipe: pipe, out: bufio.NewReaderSize(pipe, 1<<20)}
	command.Stdout = stdout
	testkit.NoError(t, command.Start())
	testkit.NoError(t, stdout.Close())
	t.Cleanup(func() { _, _, _ = command.Process.Kill(), command.Wait(), pipe.Close() })
	s.request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	_, err = io.WriteString(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
	testkit.NoError(t, err)
	return s
}

func serveLocksql(t *testing.T, project *drive.Project) *server {
	return serve(t, project.Command("locksql", "mcp"), "locksql_query")
}

// request times from just before the write to just after the answer's line is read.
func (s *server) request(method, params string) (result []byte, took time.Duration) {
	s.lastID++
	request := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", s.lastID, method, params)
	testkit.NoError(s.t, s.pipe.SetReadDeadline(time.Now().Add(time.Minute)))
	sent := time.Now()
	_, err := s.in.Write(request)
	for err == nil {
		s.line, err = rpc.ReadLine(s.line[:0], s.out, 1<<30)
		took = time.Since(sent)
		var reply struct {
			ID     int
			Method string
			Result json.RawMessage
		}
		if json.Unmarshal(s.line, &reply) != nil || reply.Method != "" || reply.ID != s.lastID {
			continue // a log line or a notification
		}
		if reply.Result != nil {
			return reply.Result, took
		}
		err = fmt.Errorf("%.400s", s.line)
	}
	s.t.Fatalf("%s: %s: %v", s.command.Path, method, err)
	return nil, 0
}

// query is a contender. An error may quote the statement, and so hold what a good answer would.
func (s *server) query(sql string) ([]byte, time.Duration) {
	quoted, _ := json.Marshal(sql)
	result, took := s.request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":{"sql":%s}}`, s.tool, quoted))
	var outcome struct{ IsError bool }
	if err := json.Unmarshal(result, &outcome); err != nil || outcome.IsError {
		s.t.Fatalf("%s: %s: %.400s", s.command.Path, sql, result)
	}
	return result, took
}

// renderings measures the two forms of an answer, as a model would be given them, and the encoded result.
func (s *server) renderings(sql string) (text, structured, whole float64) {
	var result struct {
		Content           []struct{ Text string }
		StructuredContent json.RawMessage
	}
	answer, _ := s.query(sql)
	testkit.NoError(s.t, json.Unmarshal(answer, &result))
	for _, content := range result.Content {
		text += float64(len(content.Text))
	}
	return text, float64(len(result.StructuredContent)), float64(len(answer))
}

func peak(t *testing.T, command *exec.Cmd) float64 { return drive.UsageOf(t, command.Process.Pid).Peak }
