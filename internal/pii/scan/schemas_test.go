package scan

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
)

// A listing in testdata/schemas describes tables, and the rows to make up for them:
//
//	@first Ann | Bo            the values of {first}
//	users 60                   a table and its rows; it gets an integer id unless it lists one
//	 name text P {first} Lee   a column, its type, its label, and forms for its values, apart by " | "
//
// The labels are S for a secret, P for other personal data, O for an ordinary business
// column, and - for one that could go either way. ~ is NULL.
type listing struct {
	pools  map[string][]string
	tables []*listedTable
	random *rand.Rand
}

type listedTable struct {
	name    string
	rows    int
	columns []*listedColumn
}

type listedColumn struct {
	name, kind, label string
	forms             []string
	// values are the generated cells, and planted the personal or secret parts of them.
	values, planted []string
}

func readListing(t *testing.T, name string) *listing {
	text, err := os.ReadFile("testdata/schemas/" + name + ".txt")
	testkit.NoError(t, err)
	l := &listing{pools: map[string][]string{}, random: rand.New(rand.NewPCG(1, 2))}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 0 || line[0] == '#':
		case line[0] == '@':
			l.pools[fields[0][1:]] = strings.Split(strings.Join(fields[1:], " "), " | ")
		case line[0] != ' ':
			rows, _ := strconv.Atoi(fields[1])
			l.tables = append(l.tables, &listedTable{name: fields[0], rows: rows})
		default:
			table := l.tables[len(l.tables)-1]
			c := &listedColumn{name: fields[0], kind: fields[1], label: fields[2]}
			c.forms = strings.Split(strings.Join(fields[3:], " "), " | ")
			for row := range table.rows {
				c.values = append(c.values, l.fill(c, c.forms[(row+row/len(c.forms))%len(c.forms)], row))
			}
			table.columns = append(table.columns, c)
		}
	}
	return l
}

var (
	blank     = regexp.MustCompile(`\{(\w+)(?::(\d+))?\}`)
	alphabets = map[string]string{
		"hex": "0123456789abcdef", "digits": "0123456789", "upper": "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
		"lower": "abcdefghijklmnopqrstuvwxyz", "base32": "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
		"key": "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
	}
)

func (l *listing) fill(c *listedColumn, form string, row int) string {
	r := l.random
	return blank.ReplaceAllStringFunc(form, func(match string) (value string) {
		parts := blank.FindStringSubmatch(match)
		size, _ := strconv.Atoi(parts[2])
		switch name := parts[1]; {
		case name == "n":
			return strconv.Itoa(row + 1 + size)
		case name == "int":
			return strconv.Itoa(1 + r.IntN(size))
		case name == "amount":
			return fmt.Sprintf("%d.%02d", r.IntN(900), r.IntN(100))
		case name == "day":
			return fmt.Sprintf("%d-%02d-%02d", 2022+r.IntN(4), 1+r.IntN(12), 1+r.IntN(28))
		case name == "time":
			return l.fill(c, "{day} 1{int:9}:{int:5}0:00", row)
		case name == "ref": // the id of a row of another table
			return fmt.Sprintf("%08x-7c1e-4b0a-9d52-%012x", (row+1)*2654435761%(1<<32), (size+1)*(row+7)*40503)
		case name == "born":
			value = fmt.Sprintf("%d-%02d-%02d", 1945+r.IntN(60), 1+r.IntN(12), 1+r.IntN(28))
		case name == "uuid":
			return l.fill(c, "{hex:8}-{hex:4}-4{hex:3}-a{hex:3}-{hex:12}", row)
		case alphabets[name] != "":
			for range size {
				value += string(alphabets[name][r.IntN(len(alphabets[name]))])
			}
		default:
			pool := l.pools[strings.ToLower(name)]
			// {First} is {first} in lower case and without spaces, as in a login.
			if value = l.fill(c, pool[r.IntN(len(pool))], row); name != strings.ToLower(name) {
				value = strings.ToLower(strings.ReplaceAll(value, " ", ""))
			}
		}
		c.planted = append(c.planted, value)
		return value
	})
}

