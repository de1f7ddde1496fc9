package sqlite

import (
	"strings"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// authorizer is the second line of defence, behind the analyzer. SQLite asks it
// about each action while it compiles a statement.
type authorizer struct {
	// active is set while a caller's statement compiles. At other times SQLite
	// compiles this package's statements or its own, as VACUUM and full-text indexes do.
	active bool
	tier   syntax.Tier
	// reached, when not nil, collects what the statement touches.
	reached *reach
}

// tierOfAction lists the only actions that are ever allowed. Those absent include
// PRAGMA, ATTACH, transaction control and every temporary object.
var tierOfAction = map[int32]syntax.Tier{
	lib.SQLITE_SELECT: syntax.TierRead, lib.SQLITE_READ: syntax.TierRead,
	lib.SQLITE_FUNCTION: syntax.TierRead, lib.SQLITE_RECURSIVE: syntax.TierRead,

	lib.SQLITE_INSERT: syntax.TierWrite, lib.SQLITE_UPDATE: syntax.TierWrite, lib.SQLITE_DELETE: syntax.TierWrite,

	lib.SQLITE_CREATE_TABLE: syntax.TierDDL, lib.SQLITE_DROP_TABLE: syntax.TierDDL,
	lib.SQLITE_ALTER_TABLE:  syntax.TierDDL,
	lib.SQLITE_CREATE_INDEX: syntax.TierDDL, lib.SQLITE_DROP_INDEX: syntax.TierDDL, lib.SQLITE_REINDEX: syntax.TierDDL,
	lib.SQLITE_CREATE_VIEW: syntax.TierDDL, lib.SQLITE_DROP_VIEW: syntax.TierDDL,
	lib.SQLITE_CREATE_TRIGGER: syntax.TierDDL, lib.SQLITE_DROP_TRIGGER: syntax.TierDDL,
	lib.SQLITE_CREATE_VTABLE: syntax.TierDDL, lib.SQLITE_DROP_VTABLE: syntax.TierDDL,

	lib.SQLITE_ANALYZE: syntax.TierAdmin,
}

// compile prepares a caller's statement under the authorizer.
func (c *conn) compile(sql string, tier syntax.Tier, access catalog.Access, reached *reach) (cursor, error) {
	if err := c.limitAccess(access); err != nil {
		return cursor{}, err
	}
	// Foreign keys are off for DDL: under them DROP TABLE would first delete
	// every row, and cascade into tables that the statement does not name.
	enforce := tier <= syntax.TierWrite
	if enforce != c.foreignKeys {
		if err := c.configure(lib.SQLITE_DBCONFIG_ENABLE_FKEY, enforce); err != nil {
			return cursor{}, err
		}
		c.foreignKeys = enforce
	}
	c.guard = authorizer{active: true, tier: tier, reached: reached}
	defer func() { c.guard = authorizer{} }()
	return c.prepare(sql)
}

func (c *conn) authorize(_ *libc.TLS, _ uintptr, action int32, first, second, database, within uintptr) int32 {
	// VACUUM INTO attaches its output file while it runs; plain VACUUM attaches a nameless one.
	allowed := action != lib.SQLITE_ATTACH || borrowed(first) == ""
	if c.guard.active {
		allowed = c.allows(action, borrowed(first), borrowed(second), borrowed(database))
		if c.guard.reached != nil {
			c.guard.reached.note(c.schema, action, borrowed(first), borrowed(second), borrowed(within))
		}
	}
	if allowed {
		return lib.SQLITE_OK
	}
	return lib.SQLITE_DENY
}

func (c *conn) allows(action int32, first, second, database string) bool {
	// A temporary table would hide a stored one of its name, on this connection alone.
	tier, known := tierOfAction[action]
	if !known || tier > c.guard.tier || tier >= syntax.TierDDL && database == "temp" {
		return false
	}
	switch action {
	case lib.SQLITE_FUNCTION:
		return second != "load_extension" && second != "sqlite_log" && second != "rtreecheck"
	case lib.SQLITE_READ, lib.SQLITE_INSERT, lib.SQLITE_UPDATE, lib.SQLITE_DELETE:
		return c.allowsTable(fold(first), second == "" && action == lib.SQLITE_READ)
	}
	return true
}

func (c *conn) allowsTable(name string, noColumn bool) bool {
	object := c.schema.relations[name]
	if object != nil {
		return !object.shadow
	}
	switch {
	case builtin.System(catalog.SQLite, "main", name) != nil, builtin.System(catalog.SQLite, builtin.Functions, name) != nil:
		return true
	case strings.HasPrefix(name, "sqlite_") || name == "pragma_quick_check":
		// DDL and ANALYZE compile to statements on these tables.
		return c.guard.tier >= syntax.TierDDL
	case name == "dbstat" || strings.HasPrefix(name, "pragma_"):
		return false
	case name == "json_each" || name == "json_tree" || name == "jsonb_each" || name == "jsonb_tree":
		return true
	}
	// Beyond the schema, only a module can be read as a table. Any other name is that of a CTE or a subquery,
	// which SQLite sometimes reports, or of the table that DDL defines.
	return noColumn || !c.modules[name] || c.guard.tier >= syntax.TierDDL
}
