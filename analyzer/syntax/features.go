package syntax

// feature is something that not every dialect has. Its value is the set of those that do, so this file is the
// table of all their differences, beside the lists of words, operators and verbs.
type feature uint8

const (
	postgres feature = 1 << Postgres
	mysql    feature = 1 << MySQL
	sqlite   feature = 1 << SQLite
)

func (d Dialect) has(f feature) bool { return f&(1<<d) != 0 }
func (l *lexer) has(f feature) bool  { return l.dialect.has(f) }
func (p *parser) has(f feature) bool { return p.dialect.has(f) }

// Tokens.
const (
	backslashEscapes    = mysql             // 'it\'s'
	doubleQuotedStrings = mysql             // "text", unless the server is set otherwise
	escapeStrings       = postgres          // E'\n' and U&'\0041'
	nationalStrings     = postgres | mysql  // N'text'
	continuedStrings    = postgres          // a string goes on after a line break
	charsetPrefixes     = mysql             // _latin1'text'
	binaryLiterals      = postgres | mysql  // B'01' and 0b01
	hexStrings          = mysql             // 0x41 is a string, not a number
	digitSeparators     = postgres | sqlite // 1_000
	backticks           = mysql | sqlite    // `name`
	bracketedNames      = sqlite            // [name]
	digitsStartNames    = mysql             // 2nd
	dottedKeywords      = mysql             // a keyword that touches a dot is a name
	foldedNames         = postgres          // an unquoted name is read in lower case, and every name is cut to 63 bytes
	openOperators       = postgres          // any run of signs is an operator
	namedParameters     = sqlite            // ?1, :name and $name
	accountHosts        = mysql             // app@localhost
	hashComments        = mysql             // # comment
	spacedDashComments  = mysql             // -- needs a space after it
	commentsEndAtReturn = postgres          // a carriage return ends a line's comment
	nestedComments      = postgres
	executableComments  = mysql // /*! … */ and /*+ … */
)

// Expressions.
const (
	doubleEquals        = sqlite // a == b
	ilike               = postgres
	pipesJoinText       = postgres | sqlite // a || b
	colonCasts          = postgres          // a::text
	intervals           = postgres | mysql
	postfixNotNull      = sqlite   // a NOT NULL
	isCompares          = sqlite   // a IS b
	isFormTests         = postgres // IS JSON and IS NORMALIZED
	symmetricBetween    = postgres
	loosePredicates     = mysql            // LIKE, IN and BETWEEN do not chain, and BETWEEN's upper bound may be one of them
	quantifiers         = postgres | mysql // a = ANY (…)
	arrays              = postgres
	inTables            = sqlite           // a IN table, and a IN ()
	rowKeyword          = postgres | mysql // ROW(a, b)
	qualifiedCollations = postgres
	wordModifiers       = postgres         // geometry(Point)
	stringModifiers     = mysql            // enum('a', 'b')
	postgresForms       = postgres         // what postgresExpr and postgresType read, and NORMALIZE
	mysqlForms          = mysql            // what mysqlExpr and mysqlType read, and the keywords in MySQL's own calls
	keywordCalls        = postgres | mysql // EXTRACT(year FROM d)
	namedArguments      = postgres         // f(a => 1) and VARIADIC
	aggregateFilters    = postgres | sqlite
	storedLookalikes    = mysql // a built-in's name, when quoted or before a gap, may call a stored function
)

