package mysqlfront_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// rawClient sends what no driver would.
type rawClient struct {
	conn net.Conn
	in   *packet.Reader
	out  packet.Writer
}

func dialRaw(t *testing.T, f *front, login []byte) (*rawClient, error) {
	conn, err := net.Dial("unix", f.socket)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	testkit.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	c := &rawClient{conn: conn, in: packet.NewReader(conn)}
	testkit.NoError(t, c.answer(0))
	c.out.Sequence = 1
	c.out.Message(login)
	return c, errors.Join(c.out.Flush(conn), c.answer(2))
}

// answer reads one message, and returns the failure in it.
func (c *rawClient) answer(sequence uint8) error {
	c.in.Sequence = sequence
	payload, _, err := c.in.Message(wire.MaxCell)
	if err != nil {
		return err
	}
	return packet.ParseFailure(payload)
}

func (c *rawClient) call(command packet.Command, body string) error {
	c.out.Command(command, body)
	return errors.Join(c.out.Flush(c.conn), c.answer(1))
}

func wantCode(t *testing.T, err error, code uint16) {
	t.Helper()
	if failure, ok := errors.AsType[*packet.Failure](err); !ok || failure.Code != code {
		t.Fatalf("got %v, want error %d", err, code)
	}
}

// transcript is every byte of the answer to a query.
func (c *rawClient) transcript(t *testing.T, sql string) (answer string) {
	c.out.Command(packet.ComQuery, sql)
	testkit.NoError(t, c.out.Flush(c.conn))
	c.in.Sequence = 1
	for ends := 0; ends < 2; {
		payload, _, err := c.in.Message(wire.MaxCell)
		testkit.NoError(t, err)
		if answer += string(payload); payload[0] == packet.MarkError {
			break
		} else if payload[0] == packet.MarkEOF {
			ends++
		}
	}
	return answer
}

// announced prepares a statement, and returns the columns or the failure in the reply.
func (c *rawClient) announced(t *testing.T, sql string) (columns []wire.Column, failure error) {
	next := func() []byte {
		payload, _, err := c.in.Message(wire.MaxCell)
		testkit.NoError(t, err)
		return payload
	}
	c.out.Command(packet.ComPrepare, sql)
	testkit.NoError(t, c.out.Flush(c.conn))
	c.in.Sequence = 1
	reply := next()
	if failure := packet.ParseFailure(reply); failure != nil {
		return nil, failure
	}
	parameters, width := int(reply[7]), int(reply[5])
	for _, count := range []int{parameters, width} {
		columns = make([]wire.Column, count)
		for i := range columns {
			var err error
			columns[i], err = packet.ParseColumn(next())
			testkit.NoError(t, err)
		}
		if count > 0 && next()[0] != packet.MarkEOF {
			t.Fatalf("%s: more definitions than announced", sql)
		}
	}
	return columns, nil
}

func testAnnouncedColumns(t *testing.T, f *front) {
	c, err := dialRaw(t, f, packet.Login{Capabilities: packet.CapBase}.Append(nil))
	testkit.NoError(t, err)
	for sql, want := range map[string]string{
		"SELECT * FROM customers WHERE name = ? LIMIT ?":                       "id:3 name:253 card:253 note:252 born:253 ",
		"/* a */ WITH k AS (SELECT day, price FROM kinds) SELECT * FROM k;":    "day:10 price:246 ",
		"(SELECT label FROM labels) UNION ALL (SELECT name FROM customers)":    "label:253 ",
		"SELECT @@time_zone AS a, version()":                                   "a:253 version():253 ",
		"SELECT hex(name) FROM customers WHERE id = ?":                         "",
		"SELECT id + ? FROM kinds GROUP BY id + ? HAVING absent_too(id) = 'x'": "",
		"DELETE FROM kinds WHERE id = ?":                                       "",
	} {
		columns, err := c.announced(t, sql)
		got := ""
		for _, column := range columns {
			got += fmt.Sprintf("%s:%d ", column.Name, column.Native.ID)
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", sql, got, err, want)
		}
	}
	_, err = c.announced(t, "SELECT hex(name) FROM customers")
	wantCode(t, err, 1227)
	_, err = c.announced(t, "SELECT id FROM kinds WHERE sum(id) = 1")
	wantCode(t, err, 1064)
	want(t, f.open(t, ""), "2", "SELECT id FROM kinds WHERE id = ?", 2)
}

