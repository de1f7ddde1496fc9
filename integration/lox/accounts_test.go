package lox

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// The hub runs under a uid of its own, and the agent is this test. It is root,
// whom no file mode stops, so only the hub's check of its peer is in the way.
func TestOnlyTheHubsAccountDecides(t *testing.T) {
	if os.Geteuid() != 0 {
		servers.Missing(t, "root, for a second uid")
	}
	t.Parallel()
	const uid = 54321
	a := newApart(t, "http")
	data, program := testkit.Must(filepath.Glob(a.Home + "/state/locksql/lox/*"))[0], a.Home+"/lox"
	testkit.NoError(t, os.WriteFile(program, testkit.Must(os.ReadFile(drive.Binary(t, "lox"))), 0o755))
	testkit.NoError(t, os.Chmod(a.Home, 0o711))
	testkit.NoError(t, os.Rename(data, a.Home+"/own"))
	data = a.Home + "/own"
	testkit.NoError(t, exec.Command("chown", "-R", "54321", data).Run())
	asHub := func(args ...string) *drive.Console {
		command := exec.Command(program, append(args, "--socket", data+"/decide")...)
		command.Dir, command.Env = data, a.Env
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		return drive.Start(t, command, 100)
	}
	asHub("hub", "--listen", a.address, "--data", data).Expect("Listening")
	a.startConsole()
	ticket := want(t, a.Query(write), "pending", "").Ticket
	a.console.Expect("pending in the hub")

	for network, address := range map[string]string{"unix": data + "/decide", "tcp": a.address} {
		agent := http.Client{
			Transport: &http.Transport{
				DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial(network, address) },
			},
		}
		response, err := agent.Post("http://hub/v1/tickets/far/"+ticket+"/decide",
			"application/json", strings.NewReader(`{"approved":true,"facade":"tty"}`))
		if err == nil &&
			(response.Body.Close() != nil || network == "unix" || response.StatusCode != http.StatusNotFound) {
			t.Errorf("%s answers the agent %s", network, response.Status)
		}
	}
	if a.onTerminal("approve", "--socket", data+"/decide").Wait() != 1 {
		t.Error("the agent's lox approve did not fail")
	}
	want(t, a.CLI("run", "--wait", "300ms", ticket), "pending", "")
	a.wrote(0)

	asHub("approve").Decide("y")
	want(t, a.resume(ticket), "ok", "")
	a.wrote(1)
	testkit.Contains(t, a.AuditText(), `"approver":"host:uid:54321"`)
}
