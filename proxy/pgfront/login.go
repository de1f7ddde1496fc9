package pgfront

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/proxy/native"
)

// login asks for no password: the kernel has said who the client is.
func (c *client) login() bool {
	_ = c.conn.SetReadDeadline(time.Now().Add(native.ClientTimeout))
	for {
		message, err := c.backend.ReceiveStartupMessage()
		if err != nil {
			c.hangUp("08P01", "the start-up message was not understood: this socket speaks PostgreSQL's protocol 3")
			return false
		}
		switch m := message.(type) {
		case *pgproto3.StartupMessage:
			return c.conn.SetReadDeadline(time.Time{}) == nil && c.start(m)
		case *pgproto3.CancelRequest:
			c.server.cancel(c, m)
			return false
		}
		// A request for encryption, which a Unix socket has no use for.
		c.out = append(c.out, 'N')
		c.flush()
	}
}

func (c *client) start(m *pgproto3.StartupMessage) bool {
	c.resetSettings()
	var unknown []string
	var err error
	for name, value := range m.Parameters {
		switch {
		case err != nil:
		case strings.HasPrefix(name, "_pq_."):
			unknown = append(unknown, name)
		// A client that names no database asks for its user's name.
		case name == "database" && (value != m.Parameters["user"] || c.session.DB == ""):
			err = c.session.Use(value)
		case name == "replication" && !slices.Contains([]string{"false", "off", "no", "0"}, value):
			err = newError("0A000", "replication is not served")
		case name == "options" && strings.TrimSpace(value) != "":
			err = newError("0A000", "start-up options are not served, since the database has no session of this client's: unset PGOPTIONS")
		case name == "application_name":
			c.settings[name] = value
		}
	}
	if err != nil {
		refused := failure(err)
		c.hangUp(refused.Code, refused.Message)
		return false
	}
	if m.ProtocolVersion != pgproto3.ProtocolVersion30 || len(unknown) > 0 {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: unknown})
	}
	c.send(&pgproto3.AuthenticationOk{}, &pgproto3.BackendKeyData{ProcessID: c.session.ID, SecretKey: c.key[:]})
	for _, name := range slices.Sorted(maps.Keys(c.settings)) {
		if reported := settings[name].reportedAs; reported != "" {
			c.send(&pgproto3.ParameterStatus{Name: reported, Value: c.settings[name]})
		}
	}
	c.ready()
	return true
}
