package mysql

import (
	"strings"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
)

func typeKind(dataType, declared string) catalog.TypeKind {
	if declared == "tinyint(1)" || declared == "bit(1)" {
		return catalog.KindBoolean
	}
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return catalog.KindInteger
	case "decimal":
		return catalog.KindDecimal
	case "float", "double":
		return catalog.KindFloat
	case "date", "time", "datetime", "timestamp", "year":
		return catalog.KindTemporal
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "set":
		return catalog.KindText
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "bit", "vector":
		return catalog.KindBinary
	case "json":
		return catalog.KindJSON
	case "enum":
		return catalog.KindEnum
	case "uuid":
		return catalog.KindUUID
	}
	return catalog.KindUnknown
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\Z`, "\x1a")

// unmangle restores an expression from MySQL's information_schema, which
// escapes it a second time and takes each of its bytes for a character.
func unmangle(expression string) string {
	expression = unescaper.Replace(expression)
	var original []byte
	for _, character := range expression {
		if character > 0xff {
			return expression
		}
		original = append(original, byte(character))
	}
	if !utf8.Valid(original) {
		return expression
	}
	return string(original)
}
