package builtin

import (
	"strings"
	"sync"
)

var postgres = []group{
	{Function{}, `cbrt div factorial gcd lcm min_scale scale trim_scale trunc width_bucket random acosd asind atand
		atan2d cosd cot cotd sind tand sinh cosh tanh asinh acosh atanh ascii bit_length char_length character_length
		chr md5 position strpos starts_with to_hex to_number bit_count get_bit get_byte sha224 sha256 sha384 sha512
		hashtext hashtextextended age clock_timestamp date_bin date_part date_trunc extract isfinite justify_days
		justify_hours justify_interval localtime localtimestamp make_date make_interval make_time make_timestamp
		make_timestamptz now overlaps statement_timestamp timeofday timezone to_date to_timestamp
		transaction_timestamp bool int2 int4 int8 float4 float8 timestamptz num_nonnulls num_nulls grouping
		pg_size_pretty pg_size_bytes pg_typeof pg_column_size array_dims array_length array_lower array_ndims
		array_position array_upper cardinality generate_subscripts json_array_length jsonb_array_length json_typeof
		jsonb_typeof jsonb_exists jsonb_exists_any jsonb_exists_all jsonb_contains jsonb_contained jsonb_path_exists
		jsonb_path_match jsonb_path_exists_tz jsonb_path_match_tz isempty lower_inc upper_inc lower_inf upper_inf
		int4range int8range numrange tsrange tstzrange daterange range_merge abbrev broadcast family host hostmask
		inet_merge inet_same_family masklen netmask network set_masklen macaddr8_set7bit area center diagonal
		diameter height isclosed isopen npoints radius slope width box bound_box circle line lseg point ishorizontal
		isvertical isparallel isperp is_normalized xmlexists numnode ts_rank ts_rank_cd xpath_exists
		xml_is_well_formed xml_is_well_formed_document xml_is_well_formed_content enum_first enum_last`},
	{Function{Since: 150000}, `regexp_count regexp_instr regexp_like`},
	{Function{Since: 160000}, `erf erfc random_normal date_add date_subtract pg_input_is_valid`},
	{Function{Since: 170000},
		`to_bin to_oct uuid_extract_timestamp uuid_extract_version json_exists unicode_assigned merge_action`},
	{Function{Since: 180000}, `crc32 crc32c gamma lgamma`},
	{Function{Growth: Widest, NeverFails: true}, `btrim initcap reverse greatest least`},
	{Function{Growth: Widest}, `split_part to_ascii unistr text set_bit set_byte decode convert_from parse_ident
		string_to_array string_to_table regexp_split_to_array regexp_split_to_table unnest array_remove trim_array
		json_extract_path json_extract_path_text jsonb_extract_path jsonb_extract_path_text json_strip_nulls
		jsonb_strip_nulls json_object_keys jsonb_object_keys jsonb_path_query jsonb_path_query_first
		jsonb_path_query_tz jsonb_path_query_first_tz strip setweight ts_delete ts_filter querytree tsvector_to_array
		array_to_tsvector pclose popen path polygon ts_lexize enum_range`},
	{Function{Growth: Widest, Since: 150000}, `regexp_substr`},
	{Function{Growth: Widest, Since: 160000}, `array_sample array_shuffle`},
	{Function{Growth: Widest, Since: 170000}, `json_query json_value json_serialize`},
	{Function{Growth: Widest, Since: 180000}, `array_reverse array_sort casefold`},
	{Function{Growth: Widest, Columns: "value"},
		`json_array_elements jsonb_array_elements json_array_elements_text jsonb_array_elements_text`},
	{Function{Growth: Widest, Columns: "key value"}, `json_each jsonb_each json_each_text jsonb_each_text`},
	{Function{Growth: Cut}, `left right`},
	{Function{Growth: Joined},
		`overlay array_append array_prepend array_cat jsonb_set jsonb_set_lax jsonb_insert tsquery_phrase
		int4multirange int8multirange nummultirange tsmultirange tstzmultirange datemultirange multirange xmlconcat`},
	{Function{Growth: Encoded}, `encode convert convert_to normalize quote_ident quote_literal quote_nullable
		jsonb_pretty regexp_match regexp_matches array_positions jsonb_path_query_array jsonb_path_query_array_tz
		xpath xmlcomment to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery
		json_to_tsvector jsonb_to_tsvector ts_headline cash_words like_escape similar_to_escape`},
	{Function{Growth: Dated}, `to_char`},
	{Function{Growth: Nested}, `to_json to_jsonb row_to_json array_to_json json_build_array jsonb_build_array
		json_build_object jsonb_build_object json_object jsonb_object`},
	{Function{Growth: Nested, Since: 160000}, `json_array`},
	{Function{Growth: Nested, Since: 170000}, `json_scalar`},
	{Function{Growth: Widest}, `json_to_record jsonb_to_record json_to_recordset jsonb_to_recordset`},
	{Function{Growth: Replaced}, `translate array_replace`},
	{Function{Growth: Rewritten}, `regexp_replace`},
	{Function{Growth: Interleaved}, `array_to_string`},
	{Function{Growth: Padded}, `lpad rpad`},
	{Function{Growth: Repeated}, `repeat`},
	{Function{Growth: Formatted}, `format`},
	{Function{Growth: Series}, `generate_series`},
	{Function{Kind: Aggregate}, `bit_and bit_or bit_xor bool_and bool_or every corr covar_pop covar_samp
		regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy
		stddev stddev_pop stddev_samp variance var_pop var_samp percentile_cont`},
	{Function{Kind: Aggregate, Growth: Widest}, `mode percentile_disc range_intersect_agg`},
	{Function{Kind: Aggregate, Growth: Widest, Since: 160000}, `any_value`},
	{Function{Kind: Aggregate, Growth: Collected},
		`array_agg string_agg json_agg jsonb_agg json_object_agg jsonb_object_agg range_agg xmlagg`},
	{Function{Kind: Aggregate, Growth: Collected, Since: 160000},
		`json_arrayagg json_objectagg json_agg_strict jsonb_agg_strict
		json_object_agg_strict jsonb_object_agg_strict json_object_agg_unique jsonb_object_agg_unique`},
	{Function{Kind: KeyGenerator}, `gen_random_uuid nextval`},
	{Function{Kind: KeyGenerator, Since: 180000}, `uuidv4 uuidv7`},
	{Function{Kind: Session}, `system_user current_setting`},
}

