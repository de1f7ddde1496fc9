package analyzer_test

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

// A case is a line "SQL => verdict". The verdict is a refusal code, or inert or
// probe, then each output's mask in brackets (- for none), then whichever of
// counts=N, warns, whole and human hold. Options in braces may come before the SQL.
func TestCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/cases/*.txt")
	if len(files) == 0 {
		t.Fatal("no case files")
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db, schema := createShop(t, server)
		for _, file := range files {
			for number, line := range linesFor(t, file, server.Engine) {
				at := strings.LastIndex(line, " => ")
				if at < 0 {
					t.Fatalf("%s:%d: no verdict", file, number)
				}
				if err := checkCase(db, schema, line[:at], line[at+4:]); err != nil {
					t.Errorf("%s:%d: %s\n\t%v", filepath.Base(file), number, line[:at], err)
				}
			}
		}
	})
}

var newerSyntax = regexp.MustCompile(`near "(MERGE|CYCLE)"|cannot subscript type jsonb`)

func checkCase(db *servers.Database, schema *catalog.Catalog, text, want string) error {
	config := shopConfig()
	var options []string
	if list, rest, found := strings.Cut(text, "} "); found && strings.HasPrefix(list, "{") {
		options, text = strings.Fields(list[1:]), rest
	}
	has := func(option string) bool { return slices.Contains(options, option) }
	if has("pg17") && schema.Version < 170000 || has("pg18") && schema.Version < 180000 {
		return nil
	}
	config.WriteDenylist, config.MaskedWriteLiterals, config.References = has("denylist"), has("literals"), !has("no-references")
	config.Detectors = !has("no-detectors")
	if has("read-tier") {
		config.Tier = syntax.TierRead
	}
	if has("trust") {
		config.AllowFunctions = []string{"twice", "peek", "sleep", "pg_sleep", "^@"}
	}
	if !has("verbatim") {
		text = syntax.Tidy(db.Engine.Dialect(), text, 5).SQL
	}
	analysis, err := analyzer.New(schema, config).Analyze(text, has("unmask"))
	if got := verdict(analysis, err); got != want {
		if err == nil {
			return fmt.Errorf("got %s, want %s; causes: %v", got, want, analysis.Causes)
		}
		return fmt.Errorf("want %s, got %w", want, err)
	}
	if err != nil || analysis.Tier > syntax.TierWrite || analysis.Explain || has("no-replay") {
		return nil
	}
	err = replay(db, analysis.Run, analysis)
	// Before version 15, PostgreSQL lacks MERGE, CYCLE or subscripts on jsonb.
	if db.Engine == catalog.Postgres && schema.Version < 150000 && newerSyntax.MatchString(fmt.Sprint(err)) {
		return nil
	}
	return err
}

func verdict(analysis *analyzer.Analysis, err error) string {
	if refused, ok := errors.AsType[*refusal.Refusal](err); ok {
		return string(refused.Code)
	}
	words := []string{"probe"}
	if analysis.Inert() {
		words[0] = "inert"
	}
	var masks []string
	for _, output := range analysis.Outputs {
		masks = append(masks, cmp.Or(string(output.Mask), "-"))
	}
	for _, fact := range []struct {
		holds bool
		word  string
	}{
		{masks != nil, "[" + strings.Join(masks, " ") + "]"},
		{len(analysis.Counts) > 0, fmt.Sprint("counts=", len(analysis.Counts))},
		{len(analysis.Warnings) > 0, "warns"},
		{analysis.Write != nil && analysis.Write.WholeTable, "whole"},
		{analysis.NeedsHuman, "human"},
	} {
		if fact.holds {
			words = append(words, fact.word)
		}
	}
	return strings.Join(words, " ")
}

// replay has the engine run an accepted statement and the queries made from it,
// and checks that the columns are those analysed and that no masked value is in the clear.
func replay(db *servers.Database, text string, analysis *analyzer.Analysis) error {
	tx, err := db.DB.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing is kept either way
	var helpers []string
	for _, count := range analysis.Counts {
		helpers = append(helpers, count.SQL)
	}
	if analysis.Reach != nil {
		for _, change := range analysis.Reach.Changes {
			helpers = append(helpers, change.Count(), change.Rows("*"))
		}
	}
	for _, helper := range slices.DeleteFunc(helpers, func(query string) bool { return query == "" }) {
		if _, _, err := fetch(tx, helper); err != nil {
			return fmt.Errorf("%s: %w", helper, err)
		}
	}
	labels, rows, err := fetch(tx, text)
	if err != nil {
		return err
	}
	if len(labels) != len(analysis.Outputs) {
		return fmt.Errorf("the engine gave columns %q for %d outputs", labels, len(analysis.Outputs))
	}
	for i, output := range analysis.Outputs {
		if output.Label != "" && !strings.EqualFold(output.Label, labels[i]) {
			return fmt.Errorf("the engine calls column %d %q, not %q", i+1, labels[i], output.Label)
		}
		for _, row := range rows {
			if output.Mask == "" && strings.Contains(strings.ToUpper(row[i].String), marker) {
				return fmt.Errorf("column %d is not masked, and holds %q", i+1, row[i].String)
			}
		}
	}
	return nil
}

func fetch(tx *sql.Tx, query string) (labels []string, table [][]sql.NullString, err error) {
	rows, err := tx.Query(query)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	if labels, err = rows.Columns(); err != nil {
		return nil, nil, err
	}
	for rows.Next() {
		row := make([]sql.NullString, len(labels))
		cells := make([]any, len(labels))
		for i := range row {
			cells[i] = &row[i]
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, nil, err
		}
		table = append(table, row)
	}
	return labels, table, rows.Err()
}
