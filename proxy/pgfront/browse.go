package pgfront

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/stream"
)

const (
	// maxBrowseQuery is far above any of psql's own queries, and maxListing bounds the answer to one.
	maxBrowseQuery = 8 << 10
	maxListing     = 8 << 20
	// firstRelationID starts the ids that \d is given, which no other number in a query looks like.
	firstRelationID = 3_900_000_000
)

var relationCodes = map[catalog.RelationKind]string{catalog.Table: "r", catalog.View: "v",
	catalog.MaterializedView: "m", catalog.Foreign: "f"}

// catalogQuery is one of psql's queries of the system catalogs. It is recognised, never run.
type catalogQuery struct {
	sql    string
	tokens []syntax.Token
}

// browse answers psql's \dt, \dv, \dn, \l and \d for SQLite, which has no pg_catalog.
// It reports whether sql was one of their queries.
func (c *client) browse(ctx context.Context, sql string, r *stream.Rows) (answered bool, err error) {
	if c.Dialect != syntax.SQLite || len(sql) > maxBrowseQuery || !strings.Contains(sql, "pg_") {
		return false, nil
	}
	q := catalogQuery{sql: sql}
	for token := range syntax.Tokens(syntax.Postgres, sql) {
		if token.Kind != syntax.TokenComment {
			q.tokens = append(q.tokens, token)
		}
	}
	var headings []string
	var rows [][]string
	switch {
	case q.starts("SELECT n . nspname AS") && strings.Contains(sql, `c.relname as "Name"`):
		headings = []string{"Schema", "Name", "Type"}
		err = c.eachRelation(ctx, q, func(relation *catalog.Relation) {
			if slices.Contains(q.kinds(), relationCodes[relation.Kind]) {
				rows = append(rows, []string{relation.Schema, relation.Table, string(relation.Kind)})
			}
		})
	case q.starts("SELECT n . nspname AS") && strings.Contains(sql, "FROM pg_catalog.pg_namespace n"):
		headings = []string{"Name"}
		rows, err = c.schemas(ctx, q)
	case q.starts("SELECT d . datname AS") && strings.Contains(sql, "FROM pg_catalog.pg_database d"):
		headings = []string{"Name"}
		rows, err = q.matching("datname", c.Gate.Status().Databases)
	case q.starts("SELECT c . oid , n . nspname , c . relname FROM pg_catalog . pg_class c"):
		headings, c.described = []string{"oid", "nspname", "relname"}, nil
		err = c.eachRelation(ctx, q, func(relation *catalog.Relation) {
			rows = append(rows, []string{strconv.Itoa(firstRelationID + len(rows)), relation.Schema, relation.Table})
			c.described = append(c.described, relationEntry{name: relation.Name})
		})
	default:
		entry := q.subject(c.described)
		if entry == nil {
			return false, nil
		}
		headings, rows, err = c.details(ctx, q, entry)
	}
	if err == nil {
		err = mask.WriteText(emptyIsNull{r}, headings, rows, maxListing)
	}
	return true, err
}

type emptyIsNull struct{ mask.Output }

func (o emptyIsNull) Row(cells []mask.Cell, limit int) error {
	for i := range cells {
		cells[i].Null = len(cells[i].Data) == 0
	}
	return o.Output.Row(cells, limit)
}

func (q catalogQuery) starts(phrase string) bool {
	words := native.Words(q.tokens)
	return words.Take(phrase)
}

// matcher reads the pattern that the query holds a name to, if any.
func (q catalogQuery) matcher(column string) (func(string) bool, error) {
	for i := range q.tokens {
		if rest := native.Words(q.tokens[i:]); rest.Take(column + " OPERATOR ( pg_catalog . ~ )") {
			text, _ := rest.Next(syntax.TokenString)
			pattern, err := regexp.Compile(text)
			if err != nil {
				return nil, native.Errorf("2201B", "the pattern is not a regular expression")
			}
			return pattern.MatchString, nil
		}
	}
	return func(string) bool { return true }, nil
}

func (q catalogQuery) matching(column string, names []string) (rows [][]string, err error) {
	matches, err := q.matcher(column)
	for _, name := range names {
		if err == nil && matches(name) {
			rows = append(rows, []string{name})
		}
	}
	return rows, err
}

// kinds reads the list of relkind IN (...).
func (q catalogQuery) kinds() (codes []string) {
	for i := range q.tokens {
		if rest := native.Words(q.tokens[i:]); rest.Take("relkind IN") {
			for rest.Take("(", ",") {
				code, _ := rest.Next(syntax.TokenString)
				codes = append(codes, code)
			}
			break
		}
	}
	return codes
}

// eachRelation visits the relations that the query's patterns pick.
func (c *client) eachRelation(ctx context.Context, q catalogQuery, visit func(*catalog.Relation)) error {
	inSchema, err := q.matcher("nspname")
	if err != nil {
		return err
	}
	named, err := q.matcher("relname")
	if err != nil {
		return err
	}
	schema, err := c.Gate.Browser.Listing(ctx, c.Caller, c.DB)
	if err != nil {
		return err
	}
	// first gives each name the earliest place on the search path that has it.
	first := map[string]int{}
	for _, relation := range schema.Relations {
		place := slices.Index(schema.SearchPath, relation.Schema) + 1
		if earlier := first[relation.Table]; place > 0 && (earlier == 0 || place < earlier) {
			first[relation.Table] = place
		}
	}
	onlyVisible := strings.Contains(q.sql, "pg_table_is_visible")
	for _, relation := range schema.Relations {
		place := first[relation.Table]
		visible := place > 0 && schema.SearchPath[place-1] == relation.Schema
		if (visible || !onlyVisible) && inSchema(relation.Schema) && named(relation.Table) {
			visit(relation)
		}
	}
	return nil
}

func (c *client) schemas(ctx context.Context, q catalogQuery) ([][]string, error) {
	schema, err := c.Gate.Browser.Listing(ctx, c.Caller, c.DB)
	if err != nil {
		return nil, err
	}
	names := slices.Clone(schema.SearchPath)
	for _, relation := range schema.Relations {
		names = append(names, relation.Schema)
	}
	slices.Sort(names)
	return q.matching("nspname", slices.Compact(names))
}

// subject finds the relation whose id a later query of \d quotes.
func (q catalogQuery) subject(described []relationEntry) *relationEntry {
	for _, token := range q.tokens {
		id, _ := strconv.Atoi(token.Text)
		if at := id - firstRelationID; at >= 0 && at < len(described) && q.starts("SELECT") {
			return &described[at]
		}
	}
	return nil
}

// items splits the select list.
func (q catalogQuery) items() (items []string) {
	depth, start := 0, q.tokens[0].Span.End
	for _, token := range q.tokens {
		isSign := token.Kind == syntax.TokenSign
		isEnd := token.Kind == syntax.TokenWord && strings.EqualFold(token.Text, "FROM")
		switch {
		case isSign && token.Text == "(":
			depth++
		case isSign && token.Text == ")":
			depth--
		case depth == 0 && (isEnd || isSign && token.Text == ","):
			items, start = append(items, strings.TrimSpace(q.sql[start:token.Span.Start])), token.Span.End
			if isEnd {
				return items
			}
		}
	}
	return append(items, q.sql[start:])
}
