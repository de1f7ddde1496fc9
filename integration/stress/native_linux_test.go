package stress

import (
	"context"
	"encoding/binary"
	"net"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
)

// nativeLink lets a driver log in to the native socket, and returns its stream and the message that sends sql.
func (r *rig) nativeLink(sql string) (stream net.Conn, message []byte) {
	address := strings.TrimSpace(r.Run("dsn").Stdout)
	if r.db.Engine == catalog.Postgres {
		conn, err := pgconn.Connect(r.t.Context(), address)
		testkit.NoError(r.t, err)
		stream = conn.Conn()
		message, err = (&pgproto3.Query{String: sql}).Encode(nil)
		testkit.NoError(r.t, err)
	} else {
		config := mysql.NewConfig()
		config.DialFunc = func(context.Context, string, string) (_ net.Conn, err error) {
			stream, err = net.Dial("unix", address)
			return stream, err
		}
		connector, err := mysql.NewConnector(config)
		testkit.NoError(r.t, err)
		_, err = connector.Connect(r.t.Context())
		testkit.NoError(r.t, err)
		const comQuery = "\x03"
		message = append(binary.LittleEndian.AppendUint32(nil, uint32(1+len(sql))), comQuery+sql...)
	}
	r.t.Cleanup(func() { _ = stream.Close() })
	return stream, message
}

func TestNativeClientsThatNeverReadOrLeave(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := start(t, server, "limits.connections = 1")
		flood(r.nativeLink(pageRead))
		r.stillServes()
		if answered := r.logged(audit.Run, pageRead); answered == 0 || answered > 100 {
			t.Errorf("%d reads ran for a client that took none", answered)
		}

		stream, message := r.nativeLink(slowRead)
		_, err := stream.Write(message)
		testkit.NoError(t, err)
		testkit.Eventually(t, "the statement to start", func() bool { return r.running(slowRead) })
		testkit.NoError(t, stream.Close())
		r.awaitEnd(slowRead)
		r.stillServes()
	}, catalog.Postgres, catalog.MariaDB)
}