var postgresOperators = words(`= <> < > <= >= + - * / % ^ |/ ||/ @ & | # ~ << >> || ~~ ~~* !~~ !~~* ~* !~ !~* ^@ ->
	->> #> #>> #- @> <@ ? ?| ?& @? @@ @@@ && &< &> -|- <<= >>= <-> !! ## @-@ <<| |>> &<| |&> <^ >^ ?# ?- ?-| ?|| ~=
	~<~ ~<=~ ~>~ ~>=~`)

var postgresTypes = words(`bigint int8 int int4 integer smallint int2 real float float4 float8 double numeric decimal
	dec money bool boolean text varchar char character bpchar nchar national name bytea bit varbit uuid json jsonb
	jsonpath xml date time timetz timestamp timestamptz interval inet cidr macaddr macaddr8 point line lseg box path
	polygon circle tsvector tsquery regconfig oid int4range int8range numrange tsrange tstzrange daterange
	int4multirange int8multirange nummultirange tsmultirange tstzmultirange datemultirange
	regclass regcollation regdictionary regnamespace regoper regoperator regproc regprocedure regrole regtype
	aclitem int2vector oidvector pg_lsn xid xid8 unknown _text _int2 _int4 _oid _name`)

// ExtensionFunctions lists the extensions' functions that count as built-ins although they are only STABLE, or are
// written in SQL. They read nothing beyond a setting or a dictionary.
var ExtensionFunctions = words(`unaccent show_limit similarity_op word_similarity_op word_similarity_commutator_op
	strict_word_similarity_op strict_word_similarity_commutator_op ll_to_earth earth_distance earth_box
	st_distancesphere st_distancespheroid`)

func words(list string) func() []string {
	return sync.OnceValue(func() []string { return strings.Fields(list) })
}
