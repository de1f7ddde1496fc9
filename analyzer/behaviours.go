package analyzer

import "github.com/locksql/locksql/analyzer/catalog"

// behaviour is something that not every engine does. Its value is the set of those that do, so this file is the
// table of how engines differ in what a statement means. How they differ in grammar is in syntax/features.go.
type behaviour uint8

const (
	postgres behaviour = 1 << iota
	mysql
	mariadb
	sqlite
	mysqls = mysql | mariadb
)

var engines = map[catalog.Engine]behaviour{
	catalog.Postgres: postgres, catalog.MySQL: mysql, catalog.MariaDB: mariadb, catalog.SQLite: sqlite,
}

func (a *Analyzer) does(b behaviour) bool { return a.engine&b != 0 }

// Names.
const (
	foldsColumnNames        = mysqls | sqlite
	ignoresAccents          = mysqls   // in some places, and differently on each server
	altersAliases           = mysqls   // trims, cuts and converts them
	numbersDuplicates       = sqlite   // the second column called a becomes a:1
	booleansAreNames        = sqlite   // TRUE means a column of that name, if there is one
	booleansArePositions    = mysqls   // ORDER BY TRUE
	namesDatabases          = postgres // database.schema.table
	aliasHidesSchema        = postgres // schema.alias.column is no name
	qualifiesDefinitions    = postgres // a stored view names its tables along the search path, not in its own schema
	qualifiedSystemTables   = sqlite   // main.sqlite_schema
	rowsAreValues           = postgres // a table's name is its whole row, and t.f may call f(t)
	labelsByRule            = postgres // an item with no alias is named after its function or its type, not by its text
	labelsPassCollate       = sqlite
	labelsByValue           = mysqls   // 'a' and +a are both labelled a
	numbersValuesFromZero   = mysql    // the columns of VALUES are column_0 and so on
	ignoresListsUnderRollup = mysql    // t (a) may leave a column of a query with ROLLUP its old name
	renamesSomeColumns      = postgres // t (a) may name fewer columns than t has, and so may an INSERT
	hasRowID                = sqlite
	hasRowAddress           = postgres // ctid, xmin and their like
	hasKeyAlias             = mysqls   // _rowid
	hasUnlistedColumns      = sqlite   // a virtual table may have columns that the catalog does not list
)

// Queries.
const (
	hasIncomparableTypes     = postgres        // DISTINCT fails on json and xml
	bindsCTEsAtUse           = mysqls | sqlite // a CTE's names are looked for around the place of its use
	alwaysRecursive          = sqlite          // a CTE sees itself and later ones without RECURSIVE
	recursesBackwardsOnly    = mysql           // with RECURSIVE, a CTE still sees no later one
	confusesNestedCTEs       = mysqls
	cutsRecursionToSeed      = mysqls
	bindsFromLate            = sqlite // ON and a table function see the whole FROM, and the select list
	swapsRightJoins          = mysqls
	keepsKeysInPlace         = sqlite // USING leaves its keys where they are in *, and joins the first of several
	ordersKeysAsLeft         = mysqls // USING puts its keys first, in the left side's order and not its own
	showsFunctionArguments   = sqlite // they are invisible columns of json_each
	alwaysHasJSONTable       = mysqls
	gainedJSONTable          = postgres        // in version 17
	matchesUnionKeys         = sqlite          // a union's ORDER BY is matched against its arms, not computed
	crashesOnUnionKeys       = mysqls          // when a union's ORDER BY reads anything but the result
	crashesOnMergedJSONTable = mariadb         // when its argument is named like a column that USING or NATURAL merges
	spreadsRowKeys           = postgres        // GROUP BY (a, b)
	hasRollupCall            = mysql           // GROUP BY ROLLUP (a, b)
	allowsBareColumns        = mysqls | sqlite // a column may stand beside an aggregate without being grouped
	picksRowByExtreme        = sqlite          // such a column comes from the row of a min or a max
	sortsKeylessWindows      = mariadb         // by the first value that the query keeps
)

// Functions and types.
const (
	hasSpecialCalls           = mysqls   // MATCH and VALUES
	hasScalarExtremes         = sqlite   // min(a, b)
	quotesOnlyStoredFunctions = mysqls   // in a definition; the others also quote built-ins
	hasUserTypes              = postgres // and users' operators, so that a cast or a sign may run a user's code
	concatNeverFails          = sqlite
	printsOperandTypes        = postgres
	castsToLength             = postgres | mysqls
	padsCharCasts             = postgres
	castsKeepText             = postgres | sqlite // a cast to text gives the type of a text column
	typesByAffinity           = sqlite
	extractsByKeys            = postgres // -> takes one key, where the others also take a path that starts with $
	zeroDatesAreNull          = mysqls
)

// Row order and plans.
const (
	avoidsIndexesByHint = mysqls // in the statement's text, which cannot reach into a view
	avoidsIndexesByName = sqlite
	avoidsIndexesByKind = postgres // by a setting for each kind of scan
	buildsSortedIndexes = sqlite
	readsNamedColumns   = mysqls // every column that an output names is read, whether it is needed or not
	readsWhilePlanning  = mysqls
	explainsWidths      = postgres
	analyzesByVerb      = mariadb // ANALYZE SELECT, in place of EXPLAIN ANALYZE SELECT
)

// The server's own state.
const (
	foldsInformationSchema = mysqls  // its names ignore letter case, whatever those of other schemas do
	labelsAsStored         = mysql   // its columns are labelled in upper case, however they are written
	relabelsSubqueries     = mariadb // a subquery's columns are labelled as it spells them
	printsBareDefaults     = mysql   // a default's text has no quotes
	showsSettings          = postgres
	bracesCodePoints       = mysqls // \x{ff20} in a regular expression
)

// Writes and definitions.
const (
	countsChangedRows        = mysqls            // an upsert's count tells whether a value changed
	namesOfferedRow          = postgres | sqlite // excluded
	returnsJoinedTables      = postgres
	skipsGeneratedColumns    = sqlite // an INSERT with no list of columns leaves them out
	defaultsReadColumns      = mysqls
	renamesIntoCurrentSchema = mysqls
	addsListedColumns        = mysqls   // CREATE TABLE t (a) AS SELECT adds a, where the others rename
	sharesLinkedRows         = postgres // a partition's rows stay where they are; MySQL moves them
)
