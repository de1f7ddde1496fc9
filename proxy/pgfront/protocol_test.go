package pgfront_test

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/native"
)

// exchange sends messages and a Sync, and names the answers.
func (s *session) exchange(messages ...pgproto3.FrontendMessage) string {
	s.t.Helper()
	frontend := s.PgConn().Frontend()
	for _, message := range append(messages, &pgproto3.Sync{}) {
		frontend.Send(message)
	}
	testkit.NoError(s.t, frontend.Flush())
	var names []string
	for {
		message, err := frontend.Receive()
		testkit.NoError(s.t, err)
		switch m := message.(type) {
		case *pgproto3.ReadyForQuery:
			return strings.Join(names, " ")
		case *pgproto3.ErrorResponse:
			names = append(names, m.Code)
		case *pgproto3.DataRow:
			names = append(names, fmt.Sprintf("%s", m.Values))
		default:
			names = append(names, strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."))
		}
	}
}

func testMessages(t *testing.T, f *front) {
	type messages = []pgproto3.FrontendMessage
	s := f.open(t, prepared)
	parse := func(sql string, types ...uint32) *pgproto3.Parse {
		return &pgproto3.Parse{Query: sql, ParameterOIDs: types}
	}
	bind := func(format int16, value string) *pgproto3.Bind {
		return &pgproto3.Bind{ParameterFormatCodes: []int16{format}, Parameters: [][]byte{[]byte(value)}}
	}
	const one = "SELECT id FROM orders WHERE id = $1"
	portal, execute := &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}
	for _, test := range []struct {
		send messages
		want string
	}{
		{messages{parse("SELECT id FROM orders ORDER BY id LIMIT 3"), &pgproto3.Bind{}, &pgproto3.Execute{MaxRows: 2}, execute},
			"ParseComplete BindComplete [1] [2] PortalSuspended [3] CommandComplete"},
		{messages{parse("DELETE FROM orders RETURNING id"), &pgproto3.Bind{}, portal}, "ParseComplete BindComplete RowDescription"},
		{messages{parse("SELECT upper(name) FROM customers"), &pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Bind{}, execute}, "ParseComplete 42501"},
		{messages{parse("SELECT id FROM customers WHERE name = $1"), &pgproto3.Describe{ObjectType: 'S'}}, "ParseComplete ParameterDescription RowDescription"},
		{messages{parse(""), &pgproto3.Bind{}, portal, execute}, "ParseComplete BindComplete NoData EmptyQueryResponse"},
		{messages{parse(one, 23), bind(1, "\x00\x00\x00\x07"), execute}, "ParseComplete BindComplete [7] CommandComplete"},
		{messages{parse(one, 23), bind(1, "\x07"), execute}, "ParseComplete 22P03"},
		{messages{parse(one, 23), bind(0, "1 OR true"), execute}, "ParseComplete 42601"},
		{messages{parse(one, 1007), bind(1, "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x17\x7f\xff\xff\xff\x00\x00\x00\x01")}, "ParseComplete 22P03"},
		{messages{parse(one), bind(7, "1")}, "ParseComplete 08P01"},
		{messages{parse(one), &pgproto3.Bind{}}, "ParseComplete 08P01"},
		{messages{parse("SELECT $99999999")}, "42P02"},
		{messages{&pgproto3.Bind{PreparedStatement: "none"}}, "26000"},
		{messages{execute}, "34000"},
	} {
		if got := s.exchange(test.send...); got != test.want {
			t.Errorf("%+v:\n got %s\nwant %s", test.send[0], got, test.want)
		}
	}
	wantParts(t, f.db.Value(t, "SELECT count(*) FROM orders"), "300")

	var statements, portals messages
	for i := range native.MaxPrepared + 1 {
		statements = append(statements, &pgproto3.Parse{Name: strconv.Itoa(i), Query: "SELECT 1"})
		portals = append(portals, &pgproto3.Bind{PreparedStatement: "0", DestinationPortal: strconv.Itoa(i)})
	}
	wantParts(t, s.exchange(statements...), "ParseComplete 54000")
	wantParts(t, s.exchange(portals...), "BindComplete 54000")
}

func testGarbage(t *testing.T, f *front) {
	other := f.open(t, prepared)
	for garbage, state := range map[string]string{
		"GET / HTTP/1.1\r\n": "54000", "Q\x7f\xff\xff\xff": "54000", "Q\x00\x00\x00\x01": "08P01", "?\x00\x00\x00\x04": "08P01",
		"B\x00\x00\x00\x08\x00\x00\x7f\xff": "08P01",
	} {
		driver := f.open(t, prepared).PgConn()
		testkit.NoError(t, driver.SyncConn(t.Context())) // after a slow write, it would read the answer itself
		conn := driver.Conn()
		testkit.NoError(t, conn.SetDeadline(time.Now().Add(10*time.Second)))
		_, err := conn.Write([]byte(garbage))
		testkit.NoError(t, err)
		answer, err := io.ReadAll(conn)
		testkit.NoError(t, err)
		wantParts(t, string(answer), "FATAL", state)
	}
	other.want("[1]", "SELECT id FROM orders WHERE id = 1")
}
