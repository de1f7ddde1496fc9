package syntax

import (
	"iter"
	"slices"
	"strings"
)

// Replace returns sql with text(i) in place of spans[i]. The spans do not overlap, and keep their order at one place.
func Replace(sql string, spans []Span, text func(i int) string) string {
	if len(spans) == 0 {
		return sql
	}
	order := make([]int, len(spans))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return spans[a].Start - spans[b].Start })
	var out strings.Builder
	out.Grow(len(sql))
	done := 0
	for _, i := range order {
		out.WriteString(sql[done:spans[i].Start])
		out.WriteString(text(i))
		done = spans[i].End
	}
	out.WriteString(sql[done:])
	return out.String()
}

// LiteralMask gives the SQL text that takes a literal's place, if any does.
type LiteralMask func(span Span, value string) (replacement string, replace bool)

// MaskLiterals is the function of that name for a statement that has been parsed, and so has no comments.
func (s *Statement) MaskLiterals(mask LiteralMask) string {
	return maskTokens(s.SQL, s.Literals(), mask)
}

// MaskLiterals returns sql without its comments, and with the SQL text that mask
// gives in place of a literal. Whatever follows a lexical fault is dropped. The span
// is the token's: an Expr's may be wider.
func MaskLiterals(d Dialect, sql string, mask LiteralMask) string {
	return maskTokens(sql, Tokens(d, sql), mask)
}

func maskTokens(sql string, tokens iter.Seq[Token], mask LiteralMask) string {
	var (
		spans []Span
		texts []string
	)
	for t := range tokens {
		var text string
		replace := true
		switch {
		case t.Kind == TokenComment:
			text = " "
		case t.Kind == TokenInvalid:
			text = "…"
		case t.Kind.isLiteral():
			text, replace = mask(t.Span, t.Text)
		default:
			continue
		}
		if replace {
			spans, texts = append(spans, t.Span), append(texts, text)
		}
	}
	return Replace(sql, spans, func(i int) string { return texts[i] })
}

// shapeKeywords are the words that a shape keeps. Those often used as names are left out.
const shapeKeywords = `ADD AGAINST ALL ALTER ANALYZE AND ANY APPLY ARRAY AS ASC AT ATTACH BEGIN BETWEEN BINARY BOTH
	BY CALL CASCADE CASE CAST CHECK COLLATE COLUMN COLUMNS COMMIT CONFLICT CONSTRAINT COPY CREATE CROSS CUBE CURRENT
	CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER DATABASE DATABASES DECLARE DEFAULT DELETE DESC DESCRIBE
	DISTINCT DIV DO DROP DUAL DUMPFILE DUPLICATE ELSE END ESCAPE EXCEPT EXECUTE EXISTS EXPLAIN EXTENSION FALSE FETCH
	FILTER FOLLOWING FOR FORCE FOREIGN FROM FULL FUNCTION GLOB GRANT GROUP GROUPING HAVING IF IGNORE ILIKE IN INDEX
	INNER INSERT INTERSECT INTERVAL INTO IS ISNULL JOIN KILL LATERAL LEADING LEFT LIKE LIMIT LOAD LOCK MATCH MATCHED
	MATERIALIZED MERGE MINUS MOD NATURAL NOT NOTHING NOTNULL NULL NULLS OF OFFSET ON ONLY OR ORDER ORDINALITY OUTER
	OUTFILE OVER OVERLAPS PARTITION PIVOT PRAGMA PRECEDING PREPARE PRIMARY PROCEDURE QUALIFY RANGE RECURSIVE
	REFERENCES REGEXP RENAME REPLACE RETURNING REVOKE RIGHT RLIKE ROLLBACK ROLLUP ROW ROWS SCHEMA SELECT SEPARATOR
	SET SETS SHOW SIMILAR SOME STRAIGHT_JOIN TABLE TABLES TABLESAMPLE THEN TIES TO TOP TRAILING TRIGGER TRUE TRUNCATE
	UNBOUNDED UNION UNIQUE UPDATE USE USING VACUUM VALUES VIEW WHEN WHERE WINDOW WITH WITHIN XOR`

// Shape returns sql with nothing of the user's in it: keywords, signs and known functions only.
func Shape(d Dialect, sql string, knownFunction func(string) bool) string {
	var out strings.Builder
	l := lexer{dialect: d, sql: sql}
	before := "("
	for kind := l.next(); kind != endOfText; {
		this, raw, end := kind, l.raw(), l.pos
		kind = l.next()
		if before != "(" && before != "." && raw != ")" && raw != "," && raw != "." && before != "" {
			out.WriteByte(' ')
		}
		called := l.raw() == "("
		if this == TokenWord && (before == "." || l.raw() == ".") {
			out.WriteString("id")
		} else {
			out.WriteString(marker(this, raw, called, knownFunction))
		}
		before = raw
		if called && this.isName() && l.start == end {
			before = ""
		}
	}
	return out.String()
}

// ShapeToken does the same for the token of a refusal's place.
func ShapeToken(d Dialect, token string, knownFunction func(string) bool) string {
	var markers []string
	for t := range Tokens(d, token) {
		if t.Kind != TokenWord && t.Kind != TokenSign {
			return "id"
		}
		markers = append(markers, marker(t.Kind, t.Text, true, knownFunction))
	}
	if slices.Contains(markers, "id") {
		return "id"
	}
	return strings.Join(markers, " ")
}

func marker(kind TokenKind, raw string, called bool, knownFunction func(string) bool) string {
	switch kind {
	case TokenWord:
		if listed(upper(raw), shapeKeywords) {
			return upper(raw)
		}
		if called && knownFunction(lower(raw)) {
			return lower(raw)
		}
		return "id"
	case TokenQuotedName:
		return raw[:1] + "id" + raw[len(raw)-1:]
	case TokenString, TokenBits:
		if raw[0] == '$' {
			return "$$?$$"
		}
		return "'?'"
	case TokenNumber:
		return "N"
	case TokenParameter:
		return "$N"
	case TokenVariable:
		return raw[:1] + "id"
	case TokenComment:
		if raw[0] == '/' {
			return "/*…*/"
		}
		return "--…"
	case TokenSign:
		return raw
	default:
		return "…"
	}
}
