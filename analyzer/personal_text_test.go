package analyzer

import (
	"regexp"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/syntax"
)

func peopleLiterals(pieces *regexp.Regexp) *personalLiterals {
	return &personalLiterals{
		masked: map[string][]string{"email": {"people"}, "comment": {"people"}}, unmasked: map[string][]string{"kind": {"people"}},
		inserts: regexp.MustCompile(`(?i)into people`), dialect: syntax.MySQL, pieces: pieces,
	}
}

// Each text is to come back with what stands between « and » hidden.
func TestLiteralsBesideAMaskedColumn(t *testing.T) {
	marked := regexp.MustCompile(`«.*?»`)
	for _, text := range []string{
		`«'a'» = email OR kind = 'b' OR kind IN ('c', 'd') OR kind BETWEEN 1000 AND 2000`,
		`if(kind = 'a', «'b'», email), if(kind IN ('c'), «'d'», email)`,
		`SELECT email, CASE WHEN email = «'a'» THEN 'b'::text WHEN x THEN 'c' ELSE 'd'::text END AS kind`,
		`SELECT CASE WHEN x THEN «'a'» END AS email, CASE WHEN x THEN «'b'» END = email AS kind, CASE WHEN x THEN «'c'» = email END AS kind`,
		`INSERT INTO people SELECT CASE WHEN x THEN «'a'» END AS kind`,
		`kind BETWEEN 'a' AND 'b' AND «'c'» = email`,
		`SELECT 1 FROM (SELECT lower(p.email) AS kind FROM people p) t WHERE kind = «'a'»`,
		`(kind)::text or email = «'a'»`,
		`email || kind = «'a'» OR coalesce(email, kind) = «'b'» OR email = binary(«'c'»)`,
		`comment = «'a'» OR comment=«'b'»`,
		`email = «_utf8mb4\'a\'» AND kind = _utf8mb4\'b\'`,
		`email IN («0x616e6e», «x'616e6e'», «"ann"», «12345», 123, '', '%@%')`,
		"-- it's old: email = «'a'»\nSET @x = «'b'»; # don't -- «'c'»",
		`EXECUTE format(«'DELETE FROM t WHERE email = %L'», «'a'»)`,
		`INSERT INTO people VALUES (1, «'a'»)`,
		`INSERT INTO other VALUES (1, 'a', 'email')`,
		`to_tsvector('english'::regconfig, email::varchar(2000))`,
		`CREATE TABLE people (email varchar(2000) COMMENT 'theirs', size int DEFAULT '12', CHECK («'a'» < email))`,
		`CREATE TABLE people (kind text DEFAULT 'a') PARTITION BY LIST COLUMNS (email) (PARTITION p VALUES IN («'b'», «'c'»))`,
	} {
		got := peopleLiterals(mysqlPieces()).scrub(strings.NewReplacer("«", "", "»", "").Replace(text))
		want := marked.ReplaceAllString(text, "'"+redacted+"'")
		if got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func FuzzScrubbingAnyText(f *testing.F) {
	f.Add("CREATE TABLE people (email text CHECK (email <> 'a' /* -- 'b' */), ---#/* \"c\" $x$d$x$")
	f.Fuzz(func(t *testing.T, text string) {
		for _, pieces := range []*regexp.Regexp{mysqlPieces(), standardPieces()} {
			got := peopleLiterals(pieces).scrub("'needle' = email AND " + text)
			if strings.HasPrefix(got, "'needle'") {
				t.Errorf("it shows: %s", got)
			}
		}
	})
}
