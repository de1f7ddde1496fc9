package builtin

import "github.com/locksql/locksql/analyzer/syntax"

type spellings struct{ all, postgres, mysql, sqlite string }

// habits maps the functions of other engines to what each dialect writes in their place.
var habits = []struct {
	names string
	in    spellings
}{
	{"ifnull nvl isnull", spellings{all: "coalesce(a, b)"}},
	{"if iif nvl2 decode", spellings{all: "CASE WHEN a THEN b ELSE c END"}},
	{"len char_length", spellings{postgres: "length(s)", mysql: "char_length(s)", sqlite: "length(s)"}},
	{"getdate now curdate sysdate today", spellings{all: "CURRENT_TIMESTAMP or CURRENT_DATE"}},
	{"rand random", spellings{postgres: "random()", mysql: "rand()", sqlite: "random()"}},
	{"instr locate charindex strpos", spellings{postgres: "strpos(s, part)", mysql: "instr(s, part)",
		sqlite: "instr(s, part)"}},
	{"group_concat string_agg listagg array_agg",
		spellings{postgres: "string_agg(s, ',')", mysql: "group_concat(s SEPARATOR ',')", sqlite: "group_concat(s, ',')"}},
	{"year month day hour minute quarter week dayofweek datepart date_part",
		spellings{postgres: "extract(year FROM d)", mysql: "extract(year FROM d)", sqlite: "strftime('%Y', d)"}},
	{"date_format to_char strftime monthname dayname",
		spellings{postgres: "to_char(d, 'YYYY-MM')", mysql: "date_format(d, '%Y-%m')", sqlite: "strftime('%Y-%m', d)"}},
	{"date_trunc", spellings{mysql: "date_format(d, '%Y-%m-01')", sqlite: "date(d, 'start of month')"}},
	{"datediff date_diff timestampdiff julianday age", spellings{postgres: "a::date - b::date",
		mysql: "timestampdiff(day, b, a)", sqlite: "julianday(a) - julianday(b)"}},
	{"dateadd date_add date_sub adddate add_months",
		spellings{postgres: "d + interval '1 day'", mysql: "d + interval 1 day", sqlite: "date(d, '+1 day')"}},
	{"str_to_date to_date", spellings{postgres: "to_date(s, 'YYYY-MM-DD')", mysql: "str_to_date(s, '%Y-%m-%d')",
		sqlite: "date(s)"}},
	{"split_part substring_index", spellings{postgres: "split_part(s, ',', 1)", mysql: "substring_index(s, ',', 1)",
		sqlite: "substr(s, 1, instr(s, ',') - 1)"}},
	{"greatest least", spellings{sqlite: "max(a, b) or min(a, b)"}},
	{"left right", spellings{sqlite: "substr(s, 1, n) or substr(s, -n)"}},
	{"lpad rpad", spellings{sqlite: "printf('%05d', n) or printf('%-9s', s)"}},
	{"count_if countif", spellings{all: "sum(CASE WHEN a THEN 1 ELSE 0 END)"}},
	{"median percentile percentile_cont", spellings{postgres: "percentile_cont(0.5) WITHIN GROUP (ORDER BY x)",
		mysql: rankedRows, sqlite: rankedRows}},
	{"stddev stdev stddev_pop stddev_samp", spellings{postgres: "stddev(x)", mysql: "stddev_samp(x)",
		sqlite: "sqrt(avg(x * x) - avg(x) * avg(x))"}},
	{"json_populate_record* jsonb_populate_record*",
		spellings{postgres: "jsonb_to_record(doc) or jsonb_to_recordset(doc) AS t(a int, b text)"}},
	{"md5 sha sha1", spellings{mysql: "sha2(s, 256)"}},
	{"rollup", spellings{mysql: "GROUP BY a, b WITH ROLLUP"}},
	{"generate_series", spellings{mysql: "a recursive CTE", sqlite: "a recursive CTE"}},
	{"json_extract", spellings{postgres: "doc -> 'key' or doc ->> 'key'"}},
}

const rankedRows = "row_number() OVER (ORDER BY x) in a subquery, and pick the row"

// InPlaceOf says what a dialect writes for another engine's function, or "" if nothing is known.
func InPlaceOf(dialect syntax.Dialect, name string) string {
	for _, habit := range habits {
		if listed(habit.names, name) {
			in := habit.in
			return in.all + [...]string{syntax.Postgres: in.postgres, syntax.MySQL: in.mysql,
				syntax.SQLite: in.sqlite}[dialect]
		}
	}
	return ""
}
