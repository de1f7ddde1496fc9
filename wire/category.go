package wire

import "cmp"

// Category says in our own words what kind of error this is, or "" for an
// unlisted one. It depends on the SQLSTATE alone.
func (e *ServerError) Category() string {
	return cmp.Or(categories[e.State], categories[e.State[:min(len(e.State), 2)]])
}

// categories is keyed by SQLSTATE, or by its two-character class.
var categories = map[string]string{
	"0A":    "the database does not support this feature",
	"21":    "a subquery gave several rows or columns where one is needed, or a write met one row twice",
	"22":    "a value does not fit its use",
	"22001": "a string is too long for its type",
	"22003": "a number is out of range",
	"22007": "a date or time is badly formatted",
	"22008": "a date or time is out of range",
	"22012": "division by zero",
	"2201B": "a regular expression is invalid",
	"22021": "text is not valid in the database's encoding",
	"22023": "a function's argument is invalid",
	"22032": "the JSON text is invalid",
	"22P02": "text cannot be converted to the type asked for",
	"22P05": "a character has no equivalent in the encoding",
	"2BP01": "other objects depend on it",
	"23":    "a constraint is violated",
	"23502": "a NOT NULL column would be NULL; give it a value or a default",
	"23503": "a foreign key is violated: the parent row is missing, or other rows still refer to this one",
	"23505": "a unique key would be duplicated",
	"23514": "a CHECK constraint is violated",
	"23P01": "an exclusion constraint is violated",
	"25001": "it cannot run inside a transaction",
	"25P02": "the transaction is aborted; roll it back",
	"25006": "the database, the account or the transaction is read-only",
	"40":    "it conflicted with another transaction; try again",
	"42":    "the statement is not valid for this database",
	"42501": "the database account lacks a privilege",
	"42601": "a syntax error",
	"42602": "a name is invalid, or could be taken for another in the database's encoding; quote it, " +
		"or use a short ASCII alias",
	"42701": "a column of that name exists already",
	"42704": "an index, constraint, type or collation of that name does not exist",
	"42710": "an object of that name exists already",
	"42712": "two tables have the same alias",
	"428C9": "a generated column takes no value",
	"42P07": "a table, view or index of that name exists already",
	"42P21": "the collations do not match; add COLLATE",
	"42702": "a column name is ambiguous",
	"42703": "a column does not exist",
	"42Q03": "text stands in double quotes, here or in a view or a trigger; it needs single quotes",
	"42725": "a function or operator is ambiguous for these types; add a cast",
	"42803": "a column is neither in GROUP BY nor in an aggregate, or an aggregate is misplaced",
	"42804": "the types do not match",
	"42846": "this cast does not exist",
	"42883": "no function or operator takes arguments of these types; add a cast",
	"42P01": "a table does not exist",
	"42P10": "ORDER BY or GROUP BY names something that it cannot",
	"42P18": "a value's type cannot be determined; add a cast",
	"42P20": "a window function is misplaced",
	"P0001": "a trigger or a routine raised an error",
	"53":    "the server ran out of memory, disk or connections",
	"54":    "the statement passes one of the server's limits",
	"55000": "an object is not ready, such as a materialized view that was never refreshed",
	"55P03": "another session holds a lock that it needs, so it gave way (limits.lock_timeout); try again later",
}
