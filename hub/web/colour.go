package web

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
)

// maxColoured is how many bytes of a statement get colours. Its masked columns are marked throughout.
const maxColoured = 64 << 10

// piece is a part of a statement, and the class that colours it.
type piece struct{ Class, Text string }

// keywords are for colour alone.
var keywords = strings.Fields(`ADD ALL ALTER ANALYZE AND AS ASC BEGIN BETWEEN BY CASCADE CASE COLUMN COMMIT CONCURRENTLY
	CONFLICT CONSTRAINT CREATE CROSS DEFAULT DELETE DESC DISTINCT DO DROP ELSE END EXCEPT EXISTS EXPLAIN FALSE FOREIGN FROM
	FULL GROUP HAVING IF ILIKE IN INDEX INNER INSERT INTERSECT INTO IS JOIN KEY LEFT LIKE LIMIT MERGE NOT NULL OFFSET ON OR
	ORDER OUTER OVER PARTITION PRIMARY RECURSIVE REFERENCES RENAME REPLACE RETURNING RIGHT SELECT SET TABLE THEN TO TRUE
		TRUNCATE UNION UNIQUE UPDATE USING VALUES VIEW WHEN WHERE WITH`)

// colour cuts a statement into pieces that add up to all of it. With no dialect it only marks the masked columns.
func colour(dialect syntax.Dialect, sql string, masked [][2]int) (pieces []piece) {
	// Each byte gets its token's kind, or one of two that the lexer has no use for.
	const keyword, marked = 254, 255
	classes := map[syntax.TokenKind]string{
		syntax.TokenString: "literal", syntax.TokenNumber: "literal", syntax.TokenBits: "literal",
		syntax.TokenComment: "comment", syntax.TokenQuotedName: "name", keyword: "keyword", marked: "masked",
	}
	kinds := make([]syntax.TokenKind, len(sql))
	paint := func(start, end int, kind syntax.TokenKind) {
		for i := max(start, 0); i < min(end, len(sql)); i++ {
			kinds[i] = kind
		}
	}
	if dialect != 0 {
		for token := range syntax.Tokens(dialect, sql[:min(len(sql), maxColoured)]) {
			if token.Kind == syntax.TokenWord && slices.Contains(keywords, strings.ToUpper(token.Text)) {
				token.Kind = keyword
			}
			paint(token.Span.Start, token.Span.End, token.Kind)
		}
	}
	for _, span := range masked {
		paint(span[0], span[1], marked)
	}
	for start, end := 0, 1; end <= len(sql); end++ {
		if end == len(sql) || kinds[end] != kinds[start] {
			pieces, start = append(pieces, piece{classes[kinds[start]], sql[start:end]}), end
		}
	}
	return pieces
}
