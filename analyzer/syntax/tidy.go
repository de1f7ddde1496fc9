package syntax

import (
	"strconv"
	"strings"
)

// Tidied is a statement after Tidy.
type Tidied struct {
	SQL        string
	AddedLimit bool
	// Exactly one of these is set: Browse when the catalog answers the statement, and Err when Parse refuses it.
	Statement *Statement
	Browse    *Browse
	Err       error
}

// Tidy blanks plain comments, drops a trailing semicolon, moves each MySQL call's bracket up to its name, and gives
// a read with no top-level limit one of maxRows, unless it is explained or that is zero.
// A statement that needs only the limit is parsed only once.
func Tidy(d Dialect, sql string, maxRows int64) Tidied {
	statement, err := Parse(d, sql)
	if err != nil && len(sql) <= MaxLength {
		sql = blankComments(d, sql)
		browse, _ := run(d, sql, false, (*parser).browse)
		if browse != nil {
			return Tidied{SQL: sql, Browse: browse}
		}
		if d.has(storedLookalikes) {
			sql = closeGaps(d, sql)
		}
		statement, err = Parse(d, sql)
	}
	if err != nil {
		return Tidied{SQL: sql, Err: err}
	}
	statement.SQL = sql[:statement.Span.End]
	q, rows := statement.Query, strconv.FormatInt(maxRows, 10)
	switch {
	case statement.Explain || maxRows == 0:
	case q != nil && q.Limit == nil:
		statement.appendLimit(rows)
		return Tidied{SQL: statement.SQL, AddedLimit: true, Statement: statement}
	case q != nil && meansNoLimit(d, q.Limit):
		sql = strings.TrimRight(sql[:q.Limit.Span.Start], " ") + " " + rows + statement.SQL[q.Limit.Span.End:]
		statement, err = Parse(d, sql)
		return Tidied{SQL: sql, AddedLimit: true, Statement: statement, Err: err}
	}
	return Tidied{SQL: statement.SQL, Statement: statement}
}

// appendLimit changes a read's text and its tree alike.
func (s *Statement) appendLimit(rows string) {
	before, after := " LIMIT ", ""
	q := s.Query
	if s.Dialect.has(offsetRowsNeedsFetch) && q.Offset != nil && s.SQL[len(s.SQL)-1] != ')' {
		before, after = " FETCH FIRST ", " ROWS ONLY"
	}
	at := Span{len(s.SQL) + len(before), len(s.SQL) + len(before) + len(rows)}
	s.SQL += before + rows + after
	s.Query.Limit = &Expr{Kind: Number, Span: at, Name: rows}
	s.Span.End, s.Query.Span.End = len(s.SQL), len(s.SQL)
	s.literals = append(s.literals, literal{TokenNumber, at})
}

// blankComments also blanks a byte order mark, and drops the comments and semicolons that end the text.
func blankComments(d Dialect, sql string) string {
	rest, marked := strings.CutPrefix(sql, "\ufeff")
	if marked {
		sql = " " + rest
	}
	var comments []Span
	inner, end := 0, 0
	l := lexer{dialect: d, sql: sql}
	for kind := l.next(); kind != endOfText; kind = l.next() {
		if kind == TokenComment {
			comments = append(comments, Span{l.start, l.pos})
		} else if l.raw() != ";" {
			inner, end = len(comments), l.pos
		}
	}
	return Replace(sql[:end], comments[:inner], func(i int) string {
		return blank(sql[comments[i].Start:comments[i].End])
	})
}

// meansNoLimit recognises what ORMs write when they need only an OFFSET.
func meansNoLimit(d Dialect, limit *Expr) bool {
	text := limit.Name
	if limit.Kind == Operator && len(limit.Args) == 1 && limit.Args[0].Kind == Number {
		text += limit.Args[0].Name
	}
	return limit.Kind == noLimits[d].kind && text == noLimits[d].text
}

var noLimits = [...]struct {
	kind Kind
	text string
}{Postgres: {Null, ""}, MySQL: {Number, "18446744073709551615"}, SQLite: {Operator, "-1"}}

// closeGaps turns sum (x) into sum( x), which can only mean the built-in.
func closeGaps(d Dialect, sql string) string {
	var gaps []Span
	// A fault is left for Parse, which then finds it in place of an earlier gap.
	_, _ = run(d, sql, false, func(p *parser) *Statement {
		p.gaps = &gaps
		return p.statement()
	})
	closed := []byte(sql)
	for _, gap := range gaps {
		closed[gap.Start] = '('
		copy(closed[gap.Start+1:gap.End], sql[gap.Start:])
	}
	return string(closed)
}

// blank keeps every later character on its line and in its column.
func blank(comment string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' {
			return r
		}
		return ' '
	}, comment)
}

// BrowseKind says what a Browse asks for.
type BrowseKind uint8

// The kinds of Browse.
const (
	BrowseTables BrowseKind = iota + 1
	BrowseDatabases
	BrowseColumns
)

// Browse is SHOW TABLES, SHOW DATABASES, SHOW COLUMNS or DESCRIBE.
type Browse struct {
	Kind BrowseKind
	// Database follows FROM or IN in SHOW TABLES, and Like is the LIKE pattern.
	Database, Like string
	// Table is the name as written, for ParseName.
	Table string
}

func (p *parser) browse() *Browse {
	b := &Browse{Kind: BrowseColumns}
	if p.acceptAny("DESCRIBE DESC") {
		p.accept("TABLE")
		b.Table = p.writtenName()
		return b
	}
	p.expect("SHOW")
	p.accept("FULL")
	switch p.expectAny("TABLES DATABASES SCHEMAS COLUMNS FIELDS") {
	case "TABLES":
		b.Kind = BrowseTables
		if p.acceptAny("FROM IN") {
			b.Database = p.label().Text
		}
	case "DATABASES", "SCHEMAS":
		b.Kind = BrowseDatabases
	default:
		p.expectAny("FROM IN")
		b.Table = p.writtenName()
		if p.acceptAny("FROM IN") {
			b.Table = p.writtenName() + "." + b.Table
		}
	}
	if p.accept("LIKE") {
		b.Like = p.text().Name
	}
	return b
}

func (p *parser) writtenName() string {
	start := p.here()
	p.pathFrom(p.label())
	return p.sql[start:p.since(start).End]
}