// Queries.
const (
	emptySelectLists     = postgres
	keywordAliases       = postgres       // a reserved word may be an alias
	stringAliases        = mysql | sqlite // a AS 'b'
	booleansAreNames     = sqlite         // TRUE means a column of that name, if there is one
	selectModifiers      = mysql          // DISTINCTROW, SQL_NO_CACHE and their like
	distinctOn           = postgres
	dualTable            = mysql
	groupingSets         = postgres // also GROUP BY DISTINCT, and (a, b) for two keys
	withRollup           = mysql
	sortedGroups         = mysql             // GROUP BY a DESC
	sortOperators        = postgres          // ORDER BY a USING <
	nullsOrder           = postgres | sqlite // NULLS FIRST
	commaLimits          = mysql | sqlite    // LIMIT 10, 5
	fetchFirst           = postgres | mysql
	offsetRowsNeedsFetch = mysql    // no LIMIT may follow OFFSET 5 ROWS
	bracketsMergeClauses = postgres // a clause after a query's brackets joins those inside
	bracketsHideTables   = mysql    // on some servers, an ORDER BY after a query's brackets sees only its result
	intersectBindsFirst  = postgres | mysql
	valuesRows           = mysql // VALUES ROW(1)
	cycleRestrict        = mysql
	fullJoins            = postgres | sqlite
	straightJoins        = mysql
	flatJoins            = sqlite   // a comma is a join like any other, and a condition belongs to the join just before it
	enclosedJoins        = sqlite   // a join in brackets may run as a subquery
	strictConditions     = postgres // CROSS JOIN takes no condition, and every other join needs one
	outerJoinConditions  = mysql    // an outer join needs a condition
	usingAliases         = postgres
	lateralItems         = postgres
	lateralSubqueries    = mysql
	rowsFrom             = postgres
	jsonTables           = postgres | mysql
	columnAliases        = postgres | mysql // t (a, b)
	inheritance          = postgres         // ONLY t and t *
	namedPartitions      = mysql            // t PARTITION (p0), and ALTER TABLE's clauses on partitions
	systemTime           = mysql            // t FOR SYSTEM_TIME …
	indexedBy            = sqlite
	indexHints           = mysql // USE, FORCE and IGNORE INDEX
	explainQueryPlan     = sqlite
	explainFormat        = mysql // EXPLAIN FORMAT = …
	showForms            = mysql
	showSettings         = postgres
	pragmas              = sqlite
)

// Writes.
const (
	writeModifiers   = mysql    // LOW_PRIORITY, IGNORE, QUICK
	conflictActions  = sqlite   // INSERT OR IGNORE
	looseInserts     = mysql    // no INTO, an empty list of columns, VALUE, and INSERT … SET
	rowAliases       = mysql    // INSERT gives an alias to its new row, not to its table
	overriding       = postgres // OVERRIDING SYSTEM VALUE
	onDuplicateKey   = mysql    // in place of ON CONFLICT
	joinedWrites     = mysql    // UPDATE a JOIN b and DELETE a FROM a JOIN b, in place of UPDATE … FROM
	returningAliases = postgres // RETURNING WITH (OLD AS o)
	deleteUsing      = postgres
	writingCTEs      = postgres
	hintedTargets    = mysql | sqlite
	limitedWrites    = mysql | sqlite // ORDER BY and LIMIT
)

// Definitions and administration.
const (
	tempSchemas          = postgres | sqlite
	typedColumns         = mysql // every column has a type
	onUpdateDefaults     = mysql
	columnPositions      = mysql  // FIRST and AFTER
	tableOptions         = mysql  // ENGINE = … and their like, also with no comma between
	sqliteTableOptions   = sqlite // STRICT and WITHOUT ROWID
	inlineIndexes        = mysql  // indexes, keys and checks are parts of CREATE TABLE and ALTER TABLE
	prefixKeys           = mysql  // name(10)
	operatorClasses      = postgres
	exclusionConstraints = postgres
	mysqlDefinitions     = mysql    // MySQL's own forms of CREATE, ALTER and RENAME
	dependentObjects     = postgres // dropping a type or a function can drop columns
	routineLanguages     = postgres
	nestedBodies         = mysql    // the blocks of a routine's body nest
	bareBegin            = sqlite   // a body starts with BEGIN, not BEGIN ATOMIC
	tableMaintenance     = mysql    // ANALYZE TABLE and OPTIMIZE TABLE
	plannerSettings      = postgres // SET TIME ZONE, and SET enable_…
)
