package drivers

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the session")
	length = flag.Int("steps", 400, "how many lines the session draws")
)

var wording = regexp.MustCompile("(?s)«.*»")

// step is one message of a session. How is a number that picks among the ways to send it.
type step struct {
	sql, data string
	how       int
}

func drawSession(t *testing.T, file string) (steps []step) {
	var lines []string
	for line := range strings.Lines(string(testkit.Get(os.ReadFile(file))(t))) {
		if !strings.HasPrefix(line, "# ") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	for range *length {
		line := regexp.MustCompile("#").ReplaceAllStringFunc(lines[random.IntN(len(lines))], func(string) string {
			return strconv.Itoa(1 + random.IntN(5))
		})
		for message := range strings.SplitSeq(line, " ;; ") {
			sql, data, _ := strings.Cut(message, " <- ")
			steps = append(steps, step{sql, data, random.IntN(4)})
		}
	}
	return append(steps, step{sql: "ROLLBACK"}, step{sql: "SELECT * FROM notes ORDER BY 1"})
}

// One session goes to the server and then through the gate. All but the wording of errors must be the same.
func TestASessionGetsWhatADirectOneDoes(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		name, play, reset := "mysql", playMySQL, "TRUNCATE notes"
		if server.Engine == catalog.Postgres {
			name, play, reset = "postgres", playPostgres, "TRUNCATE notes, other.notes, numbered RESTART IDENTITY"
		}
		db := server.Create(t, string(testkit.Get(os.ReadFile("testdata/"+name+".sql"))(t)))
		steps := drawSession(t, "testdata/"+name+".txt")
		want := play(t, directAddress(db), steps)
		db.Exec(t, reset)
		got, failures := play(t, start(t, db, unguarded, "").address, steps), 0
		for i, s := range steps {
			if wording.ReplaceAllString(got[i], "") != wording.ReplaceAllString(want[i], "") {
				from := 0
				for from < min(len(got[i]), len(want[i])) && got[i][from] == want[i][from] {
					from++
				}
				from = max(from-80, 0)
				t.Fatalf("step %d, after %v:\n%v\n got %.300s\nwant %.300s", i, steps[max(i-6, 0):i], s, got[i][from:], want[i][from:])
			}
			if strings.Contains(got[i], "error ") {
				failures++
			}
		}
		if failures == 0 || failures > len(steps)*2/3 {
			t.Errorf("%d of %d steps failed on both sides", failures, len(steps))
		}
	}, catalog.Postgres, catalog.MySQL, catalog.MariaDB)
}

// playPostgres returns all the messages that answer each step, but for notices.
func playPostgres(t *testing.T, address string, steps []step) (answers []string) {
	conn := testkit.Get(pgconn.Connect(t.Context(), "postgres://"+address+"?sslmode=disable&TimeZone=UTC"))(t)
	defer conn.Close(t.Context())
	front := conn.Frontend()
	for _, s := range steps {
		isCopy := strings.HasPrefix(s.sql, "COPY")
		var parameters [][]byte
		for value := range strings.SplitSeq(s.data, "|") {
			if value != "" && !isCopy {
				parameters = append(parameters, []byte(value))
			}
		}
		if parameters == nil && (s.how == 0 || isCopy || strings.Contains(s.sql, "; ")) {
			front.Send(&pgproto3.Query{String: s.sql})
		} else {
			front.Send(&pgproto3.Parse{Query: s.sql})
			front.Send(&pgproto3.Bind{Parameters: parameters, ResultFormatCodes: []int16{int16(s.how % 2)}})
			front.Send(&pgproto3.Describe{ObjectType: 'P'})
			if s.how == 3 && strings.HasPrefix(s.sql, "SELECT") {
				front.Send(&pgproto3.Execute{MaxRows: 2})
			}
			front.Send(&pgproto3.Execute{})
			front.Send(&pgproto3.Sync{})
		}
		answers = append(answers, readPostgres(t, conn, s))
	}
	return answers
}

func readPostgres(t *testing.T, conn *pgconn.PgConn, s step) (answer string) {
	for {
		testkit.NoError(t, conn.Frontend().Flush())
		switch m := testkit.Get(conn.ReceiveMessage(t.Context()))(t).(type) {
		case *pgproto3.NoticeResponse, *pgproto3.ParameterStatus, *pgproto3.ParseComplete, *pgproto3.BindComplete:
		case *pgproto3.ErrorResponse:
			// The server may describe a statement, or send some rows, before it fails.
			answer = "error " + m.Code + "«" + m.Message + "»"
		case *pgproto3.CopyInResponse:
			data := strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r").Replace(s.data)
			conn.Frontend().Send(&pgproto3.CopyData{Data: []byte(data[:2])})
			conn.Frontend().Send(&pgproto3.CopyData{Data: []byte(data[2:])})
			conn.Frontend().Send(&pgproto3.CopyDone{})
		case *pgproto3.CopyData:
			answer += strings.Trim(strconv.Quote(string(m.Data)), `"`)
		case *pgproto3.ReadyForQuery:
			for _, name := range []string{"TimeZone", "DateStyle", "IntervalStyle", "application_name"} {
				answer += conn.ParameterStatus(name) + " "
			}
			return answer + string(m.TxStatus)
		case *pgproto3.DataRow:
			answer += fmt.Sprintf("%#q\n", m.Values)
			for _, value := range m.Values {
				answer += strconv.FormatBool(value == nil)[:1]
			}
		default:
			answer += fmt.Sprintf("%T%q\n", m, testkit.Must(m.Encode(nil)))
		}
	}
}

