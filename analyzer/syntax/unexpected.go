package syntax

import (
	"cmp"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

var tokenDescriptions = [...]string{
	endOfText: "the end of the statement", TokenQuotedName: "a quoted name", TokenString: "a string",
	TokenNumber: "a number", TokenBits: "a bit string", TokenComment: "",
}

// unexpected refuses the current token, as precisely as it can.
func (p *parser) unexpected(wanted string) {
	switch key := p.tok.key; {
	case key == ";":
		p.refuseSemicolon()
	case key == ":", key == "@", strings.HasSuffix(key, "?"), p.tok.kind == TokenVariable:
		p.refuseParameter()
	case key == "INTO" && wanted != "a name":
		p.forbid("SELECT ... INTO")
	case key == "FOR" && listed(p.peek(1).key, "UPDATE SHARE NO KEY"), p.sees("LOCK", "IN"):
		p.forbid("a locking read")
	case key == "PROCEDURE" && p.peek(2).key == "(":
		p.forbid("SELECT ... PROCEDURE")
	}
	r := p.refuse(refusal.UnsupportedSyntax, "expected %s, but found %s", wanted,
		cmp.Or(p.shown(), tokenDescriptions[p.tok.kind]))
	r.Hint = cmp.Or(p.foreignHint(p.tok.key), p.foreignHint(p.previous().key), p.slipHint(wanted), r.Hint)
	panic(r)
}

// foreignHint recognises a habit from another dialect.
func (p *parser) foreignHint(key string) string {
	switch {
	case key == "TOP":
		return "end the statement with LIMIT n in place of TOP n"
	case key == "QUALIFY":
		return "compute the window function in a subquery, and filter on it outside"
	case key == "APPLY":
		return "use a join, or a correlated subquery"
	case key == "MINUS":
		return "write EXCEPT"
	case key == "==" && !p.has(doubleEquals):
		return "write ="
	case key == "::" && !p.has(colonCasts):
		return "write CAST(value AS type)"
	case key == "ILIKE" && !p.has(ilike):
		return "write LIKE, which ignores letter case here by default"
	case key == "||" && !p.has(pipesJoinText):
		return "write CONCAT(a, b) to join strings, or OR"
	case key == "FULL" && !p.has(fullJoins):
		return "there is no FULL JOIN here: use a LEFT JOIN, UNION ALL and a RIGHT JOIN"
	case key == "NULLS" && !p.has(nullsOrder):
		return "sort on (value IS NULL) first"
	case key == "FILTER" && !p.has(aggregateFilters):
		return "put CASE WHEN ... THEN ... END inside the aggregate"
	case key == "SQL_CALC_FOUND_ROWS":
		return "count with a second statement, or select COUNT(*) OVER ()"
	case key == "INTERVAL" && !p.has(intervals):
		return "shift dates with a modifier, as in date(d, '+1 day')"
	}
	return ""
}

func (p *parser) slipHint(wanted string) string {
	switch {
	case p.previous().key == "," && listed(p.tok.key, "FROM WHERE GROUP ORDER LIMIT )"):
		return "remove the comma before it"
	case p.tok.traits != 0 && (wanted == "a name" || wanted == "an expression"):
		return "if this keyword is meant as a name, write " + p.dialect.QuoteName(p.shown())
	}
	return ""
}