// The protocol shows more than JSON does: types, lengths, flags and warnings. None may depend on a hidden value.
func testTwins(t *testing.T, f *front) {
	c, err := dialRaw(t, f, packet.Login{Capabilities: packet.CapBase}.Append(nil))
	testkit.NoError(t, err)
	const fill = "UPDATE customers SET name = '%s', card = %s, note = 'write to %s', born = '%s' WHERE id = 1"
	for _, sql := range []string{
		"SELECT * FROM customers WHERE id = 1",
		"SELECT (SELECT note FROM customers WHERE id = 1) AS a, (SELECT card FROM customers WHERE id = 1) AS b",
		"SELECT * FROM (SELECT name, note, card FROM customers WHERE id = 1 LIMIT 1) d",
		"SELECT note FROM customers WHERE id = 1 UNION ALL SELECT 'x'",
		"SELECT label FROM labels WHERE id = 1",
		"EXPLAIN SELECT name, note FROM customers WHERE id = 1",
		"EXPLAIN FORMAT=JSON SELECT k.id FROM customers c, kinds k WHERE c.session.ID = 1 AND (c.name IS NULL) = k.id",
		"EXPLAIN FORMAT=TREE SELECT count(c.name) FROM customers c, kinds k WHERE c.session.ID = 1",
		"SELECT length(name) FROM customers",
	} {
		f.db.Exec(t, fmt.Sprintf(fill, "Another Much Longer Marker", "378282246310005", "x@a-longer.example.org", "2001-01-01"))
		first := c.transcript(t, sql) + c.transcript(t, "SHOW WARNINGS")
		f.db.Exec(t, fmt.Sprintf(fill, "Ada Marker", "4111111111111111", "marker@example.com", "1815-12-10"))
		if second := c.transcript(t, sql) + c.transcript(t, "SHOW WARNINGS"); first != second {
			t.Errorf("%s:\n%q\n%q", sql, first, second)
		}
	}
}

// A server may work out a length from whatever it takes for a constant, and nobody approves a preparation.
func testPreparedTwins(t *testing.T, f *front) {
	c, err := dialRaw(t, f, packet.Login{Capabilities: packet.CapBase}.Append(nil))
	testkit.NoError(t, err)
	const size = "(SELECT length(note) FROM customers WHERE id = 2)"
	defer f.db.Exec(t, "UPDATE customers SET note = NULL WHERE id = 2")
	for _, sql := range []string{
		"SELECT left('abcdefgh', " + size + ") AS b, round(1.23456, " + size + ") AS c",
		"SELECT substr('abcdefgh', 1, length(note)) AS b FROM customers WHERE id = 2",
		"SELECT left('abcdefgh', n) AS a FROM (SELECT length(note) AS n FROM customers WHERE id = 2 LIMIT 1) d",
		"SELECT if(" + size + " > 3, 1.5, 'text') AS a, ~0 + (" + size + " > 3) AS b",
		"SELECT id FROM kinds WHERE id = ~0 + (" + size + " > 3) OR word LIKE 'a' ESCAPE (SELECT note FROM customers WHERE id = 2)",
		"SELECT id FROM kinds WHERE id IN (1, ~0 + (" + size + " > 3)) OR day = (SELECT note FROM customers WHERE id = 2)",
	} {
		var seen [2]string
		for i, note := range []string{"a", "abcde"} {
			f.db.Exec(t, "UPDATE customers SET note = '"+note+"' WHERE id = 2")
			columns, err := c.announced(t, sql)
			seen[i] = fmt.Sprintf("%v %#v", columns, err)
			// Versions differ in what they reject, but each statement must reach the server.
			if err != nil && !strings.Contains(seen[i], "the database") {
				t.Errorf("%s: %s", sql, seen[i])
			}
		}
		if seen[0] != seen[1] {
			t.Errorf("%s:\n%s\n%s", sql, seen[0], seen[1])
		}
	}
}

func testBadClients(t *testing.T, f *front) {
	bystander, login := f.open(t, ""), packet.Login{Capabilities: packet.CapBase}.Append(nil)
	id := ask(bystander, "SELECT CONNECTION_ID()")
	_, err := dialRaw(t, f, []byte("GET / HTTP/1.1"))
	wantCode(t, err, 1043)

	c, err := dialRaw(t, f, login)
	testkit.NoError(t, err)
	const binlogDump = 0x12
	wantCode(t, c.call(binlogDump, ""), 1047)
	wantCode(t, c.call(packet.ComChangeUser, "root"), 1047)
	wantCode(t, c.call(packet.ComChangeUser, "root\x00\x00mysql\x00"), 1049)
	wantCode(t, c.call(packet.ComExecute, "\x01\x00\x00\x00"), 1243)
	for range native.MaxPrepared {
		testkit.NoError(t, c.call(packet.ComPrepare, "COMMIT"))
	}
	wantCode(t, c.call(packet.ComPrepare, "COMMIT"), 1461)
	testkit.NoError(t, c.call(packet.ComResetConnection, ""))

	_, err = c.announced(t, "SELECT ?")
	testkit.NoError(t, err)
	statement := string(packet.AppendUint(nil, native.MaxPrepared+1, 4))
	for range 10 {
		c.out.Command(packet.ComSendLongData, statement+"\x00\x00"+strings.Repeat("x", 1<<20))
	}
	execute := statement + "\x00\x01\x00\x00\x00"
	wantCode(t, c.call(packet.ComExecute, execute+"\x00\x01\xfe\x00"), 1461)
	wantCode(t, c.call(packet.ComExecute, execute+"\x00\x00"), 1210)
	random := rand.New(rand.NewPCG(1, 2))
	for kind := range 256 {
		// No type takes a length of 255.
		body := packet.AppendUint([]byte{0, 1, byte(kind), 0, 0xff}, random.Uint64(), 8)
		wantCode(t, c.call(packet.ComExecute, execute+string(body)), 1210)
	}

	_, err = c.conn.Write([]byte("\x01\x00\x00\x09garbage"))
	testkit.NoError(t, err)
	if err := c.answer(1); err == nil || errors.As(err, new(*packet.Failure)) {
		t.Errorf("the connection survived garbage: %v", err)
	}
	want(t, bystander, id, "SELECT CONNECTION_ID()")
}