// rawMySQL is a client that shows each message of an answer.
type rawMySQL struct {
	t    *testing.T
	conn net.Conn
	in   *packet.Reader
	out  packet.Writer
}

func (c *rawMySQL) read() []byte {
	payload, _, err := c.in.Message(1 << 20)
	testkit.NoError(c.t, err)
	return bytes.Clone(payload)
}

func (c *rawMySQL) send(sequence uint8, payload []byte) []byte {
	c.out.Sequence = sequence
	c.out.Message(payload)
	testkit.NoError(c.t, c.out.Flush(c.conn))
	c.in.Sequence = c.out.Sequence
	return c.read()
}

// list reads up to the end of columns or rows, or to an error.
func (c *rawMySQL) list() (messages [][]byte, end []byte) {
	for {
		message := c.read()
		if message[0] == packet.MarkError || message[0] == packet.MarkEOF && len(message) < 9 {
			return messages, message
		}
		messages = append(messages, message)
	}
}

func dialMySQL(t *testing.T, address string) *rawMySQL {
	parts := testkit.Get(url.Parse("mysql://" + address))(t)
	password, _ := parts.User.Password()
	c := &rawMySQL{t: t, conn: testkit.Get(new(net.Dialer).DialContext(t.Context(), "tcp", parts.Host))(t)}
	c.in = packet.NewReader(c.conn)
	greeting := testkit.Get(packet.ParseGreeting(c.read()))(t)
	login := packet.Login{
		Capabilities: greeting.Capabilities&(packet.CapBase|packet.CapExtendedColumns)&^packet.CapFoundRows | packet.CapDatabase,
		Charset:      packet.CharsetUTF8, User: parts.User.Username(), Database: parts.Path[1:], Plugin: greeting.Plugin,
		Proof: mysql.CalcNativePassword(greeting.Nonce[:], []byte(password)),
	}
	if greeting.Plugin == "caching_sha2_password" {
		login.Proof = mysql.CalcCachingSha2Password(greeting.Nonce[:], []byte(password))
	}
	reply := c.send(1, login.Append(nil))
	if reply[0] == packet.MarkMoreAuth {
		reply = c.read()
	}
	testkit.NoError(t, packet.ParseFailure(reply))
	return c
}

// start sends a step, as a prepared statement if it has parameters, and returns the first reply.
func (c *rawMySQL) start(s step) []byte {
	if s.data == "" {
		return c.send(0, append([]byte{byte(packet.ComQuery)}, s.sql...))
	}
	prepared := c.send(0, append([]byte{byte(packet.ComPrepare)}, s.sql...))
	if prepared[0] == packet.MarkError {
		return prepared
	}
	c.list()
	if prepared[5] > 0 {
		c.list()
	}
	values := strings.Split(s.data, "|")
	execute := slices.Concat([]byte{byte(packet.ComExecute)}, prepared[1:5], []byte{0, 1, 0, 0, 0, 0, 1},
		bytes.Repeat([]byte{byte(packet.TypeVarString), 0}, len(values)))
	for _, value := range values {
		execute = packet.AppendSized(execute, value)
	}
	return c.send(0, execute)
}

func playMySQL(t *testing.T, address string, steps []step) (answers []string) {
	c := dialMySQL(t, address)
	defer c.conn.Close()
	for _, s := range steps {
		end, answer := c.start(s), ""
		if end[0] != packet.MarkOK && end[0] != packet.MarkError {
			columns, _ := c.list()
			for _, message := range columns {
				column := testkit.Get(packet.ParseColumn(message))(t)
				// A variable becomes a literal, of another width. All text is announced in one collation.
				if column.Origin.Column == "" {
					column.Native = wire.NativeType{}
				}
				column.Native.Charset = 0
				answer += fmt.Sprintln(column)
			}
			var rows [][]byte
			rows, end = c.list()
			answer += fmt.Sprintf("%q\n", rows)
		}
		if failure, failed := errors.AsType[*packet.Failure](packet.ParseFailure(end)); failed {
			answers = append(answers, fmt.Sprintf("error %d %s«%s»", failure.Code, failure.State, failure.Message))
			continue
		}
		ok := testkit.Get(packet.ParseOK(end))(t)
		// With autocommit off, the server opens its transaction only at the first table.
		flags := packet.StatusAutocommit | ok.Status&packet.StatusAutocommit>>1
		answers = append(answers, answer+fmt.Sprintln(ok.Affected, ok.InsertID, ok.Warnings > 0, ok.Status&flags, ok.Summary))
	}
	return answers
}
