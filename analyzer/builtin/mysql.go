package builtin

// mysqlFamily is what MySQL 8.0 and MariaDB 10.3 share.
var mysqlFamily = []group{
	{Function{}, `cot crc32 conv log2 rand truncate bin oct bit_count ascii ord bit_length char_length
		character_length field find_in_set instr locate position strcmp format isnull interval sha2
		uncompressed_length adddate addtime convert_tz curdate curtime date_add date_sub datediff day dayname
		dayofmonth dayofweek dayofyear extract from_days get_format hour last_day localtime localtimestamp makedate
		maketime microsecond minute month monthname now period_add period_diff quarter sec_to_time second str_to_date
		subdate subtime sysdate time time_to_sec timediff timestamp timestampadd timestampdiff to_days to_seconds
		unix_timestamp utc_date utc_time utc_timestamp week weekday weekofyear year yearweek inet_aton inet_ntoa
		inet6_aton inet6_ntoa is_ipv4 is_ipv4_compat is_ipv4_mapped is_ipv6 charset collation coercibility
		json_contains json_contains_path json_depth json_length json_type json_valid regexp_instr st_x st_y st_srid
		st_area st_length st_distance st_distance_sphere st_dimension st_geometrytype st_isempty st_isclosed
		st_issimple st_numpoints st_numgeometries st_numinteriorrings st_centroid st_envelope st_startpoint
		st_endpoint st_pointn st_contains st_crosses st_disjoint st_equals st_intersects st_overlaps st_touches
		st_within mbrcontains mbrdisjoint mbrequals mbrintersects mbroverlaps mbrtouches mbrwithin`},
	{Function{Growth: Widest, NeverFails: true}, `lcase ucase reverse ifnull`},
	{Function{Growth: Widest}, `if elt greatest least substring_index soundex unhex from_base64 convert json_keys
		json_remove json_unquote json_value regexp_substr extractvalue st_convexhull st_exteriorring st_interiorringn
		st_geometryn aes_decrypt`},
	{Function{Arity: 2}, `point`},
	{Function{Growth: Cut}, `left right mid`},
	{Function{Growth: Joined}, `insert char make_set json_merge json_merge_patch json_merge_preserve json_extract
		updatexml st_union st_intersection st_difference st_symdifference`},
	{Function{Growth: Dated}, `date_format time_format from_unixtime`},
	{Function{Growth: Encoded}, `hex quote to_base64 json_quote json_search compress st_astext st_aswkt st_asbinary
		st_aswkb st_asgeojson st_geomfromtext st_geometryfromtext st_geomfromwkb st_geometryfromwkb
		st_geomfromgeojson st_pointfromtext st_linefromtext st_linestringfromtext st_polyfromtext st_polygonfromtext
		st_mpointfromtext st_mlinefromtext st_mpolyfromtext st_geomcollfromtext st_pointfromwkb st_linefromwkb
		st_polyfromwkb st_mpointfromwkb st_mlinefromwkb st_mpolyfromwkb st_geomcollfromwkb st_buffer aes_encrypt`},
	{Function{Growth: Nested},
		`json_array json_object json_set json_insert json_replace json_array_append json_array_insert`},
	{Function{Growth: Rewritten}, `regexp_replace`},
	{Function{Growth: Padded}, `lpad rpad`},
	{Function{Growth: Repeated}, `repeat`},
	{Function{Growth: Filled}, `space`},
	{Function{Kind: Aggregate}, `bit_and bit_or bit_xor std stddev stddev_pop stddev_samp var_pop var_samp variance`},
	{Function{Kind: Aggregate, Growth: Collected}, `group_concat`},
	{Function{Kind: KeyGenerator}, `uuid uuid_short`},
	{Function{Kind: Session}, `found_rows row_count`},
}

var mysql = []group{
	{Function{Until: 90600}, `md5 sha sha1`},
	{Function{}, `is_uuid uuid_to_bin bin_to_uuid regexp_like grouping json_storage_size st_latitude st_longitude
		st_geohash st_latfromgeohash st_longfromgeohash st_pointfromgeohash st_isvalid st_makeenvelope mbrcoveredby
		mbrcovers json_storage_free`},
	{Function{Since: 80024}, `st_frechetdistance st_hausdorffdistance st_lineinterpolatepoint st_pointatdistance`},
	{Function{Since: 80017}, `json_overlaps json_schema_valid format_bytes format_pico_time`},
	{Function{Growth: Widest, Since: 80021}, `json_value`},
	{Function{Growth: Widest}, `any_value st_swapxy st_simplify st_validate st_transform`},
	{Function{Growth: Joined}, `linestring polygon multipoint multilinestring multipolygon`},
	{Function{Growth: Encoded}, `json_pretty`},
	{Function{Growth: Encoded, Since: 80017}, `json_schema_validation_report`},
	{Function{Kind: Aggregate, Growth: Collected}, `json_arrayagg json_objectagg`},
}

var mariadb = []group{
	{Function{}, `md5 sha sha1 chr lengthb json_exists column_check column_exists`},
	{Function{Since: 100601}, `add_months`},
	{Function{Since: 100700}, `json_equals`},
	{Function{Since: 100800}, `crc32c`},
	{Function{Since: 100900}, `json_overlaps`},
	{Function{Growth: Widest}, `nvl nvl2 decode_oracle json_query json_compact`},
	{Function{Growth: Encoded}, `json_loose json_detailed column_json column_list`},
	{Function{Growth: Encoded, Since: 100601}, `to_char`},
	{Function{Growth: Encoded, Since: 100700}, `json_normalize natural_sort_key`},
	{Function{Growth: Encoded, Since: 101103}, `json_pretty`},
	{Function{Kind: Window}, `median percentile_cont`},
	{Function{Kind: Window, Growth: Widest}, `percentile_disc`},
	{Function{Kind: Aggregate, Growth: Collected, Since: 100500}, `json_arrayagg json_objectagg`},
	{Function{Kind: KeyGenerator, Since: 100601}, `sys_guid`},
	{Function{Kind: KeyGenerator, Since: 110700}, `uuid_v4 uuid_v7`},
}
