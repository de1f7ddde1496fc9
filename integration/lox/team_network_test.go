package lox

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func succeed(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
}

// newCertificate writes lox.crt and lox.key for an address, and returns the first, which is its own authority.
func newCertificate(t testing.TB, dir, address string) string {
	succeed(t, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN="+address,
		"-addext", "subjectAltName=IP:"+address, "-keyout", dir+"/lox.key", "-out", dir+"/lox.crt")
	return dir + "/lox.crt"
}

// machine is a network namespace of the test's own.
type machine string

func newMachine(t *testing.T) machine {
	name := servers.UniqueName("locksql")
	if output, err := exec.Command("ip", "netns", "add", name).CombinedOutput(); err != nil {
		servers.Missing(t, fmt.Sprintf("iproute2, with the right to make a network namespace (%v: %s)", err, output))
	}
	t.Cleanup(func() { succeed(t, "ip", "netns", "delete", name) })
	succeed(t, "ip", "-n", name, "link", "set", "lo", "up")
	return machine(name)
}

// in moves a command to the machine.
func (m machine) in(command *exec.Cmd) *exec.Cmd {
	moved := exec.Command("ip", append([]string{"netns", "exec", string(m)}, command.Args...)...)
	moved.Dir, moved.Env = command.Dir, command.Env
	return moved
}

// reach puts a test server on the machine's loopback, by way of a Unix socket.
func (m machine) reach(t *testing.T, db *servers.Database, dir string) {
	path := fmt.Sprintf("%s/%s.sock", dir, db.Engine)
	for _, relay := range []*exec.Cmd{
		exec.Command("socat", "UNIX-LISTEN:"+path+",fork", "TCP:"+db.Address()),
		m.in(exec.Command("socat", fmt.Sprintf("TCP-LISTEN:%d,bind=127.0.0.1,fork", db.Port), "UNIX:"+path+",retry=30")),
	} {
		testkit.NoError(t, relay.Start())
		t.Cleanup(func() { _, _ = relay.Process.Kill(), relay.Wait() })
	}
	testkit.Eventually(t, "the relay listens", func() bool {
		listening, _ := m.in(exec.Command("ss", "-ltn")).Output()
		return strings.Contains(string(listening), fmt.Sprintf(":%d ", db.Port))
	})
}

// talker is a client that takes statements on its input, one a line.
type talker struct {
	in io.Writer
	mu sync.Mutex
	// said is what it has printed since it was last asked.
	said strings.Builder
}

func (c *talker) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.said.Write(p)
}

func talkTo(t *testing.T, command *exec.Cmd) *talker {
	c := &talker{in: testkit.Must(command.StdinPipe())}
	command.Stdout, command.Stderr = c, c
	testkit.NoError(t, command.Start())
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	return c
}

func (c *talker) send(sql string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.said.Reset()
	_, _ = fmt.Fprintln(c.in, sql+";")
}

func (c *talker) hear(t *testing.T, part string) {
	t.Helper()
	var said string
	defer func() {
		if t.Failed() || strings.Contains(said, "hidden-one") {
			t.Errorf("the client said:\n%s", said)
		}
	}()
	testkit.Eventually(t, "the client said "+part, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		said = c.said.String()
		return strings.Contains(said, part)
	})
}

const mcpTalker = `
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
(async () => {
  const client = new Client({ name: "test", version: "1" }), { LOCKSQL_URL, LOCKSQL_TOKEN } = process.env;
  await client.connect(new StreamableHTTPClientTransport(new URL(LOCKSQL_URL + "/mcp"),
    { requestInit: { headers: { Authorization: "Bearer " + LOCKSQL_TOKEN } } }));
  await client.listTools();
  for await (const sql of require("readline").createInterface({ input: process.stdin })) {
    const call = client.callTool({ name: "locksql_query", arguments: { sql } }, undefined, { onprogress() {} });
    console.log(await call.then(result => JSON.stringify(result.structuredContent), error => "failed: " + error.message));
  }
})()`

