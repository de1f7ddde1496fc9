package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

var errTooOld = errors.New("the server is too old: locksql needs MySQL 8.0 or MariaDB 10.6")

// Error numbers that steer us.
const (
	codeAccessDenied      = 1045
	codeNoSuchDatabase    = 1049
	codeShutdown          = 1053
	codeTableDenied       = 1142
	codeColumnDenied      = 1143
	codeNoSuchTable       = 1146
	codePacketTooLarge    = 1153
	codeDeadlock          = 1213
	codeCutAggregate      = 1260
	codeExplainDenied     = 1345
	codeBrokenView        = 1356
	codeNoDefiner         = 1449
	codePasswordExpired   = 1820
	codeConnectionKilled  = 1927
	codeCutRecursion      = 1931
	codeInteractionExpiry = 4031
)

// states gives PostgreSQL's nearest SQLSTATE for each error whose own is vague or different.
var states = map[string][]uint16{
	"22001": {1406},                                           // value too long
	"22003": {1264, 1690, 1916},                               // number out of range
	"22007": {1292, 1411, 1525},                               // bad date or time
	"22008": {1441},                                           // date out of range
	"22012": {1365},                                           // division by zero
	"2201B": {1139, 3685, 3688, 3691, 3692, 3693, 3696, 3697}, // bad regular expression
	"22021": {1300, 1977, 3854},                               // bad character
	"22023": {1210, 3020, 3143},                               // bad argument
	"22P02": {1265, 1366, 1918, 3140, 3141, 3146},             // text unfit for its type
	"21000": {1242},                                           // a subquery gave several rows
	"23502": {1048, 1263, 1364},                               // not null
	"23503": {1216, 1217, 1451, 1452},                         // foreign key
	"23505": {1022, 1062, 1169, 1586},                         // unique
	"23514": {3819, 4025},                                     // check
	"25006": {1290, 1792, 1836},                               // read-only
	"2BP01": {1553, 1701, 1828, 1829, 3730},                   // other objects depend on it
	"3D000": {1046, codeNoSuchDatabase},                       // no such database
	"40001": {1020},                                           // a row changed after the snapshot, which MariaDB checks from 11.6
	"40P01": {codeDeadlock},
	"42501": {1044, codeAccessDenied, codeTableDenied, codeColumnDenied, 1227, codeExplainDenied, 1370, codeNoDefiner},
	"42601": {1064, 1136, 1149, 1221, 1222, 1241, 1248, 1582}, // syntax
	"42701": {1060},                                           // duplicate column
	"42702": {1052},                                           // ambiguous column
	"42703": {1054},                                           // no such column
	"42704": {1091, 1176},                                     // no such index
	"42710": {1007, 1061, 1826},                               // duplicate object
	"42712": {1066},                                           // duplicate alias
	"42803": {1055, 1056, 1111, 1140, 1463, 3029, 3065},       // grouping
	"42883": {1305, 1630},                                     // no such function
	"428C9": {1906, 3105},                                     // generated column
	"42P01": {1051, 1109, codeNoSuchTable, codeBrokenView},    // no such table
	"42P07": {1050},                                           // duplicate table
	"42P21": {1267, 1270, 1271},                               // mixed collations
	"0A000": {1093, 1235},                                     // not supported
	"53100": {1021, 1114},                                     // disk full
	"53200": {1037, 1038, 1041, 3170},                         // out of memory
	"53300": {1040, 1203, 1226},                               // too many connections
	"54000": {1104, 1175, codeCutAggregate, codeCutRecursion}, // a limit that the server sets
	"54001": {1116, 1436, 1473, 3636},                         // too complex
	"55P03": {1205},                                           // waited too long for a lock
	"57014": {1317},                                           // cancelled
	"P0001": {1644},                                           // raised by a trigger or a routine
}

// translate turns the server's failure into the error that the gate expects; others pass unchanged.
func translate(err error) error {
	var failure *packet.Failure
	if !errors.As(err, &failure) {
		return err
	}
	switch failure.Code {
	case 1969, 3024: // MariaDB's and MySQL's statement timeouts
		return wire.ErrTimeout
	case 1412: // the table was rebuilt after the transaction began
		return wire.ErrStale
	case codePacketTooLarge, 1301:
		return wire.ErrTooBig
	}
	translated := &wire.ServerError{State: "XX000", Message: fmt.Sprintf("%s (error %d)", failure.Message, failure.Code)}
	for state, codes := range states {
		if hasCode(failure, codes...) {
			translated.State = state
			return translated
		}
	}
	// The standard classes mean the same everywhere. The rest of a state is the sender's to choose.
	class := failure.State[:2]
	switch class {
	case "08", "0A", "21", "22", "23", "25", "28", "40", "42":
		translated.State = class + "000"
	}
	return translated
}

func hasCode(err error, codes ...uint16) bool {
	var failure *packet.Failure
	return errors.As(err, &failure) && slices.Contains(codes, failure.Code)
}

// endsConnection reports a failure after which the server hangs up.
func endsConnection(err error) bool {
	return err != nil && hasCode(err, codeShutdown, codePacketTooLarge, codeConnectionKilled, codeInteractionExpiry)
}

// loginAdvice words the refusals of a login, since the server's own text is never shown.
var loginAdvice = map[uint16]string{
	1040: "the server has too many connections",
	1044: "the account may not use this database: check the profile's database and the account's grants",
	1049: "the database does not exist: check the profile's database",
	1129: "the server has blocked this host after too many failed connections",
	1130: "no account may connect from this host",
	1203: "the account has too many connections",
	1226: "the account has used up one of its limits",
	1820: "the password has expired: change it with the server's own client",
	1862: "the password has expired: change it with the server's own client",
	3118: "the account is locked",
	3159: "the server requires TLS: set the profile's tls",
	4151: "the account is locked",
}

func loginError(err error) error {
	var failure *packet.Failure
	switch {
	case !errors.As(err, &failure):
		return err
	case hasCode(err, codeAccessDenied, 1698):
		return wire.ErrLoginRefused
	}
	advice := cmp.Or(loginAdvice[failure.Code], fmt.Sprintf("the server refused the login with error %d", failure.Code))
	return fmt.Errorf("%s (%w)", advice, translate(failure))
}
