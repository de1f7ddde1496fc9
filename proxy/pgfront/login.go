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
	for name, s := range settings {
		c.defaults[name] = s.initial
	}
	c.defaults["server_version"] = c.server.version + " (locksql)"
	c.defaults["timezone"] = c.server.timeZone
	var unknown []string
	zoned := false
	for name, value := range m.Parameters {
		switch {
		case strings.HasPrefix(name, "_pq_."):
			unknown = append(unknown, name)
		// Some drivers always send one, so it cannot be refused as a SET of it is.
		case strings.EqualFold(name, "timezone"):
			zoned = true
		// A client that names no database asks for its user's name.
		case name == "user", name == "database" && value == m.Parameters["user"] && c.session.DB != "":
		default:
			if err := c.startWith(strings.ToLower(name), value); err != nil {
				refused := failure(err)
				c.hangUp(refused.Code, refused.Message)
				return false
			}
		}
	}
	c.resetSettings()
	if m.ProtocolVersion != pgproto3.ProtocolVersion30 || len(unknown) > 0 {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: unknown})
	}
	c.send(&pgproto3.AuthenticationOk{}, &pgproto3.BackendKeyData{ProcessID: c.session.ID, SecretKey: c.key[:]})
	for _, name := range slices.Sorted(maps.Keys(c.settings)) {
		if reported := settings[name].reportedAs; reported != "" {
			c.send(&pgproto3.ParameterStatus{Name: reported, Value: c.settings[name]})
		}
	}
	if zoned {
		c.notice("the client's time zone is ignored: the database's own applies")
	}
	c.ready()
	return true
}

// startWith takes a start-up parameter. Like a SET, one that would change a statement's meaning is refused.
func (c *client) startWith(name, value string) error {
	switch s, known := settings[name]; {
	case name == "database":
		return c.session.Use(value)
	case name == "replication" && !slices.Contains(falseWords, value):
		return newError("0A000", "replication is not served")
	case name == "options" && strings.TrimSpace(value) != "":
		return newError("0A000", "start-up options are not served, since the database has no session of this client's: unset PGOPTIONS")
	case s.free:
		c.defaults[name] = value
	// Clients follow the value that is reported to them.
	case known, name == "replication", name == "options":
	default:
		return newError("0A000", "the start-up parameter %.64q is not served, since the database has no session of this client's: leave it out, and qualify names in place of search_path", name)
	}
	return nil
}