func (l *listing) script(engine catalog.Engine) string {
	types := map[string]string{
		"text": "varchar(250)", "prose": "text", "money": "decimal(12,2)", "time": "timestamp", "float": "double precision",
		"uuid": "char(36)", "json": "json", "bool": "boolean", "search": "text",
	}
	switch engine {
	case catalog.Postgres:
		types["uuid"], types["json"], types["search"] = "uuid", "jsonb", "tsvector"
	case catalog.MySQL, catalog.MariaDB:
		types["time"] = "datetime"
	default:
	}
	var script strings.Builder
	for _, table := range l.tables {
		quote, definitions, rows := engine.Dialect().QuoteName, []string{}, make([][]string, table.rows)
		if table.columns[0].name != "id" {
			definitions = append(definitions, "id integer PRIMARY KEY")
			for row := range rows {
				rows[row] = []string{strconv.Itoa(row + 1)}
			}
		}
		for _, c := range table.columns {
			definition := quote(c.name) + " " + c.kind
			if types[c.kind] != "" {
				definition = quote(c.name) + " " + types[c.kind]
			}
			if c.name == "id" {
				definition += " PRIMARY KEY"
			}
			definitions = append(definitions, definition)
			for row, value := range c.values {
				switch {
				case value == "~":
					value = "NULL"
				case c.kind != "bool":
					value = "'" + strings.ReplaceAll(value, "'", "''") + "'"
				}
				rows[row] = append(rows[row], value)
			}
		}
		var tuples []string
		for _, row := range rows {
			tuples = append(tuples, "("+strings.Join(row, ", ")+")")
		}
		fmt.Fprintf(&script, "CREATE TABLE %s (%s);\n", quote(table.name), strings.Join(definitions, ", "))
		fmt.Fprintf(&script, "INSERT INTO %s VALUES %s;\n", quote(table.name), strings.Join(tuples, ", "))
	}
	return script.String()
}

// leaks reports whether the agent could read a planted value once every proposal is
// accepted. A column that is left to the detectors counts as read.
func (c *listedColumn) leaks(finding Finding) bool {
	return finding.Advice != Mask || slices.ContainsFunc(c.values, func(value string) bool {
		shown := pii.AppendPaths(nil, finding.Paths, []byte(value), false)
		return slices.ContainsFunc(c.planted, func(part string) bool { return len(part) > 3 && strings.Contains(string(shown), part) })
	})
}

// isLost reports whether any of the column is hidden once every proposal is accepted.
func (c *listedColumn) isLost(finding Finding) bool {
	return finding.Advice == Mask && slices.ContainsFunc(c.values, func(value string) bool {
		shown := string(pii.AppendPaths(nil, finding.Paths, []byte(value), false))
		return strings.Count(shown, `":`)-strings.Count(shown, pii.Redacted+`":`) < max(1, strings.Count(value, `":`))
	})
}

// score lists, by label, the columns that the scan got wrong.
type score struct {
	total map[string]int
	wrong map[string][]string
	// asks lists the ordinary columns that are readable, but need a human to steer a read.
	asks []string
}

func (s *score) add(t *testing.T, server *servers.Server, name string) {
	l := readListing(t, name)
	config := configFor(t, server.Create(t, l.script(server.Engine)).Target(servers.Reader))
	findings := run(t, config).Findings
	for _, table := range l.tables {
		for _, c := range table.columns {
			finding := findings[catalog.ColumnName{Schema: config.Catalog.Relations[0].Schema, Table: table.name, Column: c.name}]
			described := fmt.Sprintf("%s.%s(%s)", table.name, c.name, finding.Reason)
			s.total[c.label]++
			switch {
			case c.label == "O" && c.isLost(finding), (c.label == "S" || c.label == "P") && c.leaks(finding):
				s.wrong[c.label] = append(s.wrong[c.label], described)
			case c.label == "O" && finding.Advice != Plain && !finding.Harmless && finding.Paths == nil:
				s.asks = append(s.asks, described)
			}
		}
	}
}

func TestEachKindOfMissIsMasked(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		s := score{total: map[string]int{}, wrong: map[string][]string{}}
		if s.add(t, server, "misses"); len(s.wrong)+len(s.asks) > 0 {
			t.Errorf("wrong, by label: %v; not plain: %v", s.wrong, s.asks)
		}
	})
}

func TestMadeUpApplications(t *testing.T) {
	for group, names := range map[string][]string{
		"tuning":     {"tuning"},
		"evaluation": {"rentals", "clinica", "logistics", "lending", "schools"},
	} {
		t.Run(group, func(t *testing.T) {
			servers.Each(t, func(t *testing.T, server *servers.Server) {
				t.Parallel()
				s := score{total: map[string]int{}, wrong: map[string][]string{}}
				for _, name := range names {
					s.add(t, server, name)
				}
				for label, what := range map[string]string{"S": "secret, readable", "P": "personal, readable", "O": "ordinary, lost"} {
					t.Logf("%s: %d of %d %v", what, len(s.wrong[label]), s.total[label], s.wrong[label])
				}
				t.Logf("ordinary, readable but unvetted: %d %v", len(s.asks), s.asks)
				if len(s.wrong["S"]) > 0 || len(s.wrong["P"])*50 > s.total["P"] || len(s.wrong["O"])*10 > s.total["O"] {
					t.Error("want no secret and at most 2% of the personal columns readable, and at most 10% of the ordinary lost")
				}
			})
		})
	}
}
