package syntax

// level is how tightly an operator binds. Each dialect uses some of the levels.
type level uint8

const (
	levelOr level = iota + 1
	levelXor
	levelAnd
	levelNot
	levelIs
	levelCompare
	levelPredicate
	levelOther
	levelBitAnd
	levelShift
	levelAdd
	levelMultiply
	levelPower
	levelAt
	levelCollate
	levelUnary
	levelPostfix
)

// levels holds one operator's level in each dialect, or 0 where it is absent.
type levels struct{ postgres, mysql, sqlite level }

// postgresOperators are the built-in and common extension operators that share one level.
const postgresOperators = `~ ~* !~ !~* ~~ ~~* !~~ !~~* # #> #>> #- @> <@ ? ?| ?& @? @@ ^@ -|- &< &> <<= >>= <-> <#> ~=
	<% %> <<| |>> &<| |&> ## ?- ?# ?-| ?|| <^ >^ ~<~ ~<=~ ~>=~ ~>~ <+> <~> <%> <<% %>> <<-> <->> <<<-> <->>> <<->> &&& |=|`

func infixLevels(key string) levels {
	switch key {
	case "OR":
		return levels{levelOr, levelOr, levelOr}
	case "XOR":
		return levels{mysql: levelXor}
	case "AND":
		return levels{levelAnd, levelAnd, levelAnd}
	case "&&":
		return levels{postgres: levelOther, mysql: levelAnd}
	case "IS":
		return levels{levelIs, levelCompare, levelCompare}
	case "ISNULL", "NOTNULL":
		return levels{postgres: levelIs, sqlite: levelCompare}
	case "=", "<>", "!=":
		return levels{levelCompare, levelCompare, levelCompare}
	case "==", "GLOB", "MATCH":
		return levels{sqlite: levelCompare}
	case "<=>":
		return levels{postgres: levelOther, mysql: levelCompare}
	case "<", ">", "<=", ">=":
		return levels{levelCompare, levelCompare, levelPredicate}
	case "IN", "BETWEEN", "LIKE":
		return levels{levelPredicate, levelPredicate, levelCompare}
	case "REGEXP":
		return levels{mysql: levelPredicate, sqlite: levelCompare}
	case "ILIKE", "SIMILAR":
		return levels{postgres: levelPredicate}
	case "RLIKE", "SOUNDS", "MEMBER":
		return levels{mysql: levelPredicate}
	case "OPERATOR":
		return levels{postgres: levelOther}
	case "|":
		return levels{levelOther, levelOther, levelOther}
	case "&":
		return levels{levelOther, levelBitAnd, levelOther}
	case "<<", ">>":
		return levels{levelOther, levelShift, levelOther}
	case "+", "-":
		return levels{levelAdd, levelAdd, levelAdd}
	case "*", "/", "%":
		return levels{levelMultiply, levelMultiply, levelMultiply}
	case "DIV", "MOD":
		return levels{mysql: levelMultiply}
	case "^":
		return levels{postgres: levelPower, mysql: levelPower}
	case "||":
		return levels{postgres: levelOther, sqlite: levelPower}
	case "->", "->>":
		return levels{levelOther, levelPostfix, levelPower}
	case "AT":
		return levels{postgres: levelAt, mysql: levelAt}
	case "COLLATE":
		return levels{levelCollate, levelPostfix, levelCollate}
	case "::", "[", "OVERLAPS":
		return levels{postgres: levelPostfix}
	case "", ",", ")":
		return levels{}
	}
	if !isLetter(key[0]) && listed(key, postgresOperators) {
		return levels{postgres: levelOther}
	}
	return levels{}
}

func prefixLevels(key string) levels {
	switch key {
	case "NOT":
		return levels{levelNot, levelNot, levelNot}
	case "-", "+":
		return levels{levelUnary, levelUnary, levelUnary}
	case "~":
		return levels{levelOther + 1, levelUnary, levelUnary}
	case "!", "BINARY":
		return levels{mysql: levelUnary}
	case "|/", "||/", "!!", "@", "@@", "@-@":
		return levels{postgres: levelOther + 1}
	}
	return levels{}
}

func (l levels) in(d Dialect) level {
	return [...]level{Postgres: l.postgres, MySQL: l.mysql, SQLite: l.sqlite}[d]
}

// infixLevel is the level of the operator that comes next, or 0. A word that
// could also be an alias is an operator only with the rest of its phrase.
func (p *parser) infixLevel() level {
	key, complete := p.tok.key, true
	switch key {
	case "NOT":
		key = p.peek(1).key
		if key == "NULL" && p.has(postfixNotNull) {
			return levelCompare
		}
		complete = listed(key, "IN BETWEEN LIKE ILIKE SIMILAR REGEXP RLIKE GLOB MATCH")
	case "AT":
		complete = p.sees("AT", "TIME", "ZONE") || p.sees("AT", "LOCAL")
	case "SOUNDS":
		complete = p.peek(1).key == "LIKE"
	case "MEMBER":
		complete = p.peek(1).key == "OF"
	case "OPERATOR":
		complete = p.peek(1).key == "("
	}
	if !complete {
		return 0
	}
	return infixLevels(key).in(p.dialect)
}

func operatorName(key string) string {
	switch key {
	case "!=":
		return "<>"
	case "==":
		return "="
	case "MOD":
		return "%"
	case "RLIKE":
		return "REGEXP"
	}
	return key
}
