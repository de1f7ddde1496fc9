package syntax

import (
	"strconv"
	"strings"
)

// Tidied is a statement after Tidy.
type Tidied struct {
	SQL        string
	AddedLimit bool
	// Browse is set when the catalog answers the statement.
	Browse *Browse
}

// Tidy blanks plain comments, drops a trailing semicolon, moves each MySQL call's bracket up to its name,
// and gives a read with no top-level limit one of maxRows. What it cannot read it leaves for Parse to refuse.
func Tidy(d Dialect, sql string, maxRows int64) Tidied {
	if len(sql) > MaxLength {
		return Tidied{SQL: sql}
	}
	if rest, marked := strings.CutPrefix(sql, "\ufeff"); marked {
		sql = " " + rest
	}
	var (
		seen     outline
		comments []Span
		end      int
		gapped   bool
	)
	l := lexer{dialect: d, sql: sql}
	for kind := l.next(); kind != endOfText; kind = l.next() {
		if kind == TokenComment {
			comments = append(comments, Span{l.start, l.pos})
			continue
		}
		if d.has(storedLookalikes) && !gapped && l.raw() == "(" && l.start > end && end > 0 && isNamePart(sql[end-1]) {
			gapped = wordTraits()[d][upper(seen.last)]&reserved == 0
		}
		if seen.add(kind, l.raw()); l.raw() != ";" {
			end = l.pos
		}
	}
	for len(comments) > 0 && comments[len(comments)-1].Start >= end {
		comments = comments[:len(comments)-1]
	}
	tidied := Tidied{SQL: Replace(sql[:end], comments, func(i int) string { return blank(sql[comments[i].Start:comments[i].End]) })}
	if gapped {
		tidied.SQL = closeGaps(d, tidied.SQL)
	}
	switch {
	case seen.broken:
	case spells(seen.first, "SHOW"), spells(seen.first, "DESCRIBE"), spells(seen.first, "DESC"):
		tidied.Browse, _ = run(d, tidied.SQL, false, (*parser).browse)
	case seen.unlimited:
		if statement, err := Parse(d, tidied.SQL); err == nil && statement.Query != nil && meansNoLimit(d, statement.Query.Limit) {
			at := statement.Query.Limit.Span
			tidied.AddedLimit = true
			tidied.SQL = strings.TrimRight(tidied.SQL[:at.Start], " ") + " " + strconv.FormatInt(maxRows, 10) + tidied.SQL[at.End:]
		}
	case seen.needsLimit(d, tidied.SQL):
		tidied.AddedLimit = true
		if rows := strconv.FormatInt(maxRows, 10); d.has(offsetRowsNeedsFetch) && (spells(seen.last, "ROWS") || spells(seen.last, "ROW")) && seen.offset {
			tidied.SQL += " FETCH FIRST " + rows + " ROWS ONLY"
		} else {
			tidied.SQL += " LIMIT " + rows
		}
	}
	return tidied
}

// allRows is the limit that MySQL's manual gives for no limit.
const allRows = "18446744073709551615"

// meansNoLimit recognises what ORMs write when they need only an OFFSET.
func meansNoLimit(d Dialect, limit *Expr) bool {
	switch {
	case limit == nil:
		return false
	case d == SQLite:
		return limit.Kind == Operator && limit.Name == "-" && len(limit.Args) == 1 && limit.Args[0].Kind == Number && limit.Args[0].Name == "1"
	case d == MySQL:
		return limit.Kind == Number && limit.Name == allRows
	}
	return limit.Kind == Null
}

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

// spells compares a word with a keyword; the lengths keep out non-ASCII look-alikes.
func spells(word, keyword string) bool {
	return len(word) == len(keyword) && strings.EqualFold(word, keyword)
}

// outline is what the tokens outside all brackets say of a statement.
type outline struct {
	first, last                              string
	depth                                    int
	selects, writes, limited, offset, broken bool
	// unlimited says that the limit may be one that means none.
	unlimited bool
}

func (o *outline) add(kind TokenKind, raw string) {
	if o.first == "" {
		o.first = raw
	}
	o.unlimited = o.unlimited || o.limited && (raw == allRows || spells(o.last, "LIMIT") && (raw == "-" || spells(raw, "ALL")))
	switch {
	case raw == ";":
		return
	case kind == TokenInvalid:
		o.broken = true
	case raw == "(":
		o.depth++
	case raw == ")":
		o.depth--
	case kind != TokenWord, o.depth != 0, o.last == ".", spells(o.last, "AS"):
	case spells(raw, "SELECT"):
		o.selects = true
	case spells(raw, "LIMIT"), spells(o.last, "FETCH") && (spells(raw, "FIRST") || spells(raw, "NEXT")):
		o.limited = true
	case spells(raw, "OFFSET"):
		o.offset = true
	case !o.selects && (spells(raw, "INSERT") || spells(raw, "REPLACE") || spells(raw, "UPDATE") || spells(raw, "DELETE")):
		o.writes = true
	}
	o.last = raw
}

func (o *outline) needsLimit(d Dialect, sql string) bool {
	if o.limited || o.first != "(" && !spells(o.first, "SELECT") && !spells(o.first, "WITH") && !spells(o.first, "EXPLAIN") {
		return false
	}
	if o.selects && !o.writes {
		return true
	}
	// Only the tree can tell whether a limit inside brackets is the top-level one.
	statement, err := Parse(d, sql)
	return err == nil && statement.Query != nil && statement.Query.Limit == nil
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
		if b.Kind = BrowseTables; p.acceptAny("FROM IN") {
			b.Database = p.label().Text
		}
	case "DATABASES", "SCHEMAS":
		b.Kind = BrowseDatabases
	default:
		p.expectAny("FROM IN")
		if b.Table = p.writtenName(); p.acceptAny("FROM IN") {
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
