package mysqlfront

import (
	"cmp"
	"errors"
	"strconv"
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
	"22001": {Code: 1406, State: "22001"},
	"22023": {Code: 1231, State: "42000"},
	"22P02": {Code: 1366, State: "22007"},
	"23":    {Code: 1169, State: "23000"},
	"23502": {Code: 1048, State: "23000"},
	"23503": {Code: 1452, State: "23000"},
	"23505": {Code: 1062, State: "23000"},
	"23514": {Code: 3819, State: "23000"},
	"25":    {Code: 1792, State: "25006"},
	"25001": {Code: 1568, State: "25001"},
	"25P02": {Code: 1213, State: "40001"},
	"3B":    {Code: 1305, State: "42000"},
	"40":    {Code: 1213, State: "40001"},
	"3D":    {Code: 1049, State: "42000"},
	"42":    {Code: 1064, State: "42000"},
	"42501": {Code: 1227, State: "42000"},
	"42701": {Code: 1060, State: "42S21"},
	"42703": {Code: 1054, State: "42S22"},
	"42704": {Code: 1054, State: "42S22"},
	"42710": {Code: 1061, State: "42000"},
	"42P01": {Code: 1146, State: "42S02"},
	"42P07": {Code: 1050, State: "42S01"},
	"53400": {Code: 1104, State: "42000"},
	"54":    {Code: 1104, State: "42000"},
	"55P03": {Code: 1205, State: "HY000"},
	"57014": {Code: 1317, State: "70100"},
}

// rewording puts a failure on one line, and names this protocol's ways to browse in place of the commands.
var rewording = strings.NewReplacer("\n", "; ", "tables and describe", "SHOW TABLES, SHOW DATABASES and DESCRIBE")

func (c *client) fail(err error) {
	failure, ours := errors.AsType[*packet.Failure](err)
	if !ours {
		failure = translate(native.Failure(err))
	}
	c.warnings = [][]string{{"Error", strconv.Itoa(int(failure.Code)), failure.Message}}
	c.out.Message(failure.Append(nil))
}

func translate(cause api.Error) *packet.Failure {
	failure := cmp.Or(failures[cause.State], failures[cause.State[:2]], packet.Failure{Code: 1105, State: "HY000"})
	failure.Message = terminal.Escape(rewording.Replace(cause.Error()))
	return &failure
}
