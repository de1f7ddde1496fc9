package builtin

const jsonWalkColumns = "key value type atom id parent fullkey path"

// sqlite lists the functions of the SQLite that is linked in.
var sqlite = []group{
	{Function{}, `acosh asinh atanh cosh sinh tanh log2 trunc random instr unicode typeof like glob
		time datetime julianday unixepoch timediff json_array_length json_error_position json_type json_valid`},
	{Function{Growth: Widest, NeverFails: true}, `ifnull likely unlikely`},
	{Function{Growth: Widest}, `iif if likelihood soundex unhex unistr json_remove jsonb_remove`},
	{Function{Growth: Joined}, `char json_extract jsonb_extract`},
	{Function{Growth: Encoded}, `hex quote unistr_quote json_quote`},
	{Function{}, `bm25`},
	{Function{Growth: Dated}, `strftime`},
	{Function{Growth: Nested}, `json jsonb json_array jsonb_array json_object jsonb_object json_insert jsonb_insert
		json_replace jsonb_replace json_set jsonb_set json_patch jsonb_patch json_array_insert jsonb_array_insert`},
	{Function{Growth: Encoded}, `json_pretty`},
	{Function{Growth: Filled}, `zeroblob`},
	{Function{Growth: Formatted}, `format printf`},
	{Function{Growth: Widest, Columns: jsonWalkColumns}, `json_each json_tree jsonb_each jsonb_tree`},
	{Function{Kind: Aggregate}, `total`},
	{Function{Kind: Aggregate, Growth: Collected},
		`group_concat string_agg json_group_array jsonb_group_array json_group_object jsonb_group_object`},
	{Function{Kind: KeyGenerator, Growth: Filled}, `randomblob`},
	{Function{Kind: Session}, `changes total_changes last_insert_rowid`},
}
