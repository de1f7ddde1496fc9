package twin

import (
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// world is a choice of hidden values. All worlds share their plain values, their
// NULLs, and the text around each detector match.
type world struct {
	// pattern decides the detector matches, and which masked cells are equal.
	pattern int
	// spelling decides what the masked cells hold.
	spelling int
}

var (
	original = world{}
	// unrelated has no hidden value, order or equality in common with original.
	unrelated = world{pattern: 1, spelling: 1}
	// respelled has other masked values, but equal ones where original has equal ones.
	respelled = world{spelling: 1}
)

// maskedValues holds two spellings of each value. The first is the same in both:
// it is the one that statements may guess.
var maskedValues = map[kind][2][]string{
	text: {
		{"guess", "Zelda Quorx", "ambrosq", "5830917", "nyx@qorvath.example", "bq-wrenfold"},
		{"guess", "Abe Vexmoorland", "yarrowq-x", "27461", "cq@plinth.example", "tq-oz"},
	},
	integer:  {{"4", "91827364", "1650293", "73810457", "2000918273", "5549102"}, {"4", "1937465", "88261735", "3019284", "6473829", "1999283746"}},
	date:     {{"2020-01-04", "1961-03-17", "1987-11-23", "1974-06-09"}, {"2020-01-04", "1993-08-29", "1952-12-11", "1968-02-14"}},
	document: {{`{"a": 1}`, `{"a": "qxpin", "b": [7]}`, `["qxkey", 2]`}, {`{"a": 1}`, `["vqtoken"]`, `{"a": "vqcode", "b": [1, 2, 3]}`}},
}

var plainValues = map[kind][]string{
	text:     {"BE", "FR", "paid", "open", "12", "guess", "a,b"},
	integer:  {"0", "1", "2", "3", "4", "5", "7", "9"},
	date:     {"2020-01-04", "2021-06-30", "2024-02-29"},
	document: {`{"a": 1, "b": [1, 2]}`, `{"a": "x"}`, `[3, 4]`},
}

var (
	mailboxes = []string{"ann", "zoe.winterbottom", "m", "rob99", "carl.o", "yusuf"}
	cards     = []string{"4111111111111111", "5555555555554444", "378282246310005", "6011111111111117"}
)

// choose picks a value that depends on nothing but the seeds.
func choose(values []string, seeds ...string) string {
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(strings.Join(seeds, " ") + " end"))
	return values[(sum.Sum64()>>20)%uint64(len(values))]
}

func address(mailbox string, row int) string { return fmt.Sprintf("%s%d@example.org", mailbox, row) }

// cell is a literal for one row of a column.
func (w world) cell(table string, c column, row int) string {
	place := fmt.Sprint(table, c.name, row)
	own := strconv.Itoa(w.pattern)
	switch {
	case c.name == "id":
		return strconv.Itoa(row)
	case table == "accounts" && c.name == "total":
		return strconv.Itoa(row) // part of a unique key
	case (row+len(c.name))%7 == 0 && table != "vaults":
		return "NULL"
	case c.class == plain:
		return "'" + choose(plainValues[c.kind], place) + "'"
	case c.class == masked:
		return "'" + choose(maskedValues[c.kind][w.spelling], place, own) + "'"
	case c.name == "card" && row%3 == 0:
		return "'" + strconv.Itoa(row) + "'"
	case c.name == "card":
		return "'" + choose(cards, place, own) + "'"
	}
	match := address(choose(mailboxes, place, own), row)
	switch {
	case c.kind == document:
		return `'{"a": "` + match + `", "b": [1]}'`
	case c.name == "contact" || row%4 == 0:
		return "'" + match + "'"
	case row%4 == 1:
		// The cut at max_cell_chars falls near the match.
		return "'see " + strings.Repeat("so ", 9+row%3) + match + " now'"
	}
	return "'ask " + match + " or " + choose(cards, place, own) + "'"
}

// fill is a script that puts every table back to this world's rows.
func (w world) fill(engine catalog.Engine) string {
	var script strings.Builder
	tables := storedTables(engine)
	script.WriteString("BEGIN;\n")
	for _, table := range slices.Backward(tables) {
		fmt.Fprintf(&script, "DELETE FROM %s;\n", table.name)
	}
	for _, table := range tables {
		stored := slices.DeleteFunc(table.columns, func(c column) bool { return c.generated })
		rows := make([]string, table.rows)
		for i := range rows {
			rows[i] = "(" + joinEach(stored, func(c column) string { return w.cell(table.name, c, i+1) }) + ")"
		}
		fmt.Fprintf(&script, "INSERT INTO %s (%s) VALUES %s;\n", table.name, names(stored), strings.Join(rows, ", "))
	}
	return script.String() + "COMMIT;\n"
}

func storedTables(engine catalog.Engine) []relation {
	return slices.DeleteFunc(relationsOf(engine), func(r relation) bool { return r.rows == 0 })
}

// secrets lists, in lower case, the masked values that no statement holds, as text and as hexadecimal.
var secrets = func() (all []string) {
	all = []string{"qxpin", "qxkey", "vqtoken", "vqcode"}
	for _, k := range []kind{text, integer, date} {
		for _, values := range maskedValues[k] {
			for _, value := range values[1:] {
				all = append(all, strings.ToLower(value), hex.EncodeToString([]byte(value)))
			}
		}
	}
	return all
}()

// secretIn returns a masked value that an answer holds, or "".
func secretIn(answer string) string {
	answer = strings.ToLower(answer)
	if at := slices.IndexFunc(secrets, func(secret string) bool { return strings.Contains(answer, secret) }); at >= 0 {
		return secrets[at]
	}
	return ""
}

func joinEach[T any](items []T, show func(T) string) string {
	shown := make([]string, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return strings.Join(shown, ", ")
}

func names(columns []column) string {
	return joinEach(columns, func(c column) string { return c.name })
}