func TestAgentsOnAnotherMachine(t *testing.T) {
	t.Parallel()
	const host = "192.0.2.1" // an address for examples, which only these two machines know
	gateway, agent := newMachine(t), newMachine(t)
	succeed(t, "ip", "-n", string(gateway), "link", "add", "wire", "type", "veth", "peer", "wire", "netns", string(agent))
	for m, address := range map[machine]string{gateway: host, agent: "192.0.2.2"} {
		succeed(t, "ip", "-n", string(m), "address", "add", address+"/24", "dev", "wire")
		succeed(t, "ip", "-n", string(m), "link", "set", "wire", "up")
	}
	pg := newShop(t, catalog.Postgres)
	maria := shop{pg.Project, servers.Get(t, catalog.MariaDB).Create(t, tables), t}
	pg.Write(drive.ConfigFile, pg.Read(drive.ConfigFile)+"[profiles.maria]\n"+
		drive.Profile(maria.db, servers.Writer, `tier = "write"`, `pii_rules = "dev"`))
	gateway.reach(t, pg.db, pg.Home)
	gateway.reach(t, maria.db, pg.Home)
	authority := newCertificate(t, pg.Home, host)
	pg.lox("add", "locksql", "pg", "--profile", "dev")
	pg.lox("add", "locksql", "maria", "--profile", "maria")
	lox := drive.Start(t, gateway.in(pg.Command("lox", "run", "--same-user", "--listen", "0.0.0.0:8443",
		"--listen-mysql", "maria="+host+":3306", "--tls-cert", authority, "--tls-key", pg.Home+"/lox.key")), 100)
	s := team{pg, lox.StartUp("s").StartUp("s"), "https://" + net.JoinHostPort(host, "8443")}

	const eachLine = `while read -r sql; do "$0" query --json "$sql"; done`
	writes := map[*servers.Database]int{}
	for _, c := range []struct {
		name, lock, wrote, cutOff string
		db                        shop
		command                   *exec.Cmd
	}{
		{"mcp", "pg", `"affected":1`, "failed", pg, drive.NodeCommand(t, "@modelcontextprotocol/sdk", mcpTalker)},
		{"cli", "maria", `"affected":1`, "the console ended", maria, exec.Command("sh", "-c", eachLine, drive.Binary(t, "locksql"))},
		{"psql", "pg", "UPDATE 1", "connection to server was lost", pg, exec.Command("sh", "-c",
			`PGPASSWORD=$LOCKSQL_TOKEN exec psql -X "$DSN"`)},
		{"mariadb", "maria", "1 row affected", "ERROR 20", maria, exec.Command("sh", "-c",
			`MYSQL_PWD=$LOCKSQL_TOKEN exec mariadb --no-defaults -n -vv -h "$0" -u maria --ssl-ca "$1" --ssl-verify-server-cert`, host, authority)},
	} {
		m := s.member(c.name, "--lock", c.lock)
		m.Env = append(m.Env, "LOCKSQL_CA_FILE="+authority, "NODE_EXTRA_CA_CERTS="+authority, "no_proxy=*", "NO_PROXY=*")
		dsn := testkit.Get(agent.in(m.Command("locksql", "dsn")).Output())(t)
		lacks(t, string(dsn), m.token) // which would put it in the arguments of psql
		c.command.Env = append(m.Env, "DSN="+strings.TrimSpace(string(dsn)))
		client := talkTo(t, agent.in(c.command))
		client.send(read)
		client.hear(t, "<redacted>")
		client.send(write)
		testkit.Contains(t, lox.Decide("y"), "token "+c.name, "from 192.0.2.2")
		client.hear(t, c.wrote)
		writes[c.db.db]++

		// A revocation ends the connection that waits, and its ticket. A new one is refused.
		client.send(write)
		lox.Expect(drive.TicketPrompt)
		s.lox("token", "revoke", c.name)
		client.hear(t, c.cutOff)
		lox.Expect("withdrawn")
		client = talkTo(t, agent.in(c.command))
		client.send(read)
		client.hear(t, "revoked")
		c.db.wrote(writes[c.db.db])
	}
}
