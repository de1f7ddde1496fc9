package mysqlfront

import (
	"cmp"
	"errors"
	"strings"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// failures gives MySQL's error for a PostgreSQL state, or for its class.
var failures = map[string]packet.Failure{
	"0A":    {Code: 1235, State: "42000"},
	"21":    {Code: 1242, State: "21000"},
	"22":    {Code: 1292, State: "22007"},
	"22003": {Code: 1690, State: "22003"},
	"22012": {Code: 1365, State: "22012"},
	"25":    {Code: 1792, State: "25006"},
	"3D":    {Code: 1049, State: "42000"},
	"42":    {Code: 1064, State: "42000"},
	"42501": {Code: 1227, State: "42000"},
	"42704": {Code: 1054, State: "42S22"},
	"53400": {Code: 1104, State: "42000"},
	"54":    {Code: 1104, State: "42000"},
	"57014": {Code: 1317, State: "70100"},
}

// rewording puts a failure on one line, and names this protocol's ways to browse in place of the commands.
var rewording = strings.NewReplacer("\n", "; ", "tables and describe", "SHOW TABLES, SHOW DATABASES and DESCRIBE")

func (c *client) fail(err error) {
	failure, ours := errors.AsType[*packet.Failure](err)
	if !ours {
		failure = translate(native.Failure(err))
	}
	c.out.Message(failure.Append(nil))
}

func translate(cause api.Error) *packet.Failure {
	failure := cmp.Or(failures[cause.State], failures[cause.State[:2]], packet.Failure{Code: 1105, State: "HY000"})
	failure.Message = terminal.Escape(rewording.Replace(cause.Error()))
	return &failure
}
